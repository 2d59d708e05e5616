"""The cycles that a series may follow, and where in each cycle a row stands."""

from typing import Literal

import numpy as np

from toushi.messages import Message
from toushi.tasks.forecast.grid import DAY, Grid
from toushi.tasks.forecast.series import Series
from toushi.validation import Size

Cycle = Literal["hour", "weekday", "month", "phase"]
Cycles = dict[Cycle, Size]  # how many places each has
CYCLE_NAMES: dict[Cycle, Message] = {
    "hour": Message("cycle-hour", "hour"),
    "weekday": Message("cycle-weekday", "weekday"),
    "month": Message("cycle-month", "month"),
    "phase": Message("cycle-phase", "phase"),
}


def find_period(series: Series) -> int:
    """Return the rows in the calendar's shortest cycle, or else in one that the values show.

    The period is 1 if there is no cycle.
    """
    grid = series.grid
    rows = series.lengths.max()
    lengths = {"months": [12], "weekdays": [5], "milliseconds": [DAY, 7 * DAY, 364 * DAY]}
    for length in lengths.get(grid.unit, []):
        if length % grid.step == 0 and 1 < length / grid.step <= rows / 2:
            return int(length / grid.step)
    longest = series.starts[series.lengths == rows][:50]
    return _repeating_lag(np.hstack([series.values[n : n + rows][-20_000:] for n in longest]))


def find_cycles(series: Series, period: int) -> Cycles:
    """Return the cycles that the rows are fine enough to follow, and go round often enough."""
    grid = series.grid
    if grid.unit == "rows":  # another file would not say where in a cycle it starts
        return {}
    if grid.unit == "numbers":
        return {"phase": period} if period > 1 else {}
    step = grid.step * {"months": 30.5, "weekdays": 1.4}.get(grid.unit, 1 / DAY)  # in days
    cycles: dict[Cycle, tuple[int, int, float]] = {
        "hour": (24, 1, 0.5),
        "weekday": (7, 7, 1.4),
        "month": (12, 365, 92),
    }
    return {
        name: places
        for name, (places, days, coarsest) in cycles.items()
        if step <= coarsest and series.lengths.max() * step >= 3 * days
    }


def find_phases(grid: Grid, rows: np.ndarray, cycles: Cycles) -> np.ndarray:
    """Return (rows, cycles). The places of all cycles are numbered in turn, to index one table."""
    dates = grid.dates(rows)
    before = 0
    table = np.zeros((len(rows), len(cycles)), np.int32)
    for column, (name, places) in enumerate(cycles.items()):
        if dates is None:
            place = rows + round(grid.first / grid.step)
        else:
            place = getattr(dates, name.replace("weekday", "day_of_week")).to_numpy()
        table[:, column] = before + place % places
        before += places
    return table


def _repeating_lag(values: np.ndarray) -> int:
    """Return the first clear peak of the autocorrelation, once any straight trend is taken out."""
    count = len(values)
    if count < 12:
        return 1
    seen = np.isfinite(values)
    x = np.where(seen, values, np.nansum(values, 0) / seen.sum(0).clip(1))
    line = np.vander(np.linspace(-1, 1, count), 2)
    x = x - line @ np.linalg.lstsq(line, x)[0]
    x /= x.std(0) + 1e-9
    power = (abs(np.fft.rfft(x, 2 * count, axis=0)) ** 2).mean(1)
    likeness = np.fft.irfft(power)[: min(count // 3, 512) + 2] / count
    rise = (likeness - np.minimum.accumulate(likeness))[1:-1]
    middle = likeness[1:-1]
    peaks = (middle > likeness[:-2]) & (middle >= likeness[2:]) & (middle > 0.3) & (rise > 0.2)
    if not peaks.any():
        return 1
    return int(np.flatnonzero(peaks & (middle > 0.85 * middle[peaks].max()))[0]) + 1
