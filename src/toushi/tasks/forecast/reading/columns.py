"""Tell a table's columns apart: the time, the name of the series, and the measurements."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from toushi.data.readers.header import unknown_column
from toushi.errors import InputError
from toushi.messages import Message
from toushi.tasks.forecast.reading.numeric_dates import SHORT_DOTTED, may_have_lost_zeros
from toushi.tasks.forecast.reading.sheets import Sheet, to_numbers
from toushi.tasks.forecast.reading.time_columns import (
    find_calendar_columns,
    find_time_columns,
    find_units_of,
    resembles_times,
)

_KEY_NAME = re.compile(
    r"(.*[ _-])?(series|id|item|store|shop|sku|product|code|key|name|station|sensor|ticker|symbol)"
    r"([ _-]?(id|no|nbr|number))?|.*(序列|编号|编码|代码|门店|商品|名称)",
    re.IGNORECASE,
)


def find_column(name: str, names: list[str], where: Path | str) -> str:
    """Return the column that a user means by a name in any letter case, or by a number from 1."""
    if name in names:
        return name
    if alike := [other for other in names if other.casefold() == name.casefold()]:
        return alike[0]
    if name.isdecimal() and len(name) < 10 and 1 <= int(name) <= len(names):
        return names[int(name) - 1]
    raise unknown_column(where, name, names)


def choose_time_columns(sheet: Sheet, top: pd.DataFrame, chosen: str | None) -> list[str]:
    """Return no column, one, or those that hold a time together, such as a year and a month."""
    if chosen == "none" or (chosen is None and sheet.width == 1):
        return []
    if chosen is None:
        return find_time_columns(top, None)
    if chosen.casefold() not in map(str.casefold, sheet.names):
        parts = [*find_calendar_columns(top).values()]
        if parts and chosen.casefold() in (mark.join(parts).casefold() for mark in "-,"):
            return find_time_columns(top, parts[0])
    return find_time_columns(top, find_column(chosen, sheet.names, sheet.path))


def name_time_column(top: pd.DataFrame, names: list[str]) -> str | None:
    """Return the heading of a forecast's times, such as `date` or `year-month`."""
    parts = [*find_calendar_columns(top[names]).values()]
    return "-".join(parts or names[:1]) or None


def select_largest_series(top: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """In a long table, times that are plain numbers run one way only within each series."""
    if not keys:
        return top
    numbers = top.groupby(keys, sort=False).ngroup()
    return top[numbers == numbers.mode()[0]].drop(columns=keys)


def find_key_columns(sheet: Sheet, top: pd.DataFrame, chosen_time: str | None) -> list[str]:
    """Return the columns that name the series, so that no time repeats. A wide table has none."""
    times = choose_time_columns(sheet, top, chosen_time)
    if times and may_have_lost_zeros(top[times[0]]):  # 2024.1 is both January and October
        top = top[~top[times[0]].str.fullmatch(SHORT_DOTTED)]
    if times and not top.duplicated(times).any():
        return []
    # A name of a series is text, or a number under a heading such as `id`; and it repeats.
    names = [n for n in top if n not in times and (_KEY_NAME.fullmatch(n) or _is_text(top[n]))]
    if [*find_units_of(top[times]).values()] == ["year"]:  # a part of the year names no series
        names = [n for n in names if not resembles_times(n, top[n])]
    names = [name for name in names if 1 < top[name].nunique() < len(top)]
    names.sort(key=lambda name: top[name].nunique())
    for keys in [[name] for name in names] + [names[:count] for count in range(2, len(names) + 1)]:
        own_times = times or choose_time_columns(
            sheet, select_largest_series(top, keys), chosen_time
        )
        if not own_times:
            continue
        before = top.duplicated(own_times).mean()
        after = top.duplicated(own_times + keys).mean()
        # A few repeated times are mistakes, which any column of remarks would seem to explain.
        if after < 0.1 * before and (before > 0.1 or _KEY_NAME.fullmatch(keys[0])):
            return [name for name in top if name in keys]
    return []


def find_numeric_columns(
    path: Path, cells: pd.DataFrame, decimal: str
) -> tuple[list[str], list[Message]]:
    """Return the columns of numbers, and a notice for each of the others."""
    columns = []
    notices = []
    for name in cells:
        values, unread = to_numbers(cells[name], decimal)
        if np.isfinite(values).sum() > len(unread):
            columns.append(name)
        else:
            notices.append(_describe_unused_column(path, name, has_text=len(unread) > 0))
    if not columns:
        raise InputError(
            "no-numeric-column",
            "{path} has no column of numbers to forecast. Check its separator.",
            path=path,
        )
    return columns, notices


def _describe_unused_column(path: Path, name: str, *, has_text: bool) -> Message:
    if has_text:
        return Message(
            "column-holds-text", "{path}: column {name} holds text; left out", path=path, name=name
        )
    return Message(
        "column-holds-nothing",
        "{path}: column {name} holds nothing; left out",
        path=path,
        name=name,
    )


def _is_text(cells: pd.Series) -> bool:
    cells = cells.head(100)
    values, unread = to_numbers(cells, ".")
    return len(unread) > np.isfinite(values).sum() and cells.str.contains(r"[^\W\d_]").any()
