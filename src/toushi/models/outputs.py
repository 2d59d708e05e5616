"""What comes out of a model: its loss, its predictions and their scores."""

import re
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, field, fields
from typing import Any, NamedTuple, TypedDict

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from toushi.errors import InputError
from toushi.messages import counted

Metrics = dict[str, float]


class Loss(NamedTuple):
    """The loop adds up totals and counts, and divides once: batch sizes cannot bias the mean."""

    total: Tensor
    terms: int


class Candidate(TypedDict):
    """One of the outputs that a search has found."""

    output: str
    score: float


class LikelyClass(TypedDict):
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
    probabilities: dict[str, float] | None = None  # of each label, the likeliest first
    top: list[LikelyClass] | None = None  # a picture's likeliest classes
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
    written: list[int]  # so far
    ends: Container[int]

    @property
    def has_ended(self) -> bool:
        """By itself, and not at a length limit."""
        return bool(self.written) and self.written[-1] in self.ends


@dataclass(frozen=True)
class Scores:
    count: int
    metrics: dict[str, float]
    details: dict[str, Any] = field(default_factory=dict)


class Outcome(NamedTuple):
    input: str
    reference: str
    output: str
    score: float  # its own, by which to pick the examples on which two runs differ most
    statistics: Sequence[float]  # what it adds to the sums from which the metric follows


class Outcomes(NamedTuple):
    """A metric taken apart by example, so that it can be worked out for any resample of them."""

    metric: str
    examples: dict[Any, Outcome]  # by a key that is the same for every run
    score: Callable[[np.ndarray], float] = lambda sums: float(sums[0] / max(sums[1], 1e-12))


def notice_kind(notice: str) -> str:
    """What is the same for every input: without its numbers, or the details after a colon."""
    return re.sub(r"\d[\d,]*", "N", notice.partition(": ")[0])


def notice_summaries(places: Iterable[str], found: Iterable[Prediction], noun: str) -> list[str]:
    """A line for each kind of notice, with its count and its first place."""
    kinds = defaultdict(list)
    for place, prediction in zip(places, found, strict=True):
        for notice in prediction.notices:
            kinds[notice_kind(notice)].append(f"At {place}, {notice}.")
    return [f"{counted(len(some), noun)} got a notice. {some[0]}" for some in kinds.values()]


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
