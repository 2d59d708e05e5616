"""What a forecasting run decides from its training rows, and keeps."""

import math
from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
from msgspec import Meta

from toushi.config.options import Settings
from toushi.data.commas import split_at_commas
from toushi.errors import InputError
from toushi.messages import Message, counted, listed, say, warn
from toushi.tasks.forecast.fitting.seasons import CYCLE_NAMES, Cycles, find_cycles
from toushi.tasks.forecast.fitting.sizes import choose_patch, min_history
from toushi.tasks.forecast.grid import describe_frequency
from toushi.tasks.forecast.model import Calibration, Shape
from toushi.tasks.forecast.reading.columns import find_column
from toushi.tasks.forecast.series import Series, WindowSizes
from toushi.validation import Positive, Share, Size, require

RowCount = Annotated[int, Meta(ge=1, le=2**14)]


@dataclass(frozen=True)
class ForecastSpec:
    columns: list[str]  # the targets come first
    targets: Size
    time_column: str | None
    time_format: str | None
    frequency: str
    mean: list[float]
    deviation: list[Positive]
    context: RowCount
    horizon: RowCount
    patch: RowCount
    period: Annotated[int, Meta(ge=1, le=10**18)]
    cycles: Cycles
    quantiles: list[Share]
    # With these, each window is scaled by its own context, in place of `mean` and `deviation`.
    series_columns: list[str]
    never_negative: list[str]  # columns
    calibration: Calibration | None  # None if the model does not start from ridge regression

    def __post_init__(self) -> None:
        fits = self.targets <= len(self.columns) == len(self.mean) == len(self.deviation)
        cause = Message("damage-columns", "the columns, the targets and the scaler do not agree")
        require(fits, cause)

    @classmethod
    def learn(cls, train: Series, settings: Settings, sizes: WindowSizes) -> Self:
        asked = split_at_commas(settings.targets) if settings.targets else train.columns
        named = (find_column(name, train.columns, train.name) for name in asked)
        targets = [*dict.fromkeys(named)]
        columns = targets + [name for name in train.columns if name not in targets]
        mean = []
        deviation = []
        never_negative = []
        for name in columns:
            values = train.values[:, train.columns.index(name)]
            values = values[np.isfinite(values)]
            if not len(values):
                raise InputError(
                    "column-empty-in-training",
                    "{path}: {column} is empty in the training rows. Drop it with --columns.",
                    path=train.name,
                    column=name,
                )
            constant = values.min() == values.max()
            if constant:
                warn(
                    "constant-column",
                    "{path}: the column {column} is constant in the training rows.",
                    path=train.name,
                    column=name,
                )
            if values.min() >= 0 or train.key_columns:  # there, each series' history decides
                never_negative.append(name)
            mean.append(float(values.mean()))
            deviation.append(1.0 if constant else float(values.std()))
        cycles = find_cycles(train, sizes.period) if settings.seasons else {}
        return cls(
            columns=columns,
            targets=len(targets),
            time_column=train.time_column,
            time_format=train.grid.form,
            frequency=train.grid.describe(),
            mean=mean,
            deviation=deviation,
            context=sizes.context,
            horizon=sizes.horizon,
            patch=choose_patch(sizes),
            period=sizes.period,
            cycles=cycles,
            series_columns=train.key_columns,
            never_negative=never_negative,
            calibration=Calibration(),
            quantiles=_parse_quantiles(settings.quantiles),
        )

    @property
    def sizes(self) -> WindowSizes:
        return WindowSizes(self.context, self.horizon, self.period)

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
    def min_history(self) -> int:
        """Return the number of rows that a window needs before it, to be learned or scored."""
        return min_history(self.sizes, is_long=bool(self.series_columns))


def report_spec(spec: ForecastSpec) -> None:
    none = Message("forecast-none", "none")
    time = Message(
        "forecast-time-column",
        "column {column}, a row {frequency}",
        column=spec.time_column,
        frequency=describe_frequency(spec.frequency),
    )
    period = Message("forecast-cycle", "a cycle of {rows} rows", rows=spec.period)
    say(
        "forecast-time",
        "Time: {time}; {cycle}; seasonal embeddings: {seasons}.",
        time=time if spec.time_column else none,
        cycle=period if spec.period > 1 else Message("forecast-no-cycle", "no cycle"),
        seasons=listed(CYCLE_NAMES[cycle] for cycle in spec.cycles) or none,
    )
    targets = ", ".join(spec.columns[: spec.targets])[:300]
    if spec.series_columns:
        keys = ", ".join(spec.series_columns)
        targets = Message(
            "targets-for-each", "{targets} for each {keys}", targets=targets, keys=keys
        )
    if others := len(spec.columns) - spec.targets:
        targets = Message(
            "targets-with-help",
            "{targets}, with the help of {columns}",
            targets=targets,
            columns=counted(others, "other column"),
        )
    say(
        "forecast-targets",
        "Forecasting {targets}: horizon {horizon}, context {context}, patches of {patch}.",
        targets=targets,
        horizon=spec.horizon,
        context=spec.context,
        patch=counted(spec.patch, "row"),
    )


def _parse_quantiles(text: str | None) -> list[float]:
    try:
        quantiles = sorted({float(part) for part in split_at_commas(text)}) if text else []
    except ValueError:
        quantiles = [math.nan]
    if not all(0 < quantile < 1 for quantile in quantiles):
        raise InputError(
            "bad-quantiles",
            "--quantiles {text}: give numbers between 0 and 1, as in 0.1,0.9.",
            text=text,
        )
    return quantiles
