"""What a forecasting run decides from its training rows, and keeps."""

import math
from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
from msgspec import Meta

from toushi.config.options import Settings
from toushi.console import counted, say
from toushi.errors import InputError
from toushi.tasks.forecast.model import Shape
from toushi.tasks.forecast.seasons import Cycles, find_cycles, find_period, phases
from toushi.tasks.forecast.series import Series, column_named
from toushi.tasks.forecast.windows import Windows
from toushi.validation import Positive, Share, Size, require

VALIDATION_SHARE = 0.15
MAX_DEFAULT_CONTEXT = 512
MAX_DEVIATIONS = 1e9  # from the mean; the model squares its input in float32

Rows = Annotated[int, Meta(ge=1, le=2**14)]


@dataclass(frozen=True)
class ForecastSpec:
    columns: list[str]  # the targets come first
    targets: Size
    time_column: str | None
    time_format: str | None
    frequency: str
    mean: list[float]
    deviation: list[Positive]
    context: Rows
    horizon: Rows
    patch: Rows
    period: Annotated[int, Meta(ge=1, le=10**18)]
    cycles: Cycles
    quantiles: list[Share]

    def __post_init__(self) -> None:
        fits = self.targets <= len(self.columns) == len(self.mean) == len(self.deviation)
        require(fits, "the columns, the targets and the scaler do not agree")

    @classmethod
    def learn(cls, train: Series, settings: Settings, sizes: tuple[int, int, int]) -> Self:
        context, horizon, period = sizes
        asked = settings.targets.split(",") if settings.targets else train.columns
        named = (column_named(name.strip(), train.columns, train.name) for name in asked)
        targets = [*dict.fromkeys(named)]
        columns = targets + [name for name in train.columns if name not in targets]
        mean, deviation = [], []
        for name in columns:
            values = train.values[:, train.columns.index(name)]
            if not len(values := values[np.isfinite(values)]):
                raise InputError(
                    f"{train.name}: {name} is empty in the training rows. Drop it with --columns."
                )
            if constant := values.min() == values.max():
                say(f"{train.name}: the column {name} is constant in the training rows.")
            mean.append(float(values.mean()))
            deviation.append(1.0 if constant else float(values.std()))
        # About 14 patches, and whole cycles where those are of a like size.
        patch = period if 8 <= context / period <= 24 else math.ceil(context / 14)
        cycles = find_cycles(train, period) if settings.seasons else {}
        return cls(
            columns=columns,
            targets=len(targets),
            time_column=train.time_column,
            time_format=train.grid.form,
            frequency=train.grid.describe(),
            mean=mean,
            deviation=deviation,
            context=context,
            horizon=horizon,
            patch=patch,
            period=period,
            cycles=cycles,
            quantiles=_parse_quantiles(settings.quantiles),
        )

    @property
    def shape(self) -> Shape:
        helpers = len(self.columns) if self.targets < len(self.columns) else 0
        bands = [quantile for quantile in self.quantiles if quantile != 0.5]
        seasons = sum(self.cycles.values())
        return Shape(self.context, self.horizon, self.patch, self.targets, helpers, seasons, bands)

    def windows(self, series: Series) -> Windows:
        """`series` has this setup's columns, in any order and letter case."""
        require_rows(series, self.context, self.horizon)
        order = [
            series.columns.index(column_named(n, series.columns, series.name)) for n in self.columns
        ]
        scaled = np.empty((len(series), len(order)), np.float32)
        for place, column in enumerate(order):
            values = (series.values[:, column] - self.mean[place]) / self.deviation[place]
            if len(far := series.values[abs(values) > MAX_DEVIATIONS, column]):
                raise InputError(
                    f"{series.name}: {far[0]:g} in {self.columns[place]} is far beyond the values "
                    "that the run learned from. If it stands for a gap, leave the cell empty."
                )
            scaled[:, place] = values
        places = phases(series.grid, series.offset + np.arange(len(series)), self.cycles)
        return Windows(series, scaled, places, self.context, self.horizon)

    def describe(self) -> str:
        time = f"column {self.time_column}, a row {self.frequency}" if self.time_column else "none"
        cycle = f"a cycle of {self.period} rows" if self.period > 1 else "no cycle"
        others = len(self.columns) - self.targets
        helped = f", with the help of {counted(others, 'other column')}" if others else ""
        return (
            f"Time: {time}; {cycle}; seasonal embeddings: {', '.join(self.cycles) or 'none'}.\n"
            f"Forecasting {', '.join(self.columns[: self.targets])[:300]}{helped}: "
            f"horizon {self.horizon}, context {self.context}, patches of {self.patch} rows."
        )


def choose_sizes(series: Series, settings: Settings) -> tuple[int, int, int]:
    """Context, horizon and period. The context is four horizons or three cycles, if rows allow."""
    rows = len(series)
    period = find_period(series.rows(0, rows - round(rows * VALIDATION_SHARE)))
    horizon = settings.horizon or max(min(period if period > 1 else 12, rows // 6, 96), 1)
    ideal = min(max(4 * horizon, 3 * period, 96), max(MAX_DEFAULT_CONTEXT, horizon))
    context = max(min(ideal, (rows - 2 * horizon) // 4), 2)
    if period <= (rows - 2 * horizon) / 2 and period <= MAX_DEFAULT_CONTEXT * 3:
        context = max(context // period, 1) * period
    return settings.context or context, horizon, period


def require_rows(series: Series, context: int, horizon: int, horizons: int = 1) -> None:
    if len(series) < (needed := context + horizons * horizon):
        fitting = max(min(horizon, len(series) // 5), 1)
        shorter = max((len(series) - 2 * fitting) // 2, 2)
        advice = f"train with --context {shorter} --horizon {fitting}"
        raise InputError(
            f"{series.name} has {counted(len(series), 'row')}, but a context of {context} and a "
            f"horizon of {horizon} need {needed}{' with validation' if horizons > 1 else ''}. "
            f"Add earlier rows{f', or {advice}' if len(series) >= 4 else ''}."
        )


def _parse_quantiles(text: str | None) -> list[float]:
    try:
        quantiles = sorted({float(part) for part in text.split(",")}) if text else []
    except ValueError:
        quantiles = [math.nan]
    if not all(0 < quantile < 1 for quantile in quantiles):
        raise InputError(f"--quantiles {text}: give numbers between 0 and 1, as in 0.1,0.9.")
    return quantiles
