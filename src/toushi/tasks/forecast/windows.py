"""Stretches of a series: a context, and the horizon that follows it."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch

from toushi.data.batching import Batch
from toushi.errors import InputError
from toushi.tasks.forecast.fitting.seasons import find_phases
from toushi.tasks.forecast.fitting.sizes import require_rows
from toushi.tasks.forecast.model import variation
from toushi.tasks.forecast.series import Series, join_ranges
from toushi.tasks.forecast.spec import ForecastSpec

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

    def unscale(self, forecast: np.ndarray) -> np.ndarray:
        """Return (windows, horizon, levels), in the file's units."""
        return self.centre[..., None] + self.unit[..., None] * forecast


class Windows:
    """A window is known by its origin, the first row of its horizon. Values are cut on demand."""

    def __init__(self, series: Series, spec: ForecastSpec, origins: np.ndarray) -> None:
        """`series` has the columns of `spec`, in any order and letter case."""
        self.series = series
        self.spec = spec
        self.origins = origins
        self.owners = series.owners[origins]
        self.values = series.select_columns(spec.columns).values
        # Filled from the past only. Before the first reading there is just the training mean.
        filled = pd.DataFrame(self.values).groupby(series.owners).ffill()
        if spec.series_columns:  # or, since each has a level of its own, that first reading
            filled = filled.groupby(series.owners).bfill()
        else:
            self._require_familiar_sizes()
        self.filled = filled.fillna(dict(enumerate(spec.mean))).to_numpy()
        self.phases = find_phases(series.grid, series.places, spec.cycles)

    @classmethod
    def within(cls, series: Series, spec: ForecastSpec, *, whole: bool = True) -> "Windows":
        """Return all the windows. Unless `whole`, a horizon may run past the end of its series."""
        require_rows(series, spec.min_history, spec.horizon)
        firsts = series.borrowed.clip(min=spec.min_history)
        counts = series.lengths - firsts - (spec.horizon if whole else 1) + 1
        origins = join_ranges(series.starts + firsts, counts.clip(min=0))
        if not len(origins):
            raise InputError(
                "no-window-to-score",
                "{path} has too few rows to score a horizon of {horizon}.",
                path=series.name,
                horizon=spec.horizon,
            )
        return cls(series, spec, origins[:: series.stride])

    @classmethod
    def ahead(cls, history: Series, spec: ForecastSpec) -> "Windows":
        """Return the one window of each series whose horizon comes after it."""
        extended = history.cut(0, history.lengths + spec.horizon)
        return cls(extended, spec, extended.starts + history.lengths)

    def __len__(self) -> int:
        return len(self.origins)

    def parts(self, numbers: np.ndarray | None = None) -> Iterator[Part]:
        """Yield each window of each target column, or those of `numbers`, a few at a time."""
        spec = self.spec
        numbers = np.arange(len(self) * spec.targets) if numbers is None else numbers
        size = max(_VALUES_AT_ONCE // (spec.context + spec.horizon), 1)
        for start in range(0, len(numbers), size):
            yield self.part(*np.divmod(numbers[start : start + size], spec.targets))

    def part(
        self, rows: np.ndarray, columns: np.ndarray, max_history: np.ndarray | None = None
    ) -> Part:
        """Cut these windows. `max_history` limits each one's history to so many rows."""
        spec = self.spec
        origins = self.origins[rows, None]
        owners = self.owners[rows, None]
        column = columns[:, None]
        starts = self.series.starts[owners]
        ends = starts + self.series.lengths[owners]
        if max_history is not None:
            starts = np.maximum(starts, origins - max_history[:, None])
        before = origins + np.arange(-spec.context, 0)
        ahead = origins + np.arange(spec.horizon)
        exists = before >= starts
        if exists.all():
            sources = before
        else:  # a short series is lengthened backwards with its first cycle, or its first row
            cycle = np.where(origins - starts >= spec.period, spec.period, 1)
            sources = np.where(exists, before, starts + (before - starts) % cycle)
        past, centre, unit = self._scale(self.filled[sources, column], columns)
        seen = exists & np.isfinite(self.values[sources, column])
        others = np.arange(spec.informing_columns)
        helpers = self._scale(self.filled[sources[:, None], others[:, None]], others)[0]
        if spec.series_columns:
            swing = variation(torch.from_numpy(centre), torch.from_numpy(unit)).numpy()
            helpers = np.hstack([helpers, swing[:, None].repeat(spec.context, 2)])
        places = self.phases[sources].transpose(0, 2, 1).astype(np.int64)
        truth = np.where(ahead < ends, self.values[np.minimum(ahead, ends - 1), column], np.nan)
        if spec.series_columns:
            truth[~seen.any(1)] = np.nan  # its filling came from these very rows
        inputs = tuple(map(torch.from_numpy, (past, seen, helpers, columns, places)))
        return Part(rows, columns, inputs, truth, centre, unit)

    def targets(self, part: Part) -> np.ndarray:
        """Return the truth as the model should give it, with NaN where nothing can be learned."""
        scaled = (part.truth - part.centre) / np.where(part.unit > 0, part.unit, np.nan)
        limit = MAX_TARGET if self.spec.series_columns else np.inf
        return scaled.clip(-limit, limit).astype(np.float32)

    def naive_errors(self, part: Part) -> np.ndarray:
        """Return (windows, 1): the mean change from one cycle to the next, in all the history."""
        return self._naive_errors[self.origins[part.rows] - 1, part.columns][:, None]

    def floors(self, part: Part) -> np.ndarray:
        """Return (windows, 1, 1): 0 if neither training nor this history had a negative value."""
        allowed = np.isin(self.spec.columns, self.spec.never_negative)[part.columns]
        first = self._first_negatives[self.owners[part.rows], part.columns]
        return np.where(allowed & (first >= self.origins[part.rows]), 0, -np.inf)[:, None, None]

    def idle_rows(self, part: Part) -> np.ndarray:
        """Return how many rows ago each one's column was last measured, up to the context."""
        seen = part.inputs[1].numpy()
        return np.where(seen.any(1), seen[:, ::-1].argmax(1), self.spec.context)

    @cached_property
    def _naive_errors(self) -> np.ndarray:
        """The error is NaN where there is no such history, or it never changes."""
        owners = self.series.owners
        table = pd.DataFrame(self.values[:, : self.spec.targets])
        misses = table.groupby(owners).diff(self.spec.period).abs()
        sums = misses.fillna(0).groupby(owners).cumsum()
        counts = misses.notna().groupby(owners).cumsum()
        return (sums.where(sums > 0) / counts).to_numpy()

    @cached_property
    def _first_negatives(self) -> np.ndarray:
        rows = np.arange(len(self.values))[:, None]
        return np.minimum.reduceat(np.where(self.values < 0, rows, len(rows)), self.series.starts)

    def _scale(self, x: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, ...]:
        if self.spec.series_columns:
            centre = x.mean(-1, keepdims=True)
            unit = x.std(-1, keepdims=True)
            unit[unit < 1e-12 * abs(centre)] = 0  # only rounding
        else:
            centre = np.array(self.spec.mean)[columns, None]
            unit = np.array(self.spec.deviation)[columns, None]
        return ((x - centre) / np.where(unit > 0, unit, np.inf)).astype(np.float32), centre, unit

    def _require_familiar_sizes(self) -> None:
        spec = self.spec
        for name, x, mean, unit in zip(
            spec.columns, self.values.T, spec.mean, spec.deviation, strict=True
        ):
            far = x[abs(x - mean) > MAX_DEVIATIONS * unit]
            if len(far):
                raise InputError(
                    "value-beyond-training",
                    "{path}: {value:g} in {column} is far beyond the values that the run learned "
                    "from. If it stands for a gap, leave the cell empty.",
                    path=self.series.name,
                    value=far[0],
                    column=name,
                )
