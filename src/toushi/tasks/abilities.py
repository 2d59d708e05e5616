"""What a command refuses to work without. A task that has the method has the ability."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol, runtime_checkable

import torch
from torch import Tensor, nn

from toushi.config.options import Settings
from toushi.config.recipe import Recipe
from toushi.data.batching import Batch
from toushi.errors import InputError
from toushi.messages import Message, listed
from toushi.models.outputs import Loss, Reply
from toushi.tasks.base import Task, overrides
from toushi.tasks.explanation import Explanation, Timeline
from toushi.tasks.registry import BUILT_IN, find_task


@runtime_checkable
class Translating(Protocol):
    """Its outputs are translations, each with a `confidence`, and keep their inputs' tags."""

    def language_pair(self) -> list[str]:
        """Return the codes of source and target, or nothing if the data did not name them."""


@runtime_checkable
class Completing(Protocol):
    def complete(self, model: Any, text: str, typed: str, options: Settings) -> str:
        """Return the rest of an output that starts with `typed`."""


class History(NamedTuple):
    """What a run has learned from, in its task's own form. What is gone is None, or left out."""

    training: Any
    corrections: list[Any]  # of each earlier `learn`, the oldest first
    valid: Any
    is_complete: bool  # whether the model knows nothing besides


class Student(Protocol):
    """Learns corrections on its own copy of a model."""

    @property
    def progress(self) -> float:
        """The share of the work that is done."""

    def add(self, corrections: Iterable[tuple[str, str]]) -> None:
        """Take inputs with their right outputs. One that is given again is learned more firmly."""

    def step(self) -> bool:
        """Do a short piece of the work. Return False if there was none to do."""

    def snapshot(self, options: Settings) -> tuple[Task[Any], nn.Module, Settings]:
        """Return copies to predict with. The options keep the files that they have read."""

    def finish(self, valid: Any = None) -> tuple[Task[Any], nn.Module]:
        """Return copies to save as a run. With `valid`, their confidence is fitted again."""


@runtime_checkable
class Correctable(Protocol):
    def read_corrections(
        self, paths: Sequence[Path], columns: str | None, encoding: str | None
    ) -> Any:
        """Return the task's data, whose rows start with an input and its output."""

    def start_learning(self, model: Any, history: History, dtype: torch.dtype) -> Student:
        """Return a student, whose matrix products are in `dtype`."""


@runtime_checkable
class Remembering(Protocol):
    def remember(self, pairs: Iterable[tuple[str, str]], options: Settings) -> Settings:
        """Return options under which each source has its target as an exact match."""

    def adapt_options(self, options: Settings) -> Settings:
        """Return options from before the task learned, with the files that they have read."""

    def read_correction_file(
        self, path: Path | None, languages: Sequence[str]
    ) -> tuple[list[str], list[tuple[str, str]]]:
        """Return the language codes to write into a TMX file, and the pairs that it has."""


@runtime_checkable
class Inspectable(Protocol):
    def explain(self, model: Any, text: str, options: Settings) -> Explanation:
        """Return one prediction, with a name for each position."""


@runtime_checkable
class Plottable(Protocol):
    def timelines(self, model: Any, text: str, most: int) -> tuple[list[Timeline], list[str]]:
        """Return one input's prediction as lines to draw, and its notices."""


@runtime_checkable
class Streamable(Protocol):
    def stream(self, model: Any, text: str, options: Settings) -> Iterator[str]:
        """Yield one prediction's text in parts, as they come."""


@runtime_checkable
class Conversing(Protocol):
    def reply(self, model: Any, messages: object, options: Settings, forget: bool) -> Reply:
        """Answer a conversation. With `forget`, the oldest exchanges make room for the answer."""


@runtime_checkable
class WordEncoder(Protocol):
    def encode(self, model: Any, inputs: Sequence[str]) -> list[Tensor]:
        """Return the encoder's vector for each word of each input."""


@runtime_checkable
class Freezable(Protocol):
    def features(self, model: Any, batch: Batch) -> tuple[Tensor, Tensor]:
        """For --freeze: return what `model.output` gets, (answers, width), and the answers."""


@runtime_checkable
class HasConsistencyLoss(Protocol):
    def consistency_loss(self, model: Any, batch: Batch, smoothing: float, weight: float) -> Loss:
        """For R-Drop: return `loss` over two draws of dropout, with the two pulled together."""


@runtime_checkable
class Generative(Protocol):
    def generations(self, model: Any, batch: Batch) -> list[tuple[str, str]]:
        """For the doctor: return what the model writes for each row, beside the right text."""


@runtime_checkable
class MayBePretrained(Protocol):
    def is_pretrained(self) -> bool:
        """Return whether the model began as an import that could already do the task."""


def starts_pretrained(task: Task[Any]) -> bool:
    """Return whether the run fine-tunes such a model."""
    return bool(task.settings.init) and isinstance(task, MayBePretrained) and task.is_pretrained()


def require_whole_abilities(task: Task[Any], recipe: Recipe) -> None:
    """Refuse a task that has one half of an ability, which training would ignore or fail on."""
    if overrides(task, "baseline_notes") and not overrides(task, "baselines"):
        raise _missing_half(task, "`baseline_notes`", "baselines")
    if task.settings.freeze and not isinstance(task, Freezable):
        raise _missing_half(task, "--freeze", "features")
    if recipe.consistency and not isinstance(task, HasConsistencyLoss):
        raise _missing_half(task, "`Recipe.consistency`", "consistency_loss")


def require_remembering(task: Task[Any]) -> Remembering:
    if not isinstance(task, Remembering):
        raise InputError(
            "cannot-take-corrections",
            "A '{task}' run takes no corrections; a {able} run does.",
            task=task.name,
            able=tasks_with(Remembering),
        )
    return task


def tasks_with(ability: type) -> str:
    """Name the built-in tasks that have an ability, as in "'translate' and 'lm'"."""
    *others, last = (f"'{name}'" for name in BUILT_IN if issubclass(find_task(name), ability))
    if not others:
        return last
    return Message("and", "{others} and {last}", others=listed(others), last=last)


def _missing_half(task: Task[Any], half: str, method: str) -> InputError:
    return InputError(
        "half-an-ability",
        "The task '{task}' uses {half}, so it needs a method `{method}` too.",
        task=task.name,
        half=half,
        method=method,
    )
