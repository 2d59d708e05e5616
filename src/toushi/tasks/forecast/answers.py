"""Forecasts in the forms that people get: rows with their times, a CSV, and lines to draw."""

import csv
import io
import math
from typing import Any

import numpy as np

from toushi.console import shorten
from toushi.messages import Message, counted
from toushi.models.outputs import Prediction
from toushi.tasks.explanation import Timeline
from toushi.tasks.forecast.scores import Forecast
from toushi.tasks.forecast.windows import Part, Windows

ForecastRow = dict[str, Any]
MIN_IDLE_ROWS = 12


def predict_ahead(forecast: Forecast, windows: Windows, notices: list[str]) -> Prediction:
    rows = forecast_rows(forecast, windows)
    details: dict[str, Any] = {"time_column": windows.series.time_column}
    if windows.series.key_columns:
        details["series_columns"] = windows.series.key_columns
    return Prediction(rows, format_csv(rows), details, notices)


def has_stopped(windows: Windows, part: Part) -> np.ndarray:
    """Return whether each one's column has been empty so long that only its filling is left."""
    spec = windows.spec
    limit = min(max(spec.horizon, spec.period, MIN_IDLE_ROWS), spec.context)
    return windows.idle_rows(part) >= limit


def forecast_rows(forecast: Forecast, windows: Windows) -> list[ForecastRow]:
    """Return a row for each step of each series."""
    spec = windows.spec
    series = windows.series
    found = []
    for part in windows.parts():
        sizes = np.where(part.unit > 0, part.unit, abs(part.centre) + 1e-30)
        digits = 5 - np.floor(np.log10(sizes[:, 0])).astype(int)
        values = np.stack([x.round(n) for x, n in zip(forecast(part), digits, strict=True)])
        values[has_stopped(windows, part)] = np.nan
        found.append(values)
    values = np.concatenate(found).reshape(len(windows), spec.targets, spec.horizon, -1)

    table: dict[str, list[Any]] = {}
    for place, name in enumerate(series.key_columns):
        table[name] = [key[place] for key in series.keys for _ in range(spec.horizon)]
    if series.time_column:
        places = series.places[windows.origins[:, None] + np.arange(spec.horizon)]
        table[series.time_column] = series.grid.labels(places.ravel())
    levels = [0.5, *spec.shape.bands]
    for target, name in enumerate(spec.columns[: spec.targets]):
        for key, level in [(name, 0.5), *((f"{name}_q{q:g}", q) for q in spec.quantiles)]:
            table[key] = _nan_to_none(values[:, target, :, levels.index(level)].ravel())
    return [dict(zip(table, row, strict=True)) for row in zip(*table.values(), strict=True)]


def list_stopped_columns(windows: Windows) -> str:
    stopped = []
    for part in windows.parts():
        places = np.stack([part.rows, part.columns], axis=1)[has_stopped(windows, part)]
        stopped += [_title(windows, *place) for place in places]
    return shorten(", ".join(stopped), 200)


def forecast_notices(windows: Windows) -> list[Message]:
    spec = windows.spec
    series = windows.series
    notices = []
    if stopped := list_stopped_columns(windows):
        notices.append(
            Message(
                "series-stopped",
                "not forecast, since they stopped long ago: {names}",
                names=stopped,
            )
        )
    short = np.flatnonzero(series.lengths - spec.horizon < spec.min_history)
    if len(short):
        names = shorten(", ".join(" ".join(series.keys[n]) for n in short[:50]), 200)
        notices.append(
            Message(
                "rough-guess",
                "a rough guess, from under {rows}: {names}",
                rows=counted(spec.min_history, "row"),
                names=names or Message("this-series", "this one"),
            )
        )
    return notices


def format_csv(rows: list[ForecastRow]) -> str:
    def as_text(cell: Any) -> Any:
        """After an apostrophe, a spreadsheet shows "=total", and does not run it as a formula."""
        is_risky = isinstance(cell, str) and cell.startswith(("=", "+", "-", "@"))
        return f"'{cell}" if is_risky else cell

    text = io.StringIO()
    lines = [rows[0], *(row.values() for row in rows)]
    csv.writer(text, lineterminator="\n").writerows(map(as_text, line) for line in lines)
    return text.getvalue().removesuffix("\n")


def make_timeline(
    forecast: Forecast, windows: Windows, row: int, column: int, shown: int
) -> Timeline:
    """Return one window, with `shown` rows before it. Those before its series began are gaps."""
    series = windows.series
    spec = windows.spec
    origin = windows.origins[row]
    owner = windows.owners[row]
    start = series.starts[owner]
    part = windows.part(np.array([row]), np.array([column]))
    steps = np.arange(-shown, spec.horizon)
    times = series.grid.labels(series.offsets[owner] + origin - start + steps)
    past = windows.values[max(origin - shown, start) : origin, column]
    return Timeline(
        _title(windows, row, column),
        [str(time) for time in times],
        [None] * (shown - len(past)) + _nan_to_none(past),
        [] if has_stopped(windows, part)[0] else forecast(part)[0].T.tolist(),
        spec.patch,
        _nan_to_none(part.truth[0]),
    )


def _title(windows: Windows, row: int, column: int) -> str:
    return windows.series.title(windows.owners[row], windows.spec.columns[column])


def _nan_to_none(values: np.ndarray) -> list[float | None]:
    return [None if math.isnan(value) else value for value in values.tolist()]
