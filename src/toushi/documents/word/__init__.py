"""Word: paragraphs wherever they stand, charts, SmartArt and the descriptions of pictures."""

from collections.abc import Container, Iterable, Iterator, Sequence
from pathlib import Path

from toushi.data.readers.xml import Element
from toushi.documents.base import Block, Document, Rendering, Segment, number_repeated_places
from toushi.documents.word import blocks
from toushi.documents.word.holders import Holder, find_holders
from toushi.documents.word.languages import find_language, set_language_of_styles
from toushi.documents.word.package import STYLES, pack_parts, parse_parts, read_package


class Word(Document):
    def __init__(self, path: Path) -> None:
        self.path = path
        self.original = read_package(path)
        segments: list[Segment] = []
        for holder, numbers in _number_segments(parse_parts(self.original, path)):
            for inline, number in zip(holder.content.inlines, numbers, strict=True):
                if number == len(segments):
                    segments.append(Segment(inline.text, holder.place))
        self.segments = number_repeated_places(segments)

    def render(
        self, translations: Sequence[str], language: str = "", from_memory: Container[int] = ()
    ) -> Rendering:
        roots = parse_parts(self.original, self.path)
        target = find_language(language, translations)
        changed, refused = {}, {}
        for holder, numbers in _number_segments(roots):
            texts = []
            for inline, number in zip(holder.content.inlines, numbers, strict=True):
                if inline.accepts(translations[number]):
                    texts.append(translations[number])
                else:
                    texts.append(inline.text)
                    refused[number] = self.segments[number].place
            if texts != [inline.text for inline in holder.content.inlines]:
                holder.content.fill(texts, target)
                changed[holder.part] = roots[holder.part]
        if changed and target.tag and STYLES in roots:
            set_language_of_styles(roots[STYLES], target)
            changed[STYLES] = roots[STYLES]
        return Rendering(pack_parts(self.original, changed), [*refused.values()])

    def read_blocks(self, content: bytes) -> Iterable[Block]:
        return blocks.read_blocks(parse_parts(content, self.path))


def read(path: Path, encoding: str | None = None) -> Word:
    """Ignore `encoding`: the XML inside a Word file states its own."""
    return Word(path)


def _number_segments(roots: dict[str, Element]) -> Iterator[tuple[Holder, list[int]]]:
    """Yield each holder with the indexes of its segments. A copy has those of its original."""
    latest: dict[tuple[str, str], int] = {}
    count = 0
    for holder in find_holders(roots):
        numbers = []
        for inline in holder.content.inlines:
            key = holder.scope, inline.text
            if not holder.is_copy or key not in latest:
                latest[key] = count
                count += 1
            numbers.append(latest[key])
        yield holder, numbers
