"""Write rows as CSV, TSV or an Excel workbook, so that a spreadsheet shows each text as it is."""

import csv
import io
import re
from codecs import BOM_UTF8
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO

from toushi.errors import InputError
from toushi.models.outputs import Prediction
from toushi.runs.outputs import output_file

TABLE_ENDINGS = (".csv", ".tsv", ".xlsx")
ANSWER_COLUMN = "prediction"
MAX_SHEET_ROWS = 1_048_576  # these three limits are Excel's
MAX_SHEET_COLUMNS = 16_384
MAX_CELL_CHARACTERS = 32_767
_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]")
_SIGNED_NUMBER = re.compile(r"[-+][0-9]+(\.[0-9]+)?([eE][-+]?[0-9]+)?%?")
_EXACT_NUMBER = re.compile(r"(?=.{1,15}\Z)(0|-?[1-9][0-9]*|-?(0|[1-9][0-9]*)\.[0-9]*[1-9])")

WriteRow = Callable[[Sequence[str]], None]


def is_table_output(path: Path) -> bool:
    return path.suffix.lower() in TABLE_ENDINGS


def write_answered_table(
    path: Path, names: Sequence[str] | None, answered: Iterable[tuple[list[str], Prediction]]
) -> None:
    """Write each row with its answer in a further cell. `names` is the header, if there is one."""
    with table_writer(path) as write_row:
        if names is not None:
            write_row([*names, _name_answer_column(names)])
        for cells, prediction in answered:
            write_row([*cells, prediction.text])


@contextmanager
def table_writer(path: Path) -> Iterator[WriteRow]:
    """Give a function that adds a row. The file appears when it is whole, in constant memory."""
    ending = path.suffix.lower()
    with output_file(path) as file:
        if ending == ".xlsx":
            with open_workbook(file) as book:
                yield partial(_write_sheet_row, path, book.add_worksheet(), count())
        else:
            file.write(BOM_UTF8)  # without it, Excel reads the file in the system's old encoding
            yield partial(_write_line, file, _as_csv_line if ending == ".csv" else _as_tsv_line)


def _name_answer_column(names: Sequence[str]) -> str:
    taken = {name.casefold() for name in names}
    numbered = (f"{ANSWER_COLUMN}_{number}" for number in count(2))
    return next(x for x in numbered if x not in taken) if ANSWER_COLUMN in taken else ANSWER_COLUMN


def _write_line(file: BinaryIO, as_line: Callable[[list[str]], str], cells: Sequence[str]) -> None:
    file.write(as_line([*map(_guard_formula, cells)]).encode(errors="backslashreplace"))


def _guard_formula(cell: str) -> str:
    """After an apostrophe, a spreadsheet does not run "=A1" as a formula. -5 stays a number."""
    return f"'{cell}" if _FORMULA.match(cell) and not _SIGNED_NUMBER.fullmatch(cell) else cell


def _as_csv_line(cells: list[str]) -> str:
    # Where the decimal mark is a comma, Excel splits at a semicolon that has no quotes around it.
    quoting: Any = csv.QUOTE_ALL if any(";" in cell for cell in cells) else csv.QUOTE_MINIMAL
    line = io.StringIO()
    csv.writer(line, quoting=quoting).writerow(cells)
    return line.getvalue().removesuffix("\r\n") + "\n"


def _as_tsv_line(cells: list[str]) -> str:
    """Quote as little as a spreadsheet allows, since other programs take a quote for text."""

    def quote(cell: str) -> str:
        needs_quotes = re.search(r'\A"|[\t\r\n]', cell)
        return '"' + cell.replace('"', '""') + '"' if needs_quotes else cell

    return "\t".join(map(quote, cells)) + "\n"


@contextmanager
def open_workbook(file: BinaryIO) -> Iterator[Any]:
    """Give an XlsxWriter workbook, whose rows must be written in their order."""
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError

    with TemporaryDirectory() as folder:
        options = {"constant_memory": True, "tmpdir": folder, "use_zip64": True}
        try:
            with Workbook(file, options) as book:
                yield book
        except FileCreateError as error:
            raise error.args[0] from None  # the system's own error, which names the cause


def _write_sheet_row(path: Path, sheet: Any, numbers: Iterator[int], cells: Sequence[str]) -> None:
    row = next(numbers)
    if row >= MAX_SHEET_ROWS or len(cells) > MAX_SHEET_COLUMNS:
        raise InputError(
            "sheet-full",
            "{path}: a sheet holds {rows:,} rows and {columns:,} columns at most. "
            "End the name with .csv.",
            path=path,
            rows=MAX_SHEET_ROWS,
            columns=MAX_SHEET_COLUMNS,
        )
    for column, cell in enumerate(cells):
        if len(cell) > MAX_CELL_CHARACTERS:
            raise InputError(
                "cell-too-long-for-excel",
                "{path}, row {row}: a cell holds {limit:,} characters at most. "
                "End the name with .csv.",
                path=path,
                row=row + 1,
                limit=MAX_CELL_CHARACTERS,
            )
        if _EXACT_NUMBER.fullmatch(cell) and len(cell.partition(".")[0]) <= 11:
            sheet.write_number(row, column, float(cell))  # Excel shows more digits as 1.2E+11
        else:
            write_text_cell(sheet, row, column, cell)


def write_text_cell(sheet: Any, row: int, column: int, text: str, *format: Any) -> None:
    if text.startswith("<r>") and text.endswith("</r>"):
        # XlsxWriter takes such a string for its own markup, unless it comes in parts.
        sheet.write_rich_string(row, column, text[:1], text[1:2], text[2:], *format)
    elif text:
        sheet.write_string(row, column, text, *format)
    else:
        sheet.write_blank(row, column, None, *format)
