"""Tell a table's columns apart: the time, the name of the series, and the measurements."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from toushi.errors import InputError, unknown
from toushi.messages import say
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


def column_named(name: str, names: list[str], where: Path | str) -> str:
    """The column that a user means by a name in any letter case, or by a number from 1."""
    if name in names:
        return name
    if alike := [other for other in names if other.casefold() == name.casefold()]:
        return alike[0]
    if name.isdecimal() and len(name) < 10 and 1 <= int(name) <= len(names):
        return names[int(name) - 1]
    raise InputError(f"{where}: {unknown('column', name, names)}")


def time_columns(sheet: Sheet, top: pd.DataFrame, chosen: str | None) -> list[str]:
    """Return no column, one, or those that hold a time together, such as a year and a month."""
    if chosen == "none" or (chosen is None and sheet.width == 1):
        return []
    if chosen is None:
        return find_time_columns(top, None)
    if chosen.casefold() not in map(str.casefold, sheet.names):
        parts = [*find_calendar_columns(top).values()]
        if parts and chosen.casefold() in (mark.join(parts).casefold() for mark in "-,"):
            return find_time_columns(top, parts[0])
    return find_time_columns(top, column_named(chosen, sheet.names, sheet.path))


def name_time_column(top: pd.DataFrame, names: list[str]) -> str | None:
    """Return the heading of a forecast's times, such as `date` or `year-month`."""
    parts = [*find_calendar_columns(top[names]).values()]
    return "-".join(parts or names[:1]) or None


def largest_series(top: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """In a long table, times that are plain numbers run one way only within each series."""
    if not keys:
        return top
    numbers = top.groupby(keys, sort=False).ngroup()
    return top[numbers == numbers.mode()[0]].drop(columns=keys)


def key_columns(sheet: Sheet, top: pd.DataFrame, chosen_time: str | None) -> list[str]:
    """Those that name the series: with them, no time is given twice. None, for a wide table."""
    times = time_columns(sheet, top, chosen_time)
    if times and may_have_lost_zeros(top[times[0]]):  # 2024.1 is both January and October
        top = top[~top[times[0]].str.fullmatch(SHORT_DOTTED)]
    if times and not top.duplicated(times).any():
        return []
    # A name of a series is text, or a number under a heading such as `id`; and it repeats.
    names = [n for n in top if n not in times and (_KEY_NAME.fullmatch(n) or _is_text(top[n]))]
    if [*find_units_of(top[times]).values()] == ["year"]:  # a part of the year names no series
        names = [n for n in names if not resembles_times(n, top[n])]
    names = sorted(
        (n for n in names if 1 < top[n].nunique() < len(top)), key=lambda n: top[n].nunique()
    )
    for keys in [[name] for name in names] + [names[:count] for count in range(2, len(names) + 1)]:
        if not (own := times or time_columns(sheet, largest_series(top, keys), chosen_time)):
            continue
        before, after = (top.duplicated(own + more).mean() for more in ([], keys))
        # A few repeated times are mistakes, which any column of remarks would seem to explain.
        if after < 0.1 * before and (before > 0.1 or _KEY_NAME.fullmatch(keys[0])):
            return [name for name in top if name in keys]
    return []


def numeric_columns(path: Path, cells: pd.DataFrame, decimal: str) -> list[str]:
    columns = []
    for name in cells:
        values, unread = to_numbers(cells[name], decimal)
        if np.isfinite(values).sum() > len(unread):
            columns.append(name)
        else:
            say(f"{path}: column {name} holds {'text' if len(unread) else 'nothing'}; left out.")
    if not columns:
        raise InputError(f"{path} has no column of numbers to forecast. Check its separator.")
    return columns


def _is_text(cells: pd.Series) -> bool:
    values, unread = to_numbers(cells.head(100), ".")
    return (
        len(unread) > np.isfinite(values).sum() and cells.head(100).str.contains(r"[^\W\d_]").any()
    )
