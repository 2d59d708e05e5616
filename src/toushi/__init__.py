"""toushi (透视): a Transformer you can read, train on your own files, and see through."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from toushi import nn
    from toushi.api.functions import compare, diagnose, import_model, load, resume, train
    from toushi.api.homework import check, write_exercises
    from toushi.api.learner import Learner
    from toushi.api.predictor import Predictor
    from toushi.api.run import Run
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
    from toushi.tasks.traits import Traits
    from toushi.training.schedules import WarmupScheduler

__version__ = "0.2.0"

__all__ = [
    "Architecture", "Examples", "InputError", "Learner", "Loss", "Option", "Prediction",
    "Predictor", "Recipe", "Run", "Saved", "Scores", "Task", "Tokenizer", "TrainingError", "Traits",
    "WarmupScheduler",
    "check", "compare", "diagnose", "import_model", "intervene", "load", "nn", "record", "resume",
    "train", "write_exercises",
]  # fmt: skip

# The module of each public name. It loads on first use, so that help needs no torch.
_MODULES = {
    "Architecture": "models.architecture",
    "Examples": "data.batching",
    "InputError": "errors",
    "Learner": "api.learner",
    "Loss": "models.outputs",
    "Option": "config.options",
    "Prediction": "models.outputs",
    "Predictor": "api.predictor",
    "Recipe": "config.recipe",
    "Run": "api.run",
    "Saved": "tasks.saved",
    "Scores": "models.outputs",
    "Task": "tasks.base",
    "Tokenizer": "data.tokenizers.bpe",
    "TrainingError": "errors",
    "Traits": "tasks.traits",
    "WarmupScheduler": "training.schedules",
    "check": "api.homework",
    "compare": "api.functions",
    "diagnose": "api.functions",
    "import_model": "api.functions",
    "intervene": "hooks",
    "load": "api.functions",
    "record": "hooks",
    "resume": "api.functions",
    "train": "api.functions",
    "write_exercises": "api.homework",
}


def __getattr__(name: str) -> Any:
    if name == "nn":
        return import_module("toushi.nn")
    if name not in _MODULES:
        raise AttributeError(f"module 'toushi' has no attribute {name!r}")
    return getattr(import_module(f"toushi.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
