"""toushi (透视): a Transformer you can read, train on your own files, and see through."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from toushi import nn
    from toushi.api import Run, compare, diagnose, import_model, load, resume, train
    from toushi.config.options import Option
    from toushi.config.recipe import Recipe
    from toushi.data.batching import Examples
    from toushi.data.tokenizers.bpe import Tokenizer
    from toushi.errors import InputError, TrainingError
    from toushi.hooks import intervene, record
    from toushi.models.architecture import Architecture
    from toushi.models.outputs import Loss, Prediction, Scores
    from toushi.tasks.base import Task
    from toushi.tasks.saved import Saved
    from toushi.training.schedules import WarmupScheduler

__all__ = [
    "Architecture", "Examples", "InputError", "Loss", "Option", "Prediction", "Recipe", "Run",
    "Saved", "Scores", "Task", "Tokenizer", "TrainingError", "WarmupScheduler", "compare",
    "diagnose", "import_model", "intervene", "load", "nn", "record", "resume", "train",
]  # fmt: skip

# Each name loads on first use, from the first of these that has it, so that help needs no torch.
_HOMES = ("errors", "hooks", "tasks.base", "tasks.saved", "training.schedules", "api")


def __getattr__(name: str) -> Any:
    if name == "nn":
        return import_module("toushi.nn")
    for home in _HOMES if name in __all__ else ():
        if hasattr(module := import_module(f"toushi.{home}"), name):
            return getattr(module, name)
    raise AttributeError(f"module 'toushi' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
