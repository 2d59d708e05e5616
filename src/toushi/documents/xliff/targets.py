"""Write a translation into its segment's target, and change no other segment."""

import copy
import re
import uuid
from collections.abc import Iterable
from itertools import count

from lxml import etree

from toushi.data.readers import xliff
from toushi.data.readers.xml import Element, name_of
from toushi.documents.inline import Inline

_SPACE = "{http://www.w3.org/XML/1998/namespace}space"
_LOCKED_UNIT = "lockTU_"


def make_targets(unit: Element) -> dict[Element, Element]:
    """Return the target of each source. One that was missing starts as a copy of its source."""
    if name_of(unit) == "unit":
        for ignorable in unit.iterchildren("{*}ignorable"):  # it may hold half of a pair of codes
            source, target = xliff.find_source(ignorable), xliff.find_child(ignorable, "target")
            if source is not None and target is None:
                _copy_source(ignorable)
    segments = xliff.find_segments(unit)
    for holder in {segment.holder for segment in segments if segment.target is None}:
        _copy_source(holder)
    return {segment.source: segment.target for segment in xliff.find_segments(unit)}


def fill_target(target: Element, inline: Inline, translation: str) -> None:
    target.text = None
    target[:] = []
    for item in inline.parse(_keep_halves_in_order(inline, translation)):
        value = item if isinstance(item, str) else item.value
        if isinstance(item, str) or isinstance(value, str):
            _append_text(target, value)
        elif item.name is not value:
            target.append(copy.deepcopy(value))
            target[-1].tail = None
        elif item.kind == "open":
            target = etree.SubElement(target, value.tag, value.attrib)
        else:
            target = target.getparent()


def copy_locked_content(root: Element, units: Iterable[Element]) -> None:
    """Trados keeps locked words in a unit apart, and each code that shows them needs its own."""
    locked = {
        unit.get("id"): unit
        for unit in root.iter("{*}trans-unit")
        if unit.get("id", "").startswith(_LOCKED_UNIT)
    }
    taken = {code.get("id") for code in root.iter("{*}x")}
    free_ids = (name for number in count(1) if (name := f"locked{number}") not in taken)
    for unit in units if locked else ():
        in_source = {code.get("xid") for code in xliff.find_source(unit).iter("{*}x")}
        for code in xliff.find_child(unit, "target").iter("{*}x"):
            if code.get("xid") in in_source and code.get("xid") in locked:
                twin = copy.deepcopy(locked[code.get("xid")])
                code.set("id", next(free_ids))
                unique = uuid.uuid5(uuid.NAMESPACE_OID, code.get("xid") + code.get("id"))
                twin.set("id", f"{_LOCKED_UNIT}{unique}")
                code.set("xid", twin.get("id"))
                unit.addprevious(twin)


def _copy_source(holder: Element) -> None:
    """Make the target a copy of the source. The segments that it has already keep their content."""
    source = xliff.find_source(holder)
    target = xliff.find_child(holder, "target")
    if target is None:
        target = etree.SubElement(holder, etree.QName(etree.QName(source).namespace, "target"))
        source.addnext(target)
        target.tail = source.tail
        source.tail = holder.text  # so the target is indented as the source is
        if _SPACE in source.attrib:
            target.set(_SPACE, source.get(_SPACE))
    existing = xliff.find_marks(target)
    target.text = source.text
    target[:] = [copy.deepcopy(inner) for inner in source]
    for mid, mark in xliff.find_marks(target).items():
        if mid in existing:
            existing[mid].tail = mark.tail
            mark.getparent().replace(mark, existing[mid])


def _keep_halves_in_order(inline: Inline, translation: str) -> str:
    """Pairs of codes that overlap become single tags. Moving those could put an end first."""
    halves = {
        tag: None
        for tag, items in inline.markup.items()
        if tag.startswith("<x") and any(item.kind != "alone" for item in items)
    }
    in_order = iter(halves)
    return re.sub(r"<x\d+/>", lambda x: next(in_order) if x[0] in halves else x[0], translation)


def _append_text(element: Element, text: str) -> None:
    if next(iter(element), None) is None:  # len() would count all the children
        element.text = (element.text or "") + text
    else:
        element[-1].tail = (element[-1].tail or "") + text
