"""Lets a subclass of the first release's `Task`, which had 28 methods, work unchanged."""

from collections.abc import Callable, Iterable
from typing import Any

from torch import nn

_ONCE_ABSTRACT = ("split", "sample", "files", "restore", "plan")


def adapted(task: Any, base: Any) -> Any:
    """`task` itself, unless it has written every method that the release demanded."""
    written = (
        getattr(task, name, None) is not getattr(base, name, None) for name in _ONCE_ABSTRACT
    )
    if task.__module__.startswith("toushi.") or not all(written):
        return task
    # In this order, a call to `super()` in the task finds the defaults that it used to.
    flags = (*task.flags, *getattr(task, "accepts", ()))
    return type(task.__name__, (_Translated, task, _Defaults), {"flags": flags})


class _Translated:
    def build_model(self: Any, architecture: Any) -> nn.Module:
        model = super().build_model(architecture)  # type: ignore[misc]
        for part in model.modules():
            if isinstance(part, nn.Conv2d):  # its checkpoints have Muon's state for these
                vars(part).setdefault("is_hidden", part.in_channels > 3)
        return model


class _Defaults:
    accepts: frozenset[str] = frozenset()

    def inherit(self: Any, read: Callable[[str], bytes]) -> None:
        self.restore(read)

    def refit(self, train: Any) -> bool:
        return False

    def baseline_notes(self, train: Any) -> None:
        return None

    def baselines(self, notes: Any, data: Any, options: Any) -> dict[str, Any]:
        return {}

    def validation_score(self, model: Any, valid: Any) -> None:
        return None

    def preview(self, model: Any, valid: Any) -> list[str]:
        return []

    def identities(self, data: Any) -> Iterable[Any]:
        return ()

    def writings(self, model: Any, batch: Any) -> list[Any]:
        return []

    def generations(self, model: Any, batch: Any) -> list[Any]:
        return self.writings(model, batch)
