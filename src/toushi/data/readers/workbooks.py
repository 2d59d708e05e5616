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
from toushi.messages import Message, counted, listed, say

WORKBOOK_SUFFIXES = (".xlsx", ".xls", ".ods")
MAX_CELLS = 20_000_000  # from A1 to the last one that is filled
MAX_SPARSE_CELLS = 1_000_000  # the same, in a sheet that is nearly empty
_SPARSE_SHARE = 0.02  # of its cells are filled, at most
_TITLE_LINES = 3  # at most, on a sheet that only introduces the others
_SHEETS_LISTED = 10
_KIND = Message("kind-workbook", "workbook")

Format = Literal["xlsx", "xls", "ods"]
Rows = list[list[str]]


def is_workbook(path: Path) -> bool:
    return path.suffix.lower() in WORKBOOK_SUFFIXES


def workbook_rows(path: Path) -> Rows:
    """Return the rows from row 1, blank ones too, so that messages give the sheet's numbers."""
    require_file(path)
    status = path.stat()
    return _read_workbook(path, version=(status.st_mtime_ns, status.st_size))


@lru_cache(maxsize=2)  # a table is gone through several times
def _read_workbook(path: Path, version: tuple[int, int]) -> Rows:
    """Read the first table. `version` only tells the cache that the file has changed."""
    with _refusing_damage(path), path.open("rb") as file:
        format = _find_format(path)
        if format == "xls":  # calamine loads all the sheets of these two formats at once
            _check_xls(path)
        elif format == "ods":
            _check_ods(path)
        with CalamineWorkbook.from_filelike(file) as book:
            return _read_first_table(path, book, format)


def _read_first_table(path: Path, book: CalamineWorkbook, format: Format) -> Rows:
    """Return the first visible table. A sheet with only a title counts if there is no other."""
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    hidden = [sheet.name for sheet in sheets if sheet.visible != SheetVisibleEnum.Visible]
    listing = _list_sheets([sheet.name for sheet in sheets], hidden)
    titles = []
    for name in (sheet.name for sheet in sheets if sheet.name not in hidden):
        if format == "xlsx":
            with open_archive(path, _KIND) as archive:
                _require_few_cells(path, [measure_xlsx_sheet(archive, name)])
        rows = _read_sheet(book.get_sheet_by_name(name))
        if not _is_title(rows):
            break
        if rows:
            titles.append((name, rows))
    else:
        if hidden or len(titles) > 1:
            raise InputError(
                "no-visible-table",
                "{path} has {count} ({sheets}), and no visible one has a table. Unhide "
                "the sheet that you need, or save it as a file of its own.",
                path=path,
                count=counted(len(sheets), "sheet"),
                sheets=listing,
            )
        if not titles:
            return []
        name, rows = titles[0]
    if len(sheets) > 1:
        say(
            "sheet-in-use",
            "{path} has {count} ({sheets}); using '{name}'.",
            path=path,
            count=counted(len(sheets), "sheet"),
            sheets=listing,
            name=name,
        )
    return rows


def _list_sheets(names: list[str], hidden: list[str]) -> Message:
    labels = [
        Message("hidden-sheet", "'{name}' (hidden)", name=shorten(name, 40))
        if name in hidden
        else f"'{shorten(name, 40)}'"
        for name in names[:_SHEETS_LISTED]
    ]
    return listed([*labels, "..."] if len(names) > _SHEETS_LISTED else labels)


def _read_sheet(sheet: Any) -> Rows:
    if sheet.start is None:
        return []
    first_column = sheet.start[1]
    return [
        [*map(_format_cell, row[first_column:])] for row in sheet.to_python(skip_empty_area=False)
    ]


def _is_title(rows: Rows) -> bool:
    """Tell whether a sheet has only one line, or a few that are each of one cell."""
    widths = (sum(bool(cell.strip()) for cell in row) for row in rows)
    lines = [*islice(filter(None, widths), _TITLE_LINES + 1)]
    return len(lines) <= 1 or (len(lines) <= _TITLE_LINES and max(lines) == 1)


def _find_format(path: Path) -> Format:
    """Tell the format by the content, since people rename such files."""
    if isOleFile(str(path)):
        return "xls"
    if not is_zipfile(path):
        cause = Message(
            "not-a-workbook", "it is cut short, or is a text file or a web page under this name"
        )
        raise _unreadable_error(path, cause)
    with open_archive(path, _KIND) as archive:
        return "ods" if "content.xml" in archive.namelist() else "xlsx"


def _check_xls(path: Path) -> None:
    if path.stat().st_size > MAX_UNPACKED_BYTES:
        raise InputError(
            "workbook-too-large",
            "{path} is over the limit of {limit} MiB. Save it as CSV.",
            path=path,
            limit=MAX_UNPACKED_BYTES // 2**20,
        )
    with OleFileIO(str(path)) as container:
        stream = "Workbook" if container.exists("Workbook") else "Book"  # Excel 95's name
        if not container.exists(stream):
            cause = Message("locked-workbook", "it has a password, or is another kind of document")
            raise _unreadable_error(path, cause)
        _require_few_cells(path, measure_xls_sheets(container.openstream(stream).read()))


def _check_ods(path: Path) -> None:
    with open_archive(path, _KIND) as archive, archive.open("content.xml") as content:
        _require_few_cells(path, measure_ods_sheets(content, path))


def _require_few_cells(path: Path, extents: Sequence[Extent]) -> None:
    for extent in extents:
        if extent.cells > MAX_SPARSE_CELLS and extent.filled < _SPARSE_SHARE * extent.cells:
            raise InputError(
                "stray-cell",
                "{path} has a sheet that reaches to {corner}, but only {filled:,} "
                "of its cells are filled. Delete the stray cell in its last row or column "
                "(Ctrl+End goes there), or copy the table to a new file.",
                path=path,
                corner=extent.corner,
                filled=extent.filled,
            )
    if sum(extent.cells for extent in extents) > MAX_CELLS:
        raise InputError(
            "workbook-too-many-cells",
            "{path} is over the limit of {limit:,} cells. Save it as CSV.",
            path=path,
            limit=MAX_CELLS,
        )
    if sum(extent.repeated_characters for extent in extents) > MAX_UNPACKED_BYTES // 8:
        raise InputError(
            "workbook-repeats-cells",
            "{path} repeats too many cells to fit in memory. Save it as CSV.",
            path=path,
        )


@contextmanager
def _refusing_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except (CalamineError, OSError, KeyError, ValueError) as error:
        raise _unreadable_error(path, error) from None
    except BaseException as error:
        if type(error).__name__ != "PanicException":  # Rust's, which cannot be imported
            raise
        raise _unreadable_error(path, Message("damaged-workbook", "it is damaged")) from None


def _unreadable_error(path: Path, cause: object) -> InputError:
    return InputError(
        "unreadable-workbook",
        "{path} is no workbook that can be read ({cause}). Open it in a spreadsheet program, and "
        "save it as .xlsx with no password.",
        path=path,
        cause=cause,
    )


def _format_cell(value: Any) -> str:
    whole = isinstance(value, float) and value.is_integer()  # Excel has no integers
    return str(int(value) if whole else value).replace("\r\n", "\n")
