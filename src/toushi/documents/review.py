"""Write a document's translations as a sheet to correct. data/readers/review_sheets.py reads it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from toushi.console import shorten
from toushi.data.readers.review_sheets import COLUMNS, ReviewSheet, is_review_sheet, make_draft_id
from toushi.documents.translations import Translation
from toushi.errors import InputError
from toushi.messages import Message, in_language, muted, say
from toushi.runs.outputs import output_file
from toushi.runs.table_outputs import MAX_CELL_CHARACTERS, open_workbook, write_text_cell

_WIDTHS = {"source": 55, "output": 55, "notices": 45}  # in characters
_USUAL_WIDTH = 13
_TO_FILL_IN = ("output", "approved")
_TOO_LONG = Message(
    "too-long-for-a-cell", "this is too long for a cell: correct it in the document"
)


def check_review_path(path: Path) -> None:
    """Refuse to replace any file but a review sheet in which nobody has worked."""
    if path.suffix.lower() != ".xlsx":
        raise InputError(
            "review-ending", "{path}: end a review sheet's name with .xlsx.", path=path
        )
    if path.exists() and path.stat().st_size and not _is_untouched_sheet(path):
        raise InputError(
            "review-would-be-lost",
            "{path} holds corrections or other work, which would be lost. Give --review a new "
            "name. To use a sheet's corrections, give it as --memory.",
            path=path,
        )


def write_review_sheet(path: Path, translations: Sequence[Translation], fingerprint: str) -> None:
    """`fingerprint` is the document's."""
    check_review_path(path)  # a person may have saved it while the document was translated
    with output_file(path) as file, open_workbook(file) as book:
        sheet = book.add_worksheet("review")
        formats = _lay_out_sheet(book, sheet, len(translations))
        for row, translation in enumerate(translations, 1):
            for column, cell in enumerate(_make_cells(translation, fingerprint)):
                if isinstance(cell, str):
                    write_text_cell(sheet, row, column, cell, formats[column])
                else:
                    sheet.write_number(row, column, cell, formats[column])
    say(
        "review-written",
        "Wrote {path}. Correct its column 'output', and translate again with it as --memory.",
        path=path,
    )


def _is_untouched_sheet(path: Path) -> bool:
    try:
        with muted():
            return is_review_sheet(path) and ReviewSheet(path).is_untouched
    except InputError:
        return False


def _make_cells(translation: Translation, fingerprint: str) -> list[str | float]:
    source, output, notices = translation.source, translation.output, translation.notices
    is_whole = max(len(source), len(output)) <= MAX_CELL_CHARACTERS
    if not is_whole:
        source, output, notices = shorten(source), "", [*notices, _TOO_LONG]
    cells: dict[str, str | float] = {
        "place": translation.place,
        "source": source,
        "output": output,
        # So this sheet can take the place of the one whose corrections it shows.
        "approved": "yes" if translation.origin == "review" and is_whole else "",
        "origin": translation.origin,
        "confidence": "" if translation.confidence is None else translation.confidence,
        "notices": "\n".join(map(in_language, notices)),
        "context": translation.context,
        "draft id": make_draft_id(fingerprint, source, output),
    }
    return [cells[name] for name in COLUMNS]


def _lay_out_sheet(book: Any, sheet: Any, rows: int) -> list[Any]:
    """Write the header, and return the format of each column."""
    heading = book.add_format({"bold": True, "bottom": 1})
    formats = []
    for column, name in enumerate(COLUMNS):
        # With the format @, what a person types stays text too, even "=1" or "3/4".
        style = {"num_format": "0.00" if name == "confidence" else "@", "valign": "top"}
        style |= {"bg_color": "#FFFBE6"} if name in _TO_FILL_IN else {}
        style |= {"font_color": "#808080"} if name == "draft id" else {}
        formats.append(book.add_format({**style, "text_wrap": name in _WIDTHS}))
        sheet.set_column(column, column, _WIDTHS.get(name, _USUAL_WIDTH))
        sheet.write_string(0, column, name, heading)
    sheet.freeze_panes(1, 0)
    sheet.autofilter(0, 0, rows, len(COLUMNS) - 1)
    approved = COLUMNS.index("approved")
    choices = {"validate": "list", "source": ["yes", "no"], "show_error": False}
    sheet.data_validation(1, approved, max(rows, 1), approved, choices)
    return formats
