"""Turn HTML into pieces. The tokens say where each is, and the tree says what it is part of."""

import html
from collections.abc import Iterator
from typing import Literal, NamedTuple

import regex
import turbohtml
from turbohtml import Element, Namespace, Token, TokenType

from toushi.documents.html.pieces import Kind, Piece
from toushi.documents.html.tree import locate_value, parse_page, prepare_page
from toushi.documents.wrapping import replace_line_break

_BLOCKS = {
    "address", "area", "article", "aside", "base", "blockquote", "body", "caption", "center",
    "col", "colgroup", "dd", "details", "dialog", "dir", "div", "dl", "dt", "fieldset",
    "figcaption", "figure", "footer", "form", "frame", "frameset", "h1", "h2", "h3", "h4", "h5",
    "h6", "head", "header", "hgroup", "hr", "html", "legend", "li", "listing", "main", "menu",
    "nav", "noframes", "noscript", "ol", "optgroup", "option", "p", "plaintext", "pre", "search",
    "section", "summary", "table", "tbody", "td", "tfoot", "th", "thead", "title", "tr", "ul",
    "xmp",
}  # fmt: skip
_CODE = {"code", "kbd", "samp", "tt", "var"}
_INLINE = _CODE | {
    "a", "abbr", "acronym", "b", "bdi", "bdo", "big", "button", "cite", "data", "del", "dfn", "em",
    "font", "i", "ins", "label", "mark", "nobr", "q", "s", "small", "span", "strike", "strong",
    "sub", "sup", "time", "u",
}  # fmt: skip
_VOID = {
    "area", "base", "br", "col", "embed", "frame", "hr", "img", "input", "link", "meta", "param",
    "source", "track", "wbr",
}  # fmt: skip
_KEPT = _CODE | {
    "iframe", "listing", "math", "metadata", "noembed", "noframes", "plaintext", "pre", "script",
    "style", "textarea", "xmp",
}  # fmt: skip
# Each is one thing in its sentence. Any text in it is translated by itself.
_EMBEDDED = {"audio", "canvas", "datalist", "object", "select", "svg", "template", "video"}
_ASIDES = {"br", "datalist", "link", "meta", "script", "style", "template"}
_INLINE_SVG = {"a", "svg", "textpath", "tspan"}

_SEEN_ATTRIBUTES = {
    "abbr", "alt", "aria-description", "aria-label", "aria-placeholder", "aria-roledescription",
    "aria-valuetext", "label", "placeholder", "summary", "title",
}  # fmt: skip
_SEEN_META = regex.compile(r"(?i)keywords|(og:|twitter:)?(description|title|image:alt)")
_CONDITION = regex.compile(r"\[(if|endif)\b")
# A template's code: {{ name }} is a word, and statements must stay in their order.
_TEMPLATE = regex.compile(
    r"(?P<word>\{\{(?>.*?(?=\{\{|\}\}))\}\}+|</>)"
    r"|\{%(?>.*?(?=\{%|%\}))%\}|<%(?>.*?(?=<%|%>))%>|<[#@]\w[^<>]*+>",
    regex.DOTALL,
)
_EDGE = regex.compile(r"(?:\s++|&nbsp;)*+")
_LAST_EDGE = regex.compile(r"(?r)(?:\s++|&nbsp;)*+")
_SPACES = regex.compile(r"[ \t\r\n\f]{2,}|[\t\r\n\f]")
_UNFINISHED_TAG = regex.compile(r"</?[a-zA-Z]")

KEPT_TEXT = "#kept"  # the name of a piece of text that is not translated
State = Literal["text", "marked", "kept", "unclosed code", "reading"]


class _Tag(NamedTuple):
    kind: Kind
    end: int | None  # of the whole element, if that is one piece
    state: State  # of the text after it


class Scan(NamedTuple):
    pieces: Iterator[Piece]  # in order, and with no gaps
    attributes: list[slice]  # the values that a reader sees


def scan_html(source: str) -> Scan:
    tags: dict[int, _Tag] = {}
    attributes: list[slice] = []
    for element, outer, inner in _walk_elements(source):
        _record_tags(tags, element, outer, inner)
        if "text" in (outer, inner) and inner not in ("marked", "reading"):
            places = (locate_value(source, element, name) for name in _name_seen_values(element))
            attributes += filter(None, places)
    return Scan(_read_pieces(prepare_page(source), tags), attributes)


def _walk_elements(source: str) -> Iterator[tuple[Element, State, State]]:
    """Yield each element that the file has a tag for, with the states outside and inside it."""
    path: list[tuple[Element, State]] = []
    for element in parse_page(source).iter_elements():
        parent = element.parent
        if isinstance(parent, turbohtml.DocumentFragment):  # a template's content
            parent = parent.parent
        while path and path[-1][0] != parent:
            path.pop()
        outer = path[-1][1] if path else "text"
        inner = _find_state(element, outer)
        path.append((element, inner))
        if element.source_location:
            yield element, outer, inner


def _find_state(element: Element, outer: State) -> State:
    """Decide what the text in an element is."""
    translate = (element.attr("translate") or "").lower()
    if translate == "no" or "notranslate" in (element.attr("class") or "").lower().split():
        return outer if outer == "reading" else "marked"
    if translate == "yes":
        return "text"
    if outer == "unclosed code" and element.tag in _BLOCKS:
        outer = "text"
    if element.tag in _CODE and outer == "text":
        # A browser goes on with an unclosed <code> in all later paragraphs, but those are prose.
        location = element.source_location
        return "text" if not location else "kept" if location.end_tag else "unclosed code"
    if element.tag in _KEPT or (outer == "unclosed code" and element.tag in _EMBEDDED):
        return "marked" if outer == "marked" else "kept"
    return "reading" if element.tag in ("rp", "rt", "rtc") and outer == "text" else outer


def _record_tags(tags: dict[int, _Tag], element: Element, outer: State, inner: State) -> None:
    """Add the element's start tag and end tag, by where they start."""
    assert element.source_location
    start_tag, end_tag, _ = element.source_location
    name = element.tag.lower()
    kinds: tuple[Kind, Kind] = "open", "close"
    end = None
    if inner == "reading" or (outer == "text" and name in ("rb", "ruby", "wbr")):
        kinds = "dropped", "dropped"
    elif outer != "text" or name in _BLOCKS or _is_shape(element):
        kinds = "boundary", "boundary"
    elif not end_tag and (name in _VOID or name not in _INLINE):  # such as <your-name>
        kinds = "aside" if name in _ASIDES else "alone", "alone"
    elif end_tag and (inner != "text" or name in _EMBEDDED):
        kinds, end = ("aside" if name in _ASIDES else "alone", "boundary"), end_tag.end_offset
    tags[start_tag.start_offset] = _Tag(kinds[0], end, outer if name in _VOID else inner)
    if end_tag:
        tags[end_tag.start_offset] = _Tag(kinds[1], None, outer)


def _is_shape(element: Element) -> bool:
    return element.namespace == Namespace.SVG and element.tag.lower() not in _INLINE_SVG


def _name_seen_values(element: Element) -> list[str]:
    if element.tag in ("link", "style"):  # whose title names a style sheet
        return []
    names = [name for name in element.attrs if name in _SEEN_ATTRIBUTES]
    is_button = (element.attr("type") or "").lower() in ("button", "reset", "submit")
    if element.tag == "input" and is_button:
        names.append("value")
    subject = element.attr("name") or element.attr("property") or ""
    if element.tag == "meta" and _SEEN_META.fullmatch(subject):
        names.append("content")
    return names


def _read_pieces(page: str, tags: dict[int, _Tag]) -> Iterator[Piece]:
    line_starts = [0, *(found.end() for found in regex.finditer("\n", page))]
    state: State = "text"
    done = 0
    for token in turbohtml.tokenize(page, capture_source=True, capture_attributes=False):
        if token.source:
            start = line_starts[token.line - 1] + token.col
            yield from read_text(page, done, start, state)
            done = start + len(token.source)
            kind, end, state = tags.get(start) or _Tag(_guess_kind(token, state), None, state)
            yield Piece(kind, start, end or done, token.tag or "")
    unfinished = _UNFINISHED_TAG.search(page, done)  # a browser shows none of it
    yield from read_text(page, done, unfinished.start() if unfinished else len(page), state)
    if unfinished:
        yield Piece("boundary", unfinished.start(), len(page))


def _guess_kind(token: Token, state: State) -> Kind:
    """Classify a token that is no element's tag: a comment, or a tag that the tree passed over."""
    if state == "reading":
        return "dropped"
    if state != "text" or token.tag in _BLOCKS or token.type == TokenType.DOCTYPE:
        return "boundary"
    if token.type == TokenType.END_TAG and token.tag in _INLINE:
        return "close"
    return "boundary" if _CONDITION.search(token.data or "") else "aside"


def read_text(source: str, start: int, end: int, state: State = "text") -> Iterator[Piece]:
    """Yield the pieces of the text between two tags, or of an attribute's value."""
    if state != "text":
        if start < end:
            name = KEPT_TEXT if state in ("marked", "kept") else ""
            yield Piece("dropped" if state == "reading" else "boundary", start, end, name)
        return
    for code in _TEMPLATE.finditer(source, start, end):
        yield from _read_words(source, start, code.start())
        yield Piece("alone" if code["word"] else "boundary", *code.span())
        start = code.end()
    yield from _read_words(source, start, end)


def _read_words(source: str, start: int, end: int) -> Iterator[Piece]:
    first = _EDGE.match(source, start, end).end()
    last = _LAST_EDGE.match(source, first, end).start()
    spans: list[tuple[Kind, int, int]] = [
        ("space", start, first),
        ("text", first, last),
        ("space", last, end),
    ]
    for kind, left, right in spans:
        if left < right:
            text = html.unescape(_SPACES.sub(_collapse_space, source[left:right]))
            yield Piece(kind, left, right, text=text.replace("\N{SOFT HYPHEN}", ""))


def _collapse_space(found: regex.Match[str]) -> str:
    before = found.string[found.start() - 1 : found.start()]
    after = found.string[found.end() : found.end() + 1]
    return replace_line_break(before, after) if "\n" in found[0] else " "
