"""A text file that is changed only where its passages stand, and so keeps every other byte."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Container, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import regex

from toushi.data.readers.text import open_bytes, read_lines
from toushi.documents.base import Block, Document, Rendering, Segment, number_repeated_places
from toushi.documents.inline import Inline, Markup

Items = Sequence[str | Markup]
Parts = Sequence[str | slice]  # new text, and ranges of the source that go with it
PlainReader = Callable[[str], Iterable[Block]]
LINE = regex.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")


class Passage(NamedTuple):
    """It may lie inside another's markup, as a picture's description does."""

    start: int
    end: int
    inline: Inline
    render: Callable[[Items], str | Parts | None]  # None refuses the translation


class Edit(NamedTuple):
    start: int
    end: int
    parts: Parts


class TextDocument(Document):
    """`plain_reader` is the format's plain reader: see `Document.read_blocks`."""

    def __init__(
        self,
        source: str,
        passages: Iterable[Passage],
        mark: str,
        plain_reader: PlainReader,
    ) -> None:
        self.source = source
        self.mark = mark  # the byte-order mark, if the file had one
        self.original = source.encode(errors="replace")
        self.plain_reader = plain_reader
        self.passages = [passage for passage in passages if passage.inline.has_words]
        self.passages.sort(key=lambda passage: passage.start)
        starts = [line.start() for line in LINE.finditer(source)]
        self.segments = number_repeated_places(
            Segment(passage.inline.text, f"line {bisect_right(starts, passage.start)}")
            for passage in self.passages
        )

    def render(
        self, translations: Sequence[str], language: str = "", from_memory: Container[int] = ()
    ) -> Rendering:
        edits, refused = [], []
        for passage, segment, text in zip(self.passages, self.segments, translations, strict=True):
            start, end, inline, render = passage
            if text == inline.text:  # even its line breaks stay
                continue
            parts = render(inline.parse(text)) if inline.accepts(text) else None
            if parts is None:
                refused.append(segment.place)
            else:
                edits.append(Edit(start, end, [parts] if isinstance(parts, str) else parts))
        output = self.mark + self.apply_edits(edits, language)
        return Rendering(output.encode(errors="replace"), refused)

    def apply_edits(self, edits: Sequence[Edit], language: str) -> str:
        """A format may add the changes that follow from these, such as the page's language."""
        return splice(self.source, edits)

    def read_blocks(self, content: bytes) -> Iterable[Block]:
        return self.plain_reader(content.decode("utf-8-sig"))


def read_text_document(
    path: Path,
    find_passages: Callable[[str], Iterable[Passage]],
    encoding: str | None,
    plain_reader: PlainReader,
) -> TextDocument:
    source, mark = read_source(path, encoding)
    return TextDocument(source, find_passages(source), mark, plain_reader)


def read_source(path: Path, encoding: str | None) -> tuple[str, str]:
    """Return the file's text, and its byte-order mark if it is in UTF-8 and has one."""
    source = "".join(read_lines(path, encoding, keep_ends=True))
    with open_bytes(path, quiet=True) as file:
        return source, "\ufeff" if file.read(3) == "\ufeff".encode() else ""


def splice(source: str, edits: Iterable[Edit]) -> str:
    """Apply edits. One that lies inside another moves with the range that holds it."""
    made: list[tuple[int, int, str]] = []  # the outermost edits so far, from the file's end
    order = sorted(edits, key=lambda edit: (edit.start, edit.start < edit.end, -edit.end))
    for start, end, parts in reversed(order):
        inner = []
        while made and made[-1][0] < end:
            inner.append(made.pop())
        texts = (x if isinstance(x, str) else _copy_range(source, x, inner) for x in parts)
        made.append((start, end, "".join(texts)))
    return _copy_range(source, slice(0, len(source)), made[::-1])


def _copy_range(source: str, place: slice, made: Sequence[tuple[int, int, str]]) -> str:
    parts = []
    done = place.start
    first, last = (bisect_left(made, (offset,)) for offset in (place.start, place.stop))
    for start, end, text in made[first:last]:
        parts += [source[done:start], text]
        done = end
    return "".join([*parts, source[done : place.stop]])


def join_items(items: Items, escape: Callable[[str], str] = str) -> str:
    return "".join(escape(item) if isinstance(item, str) else item.value for item in items)
