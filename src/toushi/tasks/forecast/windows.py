"""Stretches of a series: a context, and the horizon that follows it."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch

from toushi.data.batching import Batch
from toushi.errors import InputError
from toushi.tasks.forecast.fitting.seasons import phases
from toushi.tasks.forecast.model import variation
from toushi.tasks.forecast.reading.columns import column_named
from toushi.tasks.forecast.series import Series, ranges
from toushi.tasks.forecast.spec import ForecastSpec, require_rows

MAX_DEVIATIONS = 1e9  # from the mean; the model squares its input in float32
MAX_TARGET = 20  # deviations of a context: after a flat one, any change is a vast number of them
_VALUES_AT_ONCE = 2**18


class Part(NamedTuple):
    """Some windows, each of one column. Every array has a row for each."""

    rows: np.ndarray  # which windows
    columns: np.ndarray
    inputs: Batch  # the model's, scaled
    truth: np.ndarray  # (horizon,), in the file's units; NaN where nothing was measured
    centre: np.ndarray  # (1,): a value is centre + unit * its scaled value
    unit: np.ndarray  # (1,); 0 if the context is constant, and so the forecast is too

    def unscaled(self, forecast: np.ndarray) -> np.ndarray:
        """(windows, horizon, levels), in the file's units."""
        return self.centre[..., None] + self.unit[..., None] * forecast


class Windows:
    """A window is known by its origin, the first row of its horizon. Values are cut on demand."""

    def __init__(self, series: Series, spec: ForecastSpec, origins: np.ndarray) -> None:
        """`series` has the columns of `spec`, in any order and letter case."""
        self.series, self.spec, self.origins = series, spec, origins
        self.owners = series.owners[origins]
        names = (column_named(name, series.columns, series.name) for name in spec.columns)
        self.values = series.values[:, [*map(series.columns.index, names)]]
        # Filled from the past only. Before the first reading there is just the training mean.
        filled = pd.DataFrame(self.values).groupby(series.owners).ffill()
        if spec.series_columns:  # or, since each has a level of its own, that first reading
            filled = filled.groupby(series.owners).bfill()
        else:
            self._require_familiar_sizes()
        self.filled = filled.fillna(dict(enumerate(spec.mean))).to_numpy()
        self.phases = phases(series.grid, series.places, spec.cycles)

    @classmethod
    def within(cls, series: Series, spec: ForecastSpec, *, whole: bool = True) -> "Windows":
        """Unless `whole`, a horizon may run past the end of its series."""
        require_rows(series, spec.least_history, spec.horizon)
        firsts = series.borrowed.clip(min=spec.least_history)
        counts = series.lengths - firsts - (spec.horizon if whole else 1) + 1
        if not len(origins := ranges(series.starts + firsts, counts.clip(min=0))):
            raise InputError(
                f"{series.name} has no {spec.horizon} rows to score, as the horizon is."
            )
        return cls(series, spec, origins[:: series.stride])

    @classmethod
    def ahead(cls, history: Series, spec: ForecastSpec) -> "Windows":
        """For each series, the one window whose horizon comes after it."""
        extended = history.cut(0, history.lengths + spec.horizon)
        return cls(extended, spec, extended.starts + history.lengths)

    def __len__(self) -> int:
        return len(self.origins)

    def parts(self, numbers: np.ndarray | None = None) -> Iterator[Part]:
        """Every window of every target column, or those with these numbers, a few at a time."""
        spec = self.spec
        numbers = np.arange(len(self) * spec.targets) if numbers is None else numbers
        size = max(_VALUES_AT_ONCE // (spec.context + spec.horizon), 1)
        for start in range(0, len(numbers), size):
            yield self.part(*np.divmod(numbers[start : start + size], spec.targets))

    def part(self, rows: np.ndarray, columns: np.ndarray, most: np.ndarray | None = None) -> Part:
        """`most` limits each one's history to so many rows."""
        spec, origins, owners = self.spec, self.origins[rows, None], self.owners[rows, None]
        starts, column = self.series.starts[owners], columns[:, None]
        ends = starts + self.series.lengths[owners]
        starts = starts if most is None else np.maximum(starts, origins - most[:, None])
        before, ahead = origins + np.arange(-spec.context, 0), origins + np.arange(spec.horizon)
        if (exists := before >= starts).all():
            sources = before
        else:  # a short series is lengthened backwards with its first cycle, or its first row
            cycle = np.where(origins - starts >= spec.period, spec.period, 1)
            sources = np.where(exists, before, starts + (before - starts) % cycle)
        past, centre, unit = self._scaled(self.filled[sources, column], columns)
        seen = exists & np.isfinite(self.values[sources, column])
        others = np.arange(spec.informing_columns)
        helpers = self._scaled(self.filled[sources[:, None], others[:, None]], others)[0]
        if spec.series_columns:
            swing = variation(*map(torch.from_numpy, (centre, unit))).numpy()
            helpers = np.hstack([helpers, swing[:, None].repeat(spec.context, 2)])
        places = self.phases[sources].transpose(0, 2, 1).astype(np.int64)
        truth = np.where(ahead < ends, self.values[np.minimum(ahead, ends - 1), column], np.nan)
        if spec.series_columns:
            truth[~seen.any(1)] = np.nan  # its filling came from these very rows
        inputs = tuple(map(torch.from_numpy, (past, seen, helpers, columns, places)))
        return Part(rows, columns, inputs, truth, centre, unit)

    def targets(self, part: Part) -> np.ndarray:
        """The truth as the model should give it; NaN where there is nothing to learn."""
        scaled = (part.truth - part.centre) / np.where(part.unit > 0, part.unit, np.nan)
        limit = MAX_TARGET if self.spec.series_columns else np.inf
        return scaled.clip(-limit, limit).astype(np.float32)

    def naive_errors(self, part: Part) -> np.ndarray:
        """(windows, 1): how far a row was from the one a cycle before, in all its history."""
        return self._naive_errors[self.origins[part.rows] - 1, part.columns][:, None]

    def floors(self, part: Part) -> np.ndarray:
        """(windows, 1, 1): 0 if neither training nor this history had a negative value."""
        allowed = np.isin(self.spec.columns, self.spec.never_negative)[part.columns]
        first = self._first_negatives[self.owners[part.rows], part.columns]
        return np.where(allowed & (first >= self.origins[part.rows]), 0, -np.inf)[:, None, None]

    def idle_rows(self, part: Part) -> np.ndarray:
        """How many rows ago each one's column was last measured; the context, if before that."""
        seen = part.inputs[1].numpy()
        return np.where(seen.any(1), seen[:, ::-1].argmax(1), self.spec.context)

    @cached_property
    def _naive_errors(self) -> np.ndarray:
        """NaN where there is no such history, or it never changes."""
        owners = self.series.owners
        table = pd.DataFrame(self.values[:, : self.spec.targets])
        misses = table.groupby(owners).diff(self.spec.period).abs()
        sums, counts = (x.groupby(owners).cumsum() for x in (misses.fillna(0), misses.notna()))
        return (sums.where(sums > 0) / counts).to_numpy()

    @cached_property
    def _first_negatives(self) -> np.ndarray:
        rows = np.arange(len(self.values))[:, None]
        return np.minimum.reduceat(np.where(self.values < 0, rows, len(rows)), self.series.starts)

    def _scaled(self, x: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, ...]:
        if self.spec.series_columns:
            centre, unit = x.mean(-1, keepdims=True), x.std(-1, keepdims=True)
            unit[unit < 1e-12 * abs(centre)] = 0  # only rounding
        else:
            centre, unit = (
                np.array(v)[columns, None] for v in (self.spec.mean, self.spec.deviation)
            )
        return ((x - centre) / np.where(unit > 0, unit, np.inf)).astype(np.float32), centre, unit

    def _require_familiar_sizes(self) -> None:
        spec = self.spec
        for name, x, mean, unit in zip(
            spec.columns, self.values.T, spec.mean, spec.deviation, strict=True
        ):
            if len(far := x[abs(x - mean) > MAX_DEVIATIONS * unit]):
                raise InputError(
                    f"{self.series.name}: {far[0]:g} in {name} is far beyond the values that the "
                    "run learned from. If it stands for a gap, leave the cell empty."
                )
