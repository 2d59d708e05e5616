"""Measurements with one row for each step of time: one series, or many, one under the other."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from toushi.tasks.forecast.grid import Grid

Key = tuple[str, ...]  # a series' cells in the columns that name it
MAX_GAP = 7  # rows that may be missing between a history and what follows it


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
    stride: int = 1  # use every so-manieth window

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def starts(self) -> np.ndarray:
        return self.lengths.cumsum() - self.lengths

    @cached_property
    def owners(self) -> np.ndarray:
        """For each row, the number of its series."""
        return np.repeat(np.arange(len(self.lengths), dtype=np.int32), self.lengths)

    @property
    def places(self) -> np.ndarray:
        """For each row, its row on the grid."""
        return ranges(self.offsets, self.lengths)

    def title(self, number: int, column: str) -> str:
        return " · ".join([*self.keys[number], column])

    def cut(self, first: np.ndarray | int, stop: np.ndarray | int) -> "Series":
        """These rows of each series. Past its end they are empty; a series with none is dropped."""
        firsts, lengths = (np.broadcast_to(x, self.lengths.shape) for x in (first, stop - first))
        kept = np.flatnonzero(lengths > 0)
        firsts, lengths = firsts[kept], lengths[kept]
        rows = ranges(self.starts[kept] + firsts, lengths)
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
        counts = (np.arange(len(self)) - self.starts[self.owners] + 1) * np.isfinite(
            self.values
        ).any(1)
        return self.cut(0, np.maximum.reduceat(counts, self.starts))

    def after(self, earlier: "Series") -> "Series":
        """With the rows of `earlier` as history, for each series that starts where those end."""
        shift = (self.grid.first - earlier.grid.first) / self.grid.step
        numbers = {key: number for number, key in enumerate(earlier.keys)}
        parts, borrowed = [], np.zeros_like(self.lengths)
        for number, (key, start) in enumerate(zip(self.keys, self.starts, strict=True)):
            if (other := numbers.get(key)) is not None:
                first, count = earlier.starts[other], earlier.lengths[other]
                gap = self.offsets[number] + shift - earlier.offsets[other] - count
                if abs(gap - round(gap)) < 0.25 and 0 <= round(gap) <= MAX_GAP:
                    parts.append(earlier.values[first : first + count])
                    parts.append(np.full((round(gap), len(self.columns)), np.nan))
                    borrowed[number] = count + round(gap)
            parts.append(self.values[start : start + self.lengths[number]])
        lengths, offsets = self.lengths + borrowed, self.offsets - borrowed
        values = np.concatenate(parts)
        return replace(self, values=values, lengths=lengths, offsets=offsets, borrowed=borrowed)


def ranges(firsts: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """So many numbers from each first one on, end to end."""
    return np.arange(counts.sum()) + np.repeat(firsts - (counts.cumsum() - counts), counts)
