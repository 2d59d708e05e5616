"""The first sheet of an Excel workbook that has anything in it, as rows of text."""

import re
from functools import lru_cache
from pathlib import Path
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook

from toushi.console import say
from toushi.data.readers.archives import open_archive
from toushi.data.readers.text import require_file
from toushi.errors import InputError

MAX_CELLS = 20_000_000  # from A1 to the last one that is filled
_KIND = "Excel workbook (.xlsx)"
_FILLED_CELL = re.compile(rb"<(?:\w+:)?c\s[^<>]*?\br=[\"']([A-Za-z]+)(\d{1,10})[^<>]*(?<!/)>")


def is_workbook(path: Path) -> bool:
    return path.suffix.lower() == ".xlsx"


def workbook_rows(path: Path) -> list[list[str]]:
    """From row 1, blank ones too, so that a place in a message is the sheet's own."""
    require_file(path)
    return _read(path, path.stat().st_mtime_ns, path.stat().st_size)


@lru_cache(maxsize=2)  # a table is gone through several times
def _read(path: Path, *version: int) -> list[list[str]]:
    _require_few_cells(path)
    try:
        with CalamineWorkbook.from_path(path) as book:
            names = book.sheet_names
            sheets = (book.get_sheet_by_name(name) for name in names)
            if (sheet := next((sheet for sheet in sheets if sheet.start), None)) is None:
                return []
            if len(names) > 1:
                say(f"{path} has {len(names)} sheets; using '{sheet.name}'.")
            rows, first_column = sheet.to_python(skip_empty_area=False), sheet.start[1]  # type: ignore[index]
    except CalamineError as error:
        raise InputError(f"{path} is no {_KIND} that can be read ({error}).") from None
    return [[*map(_as_text, row[first_column:])] for row in rows]


def _require_few_cells(path: Path) -> None:
    """The library makes room for every cell up to the last, however empty the sheet."""
    with open_archive(path, _KIND) as archive:
        for name in (name for name in archive.namelist() if name.endswith(".xml")):
            rows, letters = 0, set[bytes]()
            for found in _FILLED_CELL.finditer(archive.read(name)):
                rows = max(rows, int(found[2]))
                letters.add(found[1].upper())
            columns = (sum((c - 64) * 26**n for n, c in enumerate(x[::-1][:9])) for x in letters)
            if rows * max(columns, default=0) > MAX_CELLS:
                raise InputError(
                    f"{path} has a sheet of over {MAX_CELLS:,} cells, up to row {rows:,}. Delete "
                    "any stray cell, or save the table as CSV."
                )


def _as_text(value: Any) -> str:
    whole = isinstance(value, float) and value.is_integer()  # Excel has no integers
    return str(int(value) if whole else value).replace("\r\n", "\n")
