"""What a task gives back."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from torch import Tensor


class Loss(NamedTuple):
    """The loop adds up totals and counts, and divides once: batch sizes cannot bias the mean."""

    total: Tensor
    terms: int


@dataclass(frozen=True)
class Prediction:
    output: Any  # what Python and `--json` get
    text: str  # what a terminal gets
    details: dict[str, Any] = field(default_factory=dict)  # further keys for `--json`
    notices: Sequence[str] = ()  # such as "the input was cut"
    refused: bool = False  # the input could not be read, and `details["error"]` says why


@dataclass(frozen=True)
class Scores:
    count: int
    metrics: dict[str, float]
    details: dict[str, Any] = field(default_factory=dict)
