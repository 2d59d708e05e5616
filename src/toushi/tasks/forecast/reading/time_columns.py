"""Find the column of times, or the columns that hold a time together, such as year and month."""

import re

import numpy as np
import pandas as pd

from toushi.console import shorten
from toushi.errors import InputError
from toushi.tasks.forecast.reading.numeric_dates import are_numeric_dates
from toushi.tasks.forecast.reading.spellings import (
    CELLS_TO_JUDGE_BY,
    Unit,
    read_unit,
    resembles_time,
    respell_times,
)
from toushi.tasks.forecast.reading.times import are_dates, read_numbers

# For each unit, the names of its column and the range of its numbers.
_UNITS: dict[Unit, tuple[str, int, int]] = {
    "year": (r"(fiscal[ _]?)?year|yr|yyyy|fy|年[份度]?|财年", 1000, 2999),
    "month": (r"month|mon|mo|mnth|mm|月[份度]?", 1, 12),
    "week": (r"(iso[ _]?)?week([ _]?(of[ _]?year|no|number))?|wk|周[次数]?", 1, 53),
    "quarter": (r"quarter|qtr|季度?", 1, 4),
    "half": (r"half|半年度?", 1, 2),
    "day": (r"day|dd|date|日期?", 1, 31),
    "hour": (r"hour|hr|hh|小?时", 0, 24),
    "minute": (r"minute|min|分钟?", 0, 59),
    "second": (r"second|sec|秒", 0, 59),
}
CLOCK_UNITS: tuple[Unit, ...] = ("hour", "minute", "second")
# What stands before each unit's number in a whole time, such as 2024-12-31 23:59 or 2024Q4.
_MARKS = {"year": "", "half": "H", "quarter": "Q", "month": "-", "week": "W", "day": "-"}
_MARKS |= {"hour": " ", "minute": ":", "second": ":"}
_TIME_NAME = re.compile(
    r"t|ts|ds|epoch|step|index|period|year|yr|quarter|month|week|day|hour|sec(ond)?s?"
    r"|year[ _-]?(month|quarter|week)|年[份度月]?|月[份度]?|季度|周次?|期间|时期|报告期"
    r"|.*(time|date|时间|日期).*",
    re.IGNORECASE,
)
_ROW_INDEX_NAMES = ("column1", "index")
_DAY_AND_MONTH = r"[0-3]?\d[-/][0-3]?\d"
_CLOCK = r"\d\d?:\d\d(:\d\d)?"


def find_time_columns(top: pd.DataFrame, chosen: str | None) -> list[str]:
    """Return the names of the columns, largest unit first. `chosen` is the first of them."""
    parts = [*find_calendar_columns(top).values()]
    clocks = [name for name in top if top[name].head(20).str.fullmatch(_CLOCK).all()]
    if chosen:
        found = parts if parts[:1] == [chosen] else [chosen]
    else:
        names = [n for n in top if n not in clocks + parts and _looks_like_time(n, top[n])]
        dates = [name for name in names if _holds_dates(top[name])]
        names.sort(key=lambda name: name.casefold() in _ROW_INDEX_NAMES)
        dates.sort(key=lambda name: read_numbers(top[name].head(1)).count())  # words before numbers
        found = dates[:1] or parts or names[:1]
    if not found or ":" in top[found[0]].iloc[0] or _find_unit(top[found[1:]], "hour"):
        return found
    if not clocks and len(found) == 1 and top.duplicated(found).mean() > 0.3:
        has_days = are_dates(top[found[0]].head(CELLS_TO_JUDGE_BY))
        return [*found, *_find_units(top, CLOCK_UNITS).values()] if has_days else found
    return found + clocks[:1]


def find_calendar_columns(top: pd.DataFrame) -> dict[Unit, str]:
    """Return a column of years and those that divide the year, or nothing."""
    year = _find_unit(top, "year")
    if year is None or (len(top) > 2 and top[year].is_unique):
        return {}
    chains: list[tuple[Unit, ...]] = [
        ("month", "day", *CLOCK_UNITS),
        ("week",),
        ("quarter",),
        ("half",),
    ]
    found = [units for chain in chains if (units := _find_units(top, chain))]
    # Beside a month and a week, the finer one tells the rows apart.
    finest = max(found, key=lambda x: len(top[[year, *x.values()]].drop_duplicates()), default={})
    return {"year": year, **finest} if finest else {}


def join_time_cells(cells: pd.DataFrame, units: dict[str, Unit], where: str) -> pd.Series:
    """Return each row's time as one text. `units` comes from `find_units_of`."""
    if cells.shape[1] == 1:
        return cells.iloc[:, 0]
    text = pd.Series("", cells.index, dtype=str)
    for name in cells:
        column = cells[name].str.strip()
        is_empty = column == ""
        if is_empty.any():
            raise InputError(
                "time-part-empty",
                "{path}, line {line}: {column} is empty. Give it on every row, and do not merge "
                "cells.",
                path=where,
                line=is_empty.idxmax(),
                column=name,
            )
        unit = units.get(name)
        if unit is None:
            text += " " + column
            continue
        numbers = {cell: read_unit(cell, unit) for cell in column.unique()}
        spelled = {cell: cell if n is None else f"{n:02}" for cell, n in numbers.items()}
        text += _MARKS[unit] + column.map(spelled).astype(str)
    return (text + ":00" if units.get(cells.columns[-1]) == "hour" else text).str.strip()


def find_units_of(top: pd.DataFrame) -> dict[str, Unit]:
    """Return the unit of each column that holds only one, such as the month."""
    return {name: unit for unit in _UNITS if (name := _find_unit(top, unit))}


def refuse_unread_times(where: str, top: pd.DataFrame) -> None:
    """Refuse a column that looks like times. Without it, the rows might be read backwards."""
    for name in top:
        cells = top[name][top[name].str.strip() != ""].head(CELLS_TO_JUDGE_BY)
        if len(cells) > min(len(top), CELLS_TO_JUDGE_BY) / 2 and resembles_times(name, cells):
            raise InputError(
                "unreadable-times",
                "{path}, line {line}: the column {column} looks like times, but "
                "'{cell}' cannot be read as one. Write them with the year, "
                "as in 2024-12-31, 2024-12 or 2024Q4, or give --time-column and --time-format. If "
                "the rows are evenly spaced and the oldest is first, give --time-column none.",
                path=where,
                line=cells.index[0],
                column=name,
                cell=shorten(cells.iloc[0], 40),
            )


def resembles_times(name: str, cells: pd.Series) -> bool:
    """Return whether a person would take the column for times."""
    cells = cells.head(CELLS_TO_JUDGE_BY)
    numbers = read_numbers(cells)
    if numbers.notna().mean() > 0.5:  # months with no year go round, one at a time
        units = find_units_of(cells.to_frame(name)).values()
        return bool(units) and (numbers.diff().abs() == 1).mean() > 0.7
    if cells.nunique() < 2:
        return False
    is_named = bool(_TIME_NAME.fullmatch(name)) and cells.str.contains(r"\d").mean() > 0.8
    # Unlike scores and sizes, days such as 12/31 seldom repeat.
    are_days = cells.str.fullmatch(_DAY_AND_MONTH).all() and cells.nunique() > 0.9 * len(cells)
    return is_named or are_days or cells.map(resembles_time).mean() > 0.8


def is_row_index(names: list[str], top: pd.DataFrame) -> bool:
    """Return whether the time that was found only numbers the rows, in whatever order they are."""
    return names[0].casefold() in _ROW_INDEX_NAMES and not _holds_dates(top[names[0]])


def _looks_like_time(name: str, cells: pd.Series) -> bool:
    """Dates do under any name. Numbers must have a name such as `time`, and run one way."""
    cells = cells[cells != ""].head(CELLS_TO_JUDGE_BY)
    numbers = read_numbers(respell_times(cells))
    if numbers.notna().mean() <= 0.5:
        return are_dates(cells)
    is_named = bool(_TIME_NAME.fullmatch(name)) or read_numbers(cells).isna().all()  # "Day 3"
    changes = numbers.diff().dropna()
    direction = abs(np.sign(changes[changes != 0]).mean())
    if are_numeric_dates(cells):  # as numbers, 2024.9 and 2024.10 are out of order
        is_dense = cells.nunique() >= max(6, 2 * cells.str[:4].nunique())
        return is_named or (is_dense and direction > 0.5)
    is_index = name == "column1" and (changes == 1).all()  # as pandas saves it
    # One mistyped time takes one step the wrong way.
    wrong_steps = min((changes > 0).sum(), (changes < 0).sum())
    has_one_slip = wrong_steps == 1 and numbers.is_unique and len(changes) >= 8
    return bool((is_named or is_index) and (direction > 0.9 or has_one_slip))


def _holds_dates(cells: pd.Series) -> bool:
    cells = cells[cells != ""].head(CELLS_TO_JUDGE_BY)
    is_text = read_numbers(respell_times(cells)).notna().mean() <= 0.5
    return is_text or are_numeric_dates(cells)


def _find_units(top: pd.DataFrame, units: tuple[Unit, ...]) -> dict[Unit, str]:
    """Return the columns of these units, up to the first that the table lacks."""
    found = {}
    for unit in units:
        name = _find_unit(top, unit)
        if name is None:
            break
        found[unit] = name
    return found


def _find_unit(top: pd.DataFrame, unit: Unit) -> str | None:
    """Bare numbers need the unit's name above them. Cells such as `3月` do under any name."""
    pattern, lowest, highest = _UNITS[unit]
    for name, cells in top.head(CELLS_TO_JUDGE_BY).items():
        is_named = bool(re.fullmatch(pattern, str(name), re.IGNORECASE))
        if not is_named and (unit in CLOCK_UNITS or unit == "half"):
            continue  # these may be lengths of time, or shops named S1 and S2
        if not is_named and read_unit(cells.iloc[0], unit, bare=False) is None:
            continue
        numbers = [read_unit(cell, unit, bare=is_named) for cell in cells if cell.strip()]
        fitting = sum(n is not None and lowest <= n <= highest for n in numbers)
        if fitting > 0.8 * len(numbers) and (is_named or not _may_be_names(cells)):
            return str(name)
    return None


def _may_be_names(cells: pd.Series) -> bool:
    """M1 and W2 name machines and warehouses more often than months and weeks."""
    return bool(cells.str.fullmatch(r"[MmWw]\d+").all())
