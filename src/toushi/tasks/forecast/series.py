"""A CSV of measurements as an array with one row for each step of time."""

from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd

from toushi.console import counted, say
from toushi.errors import InputError, unknown
from toushi.tasks.forecast.sheets import Sheet, to_numbers
from toushi.tasks.forecast.times import Grid, looks_like_time, place_on_grid


@dataclass(frozen=True)
class Layout:
    """How to read a file. None means "find out"; a run remembers what training found."""

    columns: list[str] | None = None
    time_column: str | None = None  # "none" if there is none
    time_format: str | None = None
    decimal: str | None = None
    familiar_format: str | None = None  # settles a doubt about day and month, and no more


@dataclass(frozen=True)
class Series:
    name: str
    columns: list[str]
    time_column: str | None
    grid: Grid
    values: np.ndarray  # (rows, columns), NaN where nothing was measured
    offset: int = 0  # the grid's row of values[0]
    stride: int = 1  # use every so-manieth window

    def __len__(self) -> int:
        return len(self.values)

    def rows(self, start: int, stop: int) -> "Series":
        return replace(self, values=self.values[start:stop], offset=self.offset + start)


def read_series(path: Path, layout: Layout) -> Series:
    sheet = Sheet(path)
    parts = sheet.parts()
    top = next(parts)
    time_columns = _time_columns(sheet, top, layout.time_column)
    others = [name for name in sheet.names if name not in time_columns]
    selected = [column_named(name, sheet.names, path) for name in layout.columns or []]
    selected = [name for name in selected if name not in time_columns]
    decimal = layout.decimal or sheet.decimal_mark(top[selected or others])
    columns = selected or _numeric_columns(path, top[others], decimal)

    times, blocks, unread = [], [], []
    for part in chain([top], parts):
        numbers = [to_numbers(part[name], decimal) for name in columns]
        blocks.append(np.stack([values for values, _ in numbers], axis=1))
        unread += [cells.head(1) for _, cells in numbers if len(cells)]
        if time_columns:
            date, *clock = (part[name] for name in time_columns)
            times.append(date + " " + clock[0] if clock else date)
    if unread:
        say(
            f"{path}, line {unread[0].index[0]}: '{unread[0].iloc[0][:40]}' in {unread[0].name} is "
            "not a number. Such cells count as empty."
        )
    values = np.concatenate(blocks)
    if empty := int(np.isnan(values).sum()):
        say(f"{path}: {counted(empty, 'empty cell')}, filled from the past and not scored.")
    if not time_columns:
        return Series(str(path), columns, None, Grid(), values)
    cells = pd.concat(times)
    grid, rows = place_on_grid(cells, str(path), layout.time_format, layout.familiar_format)
    return Series(str(path), columns, time_columns[0], grid, _spread(path, values, rows, cells))


def column_named(name: str, names: list[str], where: Path | str) -> str:
    """The column that a user means by a name in any letter case, or by a number from 1."""
    if name in names:
        return name
    if alike := [other for other in names if other.casefold() == name.casefold()]:
        return alike[0]
    if name.isdecimal() and len(name) < 10 and 1 <= int(name) <= len(names):
        return names[int(name) - 1]
    raise InputError(f"{where}: {unknown('column', name, names)}")


def _time_columns(sheet: Sheet, top: pd.DataFrame, chosen: str | None) -> list[str]:
    """None, one, or a date and a time of day."""
    if chosen == "none" or (chosen is None and sheet.width == 1):
        return []
    clocks = [n for n in sheet.names if top[n].head(20).str.fullmatch(r"\d\d?:\d\d(:\d\d)?").all()]
    if chosen:
        found = [column_named(chosen, sheet.names, sheet.path)]
    else:
        found = [n for n in sheet.names if n not in clocks and looks_like_time(n, top[n])]
        found.sort(key=lambda name: top[name].iloc[0].isdecimal())  # dates before a row index
    if not found or ":" in top[found[0]].iloc[0]:
        return found[:1]
    return found[:1] + clocks[:1]


def _numeric_columns(path: Path, cells: pd.DataFrame, decimal: str) -> list[str]:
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


def _spread(path: Path, values: np.ndarray, rows: np.ndarray, cells: pd.Series) -> np.ndarray:
    """Put each row at its time. A gap stays a gap, so that later rows keep their season."""
    repeats = pd.Series(rows).duplicated().to_numpy()
    if repeats.any():
        first = f"line {cells.index[repeats][0]} ({cells[repeats].iloc[0]})"
        if repeats.mean() > 0.3:
            raise InputError(
                f"{path}: {counted(repeats.sum(), 'row')} repeat a time, first at {first}. "
                "Give each series a column of its own, or name the right --time-column."
            )
        say(f"{path}: {counted(repeats.sum(), 'duplicate time')}, first at {first}; averaged.")
        means = pd.DataFrame(values).groupby(rows).mean()
        rows, values = means.index.to_numpy(), means.to_numpy()
    spread = np.full((rows.max() + 1, values.shape[1]), np.nan)
    spread[rows] = values
    if missing := len(spread) - len(rows):
        say(f"{path}: {counted(missing, 'row')} missing in gaps; these are masked, and not scored.")
    return spread
