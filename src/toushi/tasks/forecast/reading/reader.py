"""Read a CSV of measurements, wide or long, and put each row at its time."""

import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd

from toushi.console import shorten
from toushi.data.places import list_first, name_line, name_line_of
from toushi.errors import InputError
from toushi.messages import Message, counted
from toushi.tasks.forecast.grid import Grid
from toushi.tasks.forecast.reading.columns import (
    choose_time_columns,
    find_column,
    find_key_columns,
    find_numeric_columns,
    name_time_column,
    select_largest_series,
)
from toushi.tasks.forecast.reading.numeric_dates import Locate, may_have_lost_zeros, restore_zeros
from toushi.tasks.forecast.reading.sheets import Sheet, to_numbers
from toushi.tasks.forecast.reading.spellings import Unit
from toushi.tasks.forecast.reading.suspects import (
    describe_far_value,
    mask_missing_codes,
    refuse_mistyped_time,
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

_TOTALS = [
    "total",
    "Total",
    "TOTAL",
    "Totals",
    "Grand Total",
    "Sum",
    "合计",
    "总计",
    "合計",
    "總計",
]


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

    def finish(self) -> tuple[pd.Series, np.ndarray]:
        """Return the different cells, and each row's number among them."""
        cells = pd.concat(self.cells)
        return cells.drop_duplicates(), cells.factorize()[0][np.concatenate(self.codes)]


@dataclass(frozen=True)
class _Columns:
    """The names of a table's columns, by what they hold."""

    keys: list[str]
    times: list[str]
    units: dict[str, Unit]  # of those that hold only a part of the time
    values: list[str]
    decimal: str


@dataclass(frozen=True)
class _Rows:
    """A table's rows, in the file's order."""

    values: pd.DataFrame  # indexed by line
    keys: list[Key]
    owners: np.ndarray  # each row's number among the keys
    times: _Numbering


def read_series(
    path: Path, layout: Layout, encoding: str | None = None
) -> tuple[Series, list[Message]]:
    """Return a file's series, and notices of what was left out or filled in."""
    sheet = Sheet(path, encoding)
    parts = sheet.read_parts()
    top = next(parts)
    keys = _find_keys(sheet, top, layout)
    sample = select_largest_series(top, keys)
    columns, notices = _choose_columns(sheet, top, sample, keys, layout)
    time_column = name_time_column(sample, columns.times)
    rows, cell_notices = _read_rows(path, chain([top], parts), columns)
    table = pd.DataFrame({"owner": rows.owners}, index=rows.values.index)

    def locate(line: int) -> Message:
        return _name_place(path, rows.keys[table["owner"][line]], line)

    values, value_notices = _check_values(path, rows.values, rows.owners, locate)
    if columns.times:
        cells, codes = rows.times.finish()
        cells = cells.rename(time_column)
        table["time"] = cells.to_numpy(object)[codes]
        grid, table["row"], time_notices = _place_rows(cells, codes, table, layout, locate)
    else:
        grid = Grid()
        table["row"], time_notices = _number_rows(path, table, sample)
    lengths, offsets = _measure_series(path, table, locate)
    values, gap_notices = _spread_values(path, values, table, lengths, offsets)
    series = Series(
        name=str(path),
        columns=columns.values,
        time_column=time_column,
        grid=grid,
        values=values,
        lengths=lengths,
        offsets=offsets,
        borrowed=np.zeros_like(lengths),
        keys=rows.keys,
        key_columns=keys,
    )
    return series, notices + cell_notices + value_notices + time_notices + gap_notices


def _name_place(path: Path, key: Key, line: int) -> Message:
    if series := shorten(" ".join(key), 40):
        return Message(
            "line-of-named-series",
            "{path} (series {series}), line {line}",
            path=path,
            series=series,
            line=line,
        )
    return name_line_of(path, line)


def _choose_columns(
    sheet: Sheet, top: pd.DataFrame, sample: pd.DataFrame, keys: list[str], layout: Layout
) -> tuple[_Columns, list[Message]]:
    """Choose by `top`, the first rows of the table, and `sample`, those of its largest series."""
    times = _find_times(sheet, sample, layout)
    others = [name for name in sheet.names if name not in times + keys]
    values = [find_column(name, sheet.names, sheet.path) for name in layout.columns or []]
    values = [name for name in values if name in others]
    notices: list[Message] = []
    if times and not values:
        others, notices = _drop_calendar_columns(sheet.path, sample, others)
    decimal = layout.decimal or sheet.find_decimal_mark(top[values or others])
    if not values:
        values, left_out = find_numeric_columns(sheet.path, top[others], decimal)
        notices += left_out
    return _Columns(keys, times, find_units_of(sample[times]), values, decimal), notices


def _read_rows(
    path: Path, parts: Iterable[pd.DataFrame], columns: _Columns
) -> tuple[_Rows, list[Message]]:
    times = _Numbering()
    names = _Numbering()
    blocks = []
    lines = []
    unread = []
    totals: list[int] = []
    for part in parts:
        is_total = _find_total_rows(part, columns)
        totals += part.index[is_total].tolist()
        part = part[~is_total]
        numbers = [to_numbers(part[name], columns.decimal) for name in columns.values]
        blocks.append(np.stack([values for values, _ in numbers], axis=1))
        unread += [cells.head(1) for _, cells in numbers if len(cells)]
        lines.append(part.index.to_numpy())
        if columns.times:
            times.extend(join_time_cells(part[columns.times], columns.units, str(path)))
        if columns.keys:
            names.extend(_read_keys(path, part[columns.keys]))
    table = pd.DataFrame(np.concatenate(blocks), np.concatenate(lines), columns.values)
    keys, owners = names.finish() if columns.keys else ([()], np.zeros(len(table), np.int32))
    notices = [
        Message(
            "cell-is-no-number",
            "{path}, line {line}: '{cell}' in {column} is not a number. Such cells count as empty",
            path=path,
            line=cells.index[0],
            cell=cells.iloc[0][:40],
            column=cells.name,
        )
        for cells in unread[:1]
    ]
    if totals:
        notices.append(
            Message(
                "total-rows-left-out",
                "{path}: left out, as totals: {lines}",
                path=path,
                lines=list_first([*map(name_line, totals)]),
            )
        )
    return _Rows(table, list(keys), owners, times), notices + _describe_alike_keys(path, keys)


def _find_total_rows(part: pd.DataFrame, columns: _Columns) -> pd.Series:
    """A row of totals has no time. So a series that is named Total stays."""
    if columns.keys and not columns.times:
        return pd.Series(False, part.index)
    has_no_time = part[columns.times].isin(["", *_TOTALS]).all(axis=1)
    return has_no_time & part.drop(columns=columns.values).isin(_TOTALS).any(axis=1)


def _describe_alike_keys(path: Path, keys: Iterable[Key]) -> list[Message]:
    """Return a notice if two names may be one, mistyped. Codes may differ in case, so both stay."""
    spellings: dict[str, str] = {}
    for name in map(" ".join, keys):
        first = spellings.setdefault(unicodedata.normalize("NFKC", name).casefold(), name)
        if first != name:
            notice = Message(
                "series-named-alike",
                "{path}: '{first}' and '{second}' are read as two series. If they are one, spell "
                "them alike",
                path=path,
                first=shorten(first, 40),
                second=shorten(name, 40),
            )
            return [notice]
    return []


def _find_keys(sheet: Sheet, top: pd.DataFrame, layout: Layout) -> list[str]:
    if layout.series is None:
        return find_key_columns(sheet, top, layout.time_column)
    if layout.is_familiar and not {*map(str.casefold, layout.series)} & {*map(str.casefold, top)}:
        return []
    return [*dict.fromkeys(find_column(x, sheet.names, sheet.path) for x in layout.series)]


def _find_times(sheet: Sheet, sample: pd.DataFrame, layout: Layout) -> list[str]:
    """Return the columns of the time. `sample` is the first rows of one series."""
    when = choose_time_columns(sheet, sample, layout.time_column)
    is_doubtful = not when or is_row_index(when, sample) or sample.duplicated(when).mean() > 0.3
    if is_doubtful and layout.time_column is None and sheet.width > 1:
        refuse_unread_times(str(sheet.path), sample.drop(columns=when))
    return when


def _drop_calendar_columns(
    path: Path, sample: pd.DataFrame, names: list[str]
) -> tuple[list[str], list[Message]]:
    """Beside a date, its year and its month are no quantities."""
    units = find_units_of(sample[names]) if find_calendar_columns(sample) else {}
    parts = [name for name, unit in units.items() if unit not in CLOCK_UNITS]
    if not parts:
        return names, []
    notice = Message(
        "date-parts-left-out",
        "{path}: left out, as parts of the date: {columns}",
        path=path,
        columns=", ".join(parts),
    )
    return [name for name in names if name not in parts], [notice]


def _check_values(
    path: Path, values: pd.DataFrame, owners: np.ndarray, locate: Locate
) -> tuple[np.ndarray, list[Message]]:
    """Return the values with each code for a missing one as NaN, and notices of what is odd."""
    values, notices = mask_missing_codes(values, owners, locate)
    notices += describe_far_value(values, owners, locate)
    if empty := int(values.isna().to_numpy().sum()):
        notice = Message(
            "empty-cells-filled",
            "{path}: {cells}, filled from the past and not scored",
            path=path,
            cells=counted(empty, "empty cell"),
        )
        notices.append(notice)
    return values.to_numpy(), notices


def _place_rows(
    cells: pd.Series, codes: np.ndarray, table: pd.DataFrame, layout: Layout, locate: Locate
) -> tuple[Grid, np.ndarray, list[Message]]:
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
    return grid, rows[codes], list(times.notices)


def _number_rows(
    path: Path, table: pd.DataFrame, sample: pd.DataFrame
) -> tuple[pd.Series, list[Message]]:
    """Return each row's place in its series, for a table whose times are not used."""
    by_owner = table.groupby("owner")
    column = _find_descending_dates(sample)
    if column is None:
        return by_owner.cumcount(), []
    notice = Message(
        "newest-row-first",
        "{path}: {column} shows that the newest row is first, so the rows are read upwards",
        path=path,
        column=column,
    )
    return by_owner.cumcount(ascending=False), [notice]


def _find_descending_dates(sample: pd.DataFrame) -> str | None:
    """Dates that are not used for the spacing still say which way the rows run."""
    names = find_time_columns(sample, None)
    if not names:
        return None
    try:
        cells = join_time_cells(sample[names], find_units_of(sample[names]), "")
        times = read_times(cells.rename(names[0]), str, None, None, keep_numbers=False)
    except InputError:  # the user chose to do without these times
        return None
    steps = np.diff(times.ticks)
    is_descending = (steps < 0).sum() > 9 * (steps > 0).sum()
    return names[0] if times.form is not None and is_descending else None


def _read_keys(path: Path, cells: pd.DataFrame) -> pd.Series:
    cells = cells.apply(lambda column: column.str.strip())
    is_blank = (cells == "").all(axis=1)
    if is_blank.any():
        raise InputError(
            "series-not-named",
            "{path}, line {line}: {column} is empty. Name the series on every row.",
            path=path,
            line=is_blank.idxmax(),
            column=cells.columns[0],
        )
    return pd.Series([*zip(*(cells[name].tolist() for name in cells), strict=True)], cells.index)


def _measure_series(
    path: Path, table: pd.DataFrame, locate: Locate
) -> tuple[np.ndarray, np.ndarray]:
    """Return each series' length, with its gaps, and its first row on the grid."""
    owners = table["owner"].to_numpy()
    rows = table["row"].to_numpy()
    by_owner = table.groupby("owner")
    offsets = by_owner["row"].min().to_numpy()
    lengths = by_owner["row"].max().to_numpy() + 1 - offsets
    if lengths.sum() > 20 * len(rows):
        longest = table["row"][owners == lengths.argmax()]
        farthest = (longest - longest.median()).abs().idxmax()
        raise InputError(
            "time-far-from-all",
            "{place}: {time} is far from the other times, and most rows between them are missing. "
            "Fix the time, or give --time-column none.",
            place=locate(farthest),
            time=table["time"][farthest],
        )
    if np.gcd.reduce(rows - offsets[owners]) > 1 < len(lengths):
        raise InputError(
            "series-out-of-step",
            "{path}: the series do not have their rows at the same times, as when weeks start on "
            "different days. Give them the same times, or --time-column none.",
            path=path,
        )
    return lengths, offsets


def _spread_values(
    path: Path, values: np.ndarray, table: pd.DataFrame, lengths: np.ndarray, offsets: np.ndarray
) -> tuple[np.ndarray, list[Message]]:
    """Return one row of values for each step of time. A gap stays, so seasons stay in step."""
    starts = lengths.cumsum() - lengths
    places = (starts - offsets)[table["owner"].to_numpy()] + table["row"].to_numpy()
    notices = []
    is_repeat = pd.Series(places).duplicated().to_numpy()
    if is_repeat.any():
        notices.append(_check_repeated_times(path, table, is_repeat))
        means = pd.DataFrame(values).groupby(places).mean()
        places = means.index.to_numpy()
        values = means.to_numpy()
    spread = np.full((lengths.sum(), values.shape[1]), np.nan)
    spread[places] = values
    if missing := len(spread) - len(places):
        notice = Message(
            "rows-missing-in-gaps",
            "{path}: {rows} missing in gaps; these are masked, and not scored",
            path=path,
            rows=counted(missing, "row"),
        )
        notices.append(notice)
    return spread, notices


def _check_repeated_times(path: Path, table: pd.DataFrame, is_repeat: np.ndarray) -> Message:
    """Return the notice for a few repeated times. Many are an error."""
    line = table.index[is_repeat][0]
    time = table["time"][line]
    if is_repeat.mean() > 0.3:
        raise InputError(
            "many-repeated-times",
            "{path}: {rows} repeat a time, first at line {line} ({time}). Train with --series and "
            "the columns that name the series, or the right --time-column.",
            path=path,
            rows=counted(is_repeat.sum(), "row"),
            line=line,
            time=time,
        )
    return Message(
        "repeated-times-averaged",
        "{path}: {times}, first at line {line} ({time}); averaged",
        path=path,
        times=counted(is_repeat.sum(), "duplicate time"),
        line=line,
        time=time,
    )
