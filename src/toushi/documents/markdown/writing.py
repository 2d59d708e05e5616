"""Write a translation as Markdown that has exactly the source's markup.

The same marks can mean something else among other words: `**旧****红**` is not two bold words.
So each way of writing is parsed again, from the plainest on, and the first that is right is used.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate, groupby, pairwise
from typing import NamedTuple

import regex

from toushi.documents.html.pieces import Group, Piece
from toushi.documents.markdown.locating import BlockKind
from toushi.documents.markdown.scanning import scan_inline
from toushi.documents.markdown.syntax import Environment, parse_blocks
from toushi.documents.splicing import Items, Parts, join_items

Form = Sequence[str | Piece]

_EMPHASIS = {"*em": "em", "*strong": "strong", "*s": "s"}
_ESCAPES = {ord(mark): f"\\{mark}" for mark in "\\`*_[]<~${&"}
_LOOKS_ESCAPED = regex.compile(r"\\(?![\w\s])|\\_|&#?\w+;")
_LINE_BREAK = regex.compile(r"[\r\n]\s*")
_ADDRESS = regex.compile(r"((?:https?://|www\.)[^\x00- \x7f-\U0010ffff<>\[\]*`|]+)")
_STARTS_A_BLOCK = regex.compile(r"^\d+(?=[.)])|^(?=[-+#>=:!?|])")
_ENDS_A_HEADING = regex.compile(r"(?<= )(?=#+$)")
_LETTER = regex.compile(r"[^\s\p{P}]")
_INVISIBLE_START = Piece("space", 0, 0, text="&#32;")


class Setting(NamedTuple):
    view: str  # the file, without the marks of quotations and lists
    environment: Environment
    kind: BlockKind
    is_whole: bool  # if not, a stray mark could find a partner in the rest of its block
    words: str  # the source's
    spellings: Mapping[int, str]  # such as "&lt;" and "\*", which other parsers may need


def find_spellings(view: str, words: Group) -> dict[int, str]:
    specials = (piece for piece in words if piece.name == "*special" and len(piece.text) == 1)
    return {
        ord(piece.text): view[piece.start : piece.end]
        for piece in specials
        if not piece.text.isalnum() and piece.text not in " !\"',-.:;?"
    }


def write_title(quotes: str, items: Items) -> str:
    text = " ".join(join_items(items).split())
    return regex.sub(rf"[\\|{regex.escape(quotes)}]|&(?=#?\w+;)", r"\\\g<0>", text)


def write_text(setting: Setting, before: Group, after: Group, items: Items) -> Parts | None:
    """Return None if no way of writing keeps the markup."""
    plain = [*before, *_tidy_words(items), *after]
    for form in _list_forms(plain, setting):
        if _parses_as_meant(form, setting):
            return [x if isinstance(x, str) else x.text or slice(x.start, x.end) for x in form]
    return None


def _tidy_words(items: Items) -> Form:
    """Join neighbouring texts, and remove the spaces and line breaks that Markdown would read."""
    form: list[str | Piece] = []
    for is_text, same in groupby(items, lambda item: isinstance(item, str)):
        run = [item if isinstance(item, str) else item.value for item in same]
        form += [_LINE_BREAK.sub(" ", "".join(run))] if is_text else run
    for index, part in enumerate(form):
        if isinstance(part, str):
            part = part.lstrip(" \t") if _starts_line(form, index) else part
            ends_line = index == len(form) - 1 or _is_named(form[index + 1], "*hardbreak")
            form[index] = part.rstrip(" \t") if ends_line else part
    return [part for part in form if part]


def _starts_line(form: Form, index: int) -> bool:
    return index == 0 or _is_named(form[index - 1], "*hardbreak")


def _is_named(part: str | Piece, name: str) -> bool:
    return isinstance(part, Piece) and part.name == name


def _list_forms(plain: Form, setting: Setting) -> Iterator[Form]:
    fullness = (False, True) if setting.is_whole else (True,)
    for is_full in fullness:
        yield _escape_texts(plain, setting, is_full)
        yield _escape_texts(_add_spaces(plain, setting.view), setting, is_full)
    with_html = [_to_html(part) if isinstance(part, Piece) else part for part in plain]
    for is_full in fullness:
        yield _escape_texts(_add_spaces(with_html, setting.view), setting, is_full)
    # Some markup, such as a comment, would make its line a block of another kind.
    yield [_INVISIBLE_START, *_escape_texts(_add_spaces(with_html, setting.view), setting, True)]


def _escape_texts(form: Form, setting: Setting, is_full: bool) -> Form:
    escaped = [*form]
    for index, part in enumerate(form):
        if isinstance(part, str):
            text = _escape_marks(part, setting, is_full)
            if is_full and _starts_line(form, index) and setting.kind == "paragraph":
                text = _STARTS_A_BLOCK.sub(r"\g<0>\\", text, count=1)
            if is_full and setting.kind == "heading":
                text = _ENDS_A_HEADING.sub(r"\\", text)
            if text.endswith("!") and index + 1 < len(form) and _is_named(form[index + 1], "*link"):
                text = text[:-1] + "\\!"  # or the link would be a picture
            escaped[index] = text
    return escaped


def _escape_marks(text: str, setting: Setting, is_full: bool) -> str:
    """A bare address takes no backslashes. It runs on to the next space, so it needs one."""
    spellings = {**({ord("|"): "\\|"} if setting.kind == "cell" else {}), **setting.spellings}
    escapes = _ESCAPES | spellings if is_full or _LOOKS_ESCAPED.search(text) else spellings
    parts = _ADDRESS.split(text)
    for index, part in enumerate(parts):
        if index % 2 == 0:
            parts[index] = part.translate(escapes)
        else:
            following = parts[index + 1][:1]
            runs_on = not following.isascii() and part + following not in setting.words
            parts[index] = part.translate(spellings) + " " * runs_on
    return "".join(parts)


def _add_spaces(form: Form, view: str) -> Form:
    """Put a space where marks would not be read: `_` beside a letter, `**` beside `**`."""
    spaced = [*form[:1]]
    for left, right in pairwise(form):
        spaced += [" ", right] if _need_space(left, right, view) else [right]
    return spaced


def _need_space(left: str | Piece, right: str | Piece, view: str) -> bool:
    closes = isinstance(left, Piece) and left.name in _EMPHASIS and left.kind == "close"
    opens = isinstance(right, Piece) and right.name in _EMPHASIS and right.kind == "open"
    if isinstance(left, str):
        return opens and bool(_LETTER.match(left[-1]))
    if isinstance(right, str):
        is_price = left.name == "*formula" and right[0].isdigit()
        return is_price or (closes and bool(_LETTER.match(right)))
    return (closes and opens) or view[left.end - 1] + view[right.start] in ("``", "$$")


def _to_html(piece: Piece) -> Piece:
    if piece.name == "*hardbreak":
        return piece._replace(name="br", text="<br>")
    if tag := _EMPHASIS.get(piece.name):
        return piece._replace(name=tag, text=f"<{tag}>" if piece.kind == "open" else f"</{tag}>")
    return piece


def _parses_as_meant(form: Form, setting: Setting) -> bool:
    """Tell whether the parser finds each markup in its place, and none in the words."""
    form = [part for part in form if not _is_named(part, "*description")]
    texts = [part if isinstance(part, str) else _spell(part, setting.view) for part in form]
    text = "".join(texts)
    pieces = scan_inline(text, 0, len(text), setting.environment)
    found = {piece.start: piece for piece in pieces if piece.kind not in ("text", "space")}
    places = pairwise(accumulate(map(len, texts), initial=0))
    for part, (start, end) in zip(form, places, strict=True):
        if isinstance(part, str) or part.kind == "space":
            if not found.keys().isdisjoint(range(start, end)):
                return False
        elif start not in found or not _is_same_markup(part, found[start]):
            return False
    return _is_one_block(text, setting)


def _is_same_markup(meant: Piece, found: Piece) -> bool:
    is_markdown = meant.name.startswith("*")  # HTML means the same wherever it stands
    return not is_markdown or (found.kind, found.name) == (meant.kind, meant.name)


def _spell(piece: Piece, view: str) -> str:
    return piece.text or regex.sub(r"\n +", "\n", view[piece.start : piece.end])


def _is_one_block(text: str, setting: Setting) -> bool:
    if text != text.strip(" \n"):  # a line break counts only between two lines
        return False
    if setting.kind not in ("paragraph", "heading"):
        return True
    line = f"# {text}" if setting.kind == "heading" else text
    tokens = parse_blocks(line, {"path": setting.environment["path"]})
    types = [f"{setting.kind}_open", "inline", f"{setting.kind}_close"]
    return [token.type for token in tokens] == types and tokens[1].content.strip() == text.strip()
