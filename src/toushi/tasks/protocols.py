"""What a task may be able to do besides training and predicting. Having the methods is enough."""

import inspect
import re
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from importlib import import_module
from importlib.resources import files
from typing import Any, NamedTuple, Protocol, runtime_checkable

from torch import Tensor, nn

from toushi.config.options import Settings
from toushi.data.batching import Batch
from toushi.data.chat_template import ChatTemplate
from toushi.data.readers.sides import Side
from toushi.data.sampling import Stream, as_stream
from toushi.data.tokenizers.bpe import Tokenizer
from toushi.data.tokenizers.marian import MarianPieces
from toushi.data.tokenizers.pretrained import BytePieces, WordPieces
from toushi.errors import InputError
from toushi.messages import muted, say
from toushi.models.image_embedding import ImageSpec
from toushi.models.outputs import Loss, Outcome, Outcomes, Reply
from toushi.tasks import BUILT_IN, find_task
from toushi.tasks.exhibits import Exhibits
from toushi.tasks.explanation import Explanation, Timeline

Metrics = dict[str, float]


@dataclass(frozen=True)
class Example:
    text: str = ""  # the input, or the question about the file
    file_name: str = ""
    content: bytes = b""


@runtime_checkable
class Splittable(Protocol):
    """For data that is no collection of rows, such as running text or a series."""

    def split(self, data: Any) -> tuple[Any, Any]:
        """Training and validation parts, for when the user names no validation data."""

    def sample(self, data: Any, size: int) -> Any:
        """About `size` examples at most, the same ones every time."""


@runtime_checkable
class Continuable(Protocol):
    def continued(self, train: Any, valid: Any) -> Any:
        """The data of --valid, with whatever it needs of the training data that it follows."""


@runtime_checkable
class HasBaselines(Protocol):
    def baseline_notes(self, train: Any) -> Any:
        """What the baselines need of the training data: capped, and fit for JSON."""

    def baselines(self, notes: Any, data: Any, options: Settings) -> dict[str, Metrics]:
        """The metrics of simple methods, by name. `notes` is None if the data is gone."""


@runtime_checkable
class HasValidationScore(Protocol):
    def validation_score(self, model: Any, valid: Any) -> float | None:
        """A quick measure of the model's answers, higher being better."""


@runtime_checkable
class HasConsistencyLoss(Protocol):
    def consistency_loss(self, model: Any, batch: Batch, smoothing: float, weight: float) -> Loss:
        """`loss` over two draws of dropout, whose gradient also pulls the two answers together."""


@runtime_checkable
class Calibratable(Protocol):
    def calibrate(self, model: Any, valid: Any) -> None:
        """When training ends, with the best weights. The task's files are then saved again."""


@runtime_checkable
class HasExhibits(Protocol):
    def exhibits(self, model: Any, train: Any, valid: Any) -> Exhibits:
        """For the report, when training ends."""


@runtime_checkable
class Comparable(Protocol):
    """Without this, `compare` evaluates each row alone, and takes the mean of the first metric."""

    def outcomes(self, model: Any, data: Any, options: Settings) -> Outcomes: ...


@runtime_checkable
class Translating(Protocol):
    """Its outputs are translations, each with a `confidence`, and keep their inputs' tags."""

    def language_pair(self) -> list[str]:
        """The codes of source and target; empty if the data did not name them."""


@runtime_checkable
class HasSourceSide(Protocol):
    def source_side(self) -> Side:
        """Return what tells the column of its inputs from a table's other languages."""


@runtime_checkable
class Previewable(Protocol):
    def preview(self, model: Any, valid: Any) -> list[str]:
        """A few lines that show what the model can do so far."""


@runtime_checkable
class HasExample(Protocol):
    def example(self, valid: Any) -> Example:
        """An input for a newcomer to try."""


@runtime_checkable
class Inspectable(Protocol):
    def explain(self, model: Any, text: str, options: Settings) -> Explanation:
        """One prediction, with a name for each position."""


@runtime_checkable
class Plottable(Protocol):
    def timelines(self, model: Any, text: str, most: int) -> tuple[list[Timeline], list[str]]:
        """One input's prediction as lines to draw, and its notices."""


@runtime_checkable
class Streamable(Protocol):
    def stream(self, model: Any, text: str, options: Settings) -> Iterator[str]:
        """One prediction's text in parts, as they come."""


@runtime_checkable
class Conversing(Protocol):
    def reply(self, model: Any, messages: object, options: Settings, forget: bool) -> Reply:
        """With `forget`, the oldest exchanges make room for the answer."""


@runtime_checkable
class WordEncoder(Protocol):
    def encode(self, model: Any, inputs: Sequence[str]) -> list[Tensor]:
        """The encoder's vector for each word of each input."""


@runtime_checkable
class FineTunable(Protocol):
    """Without this, --init restores what the other run learned, and changes none of it."""

    def inherit(self, read: Callable[[str], bytes]) -> None:
        """Before `read`, in place of `restore`."""

    def refit(self, train: Any) -> bool:
        """In place of `fit`. True if the labels differ, and `model.output` is new."""


@runtime_checkable
class Freezable(Protocol):
    def features(self, model: Any, batch: Batch) -> tuple[Tensor, Tensor]:
        """For --freeze: what `model.output` gets, (answers, width), and the right answers."""


class PretrainedDecoder(NamedTuple):
    tokenizer: BytePieces
    context: int


class PretrainedChat(NamedTuple):
    decoder: PretrainedDecoder
    template: ChatTemplate
    ends: list[int]  # each of these ends an answer


class PretrainedTranslator(NamedTuple):
    tokenizer: MarianPieces
    max_length: int
    languages: list[str]  # empty if it does not name one on each side


class PretrainedEncoder(NamedTuple):
    tokenizer: WordPieces
    labels: list[str]  # empty without a head


class PretrainedClassifier(NamedTuple):
    tokenizer: WordPieces
    labels: list[str]


class PretrainedVision(NamedTuple):
    spec: ImageSpec
    labels: list[str]


Pretrained = (
    PretrainedDecoder
    | PretrainedChat
    | PretrainedTranslator
    | PretrainedEncoder
    | PretrainedClassifier
    | PretrainedVision
)


@runtime_checkable
class Importable(Protocol):
    def adopt(self, pretrained: Pretrained) -> bool:
        """In place of `fit`. False if that kind of model does not suit this task."""


class Vocabularies(NamedTuple):
    source: list[str]  # empty for a language model
    target: list[str]
    never_written: Sequence[int]
    end: str
    example: str
    files: Mapping[str, bytes] = {}  # that the example needs besides the tokenizer
    notice: str = ""  # what `predict` does that the exported model alone does not
    start: str = "<s>"  # a translator's first token


@runtime_checkable
class CTranslate2Exportable(Protocol):
    def vocabularies(self) -> Vocabularies: ...


class DecoderText(NamedTuple):
    """How a language model's text becomes tokens."""

    tokenizer: Tokenizer | BytePieces
    context: int
    ends: Sequence[int]
    template: ChatTemplate | None = None


@runtime_checkable
class GgufExportable(Protocol):
    def decoder_text(self) -> DecoderText: ...


class Graph(NamedTuple):
    module: nn.Module
    inputs: Callable[[int, int], dict[str, Tensor]]  # random ones, for a batch size and a length
    output: str
    example: str
    longest: int | None = None  # if axis 1 of the inputs is free, its limit


@runtime_checkable
class OnnxExportable(Protocol):
    def graph(self, model: Any) -> Graph: ...


@runtime_checkable
class HasIdentities(Protocol):
    def identities(self, data: Any) -> Iterable[Hashable]:
        """Each example's input, so that the doctor can find those that validation shares."""


@runtime_checkable
class Generative(Protocol):
    def generations(self, model: Any, batch: Batch) -> list[tuple[str, str]]:
        """For the doctor: what the model writes for each row, beside the right text."""


def split(task: Any, data: Any) -> tuple[Any, Any]:
    return task.split(data) if isinstance(task, Splittable) else as_stream(data).hold_out()


def sample(task: Any, data: Any, size: int) -> Any:
    return task.sample(data, size) if isinstance(task, Splittable) else as_stream(data).sample(size)


def identities(task: Any, data: Any) -> Iterable[Hashable]:
    if isinstance(task, HasIdentities):
        return task.identities(data)
    return () if isinstance(task, Splittable) else map(as_stream(data).group, data)


def outcomes(task: Any, model: Any, data: Any, options: Settings) -> Outcomes:
    if isinstance(task, Comparable):
        return task.outcomes(model, data, options)
    if not isinstance(data, Stream | list):
        raise InputError(f"The task '{task.name}' cannot be compared: it has no `outcomes`.")
    examples: dict[Hashable, Outcome] = {}
    for number, row in enumerate(data, 1):
        alone = (
            replace(data, items=[row], count=1, keep=None) if isinstance(data, Stream) else [row]
        )
        with muted():
            scores = task.evaluate(model, alone, options)
        metric, score = next(iter(scores.metrics.items()))
        texts = (
            [x for x in row if isinstance(x, str) and x] if isinstance(row, tuple | list) else []
        )
        statistics = score * scores.count, scores.count
        examples[number] = Outcome(
            " | ".join([f"example {number}", *texts]), "", "", score, statistics
        )
    return Outcomes(metric, examples)


def warn_if_beaten(task: Any, metrics: Metrics, baselines: dict[str, Metrics]) -> None:
    metric, ours = next(iter(metrics.items()))
    for name, scores in baselines.items():
        if scores[metric] < ours if task.lower_is_better else scores[metric] > ours:
            say(
                f"The baseline {name} beats the model: "
                f"{metric} {scores[metric]:.4g} against {ours:.4g}."
            )


def tasks_with(ability: type) -> str:
    """For a message: "'translate' and 'lm'"."""
    *others, last = (f"'{name}'" for name in BUILT_IN if issubclass(find_task(name), ability))
    return f"{', '.join(others)} and {last}" if others else last


def example_program(package: str | None, name: str = "export_example") -> str:
    """For an export. It runs without toushi, so a module of ours is written into it."""

    def source(found: re.Match[str]) -> str:
        return inspect.getsource(import_module(found[1])).partition("\n")[2] + "\n"

    program = files(str(package)).joinpath(f"{name}.py").read_text("utf-8")
    return re.sub(r"from (toushi\S+) import .*\n", source, program)
