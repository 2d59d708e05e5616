"""The interface between one kind of data and the one training loop."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, ClassVar, Generic, TypeVar

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from toushi.config.options import Options, flag
from toushi.config.settings import EvaluateOptions, PredictOptions, Settings
from toushi.console import say
from toushi.data.batching import Batch, Examples
from toushi.errors import InputError
from toushi.models.architecture import Architecture, Budget, Recipe
from toushi.models.results import Loss, Prediction, Scores
from toushi.tasks import DEFINED
from toushi.tasks.explanation import Explanation
from toushi.tasks.exports import Graph, Vocabularies

Data = TypeVar("Data")  # a task's own form of the files that it has read
Given = TypeVar("Given", bound=Options)


class Task(ABC, Generic[Data]):
    """Reads files, builds a model, and gives its loss, predictions and scores.

    Training calls `read`, `split`, `fit`, `examples`, `plan` and `build_model`, in that order,
    and then `loss` at every step. Loading a run calls `restore` and `build_model`.
    """

    name: ClassVar[str]
    unit: ClassVar[str]  # what `Scores.count` counts
    accepts: ClassVar[frozenset[str]] = frozenset()  # the task-specific settings that apply
    lower_is_better: ClassVar[bool] = False  # of its first metric, the one that counts most
    reads_a_source: ClassVar[bool] = True  # a batch's first tensor is the input, and no answer
    upload: ClassVar[str | None] = None  # if an input is a path: ".csv", or "image/*"
    output_format: ClassVar[str] = "text"  # of `Prediction.text`; or "CSV"
    asks: bool | None = False  # whether a tab and a question follow that path

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            DEFINED[cls.name] = cls

    def __init__(self, settings: Settings) -> None:
        self.settings = self.checked(settings)

    @classmethod
    def checked(cls, options: Given) -> Given:
        for name in sorted(options.task_specific() - cls.accepts):
            raise InputError(f"{flag(name)} does not apply to the task '{cls.name}'. Leave it out.")
        return options

    @abstractmethod
    def read(self, paths: Sequence[Path], columns: str | None) -> Data:
        """Check the files, and raise InputError for anything wrong with them."""

    @abstractmethod
    def split(self, data: Data) -> tuple[Data, Data]:
        """Training and validation parts, for when the user names no validation data."""

    @abstractmethod
    def sample(self, data: Data, size: int) -> Data:
        """About `size` examples at most, the same ones every time."""

    @abstractmethod
    def fit(self, train: Data, budget: Budget) -> None:
        """Learn whatever turns raw input into tensors: a tokenizer, labels, a scaler."""

    @abstractmethod
    def files(self) -> dict[str, bytes]:
        """What `fit` learned, as files for the run folder."""

    @abstractmethod
    def restore(self, read: Callable[[str], bytes]) -> None:
        """The reverse of `files`."""

    @abstractmethod
    def examples(self, data: Data, *, training: bool) -> Examples:
        """Encode the data, and say what it holds."""

    @abstractmethod
    def plan(self, train: Examples, budget: Budget) -> tuple[Architecture, Recipe]:
        """A model and a recipe that suit the data and the budget. The user's settings win."""

    @abstractmethod
    def build_model(self, architecture: Architecture) -> nn.Module: ...

    @abstractmethod
    def loss(self, model: Any, batch: Batch, smoothing: float) -> Loss: ...

    @abstractmethod
    def predict(
        self, model: Any, inputs: Sequence[str], options: PredictOptions
    ) -> list[Prediction]:
        """One prediction for each input, in order."""

    @abstractmethod
    def evaluate(self, model: Any, data: Data, options: EvaluateOptions) -> Scores: ...

    def stream(self, model: Any, text: str, options: PredictOptions) -> Iterator[str]:
        """One prediction's text in parts, for a task that can show them as they come."""
        raise NotImplementedError

    def encode(self, model: Any, inputs: Sequence[str]) -> list[Tensor]:
        """The encoder's vector for each word of each input."""
        raise InputError(f"A '{self.name}' run has no vector for each word; a 'tag' run does.")

    def explain(self, model: Any, text: str, options: PredictOptions) -> Explanation:
        """One prediction, with a name for each position, for the inspector."""
        raise InputError(f"The task '{self.name}' cannot be inspected: it has no `explain`.")

    def validation_score(self, model: Any, valid: Data) -> float | None:
        """A quick measure of the model's answers, higher being better; None if the loss serves."""
        return None

    def baseline_notes(self, train: Data) -> Any:
        """What the baselines need to keep of the training data: capped, and fit for JSON."""
        return None

    def baselines(
        self, notes: Any, data: Data, options: EvaluateOptions
    ) -> dict[str, dict[str, float]]:
        """The metrics of simple methods on `data`, by name. `notes` is None once they are gone."""
        return {}

    def warn_if_beaten(
        self, metrics: dict[str, float], baselines: dict[str, dict[str, float]]
    ) -> None:
        metric, ours = next(iter(metrics.items()))
        for name, scores in baselines.items():
            if scores[metric] < ours if self.lower_is_better else scores[metric] > ours:
                say(
                    f"The baseline {name} beats the model: "
                    f"{metric} {scores[metric]:.4g} against {ours:.4g}."
                )

    def preview(self, model: Any, valid: Data) -> list[str]:
        """A few lines that show what the model can do so far."""
        return []

    def identities(self, data: Data) -> Iterable[Hashable]:
        """Each example's input, so that the doctor can find those that validation shares."""
        return ()

    def generations(self, model: Any, batch: Batch) -> list[tuple[str, str]]:
        """What a model that writes text makes of each row, beside the right text."""
        return []

    def inherit(self, read: Callable[[str], bytes]) -> None:
        """For --init, before `read`: take over another run's tokenizer, labels or scaler."""
        self.restore(read)

    def refit(self, train: Data) -> bool:
        """For --init, in place of `fit`. True if the labels differ, and `model.output` is new."""
        return False

    def features(self, model: Any, batch: Batch) -> tuple[Tensor, Tensor]:
        """For --freeze: what `model.output` gets, (answers, width), and the right answers."""
        raise NotImplementedError

    def vocabularies(self) -> Vocabularies:
        """For CTranslate2."""
        raise InputError(f"CTranslate2 runs 'translate' and 'lm', and this run is '{self.name}'.")

    def graph(self, model: Any) -> Graph:
        """For ONNX."""
        raise InputError(
            f"ONNX export is for 'tag', 'image' and 'forecast', and this run is '{self.name}'."
        )


def label_loss(logits: Tensor, targets: Tensor, smoothing: float) -> Loss:
    """Cross-entropy of (answers, labels) against (answers,)."""
    total = F.cross_entropy(logits, targets, label_smoothing=smoothing, reduction="sum")
    return Loss(total, len(targets))


def require_head(labels: Sequence[str], task: str) -> None:
    if not labels:
        raise InputError(
            "This imported model has no head, and needs fine-tuning before it can predict: "
            f"toushi train {task} DATA --init RUN --out NEW_RUN"
        )


def device_of(model: nn.Module) -> torch.device:
    return next(model.parameters()).device
