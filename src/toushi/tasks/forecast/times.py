"""Turn a column of times into places on a regular grid."""

import re
import warnings
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from toushi.errors import InputError

DAY = 86_400_000  # in milliseconds, as every duration here is
_TIME_NAME = re.compile(
    r"t|ts|ds|epoch|step|index|period|year|month|week|day|hour|sec(ond)?s?|年份?|月份"
    r"|.*(time|date|时间|日期).*",
    re.IGNORECASE,
)
_ZONE = r"(?<=:\d\d)(\.\d+)?\s*(Z|UTC|[-+]\d\d:?\d\d)$"
_MONTH_NAMES = ("%b-%y", "%b %Y", "%b-%Y", "%B %Y", "%d-%b-%y")
_YEAR_FIRST = ("%Y/%m", "%Y.%m", "%m/%Y", "%m.%Y")
_SHORT_YEARS = ("%m/%d/%y", "%d/%m/%y", "%d.%m.%y", "%m/%d/%y %H:%M", "%d/%m/%y %H:%M")


def looks_like_time(name: str, cells: pd.Series) -> bool:
    """Dates do under any name. Numbers must have a name such as `time`, and run one way."""
    cells = cells[cells != ""].head(100)
    numbers = pd.to_numeric(cells.str.replace(",", "."), errors="coerce")
    if numbers.notna().mean() > 0.5:
        changes = numbers.diff().dropna()
        steps = np.sign(changes[changes != 0])
        counts = name == "column1" and (changes == 1).all()  # a saved row index
        return bool((_TIME_NAME.fullmatch(name) or counts) and abs(steps.mean()) > 0.9)
    text = _respelled(cells)[0]
    return any(_parse(text, form).notna().mean() > 0.5 for form in _possible_formats(text))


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
            units = {"days": DAY, "hours": DAY / 24, "minutes": 60_000, "seconds": 1000}
            name = next((name for name, size in units.items() if self.step % size == 0), "seconds")
            count = self.step / units[name]
        else:
            name, count = ("units" if self.unit == "numbers" else self.unit), self.step
        return f"every {name[:-1]}" if count == 1 else f"every {count:g} {name}"


def place_on_grid(
    cells: pd.Series, where: str, form: str | None, familiar: str | None
) -> tuple[Grid, np.ndarray]:
    """The grid that the times lie on, and each one's row in it. `cells` is indexed by line."""
    numbers = pd.to_numeric(cells.head(100).str.replace(",", "."), errors="coerce")
    compact = cells.head(100).str.fullmatch(r"(19|20)\d\d(0[1-9]|1[0-2])([0-3]\d)?").all()
    if form is None and numbers.notna().mean() > 0.5 and not compact:
        numbers = pd.to_numeric(cells.str.replace(",", "."), errors="coerce")
        _require_all(np.isfinite(numbers), cells, where, "a number like the others")
        return _regular(numbers.to_numpy(float), where, unit="numbers")

    text, zones = _respelled(cells)
    form = form or _one_format(text, where, familiar)
    times = _parse(text, form)
    _require_all(times.notna(), cells, where, f"a time in the column's format ({form})")
    clock = times.to_numpy("datetime64[ms]")
    ticks, zone = clock.astype(np.int64), ""
    gap = np.median(np.diff(np.unique(ticks))) if ticks.min() < ticks.max() else 0
    if zones is not None:
        zone = zones.iloc[ticks.argmax()]
        if gap < DAY:  # hours follow the sun through a change of summer time; days follow the clock
            offsets = zones.map({name: _offset(name) for name in zones.unique()})
            ticks = ticks - offsets.to_numpy(np.int64) + _offset(zone)
    if gap >= 28 * DAY and (times.dt.is_month_end.all() or times.dt.day.nunique() <= 4):
        day = 31 if times.dt.is_month_end.all() else int(times.dt.day.mode()[0])
        months = clock.astype("datetime64[M]").astype(np.int64)
        return _regular(months, where, unit="months", day=day, form=form)
    if gap == DAY and len(times) > 10 and times.dt.day_of_week.max() < 5:
        days = np.busday_count("1970-01-01", clock.astype("datetime64[D]"))
        return _regular(days, where, unit="weekdays", form=form)
    return _regular(ticks, where, unit="milliseconds", zone=zone, form=form)


def _regular(ticks: np.ndarray, where: str, **known: Any) -> tuple[Grid, np.ndarray]:
    gaps = np.diff(np.unique(ticks))
    step = 1.0
    if len(gaps):
        typical = np.quantile(gaps, 0.4, method="lower")
        step = float(f"{np.median(gaps[gaps < 1.5 * typical]):.10g}")
    places = (ticks - ticks.min()) / step
    rows = places.round()
    if (abs(places - rows) > 0.25).mean() > 0.1 or rows.max() > 20 * len(ticks):
        raise InputError(
            f"{where}: the times are not evenly spaced. Look for a mistyped one, or resample the "
            "file. --time-column none takes the rows as evenly spaced."
        )
    return Grid(first=ticks.min().item(), step=step, **known), rows.astype(np.int64)


def _respelled(cells: pd.Series) -> tuple[pd.Series, pd.Series | None]:
    """Chinese dates and quarters in ISO spelling, and any zones apart from their times."""
    first, zones = cells.iloc[0] if len(cells) else "", None
    if "年" in first:
        cells = cells.str.translate(str.maketrans("年月时点分", "--:::"))
        cells = cells.str.replace(r"[日号]\s*", " ", regex=True).str.strip(" -:秒")
    for quarter in (1, 2, 3, 4) if re.fullmatch(r"\d{4}[- ]?[Qq]\d", first) else ():
        cells = cells.str.replace(f"[- ]?[Qq]{quarter}", f"-{3 * quarter - 2:02}", regex=True)
    if re.search(_ZONE, first):
        zones = cells.str.extract(_ZONE)[1].fillna("Z").replace(["Z", "UTC"], "+00:00")
        cells = cells.str.replace(_ZONE, r"\1", regex=True)
    return cells.str.strip(), zones


def _offset(zone: str) -> int:
    return int(zone[0] + "1") * (int(zone[1:3]) * 60 + int(zone[-2:])) * 60_000


def _parse(text: pd.Series, form: str) -> pd.Series:
    try:
        return pd.to_datetime(text, format=form.removesuffix("%z").strip(), errors="coerce")
    except (ValueError, re.error) as error:
        raise InputError(f"The time format {form} cannot be used: {error}") from None


def _possible_formats(text: pd.Series) -> list[str]:
    if text.empty or not re.search(r"\d", first := text.iloc[0]):
        return []
    if re.fullmatch(r"\d{6}", first):
        return ["%Y%m"]
    if re.match(r"\d{4}-\d|\d{8}$", first):  # with the year first, the month is always next
        return ["ISO8601"]
    with warnings.catch_warnings(action="ignore"):
        guesses = [
            guess_datetime_format(cell, dayfirst=dayfirst)
            for cell in (first, text.iloc[len(text) // 2], text.iloc[-1])
            for dayfirst in (False, not first[:4].isdecimal())
        ]
    forms = [*filter(None, guesses), *_MONTH_NAMES, *_YEAR_FIRST, *_SHORT_YEARS]
    return [form for form in dict.fromkeys(forms) if _parse(text.head(100), form).notna().any()]


def _one_format(text: pd.Series, where: str, familiar: str | None) -> str:
    forms = _possible_formats(text)
    if len(forms) <= 1:
        return forms[0] if forms else "ISO8601"
    readings = {form: _parse(text, form) for form in forms}
    best_count = max(reading.count() for reading in readings.values())
    best, *rivals = (form for form in forms if readings[form].count() == best_count)
    if familiar in (best, *rivals):
        return str(familiar)
    for rival in rivals:
        if not readings[rival].equals(readings[best]):
            raise InputError(
                f"{where}, line {text.index[0]}: {text.iloc[0]} could have the day or the month "
                f"first. Say which: --time-format '{best}' or --time-format '{rival}'."
            )
    return best


def _require_all(good: pd.Series, cells: pd.Series, where: str, expected: str) -> None:
    if not good.all():
        line = good.idxmin()
        raise InputError(
            f"{where}, line {line}: '{cells[line][:40]}' is not {expected}. Mend or remove the "
            "row, or give --time-format."
        )
