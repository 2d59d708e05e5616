"""What a task tells the inspector about one prediction."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from torch import Tensor

from toushi.decoding.sampling import Sampler
from toushi.messages import Message

MAX_POSITIONS = 512  # in one pass
MAX_POSITIONS_ON_A_PAGE = 2048
MAX_PASSES = 50
ALTERNATIVES = 5

# The things that `note_hidden` counts.
INPUT_TOKENS = Message("input-tokens", "input tokens")
OUTPUT_TOKENS = Message("output-tokens", "output tokens")
PROMPT_TOKENS = Message("prompt-tokens", "prompt tokens")


class Step(NamedTuple):
    """One choice of the model: a token, a tag or a class."""

    position: int  # in the last stack, of the vector that made the choice
    chosen: str
    alternatives: list[tuple[str, float]]  # the likeliest, with their probabilities
    number: int  # of `chosen`, among the logits
    about: str = ""  # the word that a tag is for
    probability: float | None = None  # of `chosen`, which may not be among the likeliest


class Transfer(NamedTuple):
    """Text that reached the output by another way than the model's own words."""

    origin: Literal[
        "copied", "glossary", "memory", "match", "lexicon", "dictionary", "similar_word", "unknown"
    ]
    source: str
    target: str
    seen_as: str = ""  # the token that stands for it in the model's input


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
    """One prediction. If the model ran several times for it, `inputs` and `steps` are the first's.

    If the model never ran, `inputs` and `labels` are empty.
    """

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
    averages_positions: bool = False  # the choice reads the mean of all the positions' vectors
    confidence: float | None = None
    is_calibrated: bool = True  # whether the scale of that confidence was measured
    sampler: Sampler | None = None  # if the tokens were drawn at random
    transfers: Sequence[Transfer] = ()
    passes: Sequence["Explanation"] = ()  # one for each sentence or window that the model read
    title: str = ""  # names one of those passes

    @property
    def length(self) -> int:
        """The number of positions in the longest stack."""
        return max(map(len, self.labels.values()), default=0)


def take_passes(passes: Iterable[Explanation]) -> list[Explanation]:
    """Return the first passes, as many as one page holds."""
    taken: list[Explanation] = []
    positions = 0
    for one in passes:
        positions += one.length
        if len(taken) == MAX_PASSES or (taken and positions > MAX_POSITIONS_ON_A_PAGE):
            break
        taken.append(one)
    return taken


def make_steps(
    logits: Tensor, chosen: Sequence[int], name_of: Callable[[int], str], first: int = 0
) -> list[Step]:
    """Return a step for each row of `logits`, (steps, choices), starting at position `first`."""
    steps = []
    for position, (number, row) in enumerate(zip(chosen, logits.softmax(-1), strict=True), first):
        top, likeliest = row.topk(min(ALTERNATIVES, len(row)))
        alternatives = [*zip(map(name_of, likeliest.tolist()), top.tolist(), strict=True)]
        probability = row[number].item()
        steps.append(Step(position, name_of(number), alternatives, number, probability=probability))
    return steps


def as_sentences(notices: Iterable[str]) -> list[str]:
    """Give a prediction's notices the full stop that an explanation's have."""
    return [Message("notice-as-sentence", "{notice}.", notice=notice) for notice in notices]


def note_hidden(count: int, shown: int, things: str) -> list[str]:
    """Return a notice if a page shows only some of the things. `things` is a plural noun."""
    if count <= shown:
        return []
    notice = Message(
        "only-some-shown",
        "Only {shown:,} of the {count:,} {things} are shown.",
        shown=shown,
        count=count,
        things=things,
    )
    return [notice]
