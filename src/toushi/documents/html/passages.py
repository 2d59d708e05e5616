"""Make passages of HTML's text and attributes, and write their translations."""

import html
from collections.abc import Iterable, Iterator
from functools import partial

from toushi.documents.html.pieces import Piece, group_pieces, make_inline, peel_outer_markup
from toushi.documents.html.scanning import read_text
from toushi.documents.splicing import Items, Parts, Passage


def make_text_passages(pieces: Iterable[Piece]) -> Iterator[Passage]:
    for group in group_pieces(pieces):
        _, words, _ = peel_outer_markup(group)
        yield Passage(words[0].start, words[-1].end, make_inline(words), _write_text)


def make_attribute_passages(source: str, values: Iterable[slice]) -> Iterator[Passage]:
    for value in values:
        pieces = [*read_text(source, value.start, value.stop)]
        quote = source[value.start - 1]
        if quote in "\"'":
            for passage in make_text_passages(pieces):
                yield passage._replace(render=partial(_write_text, quote=quote))
        elif all(piece.kind != "boundary" for piece in pieces):
            yield Passage(value.start, value.stop, make_inline(pieces), _write_with_quotes)


def _write_text(items: Items, quote: str = "") -> Parts:
    return [
        _escape(item, quote) if isinstance(item, str) else slice(item.value.start, item.value.end)
        for item in items
    ]


def _write_with_quotes(items: Items) -> Parts:
    return ['"', *_write_text(items, '"'), '"']


def _escape(text: str, quote: str) -> str:
    # In Markdown, an empty line would end the HTML.
    text = html.escape(text, quote=False).replace("\r", "").replace("\n", " ")
    return text.replace(quote, html.escape(quote)) if quote else text
