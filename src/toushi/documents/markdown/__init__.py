"""Markdown. Only the text changes, and the file renders with the same structure.

syntax.py parses it, locating.py and scanning.py find its pieces in the file, passages.py makes
segments of them, and writing.py writes their translations. plain.py is the independent reader.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from toushi.documents.markdown.anchors import Anchors
from toushi.documents.markdown.passages import PassageFinder
from toushi.documents.markdown.plain import read_blocks
from toushi.documents.markdown.rendering import render_markdown
from toushi.documents.markdown.syntax import make_environment, split_front_matter
from toushi.documents.splicing import Edit, TextDocument, read_source, splice


class MarkdownDocument(TextDocument):
    def __init__(self, path: Path, source: str, mark: str) -> None:
        finder = PassageFinder(source, make_environment(path))
        super().__init__(source, finder.passages, mark, partial(read_blocks, path))
        self.path = path
        self.fragments = finder.fragments

    def apply_edits(self, edits: Sequence[Edit], language: str) -> str:
        output = splice(self.source, edits)
        if edits and self.fragments:
            return splice(self.source, [*edits, *self._follow_headings(output)])
        return output

    def _follow_headings(self, output: str) -> Iterator[Edit]:
        """Point each link to a heading at the anchor that the heading has in `output`."""
        old, new = (self._find_anchors(text) for text in (self.source, output))
        renamed = dict(enumerate(new.names))
        for place in self.fragments:
            number = old.find_heading(self.source[place])
            if number is not None and renamed.get(number, "") not in ("", old.names[number]):
                yield Edit(place.start, place.stop, [renamed[number]])

    def _find_anchors(self, text: str) -> Anchors:
        _, body = split_front_matter(text)
        return Anchors(render_markdown(body, make_environment(self.path)).page)


def read(path: Path, encoding: str | None = None) -> MarkdownDocument:
    return MarkdownDocument(path, *read_source(path, encoding))
