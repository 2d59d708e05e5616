"""Lets a subclass of the first release's `Task`, which had 28 methods, work unchanged."""

from collections.abc import Callable
from typing import Any

from torch import nn

_REQUIRED = ("split", "sample", "files", "restore", "plan")


def adapted(task: Any, base: Any) -> Any:
    """`task` itself, unless it has written every method that the release demanded."""
    written = (getattr(task, name, None) is not getattr(base, name, None) for name in _REQUIRED)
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


def _returning(make: Callable[[], Any]) -> Callable[..., Any]:
    return lambda *_, **__: make()


class _Defaults:
    accepts: frozenset[str] = frozenset()
    baseline_notes = validation_score = _returning(lambda: None)
    preview = identities = writings = _returning(list)
    baselines, refit = _returning(dict), _returning(bool)

    def inherit(self: Any, read: Callable[[str], bytes]) -> None:
        self.restore(read)

    def generations(self: Any, model: Any, batch: Any) -> Any:
        return self.writings(model, batch)
