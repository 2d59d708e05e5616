"""Make a segment of the pieces between two fixed ones, with as few tags as will keep its look.

Word cuts text into runs wherever it was edited, and puts bookmarks inside words. Each tag that
reaches the model costs quality, and one inside a word makes two words of it.
"""

from collections import deque
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from toushi.data.readers.xml import Element
from toushi.documents.inline import Inline
from toushi.documents.word.formats import cuts_word, mark_formats
from toushi.documents.word.pieces import Piece, get_attribute

_VISIBLE = ("text", "object", "note", "break")
_AUTOMATIC_BOOKMARKS = ("_GoBack", "_Hlk", "OLE_LINK")  # the last edit, and text that was copied


class Phrase(NamedTuple):
    before: list[Piece]
    inline: Inline
    after: list[Piece]
    properties: Element  # of the runs that are not inside a format's tags


def make_phrase(pieces: Sequence[Piece]) -> Phrase:
    """The pieces must have some letters."""
    pieces = [piece for piece in pieces if piece.text or piece.role != "text"]
    before, body, after = _move_marks_out(pieces)
    trailing = _peel_edges(body, before)
    items, properties = mark_formats([*body])
    return Phrase(before, Inline(items), trailing + after, properties)


def _move_marks_out(pieces: Sequence[Piece]) -> tuple[list[Piece], deque[Piece], list[Piece]]:
    """Move what is invisible to the edges. A range that cannot be a pair of tags only grows."""
    paired = _pair_ranges(pieces)
    visible = [index for index, piece in enumerate(pieces) if piece.role in _VISIBLE]
    before, body, after = [], deque[Piece](), []
    for index, piece in enumerate(pieces):
        if piece.role == "break" and body and body[-1].text[-1:].isalpha():
            body += [body[-1]._replace(steps=(), text=" "), piece]  # it parts two words
        elif piece.role not in ("start", "end", "mark") or index in paired:
            body.append(piece)
        elif index < visible[0] or (
            piece.role == "start" and index < visible[-1] and pieces[index + 1].name != piece.name
        ):
            before.append(piece)
        else:
            after.append(piece)
    return before, body, after


def _pair_ranges(pieces: Sequence[Piece]) -> set[int]:
    """Return the indexes of the ranges' ends that are around whole words, and nest well."""
    shown = [piece.text or "\ufffc" * (piece.role in _VISIBLE) for piece in pieces]
    text, offsets = "".join(shown), [0, *accumulate(map(len, shown))]
    opened: list[int] = []
    paired = set()
    for index, piece in enumerate(pieces):
        is_usable = not cuts_word(text[offsets[index] - 1 : offsets[index] + 1])
        if piece.role == "open" or (
            piece.role == "start" and is_usable and not _is_automatic(piece)
        ):
            opened.append(index)
        elif piece.role == "close":
            while pieces[opened.pop()].role != "open":
                pass
        elif piece.role == "end" and opened and pieces[opened[-1]].name == piece.name:
            start = opened.pop()
            if is_usable and offsets[start] < offsets[index]:
                paired |= {start, index}
    return paired


def _is_automatic(start: Piece) -> bool:
    return get_attribute(start.steps[0].element, "name").startswith(_AUTOMATIC_BOOKMARKS)


def _peel_edges(body: deque[Piece], before: list[Piece]) -> list[Piece]:
    """Take off spaces, breaks, final notes and pairs around it all. Return those of the end."""
    trailing = []
    while True:
        first, last = body[0], body[-1]
        if first.text[:1].isspace():
            rest = body.popleft().text.lstrip()
            before.append(first._replace(steps=(), text=first.text.removesuffix(rest)))
            body.extendleft([first._replace(text=rest)] if rest else [])
        elif last.text[-1:].isspace():
            rest = body.pop().text.rstrip()
            trailing.append(last._replace(steps=(), text=last.text.removeprefix(rest)))
            body.extend([last._replace(text=rest)] if rest else [])
        elif first.role == "break":
            before.append(body.popleft())
        elif last.role in ("note", "break"):
            trailing.append(body.pop())
        elif first.role in ("open", "start") and first.name == last.name:
            before.append(body.popleft())
            trailing.append(body.pop())
        else:
            return trailing[::-1]
