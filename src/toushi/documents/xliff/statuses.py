"""Say that a new target needs review, and where it came from, in the words of the file's tool."""

from collections.abc import Mapping, Sequence
from enum import IntEnum

from toushi.data.readers import xliff
from toushi.data.readers.xml import Element, name_of


class Origin(IntEnum):
    """A unit of version 1.2 has one state for all its segments, and takes the highest of these."""

    SOURCE = 0
    MEMORY = 1
    MODEL = 2


# Each has a value for each origin. None removes the attribute.
_VERSION_1 = {
    "state": ("needs-review-translation",) * 3,
    "state-qualifier": (None, "leveraged-tm", "mt-suggestion"),
}
_VERSION_2 = {  # it has no state for a draft, but allows a tool's own
    "state": ("initial",) * 3,
    "subState": ("toushi:needs-review", "toushi:memory-needs-review", "toushi:needs-review"),
}
_TRADOS = {
    "conf": ("Draft",) * 3,
    "origin": ("source", "tm", "mt"),
    "origin-system": (None, "toushi", "toushi"),
    "percent": (None, "100", None),
    "text-match": (None,) * 3,
    "struct-match": (None,) * 3,
}
_MEMOQ = {
    f"{xliff.MEMOQ}status": ("PartiallyEdited", "PreTranslated", "MachineTranslated"),
    f"{xliff.MEMOQ}percent": (None, "100", None),
}


def mark_for_review(filled: Sequence[tuple[xliff.XliffSegment, Origin]]) -> None:
    """Mark the segments of one unit that have just been filled."""
    attributes: Mapping[str, Sequence[str | None]]
    highest = max(origin for _, origin in filled)
    for (holder, _, _, record), origin in filled:
        if record is not None:
            attributes, element = _TRADOS, record
        elif name_of(holder) == "segment":
            attributes, element = _VERSION_2, holder
        elif f"{xliff.MEMOQ}status" in holder.attrib:
            attributes, element, origin = _MEMOQ, holder, highest
        else:
            attributes, element, origin = _VERSION_1, xliff.find_child(holder, "target"), highest
        for name, values in attributes.items():
            if values[origin] is None:
                element.attrib.pop(name, None)
            else:
                element.set(name, values[origin])
        if holder.get("approved") == "yes":
            holder.set("approved", "no")


def name_target_language(unit: Element, language: str) -> None:
    if name_of(unit) == "unit":  # version 2 requires one, if there is a target
        root = unit.getroottree().getroot()
        root.set("trgLang", root.get("trgLang") or language or "und")
    elif language:
        for file in unit.iterancestors("{*}file"):
            file.set("target-language", file.get("target-language") or language)
