"""Measurements with one row for each step of time: one series, or many, one under the other."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from toushi.tasks.forecast.grid import Grid
from toushi.tasks.forecast.reading.columns import find_column

Key = tuple[str, ...]  # a series' cells in the columns that name it
MAX_GAP = 7  # rows that may be missing between a history and what follows it


class WindowSizes(NamedTuple):
    """Each is a number of rows."""

    context: int
    horizon: int
    period: int


@dataclass(frozen=True)
class Series:
    name: str
    columns: list[str]
    time_column: str | None
    grid: Grid
    values: np.ndarray  # (rows, columns), NaN where nothing was measured
    # These have one number for each series.
    lengths: np.ndarray
    offsets: np.ndarray  # the grid's row at which it starts
    borrowed: np.ndarray  # its first rows that are only history, and never forecast
    keys: list[Key]
    key_columns: list[str]  # none in a wide table, whose one key is empty
    stride: int = 1  # use every nth window
    sizes: WindowSizes | None = None  # in a training part: those chosen before the split

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def starts(self) -> np.ndarray:
        return self.lengths.cumsum() - self.lengths

    @cached_property
    def owners(self) -> np.ndarray:
        """Return the number of each row's series."""
        return np.repeat(np.arange(len(self.lengths), dtype=np.int32), self.lengths)

    @property
    def places(self) -> np.ndarray:
        """Return each row's place on the grid."""
        return join_ranges(self.offsets, self.lengths)

    def title(self, number: int, column: str) -> str:
        return " · ".join([*self.keys[number], column])

    def select_columns(self, names: list[str]) -> "Series":
        """Return these columns, in this order. Their letter case may differ."""
        columns = [find_column(name, self.columns, self.name) for name in names]
        places = [self.columns.index(name) for name in columns]
        return replace(self, columns=columns, values=self.values[:, places])

    def cut(self, first: np.ndarray | int, stop: np.ndarray | int) -> "Series":
        """Return these rows of each series, empty past its end. A series with none is dropped."""
        lengths = np.broadcast_to(stop - first, self.lengths.shape)
        kept = np.flatnonzero(lengths > 0)
        firsts = np.broadcast_to(first, self.lengths.shape)[kept]
        lengths = lengths[kept]
        rows = join_ranges(self.starts[kept] + firsts, lengths)
        values = self.values.take(rows, axis=0, mode="clip")
        values[rows >= np.repeat((self.starts + self.lengths)[kept], lengths)] = np.nan
        return replace(
            self,
            values=values,
            lengths=lengths,
            offsets=self.offsets[kept] + firsts,
            borrowed=(self.borrowed[kept] - firsts).clip(min=0),
            keys=[self.keys[number] for number in kept],
        )

    def without_empty_ends(self) -> "Series":
        """Rows with a time and no values at the end are the ones that the user wants filled in."""
        row_numbers = np.arange(len(self)) - self.starts[self.owners] + 1
        has_value = np.isfinite(self.values).any(1)
        return self.cut(0, np.maximum.reduceat(row_numbers * has_value, self.starts))

    def prepend_history(self, earlier: "Series") -> "Series":
        """Add the rows of `earlier` as history, to each series that starts where those end."""
        earlier = earlier.select_columns(self.columns)
        shift = (self.grid.first - earlier.grid.first) / self.grid.step
        numbers = {key: number for number, key in enumerate(earlier.keys)}
        parts = []
        borrowed = np.zeros_like(self.lengths)
        for number, (key, start) in enumerate(zip(self.keys, self.starts, strict=True)):
            if key in numbers:
                other = numbers[key]
                first = earlier.starts[other]
                count = earlier.lengths[other]
                gap = self.offsets[number] + shift - earlier.offsets[other] - count
                if abs(gap - round(gap)) < 0.25 and 0 <= round(gap) <= MAX_GAP:
                    parts.append(earlier.values[first : first + count])
                    parts.append(np.full((round(gap), len(self.columns)), np.nan))
                    borrowed[number] = count + round(gap)
            parts.append(self.values[start : start + self.lengths[number]])
        lengths = self.lengths + borrowed
        offsets = self.offsets - borrowed
        values = np.concatenate(parts)
        return replace(self, values=values, lengths=lengths, offsets=offsets, borrowed=borrowed)


def join_ranges(firsts: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Return `count` numbers from each `first` on, end to end."""
    return np.arange(counts.sum()) + np.repeat(firsts - (counts.cumsum() - counts), counts)
