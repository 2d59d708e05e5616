"""The top of a table: perhaps some titles, perhaps a row of names, and then the data."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import cast

from toushi.data.readers.rows import ROWS_TO_JUDGE_BY, Row
from toushi.errors import InputError

ROWS_ABOVE_A_HEADER = 10
Test = Callable[[Row, list[Row]], object]  # of a row, given those above it


class Header:
    """Each reader says what its kind of header looks like. This finds it, and steps over it."""

    def __init__(self, path: Path, rows: Iterable[Row], each_row: str) -> None:
        self.path, self.row = path, cast(Row | None, None)
        self.top = self.body = [row for row in islice(rows, ROWS_TO_JUDGE_BY) if row.cells]
        if not self.top:
            raise InputError(f"{path} is empty. It needs {each_row}.")
        self.names: list[str] = []  # in lower case

    def find(self, is_header: Test, rows: int = ROWS_ABOVE_A_HEADER) -> None:
        for place, row in enumerate(self.top[:rows]):
            if is_header(row, self.top[:place]):
                self.row, self.names = row, [cell.casefold() for cell in row.cells]
                self.body = self.top[place + 1 :]
                return

    def below(self, rows: Iterable[Row]) -> Iterator[Row]:
        """Without the titles, the header, or the header again where two files were joined."""
        line, cells = self.row or (-1, None)
        return (row for row in rows if row.line > line and row.cells != cells)


def most_common(widths: Iterable[int], default: int = 1) -> int:
    return next((width for width, _ in Counter(widths).most_common(1)), default)


def parse_columns(columns: str | None, count: int) -> list[str]:
    if columns is None:
        return []
    chosen = [column.strip() for column in columns.replace("，", ",").split(",")]
    if len(chosen) != count or not all(chosen):
        raise InputError(f"--columns {columns}: give {count} columns with commas between them.")
    if max(map(len, chosen)) > 1000:
        raise InputError("--columns: no column has so long a name or number.")
    return chosen
