"""What a forecasting run decides from its training rows, and keeps."""

import math
from dataclasses import dataclass, field
from typing import Annotated, Self

import numpy as np
from msgspec import Meta

from toushi.config.options import Settings
from toushi.errors import InputError
from toushi.messages import counted, say
from toushi.tasks.forecast.fitting.seasons import Cycles, find_cycles, find_period
from toushi.tasks.forecast.model import Calibration, Shape
from toushi.tasks.forecast.reading.columns import column_named
from toushi.tasks.forecast.series import Series
from toushi.validation import Positive, Share, Size, require

VALIDATION_SHARE = 0.15
MAX_DEFAULT_CONTEXT = 512
PATCHES = 14
VALIDATION_WINDOWS = 300  # of many series, each holds out only its share of these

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
    # With these, each window is scaled by its own context, in place of `mean` and `deviation`.
    series_columns: list[str] = field(default_factory=list)
    never_negative: list[str] = field(default_factory=list)  # columns
    calibration: Calibration | None = None  # None if the model does not start from ridge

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
        mean, deviation, never_negative = [], [], []
        for name in columns:
            values = train.values[:, train.columns.index(name)]
            if not len(values := values[np.isfinite(values)]):
                raise InputError(
                    f"{train.name}: {name} is empty in the training rows. Drop it with --columns."
                )
            if constant := values.min() == values.max():
                say(f"{train.name}: the column {name} is constant in the training rows.")
            if values.min() >= 0 or train.key_columns:  # there, each series' history decides
                never_negative.append(name)
            mean.append(float(values.mean()))
            deviation.append(1.0 if constant else float(values.std()))
        rounds = context / period  # patches are whole cycles, unless the context has too few
        patch = (
            period * max(round(rounds / PATCHES), 1)
            if rounds >= 3
            else math.ceil(context / PATCHES)
        )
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
            series_columns=train.key_columns,
            never_negative=never_negative,
            calibration=Calibration(),
            quantiles=_parse_quantiles(settings.quantiles),
        )

    @property
    def informing_columns(self) -> int:
        return len(self.columns) if self.targets < len(self.columns) else 0

    @property
    def shape(self) -> Shape:
        helpers = self.informing_columns + bool(self.series_columns)  # and their `variation`
        bands = [quantile for quantile in self.quantiles if quantile != 0.5]
        seasons = sum(self.cycles.values())
        return Shape(self.context, self.horizon, self.patch, self.targets, helpers, seasons, bands)

    @property
    def least_history(self) -> int:
        """Rows before a window that is learned from or scored."""
        return least_history(self.context, self.period, bool(self.series_columns))

    def describe(self) -> str:
        time = f"column {self.time_column}, a row {self.frequency}" if self.time_column else "none"
        cycle = f"a cycle of {self.period} rows" if self.period > 1 else "no cycle"
        others = len(self.columns) - self.targets
        helped = f", with the help of {counted(others, 'other column')}" if others else ""
        each = f" for each {', '.join(self.series_columns)}" if self.series_columns else ""
        return (
            f"Time: {time}; {cycle}; seasonal embeddings: {', '.join(self.cycles) or 'none'}.\n"
            f"Forecasting {', '.join(self.columns[: self.targets])[:300]}{each}{helped}: "
            f"horizon {self.horizon}, context {self.context}, patches of {self.patch} rows."
        )


def choose_sizes(series: Series, settings: Settings) -> tuple[int, int, int]:
    """Context, horizon and period. The context is four horizons or three cycles, if rows allow."""
    rows = int(np.median(series.lengths))
    period = find_period(series.cut(0, series.lengths - _validation_rows(series)))
    are_many = len(series.lengths) >= 10  # then a few windows of each are enough
    longest = rows // (3 if are_many else 6)
    horizon = settings.horizon or max(min(period if period > 1 else 12, longest, 96), 1)
    ideal = min(max(4 * horizon, 3 * period, 96), max(MAX_DEFAULT_CONTEXT, horizon))
    if series.key_columns:  # other series tell what a longer past would
        ideal = min(max(2 * horizon, 4 * period, 24), ideal)
    room = rows - horizon if are_many else (rows - 2 * horizon) // 4
    context = max(min(ideal, room), 2)
    if period <= (rows - 2 * horizon) / 2 and period <= MAX_DEFAULT_CONTEXT * 3:
        context = max(context // period, 1) * period
    return settings.context or context, horizon, period


def least_history(context: int, period: int, is_long: bool) -> int:
    return min(context, max(period, 4)) if is_long else context


def held_out(series: Series, context: int, horizon: int, period: int) -> np.ndarray:
    """How many of its last rows each series gives to validation; 0 if it is too short."""
    least = least_history(context, period, bool(series.key_columns))
    require_rows(series, least, horizon, horizons=2)
    rows = _validation_rows(series)
    if series.key_columns:  # the latest rows are the best to learn from
        rows = rows.clip(max=horizon - 1 + math.ceil(VALIDATION_WINDOWS / len(rows)))
    rows = np.minimum(rows.clip(min=horizon), series.lengths - least - horizon)
    return np.where(rows >= horizon, rows, 0)


def require_rows(series: Series, context: int, horizon: int, horizons: int = 1) -> None:
    if (rows := int(series.lengths.max())) < (needed := context + horizons * horizon):
        fitting = max(min(horizon, rows // 5), 1)
        shorter = max((rows - 2 * fitting) // 2, 2)
        name = f"The longest series of {series.name}" if series.key_columns else series.name
        advice = f", or train with --context {shorter} --horizon {fitting}" if rows >= 4 else ""
        if horizons == 1:
            advice += ". To score what follows another file: toushi evaluate RUN HISTORY FILE"
        raise InputError(
            f"{name} has {counted(rows, 'row')}, but a context of {context} and a "
            f"horizon of {horizon} need {needed}{' with validation' if horizons > 1 else ''}. "
            f"Add earlier rows{advice}."
        )


def _validation_rows(series: Series) -> np.ndarray:
    return (series.lengths * VALIDATION_SHARE).round().astype(int)


def _parse_quantiles(text: str | None) -> list[float]:
    try:
        quantiles = sorted({float(part) for part in text.split(",")}) if text else []
    except ValueError:
        quantiles = [math.nan]
    if not all(0 < quantile < 1 for quantile in quantiles):
        raise InputError(f"--quantiles {text}: give numbers between 0 and 1, as in 0.1,0.9.")
    return quantiles
