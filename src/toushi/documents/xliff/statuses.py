"""Say whether a new target needs review, and where it came from, as the file's tool says it."""

from collections.abc import Container, Mapping, Sequence
from enum import IntEnum

from toushi.data.readers import xliff
from toushi.data.readers.xml import Element, name_of


class TargetOrigin(IntEnum):
    """A unit of version 1.2 has one state for all its segments, and takes the highest of these."""

    SOURCE = 0
    REVIEW = 1
    MEMORY = 2
    MODEL = 3


# Each has a value for each origin. None removes the attribute.
_DRAFT = "needs-review-translation"
_VERSION_1 = {
    "state": (_DRAFT, "translated", _DRAFT, _DRAFT),
    "state-qualifier": (None, None, "leveraged-tm", "mt-suggestion"),
}
_VERSION_2 = {  # it has no state for a draft, but allows a tool's own
    "state": ("initial", "translated", "initial", "initial"),
    "subState": ("toushi:needs-review", None, "toushi:memory-needs-review", "toushi:needs-review"),
}
_TRADOS = {
    "conf": ("Draft", "Translated", "Draft", "Draft"),
    "origin": ("source", "interactive", "tm", "mt"),
    "origin-system": (None, None, "toushi", "toushi"),
    "percent": (None, None, "100", None),
    "text-match": (None,) * 4,
    "struct-match": (None,) * 4,
}
_MEMOQ = {
    f"{xliff.MEMOQ}status": (
        "PartiallyEdited",
        "ManuallyConfirmed",
        "PreTranslated",
        "MachineTranslated",
    ),
    f"{xliff.MEMOQ}percent": (None, None, "100", None),
}


def set_statuses(unit: Element, filled: Sequence[tuple[xliff.XliffSegment, TargetOrigin]]) -> None:
    """Mark the segments of the unit that have just been filled."""
    attributes: Mapping[str, Sequence[str | None]]
    highest = max(origin for _, origin in filled)
    if highest == TargetOrigin.REVIEW and _has_older_draft(unit, {one.source for one, _ in filled}):
        highest = TargetOrigin.MEMORY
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
    if highest == TargetOrigin.REVIEW and unit.get("approved") == "no":
        del unit.attrib["approved"]
    elif highest != TargetOrigin.REVIEW and unit.get("approved") == "yes":
        unit.set("approved", "no")


def name_target_language(unit: Element, language: str) -> None:
    if name_of(unit) == "unit":  # version 2 requires one, if there is a target
        root = unit.getroottree().getroot()
        root.set("trgLang", root.get("trgLang") or language or "und")
    elif language:
        for file in unit.iterancestors("{*}file"):
            file.set("target-language", file.get("target-language") or language)


def _has_older_draft(unit: Element, filled_sources: Container[Element]) -> bool:
    others = (one for one in xliff.find_segments(unit) if one.source not in filled_sources)
    return any(xliff.has_target(one) and not xliff.is_reviewed(one) for one in others)
