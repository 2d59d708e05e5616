"""What a task tells the inspector about one prediction."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from torch import Tensor

MAX_POSITIONS = 512
ALTERNATIVES = 5


class Step(NamedTuple):
    """One choice of the model: a token, a tag or a class."""

    position: int  # in the last stack, of the vector that made the choice
    chosen: str
    alternatives: list[tuple[str, float]]  # the likeliest, with their probabilities
    number: int  # of `chosen`, among the logits
    about: str = ""  # the word that a tag is for


class Overlay(NamedTuple):
    """A picture whose patches are some of a stack's positions."""

    pixels: np.ndarray  # (height, width, 3)
    stack: str
    first: int  # the first patch's position
    grid: int  # patches on a side
    reach: float  # the grid's side as a share of the picture's; above 1 if the edge was padded


class Timeline(NamedTuple):
    """A series whose patches are the positions. The last patch ends with `past`."""

    name: str
    times: list[str]  # of the past, then the future
    past: list[float | None]
    future: list[list[float]]  # the forecast, then any bands
    patch: int
    truth: Sequence[float | None] = ()  # of the future, where it is known


@dataclass(frozen=True)
class Explanation:
    inputs: tuple[Tensor, ...]  # `model(*inputs)` is the pass to record; a batch of one
    output: str
    labels: dict[str, list[str]]  # for each stack's path, in order, a name for each position
    steps: Sequence[Step] = ()
    notices: Sequence[str] = ()
    overlay: Overlay | None = None
    timeline: Timeline | None = None
    name_of: Callable[[int], str] = str  # a choice, given its number
    evidence: Sequence[tuple[str, float]] = ()  # each word, and what it adds to the log-odds
    temperature: float = 1.0  # divides the model's logits, to calibrate them


def steps_of(
    logits: Tensor, chosen: Sequence[int], name_of: Callable[[int], str], first: int = 0
) -> list[Step]:
    """`logits` is (steps, choices), and its first row comes from position `first`."""
    probabilities, numbers = logits.softmax(-1).topk(min(ALTERNATIVES, logits.size(-1)))
    rows = zip(chosen, numbers.tolist(), probabilities.tolist(), strict=True)
    return [
        Step(position, name_of(number), [*zip(map(name_of, likeliest), top, strict=True)], number)
        for position, (number, likeliest, top) in enumerate(rows, first)
    ]


def capped(count: int, limit: int, noun: str) -> list[str]:
    """The notice for an input that was cut, if it was."""
    return [f"Only {limit:,} of the {count:,} {noun} are shown."] if count > limit else []
