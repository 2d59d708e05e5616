"""TMX, in which translation memories are exchanged."""

from collections.abc import Iterator
from pathlib import Path

from toushi.data.readers.xml import Element, name_of, stream_xml
from toushi.tasks.translate.reading.bitexts.unit import TranslationUnit, language_code

_LANGUAGE = "{http://www.w3.org/XML/1998/namespace}lang"


def read_units(path: Path, encoding: str | None = None) -> Iterator[TranslationUnit]:
    usual_source = ""
    for element in stream_xml(path, "tmx", "header", "tu", encoding=encoding):
        if name_of(element) == "header":
            usual_source = element.get("srclang", "")
            continue
        texts = {}
        for variant in element.iterchildren("{*}tuv"):
            if (segment := variant.find("{*}seg")) is not None:
                name = variant.get(_LANGUAGE) or variant.get("lang", "")  # the second, in TMX 1.1
                texts[language_code(name)] = _extract_text(segment)
        source = language_code(element.get("srclang") or usual_source)
        if source in texts:  # it goes first
            texts = {source: texts[source]} | texts
        context = element.findtext("{*}prop[@type='x-context']", "")
        yield TranslationUnit(element.sourceline, texts, context=context)


def _extract_text(element: Element) -> str:
    """An inline element holds the document's own markup as text, unless a tool left that out."""
    parts = [element.text or ""]
    for inner in element:
        name = name_of(inner)
        number = inner.get("i") or inner.get("x") or ""
        stand_in = {"bpt": f"<g{number}>", "ept": f"</g{number}>"}.get(name, f"<x{number}/>")
        parts += [_extract_text(inner) or stand_in, inner.tail or ""]
    return "".join(parts)
