"""XLIFF 1.2 and 2, in which documents travel to translators and back."""

from collections.abc import Iterator
from pathlib import Path

from toushi.data.readers import xliff
from toushi.data.readers.xml import Element, name_of, stream_xml
from toushi.tasks.translate.reading.bitexts.unit import Unit, language_code


def read_units(path: Path, encoding: str | None = None) -> Iterator[Unit]:
    for segment in stream_xml(path, "xliff", *xliff.SEGMENTS, "unit", encoding=encoding):
        if name_of(segment) == "unit" or not xliff.is_translatable(segment):
            continue
        source, target = map(language_code, xliff.languages_of(segment))
        target = f"{target}-x-target" if target == source else target
        texts = {source: _extract_text(xliff.child(segment, "source")), target: ""}
        if translated := xliff.has_target(segment):
            texts[target] = _extract_text(xliff.child(segment, "target"))
        yield Unit(segment.sourceline, texts, translated and not xliff.is_unreviewed(segment))


def _extract_text(element: Element) -> str:
    """Inline codes become tags, unless they hold the document's own markup."""
    parts = [element.text or ""]
    for inner in element:
        name = name_of(inner)
        inside = _extract_text(inner)
        number = "".join(filter(str.isalnum, inner.get("id", "")))
        if name in ("g", "pc"):
            inside = f"<g{number}>{inside}</g{number}>"
        elif not inside and name not in ("mrk", "sm", "em"):  # those are only annotations
            inside = f"<x{number}/>"
        parts += [inside, inner.tail or ""]
    return "".join(parts)
