"""The interface between one kind of data and the one training loop."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, ClassVar, Generic, TypeVar

from torch import nn

from toushi.config.options import Option, Settings
from toushi.config.recipe import Recipe
from toushi.data.batching import Batch, Examples
from toushi.data.readers.tables import read_labelled
from toushi.models.architecture import Architecture
from toushi.models.outputs import Loss, Prediction, Scores
from toushi.tasks.registry import DEFINED
from toushi.tasks.saved import from_files, to_files
from toushi.tasks.sizing import ENCODERS, Budget, size_to_fit

Data = TypeVar("Data")  # a task's own form of the files that it has read


class Task(ABC, Generic[Data]):
    """Six methods to write, and four that come ready-made. `protocols.py` has what it may add.

    Training calls `read`, `fit`, `examples`, `plan` and `build_model`, in that order, and then
    `loss` at every step. Loading a run calls `restore` and `build_model`.
    """

    name: ClassVar[str]
    unit: ClassVar[str] = "example"  # what `Scores.count` counts
    flags: ClassVar[Sequence[Option | str]] = ()  # its own, and the names of built-in ones
    lower_is_better: ClassVar[bool] = False  # of its first metric, the one that counts most
    reads_a_source: ClassVar[bool] = True  # a batch's first tensor is the input, and no answer
    # Whether threads may run `loss` at once: it changes nothing, and only toushi's dropout draws.
    thread_safe: ClassVar[bool] = False
    starts_from: ClassVar[Sequence[str]] = ()  # other tasks whose runs --init takes
    starts_fitted: ClassVar[bool] = False  # whether `fit` alone makes a useful model
    shows_starting_model: ClassVar[bool] = False  # whether that run's model is a baseline
    keeps_baseline_notes: ClassVar[bool] = False  # in the run; only if they hold no text
    scored_in_training: ClassVar[int] = 300  # validation examples, when it ends
    upload: ClassVar[str | None] = None  # if an input is a path: ".csv", or "image/*"
    output_format: ClassVar[str] = "text"  # of `Prediction.text`; or "CSV"
    asks: bool | None = False  # whether a tab and a question follow that path
    group_column: str | None = None  # --group, while the data that will be split is read

    def __init_subclass__(cls) -> None:
        if hasattr(cls, "name"):
            DEFINED.append(cls)

    def __init__(self, settings: Settings) -> None:
        self.settings = settings

    @abstractmethod
    def fit(self, train: Data, budget: Budget) -> None:
        """Learn whatever turns raw input into tensors: a tokenizer, labels, a scaler."""

    @abstractmethod
    def examples(self, data: Data, *, training: bool) -> Examples:
        """Encode the data, and say what it holds."""

    @abstractmethod
    def build_model(self, architecture: Architecture) -> nn.Module: ...

    @abstractmethod
    def loss(self, model: Any, batch: Batch, smoothing: float) -> Loss: ...

    @abstractmethod
    def predict(self, model: Any, inputs: Sequence[str], options: Settings) -> list[Prediction]:
        """One prediction for each input, in order."""

    @abstractmethod
    def evaluate(self, model: Any, data: Data, options: Settings) -> Scores: ...

    def read(
        self, paths: Sequence[Path], columns: str | None, *, encoding: str | None = None
    ) -> Any:
        """Tables of text and label. Another reader raises InputError for anything wrong."""
        return read_labelled(paths, columns, self.group_column, encoding)

    def plan(self, train: Examples, budget: Budget) -> tuple[Architecture, Recipe]:
        """An encoder and a recipe that suit the data and the budget. The user's settings win."""
        return size_to_fit(ENCODERS, Architecture.layer_weights, train, budget, self.settings)

    def files(self) -> dict[str, bytes]:
        """The attributes that are declared `Saved`, as files for the run folder."""
        return to_files(self)

    def restore(self, read: Callable[[str], bytes]) -> None:
        """The reverse of `files`."""
        from_files(self, read)
