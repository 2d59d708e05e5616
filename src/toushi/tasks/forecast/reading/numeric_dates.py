"""Recognize dates that are written as numbers: 202412, 2024.12 and Excel's serial dates."""

import re
from collections.abc import Callable

import numpy as np
import pandas as pd

from toushi.errors import InputError
from toushi.messages import Message

Locate = Callable[[int], str]  # names a line in a message, with its file and its series

SHORT_DOTTED = r"\d{4}\.[1-5]"  # it may have lost a zero at its end
_YEAR = r"(?:19|20)\d\d"
_MONTH = r"(?:0[1-9]|1[0-2])"
_DAY = r"(?:0[1-9]|[12]\d|3[01])"
_ONE_TO_53 = r"(?:0[1-9]|[1-4]\d|5[0-3])"
_COMPACT_DATE = rf"{_YEAR}{_MONTH}(?:[0-3]\d(?:[0-2]\d(?:[0-5]\d){{0,2}})?)?"
_COMPACT_WEEK = _YEAR + _ONE_TO_53
_DOTTED = rf"{_YEAR}\.(?:[1-9]|{_ONE_TO_53})"
_MONTH_DOT_YEAR = rf"([1-9]|{_MONTH})\.({_YEAR})"
_NUMBERED_QUARTER = rf"^({_YEAR})[-/.]?0?([1-4])$"
_QUARTER_NAME = re.compile(r"quarter|qtr|季", re.I)
# These numbers jump where a month or a year ends, but they do not show the whole year.
_SHORT_DATES = {
    rf"(\d\d{_MONTH}){_DAY}": "%y%m%d",
    rf"(\d\d){_MONTH}": "%y%m",
    rf"([1-9]|{_MONTH})\.(?:[1-9]|{_DAY})": None,  # no format can supply the year
}
_DATE_NAME = re.compile(r"ds|.*(date|day|week|month|quarter|period|[日周月期]|季度).*", re.I)
_VAGUE_NAME = re.compile(r".*(time|时间).*", re.I)
_SERIAL_RANGE = (10_000, 73_050)  # from 1927 to 2099
# Excel counts a 29 February 1900 that never was, so its later days count from this one.
_SERIAL_ORIGIN = "1899-12-30"


def are_numeric_dates(cells: pd.Series) -> bool:
    """Return whether the digits alone show a year and a part of it, in nearly every cell."""
    if _are_dotted(cells) or _are_month_first(cells) or _nearly_all_match(cells, _COMPACT_DATE):
        return True
    if not _nearly_all_match(cells, _COMPACT_WEEK):
        return False
    # 200131 before 200201 is the end of January 2020, since a year does not end in week 31.
    return cells.str[:4].nunique() == 1 or cells.str[4:].max() >= "50"


def respell_numeric_dates(cells: pd.Series) -> pd.Series:
    """Return a named column with each date's unit, as in 2024M12. Other cells stay as they are."""
    if _QUARTER_NAME.search(str(cells.name)) and _nearly_all_match(cells, _NUMBERED_QUARTER):
        return cells.str.replace(_NUMBERED_QUARTER, r"\1Q\2", regex=True)
    if not are_numeric_dates(cells):
        return cells
    if _are_dotted(cells):
        return cells.str.replace(".", _dotted_unit(cells))
    if _are_month_first(cells):
        return cells.str.replace(_MONTH_DOT_YEAR, r"\2-\1", regex=True)
    if _nearly_all_match(cells, _COMPACT_DATE):
        hours = cells.str.replace(r"^(\d{8})(\d\d)$", r"\g<1>\g<2>00", regex=True)
        times = hours.str.replace(r"^(\d{8})(\d+)$", r"\1T\2", regex=True)
        times = times.str.replace(r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3", regex=True)
        return times.str.replace(r"^(\d{4})(\d\d)$", r"\1-\2", regex=True)
    return cells.str[:4] + "W" + cells.str[4:]


def refuse_short_dates(cells: pd.Series, locate: Locate) -> None:
    """Refuse dates such as 2412 and 12.31, which would make gaps if read as plain numbers."""
    if not _DATE_NAME.fullmatch(str(cells.name)):
        return
    for pattern, form in _SHORT_DATES.items():
        if cells.str.fullmatch(pattern).all() and cells.str.extract(pattern)[0].nunique() > 1:
            raise InputError(
                "date-without-whole-year",
                "{place}: {cell} in {column} looks like a date without its whole year. Write the "
                "dates as in 2024-12-31, or {advice}.",
                place=locate(cells.index[0]),
                cell=cells.iloc[0],
                column=cells.name,
                advice=_advise_on_short_dates(form),
            )


def _advise_on_short_dates(form: str | None) -> Message:
    if form is None:
        return Message("name-column-step", "name the column 'step' if they are not dates")
    return Message("give-time-format", "give --time-format '{form}'", form=form)


def may_have_lost_zeros(cells: pd.Series) -> bool:
    """A spreadsheet takes 2024.10 for a number, and saves it as 2024.1."""
    return (
        _are_dotted(cells)
        and _dotted_unit(cells) != "Q"
        and cells.str.fullmatch(SHORT_DOTTED).any()
        and not cells.str.endswith("0").any()
    )


def restore_zeros(cells: pd.Series, owners: np.ndarray, locate: Locate) -> pd.Series:
    """Return the cell of each row, with 2024.1 as 2024.10 where it is October."""
    is_short = cells.str.fullmatch(SHORT_DOTTED)
    if cells.str.contains(".0", regex=False).any():  # January is then 2024.01
        return cells.mask(is_short, cells + "0")
    ticks = _dotted_ticks(cells)
    with_zero = _dotted_ticks(cells + "0")
    neighbors = [ticks.groupby(owners).shift(rows) for rows in (1, -1)]
    fits = ((neighbors[0] - with_zero).abs() == 1) | ((neighbors[1] - with_zero).abs() == 1)
    restored = cells.mask(is_short & fits, cells + "0")
    # Neighbors prove nothing unless the rows are in order.
    steps = _dotted_ticks(restored).groupby(owners).diff()
    is_disordered = steps * np.sign(steps.median()) <= 0
    doubtful = is_disordered & (is_short | is_short.groupby(owners).shift().eq(True))
    if doubtful.any():
        line = doubtful.idxmax()
        cell = cells[is_short].loc[:line].iloc[-1]
        raise InputError(
            "date-lost-its-zero",
            "{place}: {cell} could also be {cell}0, since a spreadsheet drops the last "
            "zero of a number. Sort the rows by time, or write the times as in 2024-10.",
            place=locate(line),
            cell=cell,
        )
    return restored


def are_serial_dates(numbers: pd.Series, name: str, expects_dates: bool) -> bool:
    """Return whether the numbers are Excel's count of days. The column's name must agree."""
    if numbers.between(*_SERIAL_RANGE).mean() < 0.9:
        return False
    if expects_dates or _DATE_NAME.fullmatch(name):
        return True
    # A column named `time` may count seconds, so it must also step as a calendar does.
    step = numbers.drop_duplicates().sort_values().diff().median()
    is_calendar_step = step <= 1 or step in (7, 14) or 28 <= step <= 31 or 90 <= step <= 92
    return bool(_VAGUE_NAME.fullmatch(name)) and (is_calendar_step or 365 <= step <= 366)


def read_serial_dates(numbers: pd.Series) -> pd.Series:
    """Return the times, with NaT for a number that is no date."""
    seconds = numbers.where(numbers.between(*_SERIAL_RANGE)) * 86_400
    minutes = (seconds / 60).round()
    # Excel writes five decimals, which is up to half a second from the time that was typed.
    is_in_minutes = (seconds - 60 * minutes).abs().max() < 0.9
    seconds = 60 * minutes if is_in_minutes else seconds.round()
    return pd.Timestamp(_SERIAL_ORIGIN) + pd.to_timedelta(seconds, unit="s")


def _nearly_all_match(cells: pd.Series, pattern: str) -> bool:
    """A mistyped cell must be reported, and must not change how the others are read."""
    misfits = int((~cells.head(2000).str.fullmatch(pattern)).sum())
    return len(cells) > 0 and misfits <= min(len(cells), 2000) // 20


def _are_month_first(cells: pd.Series) -> bool:
    """Tell 6.2024, 7.2024 from an exchange rate such as 6.2024, 6.2031 by its changing month."""
    return (
        _nearly_all_match(cells, _MONTH_DOT_YEAR)
        and cells.str.extract(f"^{_MONTH_DOT_YEAR}$")[0].nunique() > 1
    )


def _are_dotted(cells: pd.Series) -> bool:
    """Years with decimals, such as 2024.0, 2024.25 and 2024.5, are plain numbers."""
    return _nearly_all_match(cells, _DOTTED) and not cells.str.fullmatch(r"\d{4}(\.0+)?").any()


def _dotted_unit(cells: pd.Series) -> str:
    cells = cells[cells.str.fullmatch(_DOTTED)]
    parts = cells.str[5:].astype(int)
    if parts[parts > 12].nunique() > 1:
        return "W"
    return "Q" if parts.max() <= 4 and cells.str[:4].nunique() > 1 else "M"


def _dotted_ticks(cells: pd.Series) -> pd.Series:
    year_and_part = cells.str.extract(r"^(\d{4})\.(\d{1,3})$").astype(float)
    return year_and_part[0] * 1000 + year_and_part[1]
