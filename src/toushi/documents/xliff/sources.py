"""Read each segment's source as words and markup, and decide whether it needs a target."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from toushi.data.readers import xliff
from toushi.data.readers.xml import Element, name_of
from toushi.documents.inline import Inline, Markup

_CONTAINERS = ("g", "mrk", "pc")
_KINDS: dict[str, Literal["open", "close"]] = {
    **dict.fromkeys((*xliff.OPENINGS, "sm"), "open"),
    **dict.fromkeys((*xliff.CLOSINGS, "em"), "close"),
}


class Source(NamedTuple):
    unit: Element
    segment: xliff.XliffSegment
    inline: Inline
    needs_target: bool
    language: str  # of the target, or ""


def read_sources(root: Element) -> Iterator[Source]:
    for unit in root.iter(*(f"{{*}}{name}" for name in xliff.UNITS)):
        language = xliff.languages_of(unit)[1]
        segments = xliff.find_segments(unit)
        reader = _InlineReader()
        # In version 2, a span may start or end between two segments, in an <ignorable>.
        in_order = unit.findall("{*}*/{*}source") if name_of(unit) == "unit" else []
        sources = in_order or [segment.source for segment in segments]
        inlines = {source: reader.read_inline(source) for source in sources}
        for segment in segments:
            inline = inlines[segment.source]
            yield Source(unit, segment, inline, _needs_target(segment, inline), language)


def _needs_target(segment: xliff.XliffSegment, inline: Inline) -> bool:
    """A translation is never replaced, not even a draft. An unreviewed copy is no translation."""
    if xliff.is_locked(segment):
        return False
    if inline.has_words:
        is_copy = xliff.is_copy(segment) and not xliff.is_reviewed(segment)
        return is_copy or not xliff.has_target(segment)
    has_content = bool(inline.text.strip()) and xliff.is_translatable(segment.source)
    # If the source has only codes, so has a finished target.
    has_codes = not inline.words.strip() and segment.target is not None and len(segment.target) > 0
    return has_content and not has_codes and not xliff.has_target(segment)


class _InlineReader:
    """Reads the sources of one unit in order, since a protected span may cover several.

    The value of a `Markup` is an element to copy, or protected text. A container, which is opened
    and closed around other items, is also its markup's name.
    """

    def __init__(self) -> None:
        self.flags: dict[object, bool] = {}  # whether to translate, for each span that is open

    def read_inline(self, source: Element) -> Inline:
        return Inline(self._read_items(source, xliff.is_translatable(source)))

    def _read_items(self, element: Element, default: bool) -> Iterator[str | Markup]:
        yield from self._read_text(element.text, default)
        for inner in element:
            if name_of(inner) in _CONTAINERS:
                yield from self._read_container(inner, default)
            else:
                yield self._read_code(inner)
            yield from self._read_text(inner.tail, default)

    def _read_text(self, text: str | None, default: bool) -> Iterator[str | Markup]:
        if text:
            yield text if next(reversed(self.flags.values()), default) else Markup("alone", text)

    def _read_container(self, container: Element, default: bool) -> list[str | Markup]:
        if (flag := xliff.read_translate_flag(container)) is not None:
            self.flags[container] = flag
        items = [*self._read_items(container, default)]
        self.flags.pop(container, None)
        if not any(isinstance(item, str) for item in items):
            return [Markup("alone", container)]
        return [Markup("open", container, container), *items, Markup("close", container, container)]

    def _read_code(self, code: Element) -> Markup:
        name, pair_name = name_of(code), xliff.find_pair_name(code)
        if name == "sm" and (flag := xliff.read_translate_flag(code)) is not None:
            self.flags[pair_name] = flag
            if not flag:  # with no partner, it makes one tag with its text and its end
                return Markup("open", code, object())
        elif name == "em":
            self.flags.pop(pair_name, None)
        return Markup(_KINDS.get(name, "alone"), code, pair_name)
