"""Measure a workbook's sheets before calamine opens them.

calamine makes room for every cell up to the last one, so one stray cell could take gigabytes.
"""

import posixpath
import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO
from zipfile import ZipFile

from toushi.data.readers.xml import Element, name_of, parse_xml, stream_elements

_XLSX_CELL = re.compile(rb"<(?:\w+:)?c\s[^<>]*?\br=[\"']([A-Za-z]{1,9})(\d{1,10})[^<>]*(?<!/)>")
# Record types of [MS-XLS]. A record of one cell starts with its row and its column.
_XLS_SHEET_START = 0x0809
_XLS_SEVERAL_NUMBERS = 0x00BD
_XLS_ONE_CELL = {0x0006, 0x00D6, 0x00FD, 0x0203, 0x0204, 0x0205, 0x027E}
_ODS_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


@dataclass
class Extent:
    """How far the filled cells of one sheet reach. Rows and columns count from 1."""

    rows: int = 0
    columns: int = 0
    filled: int = 0
    repeated_characters: int = 0  # that an .ods file writes once, for many cells

    @property
    def cells(self) -> int:
        return self.rows * self.columns

    @property
    def corner(self) -> str:
        """Return the name of the bottom right cell, such as S40."""
        letters = ""
        rest = self.columns
        while rest:
            rest, letter = divmod(rest - 1, 26)
            letters = chr(ord("A") + letter) + letters
        return f"{letters}{self.rows}"

    def include(self, row: int, column: int, count: int = 1) -> None:
        """Count some filled cells, of which the last is at this place."""
        self.rows = max(self.rows, row)
        self.columns = max(self.columns, column)
        self.filled += count


def measure_xlsx_sheet(archive: ZipFile, name: str) -> Extent:
    extent = Extent()
    columns: set[bytes] = set()
    for found in _XLSX_CELL.finditer(archive.read(_find_xlsx_member(archive, name))):
        extent.rows = max(extent.rows, int(found[2]))
        extent.filled += 1
        columns.add(found[1])
    extent.columns = max(map(_column_number, columns), default=0)
    return extent


def _find_xlsx_member(archive: ZipFile, name: str) -> str:
    """Return the name of the archive's member that holds this sheet."""
    members = {member.casefold(): member for member in archive.namelist()}

    def find_elements(member: str, tag: str) -> Iterator[Element]:
        with archive.open(members[member]) as file:
            return parse_xml(file, archive.filename).iter(f"{{*}}{tag}")

    sheets = {x.get("name"): x.attrib for x in find_elements("xl/workbook.xml", "sheet")}
    links = find_elements("xl/_rels/workbook.xml.rels", "Relationship")
    targets = {link.get("Id"): link.get("Target", "") for link in links}
    attributes = {key.rpartition("}")[2]: value for key, value in sheets[name].items()}
    target = targets[attributes["id"]]
    member = target if target.startswith(("/", "xl/")) else f"xl/{target}"
    return members[posixpath.normpath(member).lstrip("/").casefold()]


def _column_number(letters: bytes) -> int:
    number = 0
    for letter in letters.upper():
        number = 26 * number + letter - ord("A") + 1
    return number


def measure_xls_sheets(records: bytes) -> list[Extent]:
    """Measure each sheet of a Workbook stream, in which each record has a type and a size."""
    extents = [Extent()]
    start = 0
    while start + 8 <= len(records):
        kind, size, row, column = struct.unpack_from("<4H", records, start)
        if kind == _XLS_SHEET_START:
            extents.append(Extent())
        elif kind in _XLS_ONE_CELL:
            extents[-1].include(row + 1, column + 1)
        elif kind == _XLS_SEVERAL_NUMBERS:
            count = (size - 6) // 6
            extents[-1].include(row + 1, column + count, count)
        start += 4 + size
    return extents


def measure_ods_sheets(content: IO[bytes], name: object) -> list[Extent]:
    """Measure each sheet of a content.xml, in which a row or a cell may be repeated."""
    extents = [Extent()]
    row = 0
    for element in stream_elements(content, name, "document-content", "table", "table-row"):
        if name_of(element) == "table":  # it comes after its rows
            extents.append(Extent())
            row = 0
            continue
        height = _count_repeats(element, "rows")
        row += height
        column = 0
        for cell in element:
            width = _count_repeats(cell, "columns")
            column += width
            if any(key.endswith(("value", "value-type", "formula")) for key in cell.attrib):
                extents[-1].include(row, column, height * width)
                if height * width > 1:
                    length = sum(map(len, [*cell.itertext(), *cell.attrib.values()]))
                    extents[-1].repeated_characters += height * width * length
    return extents


def _count_repeats(element: Element, what: str) -> int:
    return max(int(element.get(f"{_ODS_TABLE}number-{what}-repeated", 1)), 1)
