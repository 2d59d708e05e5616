"""XLIFF 1.2 and 2, in which documents travel to translators and back. Each segment is a pair."""

import re
from collections.abc import Container, Iterator
from pathlib import Path

from toushi.data.readers import xliff
from toushi.data.readers.xml import Element, name_of, stream_xml
from toushi.tasks.translate.reading.bitexts.unit import TranslationUnit, language_code

_TAGS = re.compile(r"(<[^<>]*>)*")


def read_units(path: Path, encoding: str | None = None) -> Iterator[TranslationUnit]:
    for unit, segment in _stream_segments(path, encoding):
        yield _make_unit(unit, segment, _has_useful_markup(segment))


def read_tagged_units(path: Path, encoding: str | None = None) -> Iterator[TranslationUnit]:
    """Read again the segments with a code that holds text such as %s, now with a tag for it."""
    for unit, segment in _stream_segments(path, encoding):
        codes = segment.source.iter(*(f"{{*}}{name}" for name in xliff.CODES))
        if not all(_TAGS.fullmatch(code.text or "") for code in codes):
            yield _make_unit(unit, segment, keeps_markup=False)


def _stream_segments(
    path: Path, encoding: str | None
) -> Iterator[tuple[Element, xliff.XliffSegment]]:
    for unit in stream_xml(path, "xliff", *xliff.UNITS, encoding=encoding):
        for segment in xliff.find_segments(unit):
            if xliff.is_translatable(segment.source):
                yield unit, segment


def _make_unit(unit: Element, segment: xliff.XliffSegment, keeps_markup: bool) -> TranslationUnit:
    source, target = map(language_code, xliff.languages_of(unit))
    target = f"{target}-x-target" if target == source else target
    texts = {source: _extract_text(segment.source, keeps_markup), target: ""}
    if xliff.has_target(segment):
        texts[target] = _extract_text(segment.target, keeps_markup)
    reviewed = xliff.is_reviewed(segment)
    return TranslationUnit(segment.holder.sourceline, texts, reviewed, xliff.context_of(unit))


def _has_useful_markup(segment: xliff.XliffSegment) -> bool:
    """memoQ's codes hold its own notation. And of two <b>, only ids tell which is which."""
    openings = [code.text for code in segment.source.iter("{*}bpt")]
    from_memoq = f"{xliff.MEMOQ}status" in segment.holder.attrib
    return not from_memoq and len(set(openings)) == len(openings)


def _extract_text(element: Element, keeps_markup: bool) -> str:
    """Inline codes become tags, unless they hold the document's own markup and that is kept."""
    openings, closings = (
        {xliff.find_pair_name(code) for code in element.iter(*(f"{{*}}{name}" for name in names))}
        for names in (xliff.OPENINGS, xliff.CLOSINGS)
    )
    return _join_content(element, openings & closings, keeps_markup)


def _join_content(element: Element, paired: Container[str | None], keeps_markup: bool) -> str:
    parts = [element.text or ""]
    for inner in element:
        name = name_of(inner)
        is_noise = not name or xliff.is_deleted(inner) or (name in xliff.CODES and not keeps_markup)
        inside = "" if is_noise else _join_content(inner, paired, keeps_markup)
        pair_name = xliff.find_pair_name(inner)
        number = "".join(filter(str.isalnum, pair_name or ""))
        if name == "mrk" and not is_noise and xliff.read_translate_flag(inner) is False:
            parts.append(f"<x{number}/>")  # as a document's protected text is
        elif name in ("g", "pc"):
            parts.append(f"<g{number}>{inside}</g{number}>")
        elif inside or name in ("", "mrk", "sm", "em"):  # those are only annotations
            parts.append(inside)
        elif name in xliff.OPENINGS and pair_name in paired:
            parts.append(f"<g{number}>")
        elif name in xliff.CLOSINGS and pair_name in paired:
            parts.append(f"</g{number}>")
        else:
            parts.append(f"<x{number}/>")
        parts.append(inner.tail or "")
    return "".join(parts)
