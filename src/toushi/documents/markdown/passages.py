"""Find the passages of a Markdown file, and its links to its own headings."""

from bisect import bisect_right
from collections.abc import Sequence
from functools import partial

import regex
from markdown_it.helpers import parseLinkDestination, parseLinkTitle

from toushi.documents.html.passages import make_attribute_passages, make_text_passages
from toushi.documents.html.pieces import Piece, group_pieces, make_inline, peel_outer_markup
from toushi.documents.html.scanning import KEPT_TEXT, scan_html
from toushi.documents.inline import Inline
from toushi.documents.markdown.locating import BlockKind, Located, keep_only, locate_blocks
from toushi.documents.markdown.scanning import (
    blank_markdown,
    complete_markup,
    is_html,
    merge_html,
    scan_inline,
    spell_out_label,
)
from toushi.documents.markdown.syntax import Environment, parse_blocks, split_front_matter
from toushi.documents.markdown.writing import Setting, find_spellings, write_text, write_title
from toushi.documents.splicing import Passage

_SPACES = regex.compile(r"\s*")
_LABEL = regex.compile(r"\[(?:\\.|[^\]\\])*+\]:", regex.DOTALL)
_LINK_IN_HTML = regex.compile(r"(?i)\shref\s*=\s*[\"']?#([^\s\"'>]+)")


class PassageFinder:
    """`passages` may lie inside one another, as a picture's description does in its sentence."""

    def __init__(self, source: str, environment: Environment) -> None:
        self.passages: list[Passage] = []
        self.fragments: list[slice] = []  # the name in each link to #name
        self._environment = environment
        _, body = split_front_matter(source)
        blocks = [*locate_blocks(source, parse_blocks(body, environment))]
        self._view = keep_only(source, blocks)

        kept = self._add_html(source, [block for block in blocks if block.kind == "html"])
        for block in blocks:
            if block.kind == "html" or bisect_right(kept, block.start) % 2:
                continue
            if block.kind == "definition":
                label = _LABEL.search(self._view, block.start, block.end)
                self._add_address(label.end(), block.end)
            else:
                self._add_text(self._scan(block.start, block.end), block.kind)

    def _add_html(self, source: str, blocks: Sequence[Located]) -> list[int]:
        """Add the blocks of HTML. Return where each range that they keep starts and ends.

        They are read as one page, since `<div translate="no">` holds the Markdown that follows it.
        """
        scan = scan_html(keep_only(source, blocks))
        pieces = [*scan.pieces]
        for block in blocks:  # a block is HTML because of its first tag, so that must stay first
            first = bisect_right(pieces, block.start, key=lambda piece: piece.start) - 1
            pieces[first] = pieces[first]._replace(kind="boundary")
        self.passages += make_text_passages(pieces)
        self.passages += make_attribute_passages(self._view, scan.attributes)
        self._add_links_in_html(pieces)
        kept = (x for x in pieces if x.name == KEPT_TEXT)
        return [place for piece in kept for place in (piece.start, piece.end)]

    def _scan(self, start: int, end: int) -> list[Piece]:
        """Return a block's pieces, and add the passages that lie inside them."""
        pieces = [*scan_inline(self._view, start, end, self._environment)]
        if any(map(is_html, pieces)):
            scan = scan_html(blank_markdown(self._view, pieces))
            pieces = [*merge_html(pieces, [*scan.pieces])]
            values = (slice(start + x.start, start + x.stop) for x in scan.attributes)
            self.passages += make_attribute_passages(self._view, values)
            self._add_links_in_html(pieces)
        for piece in pieces:
            if piece.name == "*image":
                self._add_picture(piece)
            elif (piece.name, piece.kind) == ("*link", "close"):
                self._add_closing(piece)
        return complete_markup(self._view, pieces)

    def _add_text(self, pieces: Sequence[Piece], kind: BlockKind) -> None:
        groups = [*group_pieces(pieces)]
        for group in groups:
            before, words, after = peel_outer_markup(group)
            is_whole = len(groups) == 1 and group[0].name != "*description"
            inline, spellings = make_inline(words), find_spellings(self._view, words)
            setting = Setting(self._view, self._environment, kind, is_whole, inline.text, spellings)
            write = partial(write_text, setting, before, after)
            self.passages.append(Passage(group[0].start, group[-1].end, inline, write))

    def _add_picture(self, picture: Piece) -> None:
        start = picture.start + len("![")
        end = start + len(picture.text)
        opening = Piece("open", picture.start, start, "*description")
        closing = Piece("close", end, picture.end, "*description")
        self._add_closing(closing)
        closing = spell_out_label(self._view, start, closing)
        self._add_text([opening, *self._scan(start, end), closing], "title")

    def _add_closing(self, closing: Piece) -> None:
        if self._view.startswith("](", closing.start, closing.end):
            self._add_address(closing.start + len("]("), closing.end)

    def _add_address(self, start: int, end: int) -> None:
        """Add what an address and its title, as in `#name "A title"`, need."""
        start = _SPACES.match(self._view, start, end).end()
        address = parseLinkDestination(self._view, start, end)
        if not address.ok:
            return
        if address.str.startswith("#"):
            bracket = self._view[start] == "<"
            self.fragments.append(slice(start + bracket + 1, address.pos - bracket))
        start = _SPACES.match(self._view, address.pos, end).end()
        if (title := parseLinkTitle(self._view, start, end)).ok:
            inline = Inline([" ".join(title.str.split())])
            write = partial(write_title, self._view[start] + self._view[title.pos - 1])
            self.passages.append(Passage(start + 1, title.pos - 1, inline, write))

    def _add_links_in_html(self, pieces: Sequence[Piece]) -> None:
        tags = (piece for piece in pieces if piece.name == "a")
        links = (_LINK_IN_HTML.search(self._view, tag.start, tag.end) for tag in tags)
        self.fragments += (slice(*link.span(1)) for link in links if link)
