"""The top of a table: perhaps some titles, perhaps a row of names, and then the data."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path

from toushi.data.commas import split_at_commas
from toushi.data.readers.rows import ROWS_TO_JUDGE_BY, Row
from toushi.errors import InputError, unknown
from toushi.messages import Message

ROWS_ABOVE_A_HEADER = 10
HeaderTest = Callable[[Row, list[Row]], object]  # of a row, given those above it


class Header:
    """Each reader says what its kind of header looks like. This finds it, and steps over it."""

    def __init__(self, path: Path, rows: Iterable[Row], each_row: str) -> None:
        self.path = path
        self.top = [row for row in islice(rows, ROWS_TO_JUDGE_BY) if row.cells]
        if not self.top:
            raise InputError(
                "empty-table", "{path} is empty. It needs {each_row}.", path=path, each_row=each_row
            )
        self.row: Row | None = None  # the header, once it is found
        self.names: list[str] = []  # its cells, in lower case
        self.body = self.top  # the first rows below it

    def name_of(self, index: int) -> str:
        """Return a column's name, or '' if it has none."""
        return self.names[index] if index < len(self.names) else ""

    def find(self, is_header: HeaderTest, rows: int = ROWS_ABOVE_A_HEADER) -> None:
        """Take the first row that passes the test as the header, if any does."""
        for place, row in enumerate(self.top[:rows]):
            if is_header(row, self.top[:place]):
                self.row = row
                self.names = [cell.casefold() for cell in row.cells]
                self.body = self.top[place + 1 :]
                return

    def below(self, rows: Iterable[Row]) -> Iterator[Row]:
        """Leave out the titles and the header, which comes again where two files were joined."""
        line, cells = self.row or (-1, None)
        return (row for row in rows if row.line > line and row.cells != cells)


def most_common(widths: Iterable[int], default: int = 1) -> int:
    return next((width for width, _ in Counter(widths).most_common(1)), default)


def unknown_column(path: Path | str, column: str, names: Iterable[str]) -> InputError:
    """Return the error for a column that the header lacks, with the nearest name that it has."""
    error = unknown(Message("kind-column", "column"), column, names)
    return InputError("unknown-table-column", "{path}: {error}", path=path, error=error)


def parse_columns(columns: str | None, count: int) -> list[str]:
    """Split the value of --columns into `count` names or numbers."""
    if columns is None:
        return []
    chosen = split_at_commas(columns)
    if len(chosen) != count or not all(chosen):
        raise InputError(
            "wrong-column-count",
            "--columns {columns}: give {count} columns with commas between them.",
            columns=columns,
            count=count,
        )
    if max(map(len, chosen)) > 1000:
        raise InputError(
            "column-name-too-long", "--columns: no column has so long a name or number."
        )
    return chosen
