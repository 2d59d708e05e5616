"""The evenly spaced times at which the rows of a series stand."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from toushi.messages import Message

DAY = 86_400_000  # in milliseconds, as every duration here is
HOUR = DAY // 24
_UNIT_NAMES = {
    "second": Message("spacing-second", "second"),
    "minute": Message("spacing-minute", "minute"),
    "hour": Message("spacing-hour", "hour"),
    "day": Message("spacing-day", "day"),
    "weekday": Message("spacing-weekday", "weekday"),
    "month": Message("spacing-month", "month"),
    "row": Message("spacing-row", "row"),
    "unit": Message("spacing-unit", "unit"),
}


@dataclass(frozen=True)
class Grid:
    """Row n of a series stands at `first + n * step`, counted in `unit`."""

    unit: Literal["rows", "numbers", "milliseconds", "weekdays", "months"] = "rows"
    first: float = 0
    step: float = 1
    day: int = 1  # of the month, for months; 31 is the last
    zone: str = ""
    form: str | None = None  # how the times were written

    def dates(self, rows: np.ndarray) -> pd.DatetimeIndex | None:
        if self.unit in ("rows", "numbers"):
            return None
        ticks = int(self.first) + rows * int(self.step)
        if self.unit == "weekdays":
            return pd.DatetimeIndex(np.busday_offset(np.datetime64("1970-01-01"), ticks))
        if self.unit == "months":
            starts = pd.DatetimeIndex(ticks.astype("datetime64[M]"))
            return starts + pd.to_timedelta(np.minimum(starts.days_in_month, self.day) - 1, "D")
        return pd.DatetimeIndex(ticks.astype("datetime64[ms]"))

    def labels(self, rows: np.ndarray) -> list[Any]:
        if (dates := self.dates(rows)) is None:
            numbers = [float(f"{self.first + row * self.step:.15g}") for row in rows]
            return [int(number) if number.is_integer() else number for number in numbers]
        if self.unit != "milliseconds" or self.step % DAY == self.first % DAY == 0:
            return list(dates.strftime("%Y-%m-%d"))
        return [date.isoformat(" ") + self.zone for date in dates]

    def describe(self) -> str:
        if self.unit == "milliseconds":
            units = {"days": DAY, "hours": HOUR, "minutes": 60_000, "seconds": 1000}
            name = next((name for name, size in units.items() if self.step % size == 0), "seconds")
            count = self.step / units[name]
        else:
            name = "units" if self.unit == "numbers" else self.unit
            count = self.step
        return f"every {name[:-1]}" if count == 1 else f"every {count:g} {name}"


def describe_frequency(frequency: str) -> Message:
    """Return what `Grid.describe` gave, which a run saves in English, as a message."""
    count, _, name = frequency.removeprefix("every ").rpartition(" ")
    unit = _UNIT_NAMES.get(name.removesuffix("s"), name)
    if not count:
        return Message("every-unit", "every {unit}", unit=unit)
    return Message("every-few-units", "every {count} {unit}s", count=count, unit=unit)
