"""HTML, read as a browser reads it. Only the text changes, and every other byte stays.

scanning.py turns a page into pieces, pieces.py groups them, and passages.py makes segments of the
groups. plain.py is the independent reader.
"""

from collections.abc import Sequence
from pathlib import Path

from toushi.documents.html.charsets import declare_if_needed, read_page
from toushi.documents.html.languages import declare_language
from toushi.documents.html.passages import make_attribute_passages, make_text_passages
from toushi.documents.html.plain import read_blocks
from toushi.documents.html.scanning import scan_html
from toushi.documents.splicing import Edit, TextDocument, splice


class Page(TextDocument):
    """HTML that is already text, as a server gets it."""

    def __init__(self, source: str, mark: str = "") -> None:
        pieces, attributes = scan_html(source)
        passages = [*make_text_passages(pieces), *make_attribute_passages(source, attributes)]
        super().__init__(source, passages, mark, read_blocks)

    def apply_edits(self, edits: Sequence[Edit], language: str) -> str:
        if not edits:
            return self.source
        translated = "".join(part for x in edits for part in x.parts if isinstance(part, str))
        return declare_language(self.source, splice(self.source, edits), language, translated)


class PageFile(Page):
    """A file must also tell a browser its encoding."""

    def apply_edits(self, edits: Sequence[Edit], language: str) -> str:
        return declare_if_needed(self.mark + self.source, super().apply_edits(edits, language))


def read(path: Path, encoding: str | None = None) -> Page:
    return PageFile(*read_page(path, encoding))
