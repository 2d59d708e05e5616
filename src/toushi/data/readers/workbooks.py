"""The first visible table of a workbook (.xlsx, .xls or .ods), as rows of text."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any, Literal
from zipfile import is_zipfile

from olefile import OleFileIO, isOleFile
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from toushi.console import shorten
from toushi.data.readers.archives import MAX_UNPACKED_BYTES, open_archive
from toushi.data.readers.extents import (
    Extent,
    measure_ods_sheets,
    measure_xls_sheets,
    measure_xlsx_sheet,
)
from toushi.data.readers.text import require_file
from toushi.errors import InputError
from toushi.messages import say

WORKBOOK_SUFFIXES = (".xlsx", ".xls", ".ods")
MAX_CELLS = 20_000_000  # from A1 to the last one that is filled
MAX_SPARSE_CELLS = 1_000_000  # the same, in a sheet that is nearly empty
_SPARSE_SHARE = 0.02  # of its cells are filled, at most
_TITLE_LINES = 3  # at most, on a sheet that only introduces the others
_KIND = "workbook"

Format = Literal["xlsx", "xls", "ods"]
Rows = list[list[str]]


def is_workbook(path: Path) -> bool:
    return path.suffix.lower() in WORKBOOK_SUFFIXES


def workbook_rows(path: Path) -> Rows:
    """From row 1, blank ones too, so that a place in a message is the sheet's own."""
    require_file(path)
    return _read(path, path.stat().st_mtime_ns, path.stat().st_size)


@lru_cache(maxsize=2)  # a table is gone through several times
def _read(path: Path, *version: int) -> Rows:
    with _refusing_damage(path), path.open("rb") as file:
        format = _find_format(path)
        if format == "xls":  # calamine loads all the sheets of these two formats at once
            _check_xls(path)
        elif format == "ods":
            _check_ods(path)
        with CalamineWorkbook.from_filelike(file) as book:
            return _first_table(path, book, format)


def _first_table(path: Path, book: CalamineWorkbook, format: Format) -> Rows:
    """A sheet with only a title is chosen if it is all that the workbook has."""
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    hidden = [sheet.name for sheet in sheets if sheet.visible != SheetVisibleEnum.Visible]
    labels = (f"'{x.name}' (hidden)" if x.name in hidden else f"'{x.name}'" for x in sheets)
    listing = f"{path} has {len(sheets)} sheets ({shorten(', '.join(labels), 200)})"
    titles = []
    for name in (sheet.name for sheet in sheets if sheet.name not in hidden):
        if format == "xlsx":
            with open_archive(path, _KIND) as archive:
                _require_few_cells(path, [measure_xlsx_sheet(archive, name)])
        rows = _rows_of(book.get_sheet_by_name(name))
        if not _is_title(rows):
            break
        if rows:
            titles.append((name, rows))
    else:
        if hidden or len(titles) > 1:
            raise InputError(
                f"{listing}, and no visible one has a table. Unhide the sheet that you need, or "
                "save it as a file of its own."
            )
        if not titles:
            return []
        name, rows = titles[0]
    if len(sheets) > 1:
        say(f"{listing}; using '{name}'.")
    return rows


def _rows_of(sheet: Any) -> Rows:
    if sheet.start is None:
        return []
    first_column = sheet.start[1]
    return [[*map(_as_text, row[first_column:])] for row in sheet.to_python(skip_empty_area=False)]


def _is_title(rows: Rows) -> bool:
    """Whether a sheet has only one line, or a few that are each of one cell."""
    widths = (sum(bool(cell.strip()) for cell in row) for row in rows)
    lines = [*islice(filter(None, widths), _TITLE_LINES + 1)]
    return len(lines) <= 1 or (len(lines) <= _TITLE_LINES and max(lines) == 1)


def _find_format(path: Path) -> Format:
    """Tell by the content, since people rename such files."""
    if isOleFile(str(path)):
        return "xls"
    if not is_zipfile(path):
        raise _unreadable(path, "it is cut short, or is a text file or a web page under this name")
    with open_archive(path, _KIND) as archive:
        return "ods" if "content.xml" in archive.namelist() else "xlsx"


def _check_xls(path: Path) -> None:
    if path.stat().st_size > MAX_UNPACKED_BYTES:
        raise InputError(
            f"{path} is over the limit of {MAX_UNPACKED_BYTES // 2**20} MiB. Save it as CSV."
        )
    with OleFileIO(str(path)) as container:
        stream = "Workbook" if container.exists("Workbook") else "Book"  # Excel 95's name
        if not container.exists(stream):
            raise _unreadable(path, "it has a password, or is another kind of document")
        _require_few_cells(path, measure_xls_sheets(container.openstream(stream).read()))


def _check_ods(path: Path) -> None:
    with open_archive(path, _KIND) as archive, archive.open("content.xml") as content:
        _require_few_cells(path, measure_ods_sheets(content, path))


def _require_few_cells(path: Path, extents: Sequence[Extent]) -> None:
    for extent in extents:
        if extent.cells > MAX_SPARSE_CELLS and extent.filled < _SPARSE_SHARE * extent.cells:
            raise InputError(
                f"{path} has a sheet that reaches to {extent.corner}, but only {extent.filled:,} "
                "of its cells are filled. Delete the stray cell in its last row or column "
                "(Ctrl+End goes there), or copy the table to a new file."
            )
    if sum(extent.cells for extent in extents) > MAX_CELLS:
        raise InputError(f"{path} is over the limit of {MAX_CELLS:,} cells. Save it as CSV.")
    if sum(extent.repeated_characters for extent in extents) > MAX_UNPACKED_BYTES // 8:
        raise InputError(f"{path} repeats too many cells to fit in memory. Save it as CSV.")


@contextmanager
def _refusing_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except (CalamineError, OSError, KeyError, ValueError) as error:
        raise _unreadable(path, error) from None
    except BaseException as error:
        if type(error).__name__ != "PanicException":  # Rust's, which cannot be imported
            raise
        raise _unreadable(path, "it is damaged") from None


def _unreadable(path: Path, cause: object) -> InputError:
    return InputError(
        f"{path} is no {_KIND} that can be read ({cause}). Open it in a spreadsheet program, and "
        "save it as .xlsx with no password."
    )


def _as_text(value: Any) -> str:
    whole = isinstance(value, float) and value.is_integer()  # Excel has no integers
    return str(int(value) if whole else value).replace("\r\n", "\n")
