"""The limits that a file sets on the length of a unit's translation."""

from collections.abc import Iterator

from toushi.data.readers import xliff
from toushi.data.readers.xml import Element
from toushi.messages import Message

_RESTRICTIONS = "{urn:oasis:names:tc:xliff:sizerestriction:2.0}"
# Pixels are the default. Without the font we know only that a character takes at least one.
_COUNTED_IN_CHARACTERS = ("char", "glyph", "col", "pixel")


def check_lengths(unit: Element) -> Iterator[Message]:
    targets = (*unit.iterchildren("{*}target"), *unit.iterfind("{*}segment/{*}target"))
    spaces = unit.iterfind("{*}ignorable/{*}target")
    text = "".join(part for target in (*targets, *spaces) for part in xliff.iterate_text(target))
    size_unit = _find_inherited(unit, "size-unit") or "pixel"
    width = _find_inherited(unit, "maxwidth")
    characters = _choose_limit(
        width if size_unit in _COUNTED_IN_CHARACTERS else "",
        _find_inherited(unit, f"{_RESTRICTIONS}sizeRestriction"),
        unit.get(f"{xliff.MEMOQ}maxlengthchars", ""),
    )
    size = _choose_limit(
        width if size_unit == "byte" else "",
        _find_inherited(unit, "maxbytes"),
        _find_inherited(unit, f"{_RESTRICTIONS}storageRestriction"),
    )
    if characters and len(text) > characters:
        yield Message(
            "xliff-too-many-characters",
            "the translation has {length:,} characters, and the file allows {limit:,}",
            length=len(text),
            limit=characters,
        )
    if size and len(text.encode()) > size:
        yield Message(
            "xliff-too-many-bytes",
            "the translation has {length:,} bytes in UTF-8, and the file allows {limit:,}",
            length=len(text.encode()),
            limit=size,
        )


def _find_inherited(unit: Element, name: str) -> str:
    return next(filter(None, (outer.get(name) for outer in (unit, *unit.iterancestors()))), "")


def _choose_limit(*values: str) -> int:
    """Return the lowest limit, or 0. Version 2 writes "minimum,maximum"; "*" and -1 mean none."""
    maximums = (value.rpartition(",")[2].strip() for value in values)
    return min((int(x) for x in maximums if x.isdecimal() and len(x) < 10), default=0)
