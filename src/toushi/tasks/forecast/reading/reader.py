"""Read a CSV of measurements, wide or long, and put each row at its time."""

from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd

from toushi.console import shorten
from toushi.errors import InputError
from toushi.messages import counted, muted, say
from toushi.tasks.forecast.grid import Grid
from toushi.tasks.forecast.reading.columns import (
    column_named,
    key_columns,
    largest_series,
    name_time_column,
    numeric_columns,
    time_columns,
)
from toushi.tasks.forecast.reading.numeric_dates import Locate, may_have_lost_zeros, restore_zeros
from toushi.tasks.forecast.reading.sheets import Sheet, to_numbers
from toushi.tasks.forecast.reading.suspects import (
    mask_missing_codes,
    refuse_mistyped_time,
    report_far_value,
)
from toushi.tasks.forecast.reading.time_columns import (
    CLOCK_UNITS,
    find_calendar_columns,
    find_time_columns,
    find_units_of,
    is_row_index,
    join_time_cells,
    refuse_unread_times,
)
from toushi.tasks.forecast.reading.times import place_on_grid, read_times
from toushi.tasks.forecast.series import Key, Series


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
    keys = _find_keys(sheet, top, layout)
    sample = largest_series(top, keys)
    when = _find_times(sheet, sample, layout)
    time = name_time_column(sample, when)
    units = find_units_of(sample[when])
    others = [name for name in sheet.names if name not in when + keys]
    selected = [column_named(name, sheet.names, path) for name in layout.columns or []]
    selected = [name for name in selected if name in others]
    if when and not selected:
        others = _without_calendar_columns(path, sample, others)
    decimal = layout.decimal or sheet.decimal_mark(top[selected or others])
    columns = selected or numeric_columns(path, top[others], decimal)

    times, names, blocks, unread, lines = _Numbering(), _Numbering(), [], [], []
    for part in chain([top], parts):
        numbers = [to_numbers(part[name], decimal) for name in columns]
        blocks.append(np.stack([values for values, _ in numbers], axis=1))
        unread += [cells.head(1) for _, cells in numbers if len(cells)]
        lines.append(part.index.to_numpy())
        if when:
            times.extend(join_time_cells(part[when], units, str(path)))
        if keys:
            names.extend(_keys_of(path, part[keys]))
    if unread:
        say(
            f"{path}, line {unread[0].index[0]}: '{unread[0].iloc[0][:40]}' in {unread[0].name} is "
            "not a number. Such cells count as empty."
        )
    found, owners = names.result() if keys else ([()], np.zeros(sum(map(len, lines)), np.int32))
    distinct: list[Key] = [*found]
    table = pd.DataFrame({"owner": owners}, index=np.concatenate(lines))

    def locate(line: int) -> str:
        series = shorten(" ".join(distinct[table["owner"][line]]), 40)
        return f"{path} (series {series}), line {line}" if series else f"{path}, line {line}"

    numbers_by_line = pd.DataFrame(np.concatenate(blocks), table.index, columns)
    values = _check_values(path, numbers_by_line, owners, locate)
    if when:
        cells, codes = times.result()
        table["time"] = cells.to_numpy(object)[codes]
        grid, table["row"] = _place_rows(cells.rename(time), codes, table, layout, locate)
    else:
        grid = Grid()
        table["row"] = table.groupby("owner").cumcount(ascending=not _is_newest_first(path, sample))
    values, lengths, offsets = _spread(path, values, table, locate)
    borrowed = np.zeros_like(lengths)
    return Series(
        str(path), columns, time, grid, values, lengths, offsets, borrowed, distinct, keys
    )


def _find_keys(sheet: Sheet, top: pd.DataFrame, layout: Layout) -> list[str]:
    if layout.series is None:
        return key_columns(sheet, top, layout.time_column)
    if layout.is_familiar and not {*map(str.casefold, layout.series)} & {*map(str.casefold, top)}:
        return []
    return [*dict.fromkeys(column_named(x, sheet.names, sheet.path) for x in layout.series)]


def _find_times(sheet: Sheet, sample: pd.DataFrame, layout: Layout) -> list[str]:
    """Return the columns of the time. `sample` is the first rows of one series."""
    when = time_columns(sheet, sample, layout.time_column)
    is_doubtful = not when or is_row_index(when, sample) or sample.duplicated(when).mean() > 0.3
    if is_doubtful and layout.time_column is None and sheet.width > 1:
        refuse_unread_times(str(sheet.path), sample.drop(columns=when))
    return when


def _without_calendar_columns(path: Path, sample: pd.DataFrame, names: list[str]) -> list[str]:
    """Beside a date, its year and its month are no quantities."""
    units = find_units_of(sample[names]) if find_calendar_columns(sample) else {}
    parts = [name for name, unit in units.items() if unit not in CLOCK_UNITS]
    if parts:
        say(f"{path}: left out, as parts of the date: {', '.join(parts)}.")
    return [name for name in names if name not in parts]


def _check_values(
    path: Path, values: pd.DataFrame, owners: np.ndarray, locate: Locate
) -> np.ndarray:
    """Return the values with each code for a missing one as NaN, and report what is odd."""
    values = mask_missing_codes(values, owners, locate)
    report_far_value(values, owners, locate)
    if empty := int(values.isna().to_numpy().sum()):
        say(f"{path}: {counted(empty, 'empty cell')}, filled from the past and not scored.")
    return values.to_numpy()


def _place_rows(
    cells: pd.Series, codes: np.ndarray, table: pd.DataFrame, layout: Layout, locate: Locate
) -> tuple[Grid, np.ndarray]:
    """Return the grid, and each row's place on it. `codes` picks each row's time from `cells`."""
    # A run that learned from plain numbers gets plain numbers, whatever they look like.
    keep_numbers = layout.is_familiar and layout.familiar_format is None
    if not keep_numbers and may_have_lost_zeros(cells):
        each_row = table["time"].astype(str).str.strip().rename(cells.name)
        cells = restore_zeros(each_row, table["owner"].to_numpy(), locate)
        codes = np.arange(len(cells))
    times = read_times(
        cells, locate, layout.time_format, layout.familiar_format, keep_numbers=keep_numbers
    )
    refuse_mistyped_time(times.ticks[codes], table, locate, are_dates=times.form is not None)
    grid, rows = place_on_grid(times, locate)
    return grid, rows[codes]


def _is_newest_first(path: Path, sample: pd.DataFrame) -> bool:
    """Dates that are not used for the spacing still say which way the rows run."""
    if not (names := find_time_columns(sample, None)):
        return False
    try:
        with muted():
            cells = join_time_cells(sample[names], find_units_of(sample[names]), "")
            times = read_times(cells.rename(names[0]), str, None, None, keep_numbers=False)
    except InputError:  # the user chose to do without these times
        return False
    steps = np.diff(times.ticks)
    if times.form is None or (steps < 0).sum() <= 9 * (steps > 0).sum():
        return False
    say(f"{path}: {names[0]} shows that the newest row is first, so the rows are read upwards.")
    return True


def _keys_of(path: Path, cells: pd.DataFrame) -> pd.Series:
    cells = cells.apply(lambda column: column.str.strip())
    if (blank := (cells == "").all(axis=1)).any():
        raise InputError(
            f"{path}, line {blank.idxmax()}: {cells.columns[0]} is empty. Name the series on "
            "every row."
        )
    return pd.Series([*zip(*(cells[name].tolist() for name in cells), strict=True)], cells.index)


def _spread(
    path: Path, values: np.ndarray, table: pd.DataFrame, locate: Locate
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The values, and each series' length and first row. A gap stays, so seasons stay in step."""
    owners, rows, by_owner = (
        table["owner"].to_numpy(),
        table["row"].to_numpy(),
        table.groupby("owner"),
    )
    offsets = by_owner["row"].min().to_numpy()
    lengths = by_owner["row"].max().to_numpy() + 1 - offsets
    if lengths.sum() > 20 * len(rows):
        longest = table["row"][owners == lengths.argmax()]
        farthest = (longest - longest.median()).abs().idxmax()
        raise InputError(
            f"{locate(farthest)}: {table['time'][farthest]} is far from the other times, and most "
            "rows between them are missing. Fix the time, or give --time-column none."
        )
    if np.gcd.reduce(rows - offsets[owners]) > 1 < len(lengths):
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
