"""Turn a block's inline Markdown into pieces."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence

import regex
from markdown_it.token import Token

from toushi.documents.html.pieces import Kind, Piece
from toushi.documents.markdown.syntax import Environment, parse_inline
from toushi.documents.wrapping import replace_line_break

_WORDS = regex.compile(r"(\s*+)(.*\S)?(\s*)", regex.DOTALL)


def scan_inline(view: str, start: int, end: int, environment: Environment) -> Iterator[Piece]:
    """Yield the pieces of a range of `view`, with no gaps. Each tag of HTML is a piece alone."""
    done = start
    tokens = iter(parse_inline(view[start:end], environment))
    for token in tokens:
        last = token
        if token.markup == "autolink":  # its text is its address
            _, last = next(tokens), next(tokens)
        first = done
        done = start + last.meta["end"] if "end" in last.meta else done + _measure_token(token)
        if token.type == "image":  # its text is its description
            yield Piece("alone", first, done, "*image", token.content)
        else:
            yield from _make_pieces(token, view, first, min(done, end))


def _measure_token(token: Token) -> int:
    """Return how many characters of the file an inline token takes."""
    if token.type in ("text", "html_inline"):
        return len(token.content)
    return len("[" if token.type == "link_open" else token.markup)


def _make_pieces(token: Token, view: str, start: int, end: int) -> Iterator[Piece]:
    if token.type == "text":
        words = _WORDS.match(view, start, end)
        for group in (1, 2, 3):
            if words[group]:
                shown = words[group].replace("\N{SOFT HYPHEN}", "")
                first, last = words.span(group)
                yield Piece("text" if group == 2 else "space", first, last, text=shown)
    elif token.type == "softbreak":
        space = replace_line_break(view[start - 1 : start], view[end : end + 1])
        yield Piece("space", start, end, text=space)
    elif token.type == "text_special":
        shown = token.content.replace("\N{SOFT HYPHEN}", "")
        yield Piece("space" if shown.isspace() else "text", start, end, "*special", shown)
    elif token.nesting and token.markup != "autolink":
        name = token.type.partition("_")[0]
        yield Piece("open" if token.nesting > 0 else "close", start, end, f"*{name}")
    else:
        kind: Kind = "aside" if token.type in ("hardbreak", "mark") else "alone"
        yield Piece(kind, start, end, f"*{token.markup if token.nesting else token.type}")


def blank_markdown(view: str, pieces: Sequence[Piece]) -> str:
    """Return the text of these pieces with only its HTML. All the rest becomes letters."""
    return "".join(
        view[piece.start : piece.end] if is_html(piece) else "x" * (piece.end - piece.start)
        for piece in pieces
    )


def is_html(piece: Piece) -> bool:
    return piece.name == "*html_inline"


def merge_html(pieces: Sequence[Piece], html_pieces: Sequence[Piece]) -> Iterator[Piece]:
    """Take each tag as HTML reads it. Markdown stays text only where HTML has text.

    The places of `html_pieces` count from the first of `pieces`.
    """
    offset = pieces[0].start
    starts = [offset + piece.start for piece in html_pieces]
    for piece in pieces:
        other = html_pieces[bisect_right(starts, piece.start) - 1]
        if is_html(piece) and offset + other.start == piece.start:
            yield Piece(other.kind, piece.start, max(piece.end, offset + other.end), other.name)
        elif other.kind in ("boundary", "dropped"):
            yield Piece(other.kind, piece.start, piece.end)
        else:
            yield piece


def complete_markup(view: str, pieces: Iterable[Piece]) -> list[Piece]:
    """Give links and pictures all that must go with them. Markup with `text` is written as that."""
    completed: list[Piece] = []
    label_start = 0
    for piece in pieces:
        last = completed[-1] if completed else piece
        takes_attributes = last.kind != "open" and last.name in ("*link", "*image", "*code_inline")
        if takes_attributes and piece.name == "*mark":  # [text](address){.class}
            text = last.text and last.text + view[piece.start : piece.end]
            completed[-1] = last._replace(end=piece.end, text=text)
        elif piece.name == "*link" and piece.kind == "close":
            completed.append(spell_out_label(view, label_start, piece))
        else:
            label_start = piece.end if piece.name == "*link" else label_start
            completed.append(piece._replace(text="") if piece.name == "*image" else piece)
    return completed


def spell_out_label(view: str, label_start: int, closing: Piece) -> Piece:
    """In [words] and [words][], the words name the address, so their translation needs them."""
    if view[closing.start : closing.end] not in ("]", "][]"):
        return closing
    return closing._replace(text=f"][{' '.join(view[label_start : closing.start].split())}]")
