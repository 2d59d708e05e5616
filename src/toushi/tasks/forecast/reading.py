"""Read a CSV of measurements, wide or long, and put each row at its time."""

from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd

from toushi.console import counted, say
from toushi.errors import InputError
from toushi.tasks.forecast.columns import (
    column_named,
    key_columns,
    numeric_columns,
    time_columns,
    times_of_one_series,
)
from toushi.tasks.forecast.series import Series
from toushi.tasks.forecast.sheets import Sheet, to_numbers
from toushi.tasks.forecast.times import Grid, place_on_grid


@dataclass(frozen=True)
class Layout:
    """How to read a file. None means "find out"; a run remembers what training found."""

    columns: list[str] | None = None
    time_column: str | None = None  # "none" if there is none
    time_format: str | None = None
    decimal: str | None = None
    series: list[str] | None = None  # the columns that name the series
    # Later files: this settles a doubt about day and month, and they may hold one unnamed series.
    familiar_format: str | None = None
    is_familiar: bool = False


class _Numbering:
    """Millions of rows may repeat a few times and names, so each row keeps only a number."""

    def __init__(self) -> None:
        self.cells: list[pd.Series] = []  # the different ones of each part, by their first lines
        self.codes: list[np.ndarray] = []

    def extend(self, cells: pd.Series) -> None:
        self.codes.append(cells.factorize()[0] + sum(map(len, self.cells)))
        self.cells.append(cells.drop_duplicates())

    def result(self) -> tuple[pd.Series, np.ndarray]:
        """The different cells, and each row's number among them."""
        cells = pd.concat(self.cells)
        return cells.drop_duplicates(), cells.factorize()[0][np.concatenate(self.codes)]


def read_series(path: Path, layout: Layout, encoding: str | None = None) -> Series:
    sheet = Sheet(path, encoding)
    parts = sheet.parts()
    top = next(parts)
    keys, when = _keys_and_times(sheet, top, layout)
    others = [name for name in sheet.names if name not in when + keys]
    selected = [column_named(name, sheet.names, path) for name in layout.columns or []]
    selected = [name for name in selected if name in others]
    decimal = layout.decimal or sheet.decimal_mark(top[selected or others])
    columns = selected or numeric_columns(path, top[others], decimal)

    times, names, blocks, unread, lines = _Numbering(), _Numbering(), [], [], []
    for part in chain([top], parts):
        numbers = [to_numbers(part[name], decimal) for name in columns]
        blocks.append(np.stack([values for values, _ in numbers], axis=1))
        unread += [cells.head(1) for _, cells in numbers if len(cells)]
        lines.append(part.index.to_numpy())
        if when:
            times.extend(part[when[0]] + " " + part[when[1]] if when[1:] else part[when[0]])
        if keys:
            names.extend(_keys_of(path, part[keys]))
    if unread:
        say(
            f"{path}, line {unread[0].index[0]}: '{unread[0].iloc[0][:40]}' in {unread[0].name} is "
            "not a number. Such cells count as empty."
        )
    values = np.concatenate(blocks)
    if empty := int(np.isnan(values).sum()):
        say(f"{path}: {counted(empty, 'empty cell')}, filled from the past and not scored.")

    distinct, owners = names.result() if keys else ([()], np.zeros(len(values), np.int32))
    table = pd.DataFrame({"owner": owners}, index=np.concatenate(lines))
    if when:
        cells, codes = times.result()
        grid, rows = place_on_grid(cells, str(path), layout.time_format, layout.familiar_format)
        table["row"], table["time"] = rows[codes], cells.to_numpy(object)[codes]
    else:
        grid, table["row"] = Grid(), table.groupby("owner").cumcount()
    values, lengths, offsets = _spread(path, values, table)
    time, borrowed = when[0] if when else None, np.zeros_like(lengths)
    return Series(
        str(path), columns, time, grid, values, lengths, offsets, borrowed, [*distinct], keys
    )


def _keys_and_times(sheet: Sheet, top: pd.DataFrame, layout: Layout) -> tuple[list[str], list[str]]:
    if layout.series is None:
        keys = key_columns(sheet, top, layout.time_column)
    elif layout.is_familiar and not {*map(str.casefold, layout.series)} & {*map(str.casefold, top)}:
        keys = []
    else:
        keys = [*dict.fromkeys(column_named(x, sheet.names, sheet.path) for x in layout.series)]
    if not keys:
        return [], time_columns(sheet, top, layout.time_column)
    return keys, times_of_one_series(sheet, top, keys, layout.time_column)


def _keys_of(path: Path, cells: pd.DataFrame) -> pd.Series:
    cells = cells.apply(lambda column: column.str.strip())
    if (blank := (cells == "").all(axis=1)).any():
        raise InputError(
            f"{path}, line {blank.idxmax()}: {cells.columns[0]} is empty. Name the series on "
            "every row."
        )
    return pd.Series([*zip(*(cells[name].tolist() for name in cells), strict=True)], cells.index)


def _spread(
    path: Path, values: np.ndarray, table: pd.DataFrame
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The values, and each series' length and first row. A gap stays, so seasons stay in step."""
    owners, rows, by_owner = (
        table["owner"].to_numpy(),
        table["row"].to_numpy(),
        table.groupby("owner"),
    )
    offsets = by_owner["row"].min().to_numpy()
    lengths = by_owner["row"].max().to_numpy() + 1 - offsets
    if np.gcd.reduce(rows - offsets[owners]) > 1 < len(lengths) or lengths.sum() > 20 * len(rows):
        raise InputError(
            f"{path}: the series do not have their rows at the same times, as when weeks start on "
            "different days. Give them the same times, or --time-column none."
        )
    places = (lengths.cumsum() - lengths - offsets)[owners] + rows
    if (repeats := pd.Series(places).duplicated().to_numpy()).any():
        first = f"line {table.index[repeats][0]} ({table['time'][repeats].iloc[0]})"
        if repeats.mean() > 0.3:
            raise InputError(
                f"{path}: {counted(repeats.sum(), 'row')} repeat a time, first at {first}. Train "
                "with --series and the columns that name the series, or the right --time-column."
            )
        say(f"{path}: {counted(repeats.sum(), 'duplicate time')}, first at {first}; averaged.")
        means = pd.DataFrame(values).groupby(places).mean()
        places, values = means.index.to_numpy(), means.to_numpy()
    spread = np.full((lengths.sum(), values.shape[1]), np.nan)
    spread[places] = values
    if missing := len(spread) - len(places):
        say(f"{path}: {counted(missing, 'row')} missing in gaps; these are masked, and not scored.")
    return spread, lengths, offsets
