"""Lets a subclass of the first release's `Task`, which had 28 methods, work unchanged."""

from collections.abc import Callable
from dataclasses import make_dataclass
from typing import Any

from torch import nn

from toushi.config.options import Settings

_Unknown: Any = object  # the task, which comes next in the order of bases
_REQUIRED = ("split", "sample", "files", "restore", "plan")


def adapted(task: Any, base: Any) -> Any:
    """`task` itself, unless it has written every method that the release demanded."""
    written = (getattr(task, name, None) is not getattr(base, name, None) for name in _REQUIRED)
    if task.__module__.startswith("toushi.") or not all(written):
        return task
    # In this order, a call to `super()` in the task finds the defaults that it used to.
    flags = (*task.flags, *getattr(task, "accepts", ()))
    return type(task.__name__, (_Translated, task, _Defaults), {"flags": flags})


def _as_dataclass(settings: Settings) -> Any:
    """Settings were one, so `replace` and `asdict` worked on them."""

    def check(self: Any) -> None:
        changed = {k: v for k, v in vars(self).items() if v is not settings.declared[k].default}
        Settings.__init__(self, settings.declared.values(), changed)

    fields = [(name, Any, option.default) for name, option in settings.declared.items()]
    kind = make_dataclass("Settings", fields, bases=(Settings,), namespace={"__post_init__": check})
    return kind(**settings.stated)


class _Translated(_Unknown):
    def __init__(self, settings: Settings) -> None:
        super().__init__(_as_dataclass(settings))

    def predict(self, model: Any, inputs: Any, options: Settings) -> Any:
        return super().predict(model, inputs, _as_dataclass(options))

    def evaluate(self, model: Any, data: Any, options: Settings) -> Any:
        return super().evaluate(model, data, _as_dataclass(options))

    def build_model(self, architecture: Any) -> nn.Module:
        model = super().build_model(architecture)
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
