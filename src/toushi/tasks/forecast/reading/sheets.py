"""Read a CSV of measurements as spreadsheets save it: find the header, then the numbers."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd

from toushi.data.readers.header import Header, most_common
from toushi.data.readers.rows import Row, find_separator, separated_rows
from toushi.data.readers.text import open_text, read_row_lines
from toushi.data.readers.workbooks import is_workbook, workbook_rows
from toushi.errors import InputError
from toushi.messages import Message, counted

MAX_COLUMNS = 2000
_LARGEST_VALUE = 1e150  # its square is still a number
_CELLS_AT_ONCE = 500_000
_NO_VALUE = {"", "-", "--", "?", "na", "n/a", "#n/a", "nan", "null", "none"}
_DECORATION = "[\\s\u00a0\u202f'$€£¥￥元%]"  # around or inside a number, and no part of its value
# The full-width forms that a Chinese keyboard types, and the true minus sign. NFKC would go too
# far, and turn 10² into 102.
_TO_ASCII = {code + 0xFEE0: code for code in range(ord("!"), ord("~") + 1)} | {ord("−"): ord("-")}
_POWERS = {"千": 3, "万": 4, "十万": 5, "百万": 6, "千万": 7, "亿": 8, "十亿": 9, "百亿": 10}
_POWERS |= {"千亿": 11, "万亿": 12, "萬": 4, "百萬": 6, "千萬": 7, "億": 8}
_POWERS |= {"thousand": 3, "million": 6, "mn": 6, "billion": 9, "bn": 9, "trillion": 12}
_SCALE_WORD = re.compile(rf"(?<=\d)({'|'.join(_POWERS)})$", re.IGNORECASE)
_ACCOUNTANTS_MINUS = re.compile(r"^(?:\((\d[\d.,]*[万亿]?)\)|(\d[\d.,]*)-)$")
_GROUPED = r"[-+]?[1-9]\d{0,2}[.,]\d{3}"  # 1,234 and 1.234 could be either kind of mark


class Sheet:
    def __init__(self, path: Path, encoding: str | None = None) -> None:
        self.path = path
        self.encoding = encoding
        self.separator = find_separator(path, encoding)
        all_rows = separated_rows(path, self.separator, encoding)
        rows = (row for row in all_rows if "".join(row.cells).strip())
        found = Header(
            path, rows, Message("one-row-for-each-time", "one row for each point in time")
        )
        top = found.top
        self.width = most_common(sorted((len(row.cells) for row in top), reverse=True))
        if self.width > MAX_COLUMNS:
            raise InputError(
                "too-many-series-columns",
                "{path} has over {limit:,} columns. Time must run downwards.",
                path=path,
                limit=MAX_COLUMNS,
            )
        with_numbers = (i for i, row in enumerate(top) if _holds_data(row.cells, self.width))
        first = next(with_numbers, None)
        if first is None:
            raise InputError(
                "no-rows-of-numbers",
                "{path} has no rows of numbers. Check its columns and separator.",
                path=path,
            )
        # The header is the fullest row of text above the data; any others are titles.
        fullest = max(reversed(top[:first]), key=Row.count_filled, default=None)
        found.find(lambda row, _: row is fullest and len(row.cells) >= self.width - 1, rows=first)
        header = found.row
        if header and top[first].count_filled() > len(header.cells):
            raise InputError(
                "measurements-wider-than-header",
                "{path}, line {line}: more cells than the header has. "
                "Name every column, and quote any number that has a comma in it.",
                path=path,
                line=top[first].line,
            )
        self.first_line = top[first].line
        cells = [cell.strip() for cell in header.cells] if header else []
        self.header = (cells + [""] * self.width)[: self.width]
        self.names = [name or f"column{number}" for number, name in enumerate(self.header, 1)]
        if repeated := [name for name, count in Counter(self.names).items() if count > 1]:
            raise InputError(
                "series-columns-named-alike",
                "{path}: two columns are named '{name}'. Rename one.",
                path=path,
                name=repeated[0],
            )

    def read_parts(self) -> Iterator[pd.DataFrame]:
        """Yield the cells as text, some rows at a time. The index is the line number."""
        try:
            with (
                self._open_at_first_row() as stream,
                pd.read_csv(
                    stream,
                    sep=self.separator,
                    names=[*self.names, ""],  # the spare one takes a separator at a row's end
                    index_col=False,
                    dtype=str,
                    na_filter=False,
                    skip_blank_lines=False,
                    skipinitialspace=True,
                    chunksize=max(_CELLS_AT_ONCE // self.width, 1),
                ) as reader,
            ):
                yield from map(self._tidy_part, reader)
        except ValueError as error:
            for _ in read_row_lines(self.path, self.encoding):  # names a line that is not text
                pass
            raise InputError(
                "measurements-not-csv",
                "{path} is not a valid CSV: {cause}",
                path=self.path,
                cause=str(error).strip(),
            ) from None

    def find_decimal_mark(self, cells: pd.DataFrame) -> str:
        """Return the mark that some number uses in a way that a thousands mark never is used."""
        text = _strip_decoration(pd.Series(cells.head(2000).to_numpy().ravel(), dtype=str))
        text = text.str.replace(r"e\d+$", "", regex=True)
        unclear = text.str.fullmatch(_GROUPED)
        commas = text[~unclear].str.fullmatch(r"[-+]?[\d.]*,\d+|[-+]?\d{1,3}(\.\d{3}){2,}").sum()
        points = text[~unclear].str.fullmatch(r"[-+]?[\d,]*\.\d+|[-+]?\d{1,3}(,\d{3}){2,}").sum()
        doubtful = text[unclear & text.str.contains(",")]
        if not commas and not points and len(doubtful) and self.separator != ",":
            raise InputError(
                "unclear-decimal-mark",
                "{path}: {cell} could have a decimal comma or a thousands mark. "
                "Give --decimal , for the first, or --decimal . for the second.",
                path=self.path,
                cell=doubtful.iloc[0],
            )
        return "," if commas > points else "."

    @contextmanager
    def _open_at_first_row(self) -> Iterator[io.TextIOBase]:
        """pandas would skip rows, and a quoted title may be one row of several lines."""
        if is_workbook(self.path):
            text = io.StringIO()
            csv.writer(text).writerows(workbook_rows(self.path)[self.first_line - 1 :])
            text.seek(0)
            yield text
            return
        with open_text(self.path, self.encoding) as stream:
            for _ in range(self.first_line - 1):
                stream.readline()
            yield stream

    def _tidy_part(self, part: pd.DataFrame) -> pd.DataFrame:
        part.index += self.first_line
        part = part.fillna("")
        has_extra = part.pop("") != ""
        if has_extra.any():
            raise InputError(
                "measurements-row-too-wide",
                "{path}, line {line}: more than {cells}. Quote any cell that has a "
                "'{separator}' in it.",
                path=self.path,
                line=has_extra.idxmax(),
                cells=counted(self.width, "cell"),
                separator=self.separator,
            )
        part[self.names[0]] = part[self.names[0]].str.strip("\ufeff ")
        cells = part.to_numpy()
        # Blank rows go, and so does the header where two files were joined.
        return part[~((cells == "").all(1) | (cells == self.header).all(1))]


def to_numbers(cells: pd.Series, decimal: str) -> tuple[np.ndarray, pd.Series]:
    """Return the values, with NaN for each cell that has none, and the cells with other text."""
    values = pd.to_numeric(_use_decimal_point(cells, decimal), errors="coerce").astype(float)
    odd = _use_decimal_point(_strip_decoration(cells[values.isna()]), decimal)
    odd = odd.str.replace(r",(?=\d{3}(\D|$))", "", regex=True)
    values[odd.index] = pd.to_numeric(odd, errors="coerce").astype(float)
    values = values.where(values.abs() < _LARGEST_VALUE)
    unread = cells[values.isna()]
    return values.to_numpy(), unread[~unread.str.strip().str.casefold().isin(_NO_VALUE)]


def _strip_decoration(text: pd.Series) -> pd.Series:
    """Return the numbers without decoration, and with 1.5万 as 1.5e4, and (5) and 5- as -5."""
    text = text.str.translate(_TO_ASCII).str.replace(_DECORATION, "", regex=True)
    text = text.str.replace(_ACCOUNTANTS_MINUS, r"-\1\2", regex=True)
    return text.str.replace(_SCALE_WORD, lambda x: f"e{_POWERS[x[1].casefold()]}", regex=True)


def _use_decimal_point(text: pd.Series, decimal: str) -> pd.Series:
    if decimal != ",":
        return text
    return text.str.replace(r"\.(?=\d{3}(\D|$))", "", regex=True).str.replace(",", ".")


def _holds_data(cells: list[str], width: int) -> bool:
    """Return whether the row has a number in it, or a date whose values are missing."""
    text = _strip_decoration(pd.Series(cells, dtype=str))
    numeric = text.str.fullmatch(r"[-+]?[\d.,]*\d\.?([eE][-+]?\d+)?|\d+[-/.年]\d[-/.年月日\d:TZ+]*")
    if (
        text.iloc[0].isalpha()
        and numeric.iloc[1:].all()
        and text.iloc[0].lower() in ("date", "time")
    ):
        return False  # a header whose columns are numbered
    return len(cells) >= width and bool(numeric.any())
