"""HTML. The parser only tells where things are, so that all else stays as it was written."""

import html
from collections import Counter
from collections.abc import Iterator
from functools import partial
from html.parser import HTMLParser
from itertools import groupby, pairwise
from pathlib import Path
from typing import NamedTuple

import regex

from toushi.documents.charsets import read_page
from toushi.documents.inline import Inline, Markup
from toushi.documents.splicing import Passage, TextDocument, join_items
from toushi.documents.wrapping import replace_line_break

CODE = {"code", "kbd", "samp", "tt", "var"}
_VERBATIM = CODE | {"math", "pre", "script", "style", "svg", "textarea"}
_VOID = {
    "area", "base", "br", "col", "embed", "hr", "img", "input", "link", "meta", "source", "track",
    "wbr",
}  # fmt: skip
_INLINE = CODE | {
    "a", "abbr", "b", "bdi", "bdo", "big", "br", "cite", "data", "del", "dfn", "em", "font", "i",
    "img", "input", "ins", "mark", "math", "q", "s", "small", "span", "strike", "strong", "sub",
    "sup", "svg", "time", "u", "wbr",
}  # fmt: skip
_MAY_STAY_OPEN = {"dd", "dt", "li", "option", "p", "td", "th", "tr"}
_SPACES = regex.compile(r"[ \t\r\n\f]+")


class _Token(NamedTuple):
    start: int
    kind: str  # that of a Markup, "text" or "block"
    name: str = ""


class _Tokenizer(HTMLParser):
    """An element that is not to be translated is one token, with all that is in it."""

    def __init__(self, source: str) -> None:
        super().__init__()
        self.line_starts = [0, *(found.end() for found in regex.finditer("\n", source))]
        self.tokens: list[_Token] = []
        self.skipped: list[str] = []
        self.skipped_counts: Counter[str] = Counter()
        self.feed(source)
        # What is left is a tag or a comment that never ends, or the last words. `close()` would
        # search it again from each "<", where a browser takes it all for that tag.
        if self.rawdata:
            self.add_token("block" if ">" in self.rawdata else "text")

    def close_skipped(self, depth: int) -> None:
        """Close the skipped elements until `depth` of them are left open."""
        self.skipped_counts.subtract(self.skipped[depth:])
        del self.skipped[depth:]

    def add_token(self, kind: str, name: str = "") -> None:
        continues_text = kind == "text" and self.tokens and self.tokens[-1].kind == "text"
        if self.skipped or continues_text:
            return
        if name and name not in _INLINE:
            kind = "block"
        line, column = self.getpos()
        self.tokens.append(_Token(self.line_starts[line - 1] + column, kind, name))

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        values = {name: (value or "").lower() for name, value in attrs}
        unwanted = (
            values.get("translate") == "no" or "notranslate" in values.get("class", "").split()
        )
        skips = tag not in _VOID and (tag in _VERBATIM or unwanted)
        if self.skipped[-1:] == [tag] and tag in _MAY_STAY_OPEN:
            self.close_skipped(len(self.skipped) - 1)
        if self.skipped[:1] == ["p"] and tag not in _INLINE:
            self.close_skipped(0)
        self.add_token("alone" if skips or tag in _VOID else "open", tag)
        if tag not in _VOID and (skips or self.skipped):
            self.skipped.append(tag)
            self.skipped_counts[tag] += 1

    def handle_endtag(self, tag: str) -> None:
        count = self.skipped_counts[tag]
        if not count and tag not in _INLINE and _MAY_STAY_OPEN & {*self.skipped[:1]}:
            self.close_skipped(0)  # its parent ends
        self.add_token("close", tag)
        while count and self.skipped_counts[tag] == count:
            self.close_skipped(len(self.skipped) - 1)

    def handle_startendtag(self, tag: str, attrs: object) -> None:
        self.add_token("alone", tag)

    def handle_data(self, data: str) -> None:
        self.add_token("text")

    def handle_comment(self, data: str) -> None:
        self.add_token("alone")

    def handle_decl(self, decl: str) -> None:
        self.add_token("block")

    def parse_html_declaration(self, i: int) -> int:
        """As in a browser, <![endif]--> and the like end at the next ">"."""
        if self.rawdata.startswith("<![", i) and not self.rawdata.startswith("<![CDATA[", i):
            return self.parse_bogus_comment(i)
        return super().parse_html_declaration(i)

    handle_pi = unknown_decl = handle_decl  # type: ignore[assignment]


def read(path: Path, encoding: str | None = None) -> TextDocument:
    source, mark = read_page(path, encoding)
    return TextDocument(source, find_passages(source), mark)


def find_passages(source: str) -> Iterator[Passage]:
    tokens = pairwise([*_Tokenizer(source).tokens, _Token(len(source), "block")])
    stretches = [(token, source[token.start : following.start]) for token, following in tokens]
    for is_block, group in groupby(stretches, lambda stretch: stretch[0].kind == "block"):
        if not is_block:
            for run in _split_menus([*group]):
                yield _make_passage(run)


def _split_menus(run: list[tuple[_Token, str]]) -> Iterator[list[tuple[_Token, str]]]:
    """Split a run after each link if it has no words outside its elements, as in a menu."""
    parts: list[list[tuple[_Token, str]]] = [[]]
    depth = 0
    for token, raw in run:
        if depth == 0 and token.kind == "text" and any(map(str.isalpha, html.unescape(raw))):
            yield run
            return
        parts[-1].append((token, raw))
        depth = max(depth + {"open": 1, "close": -1}.get(token.kind, 0), 0)
        if depth == 0 and (token.kind == "close" and token.name == "a"):
            parts.append([])
    yield from filter(None, parts)


def _make_passage(run: list[tuple[_Token, str]]) -> Passage:
    start = run[0][0].start
    whole = "".join(raw for _, raw in run)
    items: list[str | Markup] = []
    for number, (token, raw) in enumerate(run):
        if token.kind != "text":
            items.append(Markup(token.kind, raw, token.name))  # type: ignore[arg-type]
            continue
        raw = raw.lstrip() if number == 0 else raw
        raw = raw.rstrip() if number == len(run) - 1 else raw
        items.append(html.unescape(_SPACES.sub(_collapse_space, raw)))
    first = start + len(whole) - len(whole.lstrip())
    last = start + len(whole.rstrip())
    return Passage(first, last, Inline(items), partial(join_items, escape=_escape))


def _collapse_space(found: regex.Match[str]) -> str:
    before = found.string[found.start() - 1 : found.start()]
    after = found.string[found.end() : found.end() + 1]
    return replace_line_break(before, after) if "\n" in found[0] else " "


def _escape(text: str) -> str:
    return html.escape(text, quote=False)
