"""toushi (透视): a Transformer you can read, train on your own files, and see through."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from toushi import nn
    from toushi.api import Run, load, resume, train
    from toushi.errors import InputError, TrainingError
    from toushi.recording import record
    from toushi.tasks.base import Task
    from toushi.training.schedules import WarmupScheduler

__all__ = [
    "InputError",
    "Run",
    "Task",
    "TrainingError",
    "WarmupScheduler",
    "load",
    "nn",
    "record",
    "resume",
    "train",
]

# Each name loads on first use, so that `toushi --help` does not wait for torch.
_HOMES = {
    "InputError": "errors",
    "Run": "api",
    "Task": "tasks.base",
    "TrainingError": "errors",
    "WarmupScheduler": "training.schedules",
    "load": "api",
    "record": "recording",
    "resume": "api",
    "train": "api",
}


def __getattr__(name: str) -> Any:
    if name == "nn":
        return import_module("toushi.nn")
    if name in _HOMES:
        return getattr(import_module(f"toushi.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'toushi' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
