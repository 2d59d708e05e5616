"""The interface between one kind of data and the one training loop."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Sequence
from pathlib import Path
from typing import Any, ClassVar, Generic, TypeVar

from torch import nn

from toushi.config.options import Option, Settings
from toushi.config.recipe import Recipe
from toushi.data.batching import Batch, Examples
from toushi.data.readers.sides import Side
from toushi.data.sampling import Stream
from toushi.models.architecture import Architecture
from toushi.models.outputs import Loss, Metrics, Outcomes, Prediction, Scores
from toushi.tasks.exhibits import Example, ReportSections
from toushi.tasks.registry import DEFINED
from toushi.tasks.rows import evaluate_each_row, read_labelled, require_rows
from toushi.tasks.saved import from_files, to_files
from toushi.tasks.sizing import ENCODERS, Budget, size_to_fit
from toushi.tasks.traits import Traits

Data = TypeVar("Data")  # a task's own form of the files that it has read


class Task(ABC, Generic[Data]):
    """A task must write six methods. The others have defaults that suit rows of text and label.

    Training calls `read`, `fit`, `examples`, `plan` and `build_model`, in that order, and then
    `loss` at every step. Loading a run calls `restore` and `build_model`. What only some commands
    need is in `abilities.py` and `interchange.py`.
    """

    name: ClassVar[str]
    unit: ClassVar[str] = "example"  # what `Scores.count` counts
    flags: ClassVar[Sequence[Option | str]] = ()  # its own options, and the names of built-in ones
    lower_is_better: ClassVar[bool] = False  # for its first metric, the one that counts most
    # Whether threads may run `loss` at once: it changes nothing, and only toushi's dropout draws.
    thread_safe: ClassVar[bool] = False
    traits: ClassVar[Traits] = Traits()

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if hasattr(cls, "name"):
            DEFINED.append(cls)

    def __init__(self, settings: Settings) -> None:
        self.settings = settings

    # What every task writes

    @abstractmethod
    def fit(self, train: Data, budget: Budget) -> None:
        """Learn whatever turns raw input into tensors: a tokenizer, labels, a scaler."""

    @abstractmethod
    def examples(self, data: Data, *, training: bool) -> Examples:
        """Encode the data, so that the loop can take batches of it."""

    @abstractmethod
    def build_model(self, architecture: Architecture) -> nn.Module:
        """Return an untrained model of this shape."""

    @abstractmethod
    def loss(self, model: Any, batch: Batch, smoothing: float) -> Loss:
        """Return the sum of the batch's loss, and the number of its terms."""

    @abstractmethod
    def predict(self, model: Any, inputs: Sequence[str], options: Settings) -> list[Prediction]:
        """Return one prediction for each input, in order."""

    @abstractmethod
    def evaluate(self, model: Any, data: Data, options: Settings) -> Scores:
        """Score the model on the data. The first metric is the one that counts most."""

    # Reading data

    def read(
        self,
        paths: Sequence[Path],
        columns: str | None,
        *,
        training: bool = True,
        encoding: str | None = None,
        group: str | None = None,
    ) -> Any:
        """Read tables of text and label, and raise InputError for anything wrong in them.

        Data that is not for `training` is read after `fit`. `group` is the column of --group.
        A task's own `read` gets only those of the keywords that it declares.
        """
        return read_labelled(paths, columns, group, encoding)

    def split(self, data: Data) -> tuple[Any, Any]:
        """Return training and validation parts, for when the user names no validation data."""
        return require_rows(data, self.name, "split").hold_out()

    def sample(self, data: Data, size: int) -> Any:
        """Return about `size` examples at most, the same ones every time."""
        return require_rows(data, self.name, "sample").sample(size)

    def continued(self, train: Data, valid: Data) -> Data:
        """Return the data of --valid, with what it needs of the training data that it follows."""
        return valid

    def identities(self, data: Data) -> Iterable[Hashable]:
        """Return each example's input, so that the doctor can find validation data in training."""
        return map(data.group, data) if isinstance(data, Stream) else _first_cells(data)

    # Training

    def plan(self, train: Examples, budget: Budget) -> tuple[Architecture, Recipe]:
        """Return an encoder and a recipe for the data and the budget. The user's settings win."""
        return size_to_fit(ENCODERS, Architecture.layer_weights, train, budget, self.settings)

    def inherit(self, read: Callable[[str], bytes]) -> None:
        """Take over what the run of --init has learned. This comes before `read`."""
        self.restore(read)

    def refit(self, train: Data) -> bool:
        """Replace `fit`, under --init. Return True if the labels differ: `model.output` is new."""
        return False

    def validation_score(self, model: Any, valid: Data) -> float | None:
        """Return a quick score of the model's answers. Higher is better; None leaves the loss."""
        return None

    def calibrate(self, model: Any, valid: Data) -> None:
        """Fit the confidence to the best weights. The task's files are then saved again."""
        return None

    # Judging a model

    def baseline_notes(self, train: Data) -> Any:
        """Return what `baselines` needs of the training data: small, and fit for JSON."""
        return None

    def baselines(self, notes: Any, data: Data, options: Settings) -> dict[str, Metrics]:
        """Return the metrics of simple methods, by name. `notes` is None if the data is gone."""
        return {}

    def outcomes(self, model: Any, data: Data, options: Settings) -> Outcomes:
        """Return each example's part in the first metric, for `compare`."""
        require_rows(data, self.name, "outcomes")
        return evaluate_each_row(data, lambda row: self.evaluate(model, row, options))

    def preview(self, model: Any, valid: Data) -> list[str]:
        """Return a few lines that show what the model can do so far."""
        return []

    def exhibits(self, model: Any, train: Data, valid: Data) -> ReportSections:
        """Return tables and charts for the report, when training ends."""
        return ReportSections()

    # Predicting

    def prepare_options(self, options: Settings) -> Settings:
        """Check a predictor's options once, and read the files that they name, for `predict`."""
        return options

    def example(self, valid: Data) -> Example:
        """Return an input for a newcomer to try."""
        return Example()

    def describe_input(self, lang: str) -> str:
        """Return what a newcomer must know to give an input: a `Message`, or text in `lang`."""
        return ""

    def guess_languages(self) -> list[str]:
        """Return the codes that a translator's training text suggests for its sides, or nothing."""
        return []

    def takes_a_question(self) -> bool:
        """Return whether a tab and a question follow the path that is an input."""
        return False

    def source_side(self) -> Side | None:
        """Return what tells the column of its inputs from a table's other languages."""
        return None

    def target_side(self) -> Side:
        """Return what is known about the language of its outputs."""
        return Side()

    # Saving

    def files(self) -> dict[str, bytes]:
        """Return the attributes that are declared `Saved`, as files for the run folder."""
        return to_files(self)

    def restore(self, read: Callable[[str], bytes]) -> None:
        """Set those attributes from the run's files. `read` gives them in today's format."""
        from_files(self, read)

    @classmethod
    def migrate(cls, version: int, read: Callable[[str], bytes]) -> dict[str, bytes]:
        """Return the files that differ in today's format, for a run of an older `version`.

        `read` gives the run's files as they were saved. `restore` then sees the new ones.
        """
        return {}


def overrides(task: Task[Any], method: str) -> bool:
    """Return whether the task has a version of its own of one of `Task`'s methods."""
    return getattr(type(task), method) is not getattr(Task, method)


def _first_cells(data: object) -> Iterable[Hashable]:
    rows = data if isinstance(data, list) else []
    return (row[0] for row in rows if isinstance(row, tuple | list) and isinstance(row[0], str))
