"""Group a document's text and markup into what is translated together. Markdown uses it too."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

from toushi.documents.inline import Inline, Markup

Kind = Literal[
    "text",
    "space",
    "open",
    "close",
    "alone",  # a part of the sentence, such as a picture or a word of code
    "aside",  # no part of it, such as a comment, so it is left out at the sentence's ends
    "dropped",  # belongs to the source's spelling, such as a ruby reading
    "boundary",  # no sentence goes across it
]


class Piece(NamedTuple):
    """A range of the file. A piece that starts inside the one before it is held by that one."""

    kind: Kind
    start: int
    end: int
    name: str = ""  # of its element. Markdown's names start with "*".
    text: str = ""  # as a reader sees it, if it is text


Group = Sequence[Piece]

_BOUNDARY = Piece("boundary", 0, 0)
_CONTROLS = ("a", "button", "label", "*link")


def group_pieces(pieces: Iterable[Piece]) -> Iterator[Group]:
    """Yield the groups that have words. In each, every opening has its closing."""
    for block in _split_blocks(pieces):
        if _has_words(block):
            for group in _split_at_unpaired(_split_menu(block)):
                if _has_words(group):
                    yield group[slice(*_trim(group, 0, len(group)))]


def peel_outer_markup(group: Group) -> tuple[Group, Group, Group]:
    """Return the markup before all the words, the rest, and the markup after them."""
    closings, opened = {}, []
    for index, piece in enumerate(group):
        if piece.kind == "open":
            opened.append(index)
        elif piece.kind == "close":
            closings[opened.pop()] = index
    start, end = 0, len(group)
    while closings.get(start) == end - 1:
        start, end = _trim(group, start + 1, end - 1)
    return group[:start], group[start:end], group[end:]


def make_inline(group: Group) -> Inline:
    """Return the segment, in which the value of each markup is its piece."""
    items: list[str | Markup] = []
    for piece in group:
        if piece.kind in ("text", "space"):
            items.append(piece.text)
        elif piece.kind in ("open", "close"):
            items.append(Markup(piece.kind, piece, piece.name))
        elif piece.kind != "dropped":
            items.append(Markup("alone", piece))
    return Inline(items)


def _has_words(group: Group) -> bool:
    return any(any(map(str.isalpha, piece.text)) for piece in group if piece.kind == "text")


def _trim(group: Group, start: int, end: int) -> tuple[int, int]:
    while group[start].kind in ("space", "aside"):
        start += 1
    while group[end - 1].kind in ("space", "aside"):
        end -= 1
    return start, end


def _split_blocks(pieces: Iterable[Piece]) -> Iterator[list[Piece]]:
    """Split at boundaries. What a piece holds, such as a list's options, is split by itself."""
    levels: list[tuple[float, list[Piece]]] = [(float("inf"), [])]  # where each ends; its block
    last = _BOUNDARY
    for piece in pieces:
        if piece.start < last.end:
            levels.append((last.end, []))
        while piece.start >= levels[-1][0]:
            yield levels.pop()[1]
        end, block = levels[-1]
        if piece.kind == "boundary" or piece.end > end:
            yield block
            levels[-1] = end, []
        else:
            block.append(piece)
        last = piece
    yield from (block for _, block in levels)


def _split_menu(block: list[Piece]) -> list[Piece]:
    """Put boundaries around a block's links and buttons, if it has no words outside them."""
    menu = []
    depth = 0
    for piece in block:
        is_control = piece.name in _CONTROLS or "-" in piece.name  # or a custom element
        if is_control and piece.kind == "open":
            menu += [_BOUNDARY, piece] if depth == 0 else [piece]
            depth += 1
        elif is_control and piece.kind == "close":
            depth = max(depth - 1, 0)
            menu += [piece, _BOUNDARY] if depth == 0 else [piece]
        elif depth == 0 and _has_words([piece]):
            return block
        else:
            menu.append(piece)
    is_one_link = menu.count(_BOUNDARY) <= 2
    return block if is_one_link else menu


def _split_at_unpaired(block: list[Piece]) -> Iterator[list[Piece]]:
    """Split at each tag that has no partner. If it moved, other text would take its style."""
    pieces: list[Piece] = []
    opened: list[int] = []
    unpaired: list[int] = []
    for piece in block:
        if piece.kind == "close" and opened and pieces[opened[-1]].name == piece.name:
            start = opened.pop()
            if start == len(pieces) - 1:  # an anchor or an icon, which must not be given words
                piece = Piece("aside", pieces.pop().start, piece.end)
        elif piece.kind in ("close", "boundary"):
            unpaired += [*opened, len(pieces)]
            opened = []
        elif piece.kind == "open":
            opened.append(len(pieces))
        pieces.append(piece)
    start = 0
    for end in [*unpaired, *opened, len(pieces)]:
        yield pieces[start:end]
        start = end + 1
