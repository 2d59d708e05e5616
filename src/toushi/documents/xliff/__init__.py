"""XLIFF 1.2 and 2. Each segment without a translation gets one. A draft is marked for review."""

import io
from collections.abc import Container, Iterable, Sequence
from itertools import groupby
from pathlib import Path

from toushi.data.readers import xliff
from toushi.data.readers.xml import Element, open_xml, parse_xml, require_root, xml_bytes
from toushi.documents.base import (
    Block,
    Document,
    Rendering,
    Reviewed,
    Segment,
    number_repeated_places,
)
from toushi.documents.xliff import blocks
from toushi.documents.xliff.lengths import check_lengths
from toushi.documents.xliff.sources import Source, read_sources
from toushi.documents.xliff.statuses import TargetOrigin, name_target_language, set_statuses
from toushi.documents.xliff.targets import copy_locked_content, fill_target, make_targets


class Xliff(Document):
    def __init__(self, path: Path, encoding: str | None) -> None:
        self.path = path
        with open_xml(path, encoding) as file:
            root = parse_xml(file, path)
        require_root(root, "xliff", path)
        self.original = xml_bytes(root)
        sources = [source for source in read_sources(root) if source.inline.has_words]
        pending = [source for source in sources if source.needs_target]
        self.already_translated = sum(
            not source.needs_target and xliff.has_target(source.segment) for source in sources
        )
        # Each <file> may have its own language. One run can fill only one of them.
        languages = (source.language for source in (*pending, *sources))
        self.language = next(filter(None, languages), "")
        self.segments = number_repeated_places(
            _describe_segment(source) for source in pending if self._is_to_fill(source)
        )

    def render(
        self, translations: Sequence[str], language: str = "", from_memory: Container[int] = ()
    ) -> Rendering:
        root = self._parse(self.original)
        sources = [*filter(self._is_to_fill, read_sources(root))]
        inlines = [source.inline for source in sources if source.inline.has_words]
        refused = self.find_refused(inlines, translations)
        numbered = iter(enumerate(translations))
        notices, filled = [], []
        for unit, group in groupby(sources, lambda source: source.unit):
            targets = make_targets(unit)
            origins: list[tuple[xliff.XliffSegment, TargetOrigin]] = []
            places = []
            for _, segment, inline, *_ in group:
                text, origin = inline.text, TargetOrigin.SOURCE  # a number or a code is only copied
                if inline.has_words:
                    number, translation = next(numbered)
                    places.append(self.segments[number].place)
                    if inline.accepts(translation):
                        text = translation
                        origin = (
                            TargetOrigin.MEMORY if number in from_memory else TargetOrigin.MODEL
                        )
                        origin = (
                            TargetOrigin.REVIEW if isinstance(translation, Reviewed) else origin
                        )
                fill_target(targets[segment.source], inline, text)
                origins.append((segment, origin))
            set_statuses(unit, origins)
            name_target_language(unit, language)
            notices += [(place, fault) for place in places[:1] for fault in check_lengths(unit)]
            filled.append(unit)
        copy_locked_content(root, filled)
        return Rendering(xml_bytes(root), refused, notices)

    def read_blocks(self, content: bytes) -> Iterable[Block]:
        return blocks.read_blocks(self._parse(content), self.language)

    def _parse(self, content: bytes) -> Element:
        return parse_xml(io.BytesIO(content), self.path)

    def _is_to_fill(self, source: Source) -> bool:
        return source.needs_target and source.language.lower() in ("", self.language.lower())


def read(path: Path, encoding: str | None = None) -> Xliff:
    return Xliff(path, encoding)


def _describe_segment(source: Source) -> Segment:
    place = f"line {source.segment.holder.sourceline}"
    if source.segment.record is not None:  # Trados writes one line, and shows these numbers
        place = f"segment {source.segment.record.get('id')}"
    return Segment(source.inline.text, place, xliff.context_of(source.unit))
