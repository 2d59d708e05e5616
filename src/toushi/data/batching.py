"""Group examples of like length, so that little work is spent on padding."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from torch import Tensor

from toushi.messages import Message

Batch = tuple[Tensor, ...]


class Shift(NamedTuple):
    """A stretch of parallel text whose two sides are out of line with each other."""

    line: int  # about where it starts
    offset: int  # a source's own target is this many lines further down
    pairs: int  # it has at least this many


@dataclass(frozen=True)
class LineRange:
    path: str
    first: int
    last: int
    pairs: int  # fewer than its lines, if some are blank or a pair takes several


def describe_ranges(ranges: Iterable[LineRange]) -> str:
    """Return a text such as "7-90, 200-260 (a.tsv); 1-50 (b.tsv)"."""
    parts = []
    for path, in_file in groupby(ranges, key=attrgetter("path")):
        numbers = ", ".join(f"{lines.first}-{lines.last}" for lines in in_file)
        parts.append(f"{numbers} ({path})")
    return "; ".join(parts)


@dataclass(frozen=True)
class Examples:
    """What a task hands to the training loop."""

    # Tokens in each example: (examples,), or (examples, sides) when it has several sequences.
    lengths: np.ndarray
    # Makes the tensors for some row numbers. The generator, for augmentation, is None when
    # validating.
    batch: Callable[[np.ndarray, np.random.Generator | None], Batch]
    shift: Shift | None = None  # where two sides that should be aligned are not
    left_out: Sequence[LineRange] = ()  # shifted lines that are not among the examples
    # The rows may hold each example this many times, in different forms. An epoch is one copy.
    copies: int = 1

    def __len__(self) -> int:
        return math.ceil(len(self.lengths) / self.copies)

    @property
    def tokens(self) -> int:
        """The number of tokens in one epoch, counting each example's longer side."""
        longer_sides = self.lengths.reshape(len(self.lengths), -1).max(1)
        return math.ceil(int(longer_sides.sum(dtype=np.int64)) / self.copies)


def name_part(training: bool) -> Message:
    """Return the word that opens the line in which a task describes its examples."""
    if training:
        return Message("part-training", "Training")
    return Message("part-validation", "Validation")


def group_by_length(
    lengths: np.ndarray,
    batch_tokens: int | None,
    batch_size: int | None = None,
    generator: np.random.Generator | None = None,
    round_rows: bool = False,
) -> list[np.ndarray]:
    """Return the row numbers of each batch. Every example is in exactly one.

    A batch has `batch_size` rows, or else as many as keep rows × longest within `batch_tokens`.
    `round_rows` gives them fewer shapes, for each of which a processor may keep compiled kernels.
    The generator shuffles the batches, and examples of equal length. It never changes the number
    of batches, so a step number is enough to find the place in an epoch.
    """
    sides = lengths.reshape(len(lengths), -1)
    ties = np.arange(len(sides)) if generator is None else generator.permutation(len(sides))
    longest = sides.max(1)
    # Among pairs with the same longer side, those with like shorter sides come together.
    order = np.lexsort((ties, sides[:, 0] - sides[:, -1], -longest))
    batches = []
    start = 0
    while start < len(order):
        rows = batch_size or max(1, (batch_tokens or 1) // int(longest[order[start]]))
        if round_rows and not batch_size:
            rows = _round_down(rows)
        batches.append(order[start : start + rows])
        start += rows
    if generator is None:
        return batches
    return [batches[index] for index in generator.permutation(len(batches))]


def _round_down(rows: int) -> int:
    """Round down to a multiple of 2, 4, 8 or 16, so that a fifth at most is lost."""
    multiple = min(16, 1 << max(rows.bit_length() - 3, 0))
    return rows - rows % multiple


def split_rows(rows: np.ndarray, count: int) -> list[np.ndarray]:
    return np.array_split(rows, min(count, len(rows)))


class BatchOrder:
    """The endless series of training batches. Batch n depends only on n and the seed."""

    def __init__(
        self,
        examples: Examples,
        batch_tokens: int | None,
        batch_size: int | None,
        seed: int,
        round_rows: bool = False,
    ) -> None:
        self.examples = examples
        self.batch_tokens = batch_tokens
        self.batch_size = batch_size
        self.seed = seed
        self.round_rows = round_rows
        self._shuffle(cycle=0)
        self.per_epoch = math.ceil(len(self._batches) / examples.copies)
        self.max_rows = max(map(len, self._batches))

    def rows(self, number: int) -> np.ndarray:
        cycle, place = divmod(number, len(self._batches))
        if cycle != self._cycle:
            self._shuffle(cycle)
        return self._batches[place]

    def batch(self, number: int) -> Batch:
        return self.parts(number, 1)[0]

    def parts(self, number: int, count: int) -> list[Batch]:
        """Return a batch in `count` parts, or in fewer if it has too few rows."""
        generator = np.random.default_rng([self.seed, 1, number])
        return [self.examples.batch(x, generator) for x in split_rows(self.rows(number), count)]

    def _shuffle(self, cycle: int) -> None:
        """A cycle goes once through every row: one epoch for each copy of the examples."""
        generator = np.random.default_rng([self.seed, 0, cycle])
        self._cycle = cycle
        self._batches = group_by_length(
            self.examples.lengths, self.batch_tokens, self.batch_size, generator, self.round_rows
        )
