"""A text file that is changed only where its passages stand, and so keeps every other byte."""

from bisect import bisect_right
from collections.abc import Callable, Container, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import regex

from toushi.data.readers.text import open_bytes, read_lines
from toushi.documents.base import Block, Document, Rendering, Segment, number_repeated_places
from toushi.documents.inline import Inline, Markup

Items = Sequence[str | Markup]
PlainReader = Callable[[str], Iterable[Block]]
LINE = regex.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")


class Passage(NamedTuple):
    start: int
    end: int
    inline: Inline
    render: Callable[[Items], str]


class TextDocument(Document):
    """`blocks_of` is the format's plain reader: see `Document.read_blocks`."""

    def __init__(
        self,
        source: str,
        passages: Iterable[Passage],
        mark: str = "",
        blocks_of: PlainReader = lambda text: (),
    ) -> None:
        self.source = source
        self.mark = mark  # the byte-order mark, if the file had one
        self.original = source.encode(errors="replace")
        self.blocks_of = blocks_of
        self.passages = [passage for passage in passages if passage.inline.has_words]
        starts = [line.start() for line in LINE.finditer(source)]
        self.segments = number_repeated_places(
            Segment(passage.inline.text, f"line {bisect_right(starts, passage.start)}")
            for passage in self.passages
        )

    def render(
        self, translations: Sequence[str], language: str = "", from_memory: Container[int] = ()
    ) -> Rendering:
        parts = [self.mark]
        done = 0
        refused = self.find_refused([passage.inline for passage in self.passages], translations)
        for (start, end, inline, render), text in zip(self.passages, translations, strict=True):
            if text != inline.text and inline.accepts(text):  # else, even its line breaks stay
                parts += [self.source[done:start], render(inline.parse(text))]
                done = end
        parts.append(self.source[done:])
        return Rendering("".join(parts).encode(errors="replace"), refused)

    def read_blocks(self, content: bytes) -> Iterable[Block]:
        return self.blocks_of(content.decode("utf-8-sig"))


def read_text_document(
    path: Path,
    passages_of: Callable[[str], Iterable[Passage]],
    encoding: str | None,
    blocks_of: PlainReader = lambda text: (),
) -> TextDocument:
    source = "".join(read_lines(path, encoding, keep_ends=True))
    with open_bytes(path, quiet=True) as file:
        mark = "\ufeff" if file.read(3) == "\ufeff".encode() else ""
    return TextDocument(source, passages_of(source), mark, blocks_of)


def join_items(items: Items, escape: Callable[[str], str] = str) -> str:
    return "".join(escape(item) if isinstance(item, str) else item.value for item in items)
