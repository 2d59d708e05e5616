"""Signs that a table without a known header is not laid out as it seems."""

import re

from toushi.console import shorten
from toushi.data.readers.column_contents import column_cells, column_script, holds_keys, holds_notes
from toushi.data.readers.roles import OTHER_NAMES, SOURCE, TARGET, role
from toushi.data.readers.rows import Row
from toushi.messages import Message

_HEADER_WORDS = (OTHER_NAMES - {"no"}).union(
    SOURCE, TARGET, role("name string context comment note notes language term front back 备注")
)


def find_doubt_about_pair(body: list[Row], width: int) -> Message | None:
    """Return why the first two columns may not be a source and its target, or None."""
    for index in (0, 1):
        if holds_keys(body, index):
            return Message(
                "doubt-keys", "column {number} looks like keys or numbers", number=index + 1
            )
        if holds_notes(column_cells(body, index)):
            return Message(
                "doubt-notes",
                "column {number} looks like categories or notes",
                number=index + 1,
            )
    full = [row for row in body if len(row.cells) == width]
    if looks_like_a_header(full):
        return Message(
            "doubt-header",
            "line {line} looks like a header: {cells}",
            line=full[0].line,
            cells=shorten(", ".join(full[0].cells)),
        )
    first, second, *later = (column_script(column_cells(body, i)) for i in range(width))
    if first == second and set(later) - {first, ""}:
        return Message("doubt-scripts", "the first two in one script, and a later one in another")
    return None


def looks_like_a_header(rows: list[Row]) -> bool:
    """Tell whether the first row has short names with no full stop, and one of them stands out.

    A name stands out if it is well known, or is not in its column's script.
    """
    first, *others = (row.cells for row in rows)
    if any(name.count(" ") > 2 or name.endswith(tuple(".!?。！？")) for name in first):
        return False
    words = {word for name in first for word in re.split(r"[\W_]+", name.casefold())}

    def stands_out(index: int) -> bool:
        alike = sum(_is_latin(cells[index]) == _is_latin(first[index]) for cells in others)
        return alike < 0.1 * len(others)

    return bool(words & _HEADER_WORDS) or any(map(stands_out, range(len(first))))


def _is_latin(text: str) -> bool:
    return all(character < "\u0370" for character in text if character.isalpha())
