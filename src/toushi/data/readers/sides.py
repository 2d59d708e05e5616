"""Rate how well a column suits one side of a translator: its source, or its target."""

from collections.abc import Sequence
from typing import NamedTuple

from toushi.data.readers.column_contents import is_in_other_script
from toushi.data.readers.column_names import bare_name, is_same_language


class Side(NamedTuple):
    """What a run knows about its sources or its targets. An empty value is not known."""

    column: str = ""  # the name that the training table gave it
    language: str = ""
    scripts: frozenset[str] = frozenset()
    chinese: str = ""  # "zh-hans" or "zh-hant", if the characters of its text show that


class Column(NamedTuple):
    """A column of a table, or one language of a file such as TMX."""

    name: str
    language: str
    cells: Sequence[str]  # the first ones


def rate_column(column: Column, side: Side, role: frozenset[str]) -> int | None:
    """Return how surely the column's name makes it this side's, or None if it cannot be.

    `role` has the usual names of such a column, such as "source".
    """
    if column.language and side.language:
        if not is_same_language(column.language, side.language):
            return None
        return 9 if column.language == side.language else 8
    if is_in_other_script(column.cells, side.scripts):
        return None
    if column.name and column.name == side.column:
        return 6
    if role.intersection((column.name, bare_name(column.name))):
        return 4
    return 2 if column.language else 0
