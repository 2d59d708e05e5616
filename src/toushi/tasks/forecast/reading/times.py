"""Turn a column of times into places on a regular grid."""

import re
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from toushi.errors import InputError
from toushi.messages import Message
from toushi.tasks.forecast.grid import DAY, HOUR, Grid
from toushi.tasks.forecast.reading.numeric_dates import (
    Locate,
    are_serial_dates,
    read_serial_dates,
    refuse_short_dates,
    respell_numeric_dates,
)
from toushi.tasks.forecast.reading.spellings import CELLS_TO_JUDGE_BY, respell_times

_ZONE = r"(?<=:\d\d)(\.\d+)?\s*(Z|UTC|[-+]\d\d:?\d\d)$"
_MONTH_NAMES = ("%b-%y", "%b %Y", "%b-%Y", "%B %Y", "%d-%b-%y")
_YEAR_FIRST = ("%Y/%m", "%Y.%m", "%m/%Y", "%m.%Y")
_SHORT_YEARS = ("%m/%d/%y", "%d/%m/%y", "%d.%m.%y", "%m/%d/%y %H:%M", "%d/%m/%y %H:%M")


def read_numbers(cells: pd.Series) -> pd.Series:
    return pd.to_numeric(cells.str.replace(",", "."), errors="coerce").astype(float)


def are_dates(cells: pd.Series) -> bool:
    """Return whether most of the cells are dates in one format."""
    text = _split_zones(respell_times(cells))[0]
    return any(_parse_dates(text, form).notna().mean() > 0.5 for form in _possible_formats(text))


@dataclass(frozen=True)
class Times:
    """A column's times, indexed by line: dates, or plain numbers if there is no `form`."""

    values: pd.Series
    form: str | None = None
    zones: pd.Series | None = None
    notices: tuple[Message, ...] = ()  # of how they were read

    @property
    def ticks(self) -> np.ndarray:
        """Return the numbers, or the dates in milliseconds."""
        if self.form is None:
            return self.values.to_numpy(float)
        return self.values.to_numpy("datetime64[ms]").astype(np.int64)


def read_times(
    cells: pd.Series, locate: Locate, form: str | None, familiar: str | None, *, keep_numbers: bool
) -> Times:
    """Read a named column that is indexed by line. `familiar` is the training data's format."""
    cells = cells.str.strip()
    if form is not None:  # it may describe the cells as they are written
        text, zones = _split_zones(cells)
        dates = _parse_dates(text, form)
        if dates.notna().mean() > 0.5:
            expected = Message("a-time-in-format", "a time in the format {form}", form=form)
            _require_all(dates.notna(), cells, locate, expected)
            return Times(dates, form, zones)
    text = respell_times(cells if keep_numbers else respell_numeric_dates(cells))
    if form is None and read_numbers(text.head(CELLS_TO_JUDGE_BY)).notna().mean() > 0.5:
        numbers = read_numbers(text)
        expected = Message("a-number-like-others", "a number like the others")
        _require_all(np.isfinite(numbers), cells, locate, expected)
        if keep_numbers:
            return Times(numbers)
        if are_serial_dates(numbers, str(cells.name), familiar is not None):
            return _read_serial_times(numbers, cells, locate)
        refuse_short_dates(cells, locate)
        return Times(numbers)

    text, zones = _split_zones(text)
    form = form or _choose_format(text, locate, familiar)
    dates = _parse_dates(text, form)
    expected = Message(
        "a-time-in-column-format", "a time in the column's format ({form})", form=form
    )
    _require_all(dates.notna(), cells, locate, expected)
    if not re.search("fy|财年", cells.iloc[0], re.IGNORECASE):
        return Times(dates, form, zones)
    notice = Message(
        "fiscal-years",
        "{place}: fiscal years are dated as if they began in January",
        place=locate(cells.index[0]),
    )
    return Times(dates, form, zones, (notice,))


def _read_serial_times(numbers: pd.Series, cells: pd.Series, locate: Locate) -> Times:
    dates = read_serial_dates(numbers)
    expected = Message("a-serial-date", "one of Excel's serial dates, as the others are")
    _require_all(dates.notna(), cells, locate, expected)
    notice = Message(
        "read-as-serial-dates",
        "{place}: {cell} in {column} is read as Excel's number for {date}. If these are not "
        "dates, name the column 'step'",
        place=locate(cells.index[0]),
        cell=cells.iloc[0],
        column=cells.name,
        date=f"{dates.iloc[0]:%Y-%m-%d}",
    )
    return Times(dates, "ISO8601", notices=(notice,))


def place_on_grid(times: Times, locate: Locate) -> tuple[Grid, np.ndarray]:
    """Return the grid that the times lie on, and each one's row in it."""
    dates = times.values
    form = times.form
    zones = times.zones

    def locate_time(place: int) -> str:
        return locate(dates.index[place])

    if form is None:
        return _fit_grid(times.ticks, locate_time, unit="numbers")
    clock = dates.to_numpy("datetime64[ms]")
    ticks = clock.astype(np.int64)
    zone = ""
    gap = np.median(np.diff(np.unique(ticks))) if ticks.min() < ticks.max() else 0
    if zones is not None:
        zone = zones.iloc[ticks.argmax()]
        if gap < DAY:  # hours follow the sun through a change of summer time; days follow the clock
            offsets = zones.map({name: _zone_offset(name) for name in zones.unique()})
            ticks = ticks - offsets.to_numpy(np.int64) + _zone_offset(zone)
    if gap >= 28 * DAY and (dates.dt.is_month_end.all() or dates.dt.day.nunique() <= 4):
        day = 31 if dates.dt.is_month_end.all() else int(dates.dt.day.mode()[0])
        months = clock.astype("datetime64[M]").astype(np.int64)
        return _fit_grid(months, locate_time, unit="months", day=day, form=form)
    if gap == DAY and len(dates) > 10 and dates.dt.day_of_week.max() < 5:
        days = np.busday_count("1970-01-01", clock.astype("datetime64[D]"))
        return _fit_grid(days, locate_time, unit="weekdays", form=form)
    return _fit_grid(ticks, locate_time, unit="milliseconds", zone=zone, form=form)


def _fit_grid(
    ticks: np.ndarray, locate_time: Callable[[int], str], **known: Any
) -> tuple[Grid, np.ndarray]:
    distinct = np.unique(ticks)
    gaps = np.diff(distinct)
    is_clock = known["unit"] == "milliseconds"
    step = 1.0
    if len(gaps):
        typical = np.quantile(gaps, 0.4, method="lower")
        step = float(f"{np.median(gaps[gaps < 1.5 * typical]):.10g}")
        whole_days = round(step / DAY) * DAY
        if is_clock and abs(step - whole_days) <= HOUR and whole_days in gaps:
            step = float(whole_days)  # summer time makes one day an hour longer or shorter
    first = ticks.min().item()
    places = (ticks - first) / step
    rows = places.round()
    is_off_grid = abs(places - rows) > 0.25
    if is_off_grid.mean() > 0.1 or rows.max() > 20 * len(ticks):
        is_after_gap = ticks == distinct[gaps.argmax() + 1]
        suspects = is_after_gap if rows.max() > 20 * len(ticks) else is_off_grid
        raise InputError(
            "times-not-evenly-spaced",
            "{place}: the times are not evenly spaced. Look for a mistyped one, or resample the "
            "file. --time-column none takes the rows as evenly spaced.",
            place=locate_time(int(suspects.argmax())),
        )
    if is_clock and not is_off_grid[ticks.argmax()]:
        # The hour may have moved with summer time, and a forecast goes on from the last row.
        first = ticks.max().item() - int(rows.max()) * int(step)
    return Grid(first=first, step=step, **known), rows.astype(np.int64)


def _split_zones(cells: pd.Series) -> tuple[pd.Series, pd.Series | None]:
    """Return the times without their zones, and the zones if there are any."""
    if cells.empty or not re.search(_ZONE, cells.iloc[0]):
        return cells, None
    zones = cells.str.extract(_ZONE)[1].fillna("Z").replace(["Z", "UTC"], "+00:00")
    return cells.str.replace(_ZONE, r"\1", regex=True).str.strip(), zones


def _zone_offset(zone: str) -> int:
    return int(zone[0] + "1") * (int(zone[1:3]) * 60 + int(zone[-2:])) * 60_000


def _parse_dates(text: pd.Series, form: str) -> pd.Series:
    try:
        return pd.to_datetime(text, format=form.removesuffix("%z").strip(), errors="coerce")
    except (ValueError, re.error) as error:
        raise InputError(
            "unusable-time-format",
            "The time format {form} cannot be used: {cause}",
            form=form,
            cause=error,
        ) from None


def _possible_formats(text: pd.Series) -> list[str]:
    """The formats are those of the first cell that has any, since a row may say "total"."""
    options = (_formats_of_first(text.iloc[start:]) for start in range(min(len(text), 3)))
    return next(filter(None, options), [])


def _formats_of_first(text: pd.Series) -> list[str]:
    first = text.iloc[0]
    if not re.search(r"\d", first):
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
    return [
        form for form in dict.fromkeys(forms) if _parse_dates(text.head(100), form).notna().any()
    ]


def _choose_format(text: pd.Series, locate: Locate, familiar: str | None) -> str:
    forms = _possible_formats(text)
    if len(forms) <= 1:
        return forms[0] if forms else "ISO8601"
    readings = {form: _parse_dates(text, form) for form in forms}
    best_count = max(reading.count() for reading in readings.values())
    best, *rivals = (form for form in forms if readings[form].count() == best_count)
    if familiar in (best, *rivals):
        return str(familiar)
    for rival in rivals:
        if not readings[rival].equals(readings[best]):
            raise InputError(
                "day-or-month-first",
                "{place}: {cell} could have the day or the month first. Say which: "
                "--time-format '{one}' or --time-format '{other}'.",
                place=locate(text.index[0]),
                cell=text.iloc[0],
                one=best,
                other=rival,
            )
    return best


def _require_all(good: pd.Series, cells: pd.Series, locate: Locate, expected: str) -> None:
    if not good.all():
        line = good.idxmin()
        raise InputError(
            "cell-is-no-time",
            "{place}: '{cell}' is not {expected}. Fix or remove the row, or give --time-format.",
            place=locate(line),
            cell=cells[line][:40],
            expected=expected,
        )
