"""What comes out of a model: its loss, its predictions and their scores."""

from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, field, fields
from typing import Any, Literal, NamedTuple, Protocol, TypedDict

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from toushi.errors import InputError
from toushi.messages import Message, code_of, counted

Metrics = dict[str, float]
# Where a translation comes from. The first most needs a review.
Origin = Literal["lexicon", "model", "repaired", "glossary", "memory", "review", "copied"]


class Loss(NamedTuple):
    """A sum, and the number of its terms. The loop divides once, so batch sizes cause no bias."""

    total: Tensor
    terms: int


class Candidate(TypedDict):
    """One of the outputs that a search has found."""

    output: str
    score: float | None  # a word-for-word translation has none


class LikelyClass(TypedDict):
    """One of the classes that a picture may have."""

    output: str
    probability: float


class MemoryMatch(TypedDict):
    """The pair of a translation memory whose source is nearest to the input."""

    source: str
    target: str
    similarity: float
    exact: bool


@dataclass(frozen=True)
class Prediction:
    """What a run gives for one input.

    The fields from `score` on are keywords, and are None where they do not apply. Each one that
    has a value is also in `details`, under its own name.
    """

    output: Any  # what Python and `--json` get
    text: str  # what a terminal gets
    details: dict[str, Any] = field(default_factory=dict)  # the further keys of `--json`
    notices: Sequence[str] = ()  # such as "the input was cut"
    refused: bool = False  # the input could not be read, and `error` says why
    _: KW_ONLY
    score: float | None = None  # what the search ranked this output by
    confidence: float | None = None  # from 0 to 1
    origin: Origin | None = None  # of a translation
    checks_passed: bool | None = None  # whether a translation passed every check
    probabilities: dict[str, float] | None = None  # of each label, the likeliest first
    top: list[LikelyClass] | None = None  # a picture's likeliest classes
    unknown_words: list[str] | None = None  # the input's words that training never had
    match: MemoryMatch | None = None  # with --memory
    n_best: list[Candidate] | None = None  # with --n-best, the best first
    error: str | None = None  # why the input was refused

    def __post_init__(self) -> None:
        details = dict(self.details)
        for name in (declared.name for declared in fields(self) if declared.kw_only):
            if getattr(self, name) is None:
                object.__setattr__(self, name, details.get(name))
            else:
                details[name] = getattr(self, name)
        object.__setattr__(self, "details", details)


@dataclass(frozen=True)
class Reply:
    """An answer that is written while `parts` is read."""

    parts: Iterator[str]
    prompt: list[int]
    written: list[int]  # the ids written so far
    ends: Container[int]
    forgotten: int = 0  # how many of the oldest messages were left out to make room

    @property
    def has_ended(self) -> bool:
        """Whether the answer ended by itself, and not at a length limit."""
        return bool(self.written) and self.written[-1] in self.ends


@dataclass(frozen=True)
class Scores:
    """What a task's `evaluate` gives."""

    count: int  # how many of the task's `unit` were scored
    metrics: Metrics  # the first counts most
    details: dict[str, Any] = field(default_factory=dict)  # the further keys of `--json`


class Outcome(NamedTuple):
    """How a run did on one example."""

    input: str
    reference: str
    output: str
    score: float  # picks the examples on which two runs differ most
    statistics: Sequence[float]  # what it adds to the sums from which the metric follows


class Outcomes(NamedTuple):
    """A metric taken apart by example, so that it can be worked out for any resample of them."""

    metric: str
    examples: dict[Any, Outcome]  # by a key that is the same for every run
    score: Callable[[np.ndarray], float] = lambda sums: float(sums[0] / max(sums[1], 1e-12))


class HasNotices(Protocol):
    @property
    def notices(self) -> Sequence[str]: ...


def note_cut_off(limit: int) -> Message:
    return Message(
        "output-reached-length-limit",
        "the output was cut off at its length limit of {limit} tokens",
        limit=limit,
    )


def notice_summaries(places: Iterable[str], found: Iterable[HasNotices], noun: str) -> list[str]:
    """Return a message for each kind of notice, with its count and its first place."""
    counts = Counter[str]()
    firsts: dict[str, tuple[str, str]] = {}
    for place, prediction in zip(places, found, strict=True):
        for notice in prediction.notices:
            counts[code_of(notice)] += 1
            firsts.setdefault(code_of(notice), (place, notice))
    return [
        Message(
            "notice-summary",
            "{count} got a notice. At {place}, {notice}.",
            count=counted(counts[code], noun),
            place=place,
            notice=notice,
        )
        for code, (place, notice) in firsts.items()
    ]


def label_loss(logits: Tensor, targets: Tensor, smoothing: float) -> Loss:
    """Return the cross-entropy of logits, (answers, labels), against targets, (answers,)."""
    total = F.cross_entropy(logits, targets, label_smoothing=smoothing, reduction="sum")
    return Loss(total, len(targets))


class MissingHeadError(InputError):
    """An imported model cannot predict for any input, since it has no output layer."""


def require_head(labels: Sequence[str], task: str) -> None:
    if not labels:
        message = Message(
            "missing-head",
            "This imported model has no head, and needs fine-tuning before it can predict: "
            "toushi train {task} DATA --init RUN --out NEW_RUN",
            task=task,
        )
        raise MissingHeadError(message)


def device_of(model: nn.Module) -> torch.device:
    return next(model.parameters()).device
