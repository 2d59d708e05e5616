"""Read the sheet of `translate --review`, once a person has corrected it and saved it somehow.

Each row's draft id holds checksums of its document, its source and its output. So an edit shows
even after "Replace all", which would change a second copy of the draft too.
"""

import re
import unicodedata
from collections.abc import Iterator
from hashlib import blake2b
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from toushi.console import shorten
from toushi.data.contexts import Context
from toushi.data.readers.header import ROWS_ABOVE_A_HEADER, Header
from toushi.data.readers.rows import Row, read_rows
from toushi.data.readers.skips import Skips, is_usable
from toushi.errors import InputError
from toushi.messages import Message, counted, say, warn

COLUMNS = (
    *("place", "source", "output", "approved", "origin"),
    *("confidence", "notices", "context", "draft id"),
)
_NEEDED = ("place", "source", "output", "draft id")
_DRAFT_ID = re.compile("-".join(["([0-9a-f]{10})"] * 3))
_YES = re.compile("y|yes|x|ok|true|1|approved|done|[✓✔√☑✅]\ufe0f?|是|对|好|通过|已?确认")
_NO = re.compile("|n|no|false|0|-|否|不")


class ReviewedRow(NamedTuple):
    line: int
    source: str
    output: str
    context: Context
    approval: str  # what its cell says, in lower case
    is_edited: bool
    has_other_source: bool  # than the sheet was written with
    is_model_draft: bool  # as the model wrote it, with no notice

    @property
    def is_used(self) -> bool:
        return self.is_edited or bool(_YES.fullmatch(self.approval))

    @property
    def has_lost_characters(self) -> bool:
        if "??" in self.source:
            return self.has_other_source
        return self.is_edited and "??" in self.output


def make_checksum(text: str) -> str:
    """Leave out what a spreadsheet program changes by itself: outer spaces, and line endings."""
    plain = re.sub("\r\n?", "\n", unicodedata.normalize("NFC", text.strip()))
    return blake2b(plain.encode(errors="replace"), digest_size=5).hexdigest()


def make_draft_id(document: str, source: str, output: str) -> str:
    return f"{document}-{make_checksum(source)}-{make_checksum(output)}"


def is_review_sheet(path: Path, encoding: str | None = None) -> bool:
    return any(map(_is_header, islice(read_rows(path, encoding), ROWS_ABOVE_A_HEADER)))


class ReviewSheet:
    def __init__(self, path: Path, encoding: str | None = None) -> None:
        self.path = path
        self.names: list[str] = []  # as for any table; these name no languages
        header = Header(path, read_rows(path, encoding), each_row="")
        header.find(lambda row, _: _is_header(row))
        self._require_columns(header.names)
        columns = {name: header.names.index(name) for name in COLUMNS if name in header.names}
        self.all_rows: list[ReviewedRow] = []
        self.has_own_columns = False  # a person has added one, perhaps for comments
        # A sort that took the header for a row has put other rows above it.
        above = header.top[: len(header.top) - len(header.body)]
        misplaced = [row for row in above if _DRAFT_ID.fullmatch(row.cell(columns["draft id"]))]
        for row in chain(misplaced, header.below(read_rows(path, encoding))):
            cells = {name: row.cell(index) for name, index in columns.items()}
            self.all_rows.append(self._parse_row(row.line, dict.fromkeys(COLUMNS, "") | cells))
            self.has_own_columns |= row.count_filled() > sum(map(bool, cells.values()))

    @property
    def is_untouched(self) -> bool:
        touched = (x.is_edited or x.has_other_source or x.approval for x in self.all_rows)
        return not (self.has_own_columns or any(touched))

    def read_corrections(self) -> list[ReviewedRow]:
        """Return the rows that were edited or approved, and report them."""
        self._require_whole_characters()
        used = [row for row in self.all_rows if row.is_used]
        self._warn_of_rows(
            [row for row in self.all_rows if not (row.is_used or _NO.fullmatch(row.approval))],
            Message(
                "review-approval-unclear", "'approved' is neither yes nor no, so it is not used"
            ),
        )
        self._warn_of_rows(
            [row for row in used if not (row.source and row.output)],
            Message("review-side-blank", "the source or the output is blank, so it is not used"),
        )
        self._warn_of_rows(
            [row for row in self.all_rows if row.has_other_source and row.source],
            Message("review-source-edited", "the source was edited, and fits its place no more"),
        )
        corrections = [row for row in used if row.source and row.output]
        if not corrections:
            warn(
                "review-without-corrections",
                "{path} has no row that was edited or approved, so none is used. Correct the "
                "column 'output', or write yes under 'approved', and save the file.",
                path=self.path,
            )
            return []
        say(
            "review-read",
            "{path}: using the {used:,} of {rows} that were edited or approved.",
            path=self.path,
            used=len(corrections),
            rows=counted(len(self.all_rows), "row"),
        )
        return corrections

    def rows(self, skips: Skips, longest: int) -> Iterator[Row]:
        """Yield each correction as training data: its source, its target and its file."""
        for correction in self.read_corrections():
            row = Row(correction.line, [correction.source, correction.output, str(self.path)])
            if is_usable(row, skips, longest):
                yield row

    def _require_columns(self, names: list[str]) -> None:
        if faulty := [name for name in _NEEDED if names.count(name) != 1]:
            raise InputError(
                "review-column-missing",
                "{path} is a review sheet, and needs just one column named '{name}'. Restore it. "
                "To use every row, reviewed or not, keep only 'source' and 'output'.",
                path=self.path,
                name=faulty[0],
            )

    def _parse_row(self, line: int, cells: dict[str, str]) -> ReviewedRow:
        """A row without a draft id is one that a person has added."""
        found = _DRAFT_ID.fullmatch(cells["draft id"].lower())
        if cells["draft id"] and not found:
            raise InputError(
                "review-id-damaged",
                "{path}, line {line}: the draft id '{id}' was changed, so an edit cannot be told "
                "from a draft. Undo that, or clear the cell to use the row as it is.",
                path=self.path,
                line=line,
                id=shorten(cells["draft id"]),
            )
        document, source, output = found.groups() if found else ("", "", "")
        is_edited = make_checksum(cells["output"]) != output
        return ReviewedRow(
            line,
            cells["source"],
            cells["output"],
            Context(cells["context"], document, cells["place"] if found else ""),
            cells["approved"].casefold(),
            is_edited,
            has_other_source=bool(found) and make_checksum(cells["source"]) != source,
            is_model_draft=cells["origin"] == "model" and not (is_edited or cells["notices"]),
        )

    def _require_whole_characters(self) -> None:
        """Excel's plain "CSV" writes ? for each character that the system's code page lacks."""
        lost = [row.line for row in self.all_rows if row.has_lost_characters]
        if len(lost) > len(self.all_rows) / 2:
            raise InputError(
                "review-characters-lost",
                "{path}, line {line}: the text has ?? in place of its characters. Save the "
                'sheet again as .xlsx, or as "CSV UTF-8".',
                path=self.path,
                line=lost[0],
            )

    def _warn_of_rows(self, rows: list[ReviewedRow], fault: Message) -> None:
        if rows:
            warn(
                "review-rows-faulty",
                "{path}: in {count}, {fault}. The lines: {lines}.",
                path=self.path,
                count=counted(len(rows), "row"),
                fault=fault,
                lines=shorten(", ".join(str(row.line) for row in rows)),
            )


def _is_header(row: Row) -> bool:
    """Know a sheet that has lost its draft ids too, or its drafts would be taken for a table's."""
    names = {cell.casefold() for cell in row.cells} & {*COLUMNS}
    return names > {"draft id"} or names > {"place", "source", "output"}
