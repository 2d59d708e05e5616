"""XLIFF 1.2 and 2. Segments without a translation get one, marked for review."""

import copy
from collections.abc import Container, Iterator, Sequence
from pathlib import Path

from lxml import etree

from toushi.data.readers import xliff
from toushi.data.readers.xml import Element, name_of, open_xml, parse_xml, require_root, xml_bytes
from toushi.documents.base import Document, Rendering, Segment, number_repeated_places
from toushi.documents.inline import Inline, Markup

_CONTAINERS = ("g", "mrk", "pc")
_PAIRS = {"bpt": "open", "bx": "open", "sc": "open", "sm": "open"}
_PAIRS |= {"ept": "close", "ex": "close", "ec": "close", "em": "close"}


class Xliff(Document):
    def __init__(self, path: Path, encoding: str | None) -> None:
        with open_xml(path, encoding) as file:
            self.root = parse_xml(file, path)
        require_root(self.root, "xliff", path)
        self.original = xml_bytes(self.root)
        units = _find_units(self.root)
        self.units = [
            (unit, Inline(_read_items(_source_of(unit))))
            for unit in units
            if _needs_translation(unit)
        ]
        self.language = "".join(xliff.languages_of(unit)[1] for unit in units[:1])
        self.already_translated = len(units) - len(self.units)
        self.segments = number_repeated_places(
            Segment(inline.text, f"line {unit.sourceline}") for unit, inline in self.units
        )

    def render(
        self, translations: Sequence[str], language: str = "", from_memory: Container[int] = ()
    ) -> Rendering:
        refused = self.find_refused([inline for _, inline in self.units], translations)
        root = copy.deepcopy(self.root.getroottree()).getroot()
        units = [*filter(_needs_translation, _find_units(root))]
        for unit, (_, inline), translation in zip(units, self.units, translations, strict=True):
            target = _make_empty_target(unit)
            _fill(target, inline.parse(translation))
            self._mark_for_review(root, unit, target, language)
        return Rendering(xml_bytes(root), refused)

    def _mark_for_review(
        self, root: Element, unit: Element, target: Element, language: str
    ) -> None:
        if name_of(unit) == "segment":  # version 2 has no such state, but allows a tool's own
            unit.set("state", "initial")
            unit.set("subState", "toushi:needs-review")
            root.set("trgLang", root.get("trgLang") or language or "und")
            return
        target.set("state", "needs-review-translation")
        target.set("state-qualifier", "mt-suggestion")
        if language:
            for file in unit.iterancestors("{*}file"):
                file.set("target-language", file.get("target-language") or language)


def read(path: Path, encoding: str | None = None) -> Xliff:
    return Xliff(path, encoding)


def _find_units(root: Element) -> list[Element]:
    found = root.iter(*(f"{{*}}{name}" for name in xliff.SEGMENTS))
    return [*filter(xliff.is_translatable, found)]


def _source_of(unit: Element) -> Element:
    """Prefer the source with marked sentences: the tool that marked it expects the same marks."""
    segmented = xliff.child(unit, "seg-source")
    return xliff.child(unit, "source") if segmented is None else segmented


def _needs_translation(unit: Element) -> bool:
    """Tell whether the target is missing, or is a copy of the source that nobody has reviewed."""
    if not xliff.has_target(unit):
        return True
    source, target = ("".join(xliff.child(unit, name).itertext()) for name in ("source", "target"))
    return source == target and xliff.is_unreviewed(unit)


def _read_items(element: Element) -> Iterator[str | Markup]:
    yield element.text or ""
    for inner in element:
        protected = inner.get("mtype") == "protected" or inner.get("translate") == "no"
        if name_of(inner) in _CONTAINERS and not protected:
            yield from (
                Markup("open", inner, inner),
                *_read_items(inner),
                Markup("close", inner, inner),
            )
        else:
            name = inner.get("rid") or inner.get("startRef") or inner.get("id")
            yield Markup(_PAIRS.get(name_of(inner), "alone"), inner, name)  # type: ignore[arg-type]
        yield inner.tail or ""


def _make_empty_target(unit: Element) -> Element:
    source = xliff.child(unit, "source")
    target = xliff.child(unit, "target")
    if target is None:
        target = etree.SubElement(unit, source.tag.replace("source", "target"))
        before = _source_of(unit)
        before.addnext(target)
        target.tail = before.tail
        before.tail = unit.text  # so the target is indented as the source is
    target.text = None
    target[:] = []
    return target


def _fill(target: Element, items: Sequence[str | Markup]) -> None:
    for item in items:
        if isinstance(item, str) and next(iter(target), None) is not None:  # len() counts them all
            target[-1].tail = (target[-1].tail or "") + item
        elif isinstance(item, str):
            target.text = (target.text or "") + item
        elif item.name is not item.value:
            target.append(copy.deepcopy(item.value))
            target[-1].tail = None
        elif item.kind == "open":
            target = etree.SubElement(target, item.value.tag, item.value.attrib)
        else:
            target = target.getparent()
