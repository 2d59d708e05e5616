"""The segments of XLIFF 1.2 and 2, and what the format, Trados and memoQ say of each.

A unit is a paragraph. In version 2 its segments are <segment>s. In 1.2 they are the
<mrk mtype="seg">s of its <seg-source>, and a unit without any is one segment.
"""

from collections.abc import Iterator
from typing import NamedTuple

from toushi.data.readers.xml import Element, name_of

UNITS = ("trans-unit", "unit")
CODES = ("bpt", "ept", "ph", "it")  # their text is the markup of the original document
OPENINGS = ("bpt", "bx", "sc")
CLOSINGS = ("ept", "ex", "ec")
MEMOQ = "{MQXliff}"
_CONFIRMED_IN_TRADOS = ("Translated", "ApprovedTranslation", "ApprovedSignOff")


class XliffSegment(NamedTuple):
    holder: Element  # the <trans-unit>, or the <segment>
    source: Element  # a <source>, or a <mrk>
    target: Element  # a <target>, a <mrk> or None
    record: Element = None  # the <sdl:seg>, in which Trados keeps a segment's status


def find_segments(unit: Element) -> list[XliffSegment]:
    if name_of(unit) == "unit":
        found = [_read_whole(segment) for segment in unit.iterchildren("{*}segment")]
        return [segment for segment in found if segment.source is not None]
    whole = _read_whole(unit)
    if whole.source is None:
        return []
    sources, targets = find_marks(whole.source), find_marks(whole.target)
    if not sources or (sources.keys() - targets.keys() and _is_translated_as_one(whole)):
        return [whole]
    records = {record.get("id"): record for record in unit.iterfind("{*}seg-defs/{*}seg")}
    # Where Trados has split a segment, the id "4 a" is the mark "4_x0020_a".
    return [
        XliffSegment(unit, mark, targets.get(mid), records.get(mid.replace("_x0020_", " ")))
        for mid, mark in sources.items()
    ]


def find_marks(element: Element) -> dict[str, Element]:
    """Return the segments of a source or a target in version 1.2, by their ids."""
    marks: dict[str, Element] = {}
    for mark in () if element is None else element.iter("{*}mrk"):
        if _is_segment(mark) and not any(map(_is_segment, mark.iterancestors("{*}mrk"))):
            mid = mark.get("mid", "")
            marks[f"{mid}#{len(marks)}" if mid in marks else mid] = mark
    return marks


def find_child(element: Element, name: str) -> Element:
    return next(element.iterchildren(f"{{*}}{name}"), None)


def find_source(holder: Element) -> Element:
    """Prefer the source with marked segments: the tool that marked it expects the same marks."""
    segmented = find_child(holder, "seg-source")
    return find_child(holder, "source") if segmented is None else segmented


def languages_of(unit: Element) -> tuple[str, str]:
    """Return the source and target languages. Each is '' if the file does not name it."""
    for outer in unit.iterancestors():
        if source := outer.get("source-language") or outer.get("srcLang"):
            return source, outer.get("target-language") or outer.get("trgLang") or ""
    return "", ""


def context_of(unit: Element) -> str:
    """Return the name of a program's string, which tells apart strings with the same text."""
    return unit.get("resname") or unit.get("name", "")


def read_translate_flag(element: Element) -> bool | None:
    """Return whether an element's content is to be translated, or None if it does not say."""
    if element.get("mtype") == "protected" or is_deleted(element):
        return False
    if element.get("mtype") == "x-its-translate-yes":
        return True
    return {"yes": True, "no": False}.get(element.get("translate"))


def is_translatable(element: Element) -> bool:
    flags = map(read_translate_flag, (element, *element.iterancestors()))
    return next((flag for flag in flags if flag is not None), True)


def is_deleted(element: Element) -> bool:
    """Tell whether Trados or memoQ tracks an inline element's content as deleted."""
    return element.get("mtype") == "x-sdl-deleted" or element.get(f"{MEMOQ}tctype") == "del"


def is_locked(segment: XliffSegment) -> bool:
    """Each tool has an attribute `locked`, in a namespace of its own."""
    owner = segment.holder if segment.record is None else segment.record
    return any(
        name.rpartition("}")[2] == "locked" and value.lower() in ("true", "locked", "yes", "1")
        for name, value in owner.items()
    )


def has_target(segment: XliffSegment) -> bool:
    """Codes alone are no translation: Trados leaves them in an empty segment."""
    return segment.target is not None and bool(_join_words(segment.target))


def is_copy(segment: XliffSegment) -> bool:
    return has_target(segment) and _join_words(segment.target) == _join_words(segment.source)


def is_reviewed(segment: XliffSegment) -> bool:
    """Tell whether a person has accepted the target.

    Many tools write no state at all. Their targets count, unless they only copy the source.
    """
    holder = segment.holder
    if not has_target(segment):
        return False
    if segment.record is not None:
        return segment.record.get("conf") in _CONFIRMED_IN_TRADOS
    if status := holder.get(f"{MEMOQ}status"):
        return "Confirmed" in status or status == "Proofread"
    state = holder.get("state") or find_child(holder, "target").get("state", "")
    if state.startswith(("new", "needs-", "initial")) or holder.get("approved") == "no":
        return False
    return bool(state) or holder.get("approved") == "yes" or not is_copy(segment)


def find_pair_name(code: Element) -> str | None:
    """Return what an opening code and its closing have in common."""
    return code.get("rid") or code.get("startRef") or code.get("id")


def iterate_text(element: Element, in_segments: bool = True) -> Iterator[str]:
    """Yield the text of a source or a target, without the markup that its codes hold."""
    yield element.text or ""
    for inner in element:
        is_text = name_of(inner) not in (*CODES, "") and not is_deleted(inner)
        if is_text and (in_segments or not _is_segment(inner)):
            yield from iterate_text(inner, in_segments)
        yield inner.tail or ""


def _read_whole(holder: Element) -> XliffSegment:
    return XliffSegment(holder, find_source(holder), find_child(holder, "target"))


def _is_segment(element: Element) -> bool:
    return element.get("mtype") == "seg"


def _is_translated_as_one(whole: XliffSegment) -> bool:
    """Tell whether somebody has translated a unit without keeping to its segments."""
    if whole.target is None or (is_copy(whole) and not is_reviewed(whole)):
        return False
    outside = _join_words(whole.target, in_segments=False)
    return outside not in ("", _join_words(whole.source, in_segments=False))


def _join_words(element: Element, in_segments: bool = True) -> str:
    return "".join("".join(iterate_text(element, in_segments)).split())
