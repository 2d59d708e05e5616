"""Markdown: CommonMark, with GitHub's tables. Code, addresses and front matter stay."""

from array import array
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

import regex
from markdown_it import MarkdownIt, rules_inline
from markdown_it.token import Token

from toushi.documents.html.passages import make_text_passages
from toushi.documents.html.scanning import scan_html
from toushi.documents.inline import Inline, Markup
from toushi.documents.limits import MAX_MARKDOWN_TOKENS
from toushi.documents.splicing import (
    LINE,
    Items,
    Passage,
    TextDocument,
    join_items,
    read_text_document,
)
from toushi.documents.wrapping import replace_line_break
from toushi.errors import InputError

_FRONT_MATTER = regex.compile(r"(---|\+\+\+)\r?\n(?:[\w\"#].*\n)(?:.*\n)*?\1\r?\n")
# No part of CommonMark, but common. Each stops at the next opening, and so searches text only once.
_EXTENSION = regex.compile(
    r"\[\^[^\[\]\s]+\]:?|\A\[[ xX]\] |\[![A-Z]+\]\n? *|\{#[\w-]+\}|"  # note, task, alert, anchor
    r"\$\$[^$]+\$\$|\$(?! )[^$\n]+(?<! )\$(?!\d)|"  # formulas
    r"\\\[(?=(?:(?!\\\[)[^\]=^_])*+[=^_])(?:(?!\\[\[\]])[^\]])++\\\]|"
    r"(?:(?:\A|\n) *(?:(?::::|!!!|\?\?\?).*|\{%.*%\}(?= *(?:\n|\Z))))+\n? *|"  # directives
    r"\{%(?:(?!\{%|%\}).)*+%\}"
)
_STARTS_A_BLOCK = regex.compile(r"^(\d*)((?<=\d)[.)](?= )|(?<!\d)(?:[-+](?= )|[#>=~]))")
_CLOSING_TAG = regex.compile(r"</(\w+)>")
_SPECIAL = "\\`*_[]<~"
_RULES = {
    "backticks": rules_inline.backtick,
    **{
        name: getattr(rules_inline, name)
        for name in ("link", "image", "autolink", "newline", "escape")
    },
}


def read(path: Path, encoding: str | None = None) -> TextDocument:
    return read_text_document(path, partial(_find_passages, path), encoding)


@cache
def _make_parser() -> MarkdownIt:
    """Return a parser whose inline tokens record where they end, if their length does not tell."""

    def record_end(rule: Callable[[Any, bool], bool], state: Any, silent: bool) -> bool:
        count = len(state.tokens)
        matched = rule(state, silent)
        if len(state.tokens) > count:
            state.tokens[-1].meta["end"] = state.pos
        return matched

    parser = MarkdownIt().enable(["table", "strikethrough"]).disable("text_join")
    # A table asks the rules for "blockquote" before each of its rows.
    parser.block.ruler.before("table", "limit", _check_token_count, {"alt": ["blockquote"]})
    parser.inline.ruler.before("text", "extension", partial(record_end, _parse_extension))
    for name, rule in _RULES.items():
        parser.inline.ruler.at(name, partial(record_end, rule))
    return parser


def _check_token_count(state: Any, line: int, end: int, silent: bool) -> bool:
    """Raise at the limit. As a rule of the parser, it never matches."""
    if len(state.tokens) > MAX_MARKDOWN_TOKENS:
        raise InputError(
            "markdown-too-many-blocks",
            "{path} is over the limit of about {limit:,} blocks and table cells. Split it.",
            path=state.env["path"],
            limit=MAX_MARKDOWN_TOKENS // 4,
        )
    return False


def _parse_extension(state: Any, silent: bool) -> bool:
    if found := _EXTENSION.match(state.src, state.pos, state.posMax):
        if not silent:
            state.push("extension", "", 0)
        state.pos = found.end()
    return bool(found)


def _find_passages(path: Path, source: str) -> Iterator[Passage]:
    front_matter = _FRONT_MATTER.match(source)
    skipped = front_matter.end() if front_matter else 0
    starts = [line.start() for line in LINE.finditer(source, skipped)] + [len(source)]
    references: dict[str, Any] = {"path": path}
    done = 0
    in_cell = False
    for token in _make_parser().parse(source[skipped:], references):
        if token.map and token.type in ("inline", "html_block") and token.content.strip():
            start = max(done, starts[token.map[0]])
            end = starts[token.map[1]]
            if token.type == "html_block":
                passages = _find_html_passages(source[start:end]) if token.level == 0 else ()
                yield from (x._replace(start=start + x.start, end=start + x.end) for x in passages)
            elif places := _locate_characters(token.content, source, start, end, in_cell):
                inline = Inline(_read_items(token, source, places))
                done = places[-1]
                render = partial(_render, inline, references, in_cell)
                yield Passage(places[0], done, inline, render)
        in_cell = token.type in ("th_open", "td_open")


def _find_html_passages(block: str) -> Iterator[Passage]:
    def render(write: Callable[[Items], Any], items: Items) -> str:
        return "".join(part if isinstance(part, str) else block[part] for part in write(items))

    for passage in make_text_passages(scan_html(block).pieces):
        yield passage._replace(render=partial(render, passage.render))


def _locate_characters(
    content: str, source: str, start: int, end: int, in_cell: bool
) -> Sequence[int]:
    """Return where each character of `content` is in the file, and where the last one ends.

    The parser has removed marks such as "> " from `content`.
    """
    places = array("i")
    for line in content.split("\n"):
        words = line.lstrip()
        written = words.replace("|", "\\|") if in_cell else words
        line_end = end if in_cell or start >= end else LINE.match(source, start).end()
        # From the right, since a list's "1." may be followed by another; cells share a line.
        find = source.find if in_cell else source.rfind
        first = find(written, start, line_end)
        if first < 0:
            return []
        places.extend([first] * (len(line) - len(words)))
        kept = (n for n in range(len(written) + 1) if not (in_cell and written[n : n + 1] == "|"))
        places.extend(first + n for n in kept)
        start = line_end
    return places


def _read_items(block: Token, source: str, places: Sequence[int]) -> Iterator[str | Markup]:
    """Yield the text and the markup of a block. Markup keeps the form that the file has."""
    content = block.content
    done = 0
    verbatim: tuple[str, int] | None = None  # the token that will end it, and where it began
    opened = 0
    last_closings = {found[1]: found.start() for found in _CLOSING_TAG.finditer(content)}
    for token in block.children or ():
        start = done
        done = token.meta.get("end", start + _measure_token(token))
        raw = source[places[start] : places[min(done, len(content))]]
        tag = regex.match(r"<(/?)(\w+)", raw) if token.type == "html_inline" else None
        if verbatim:
            if verbatim[0] in (token.type, raw.lower()):
                yield Markup("alone", source[places[verbatim[1]] : places[done]])
                verbatim = None
        elif token.type == "link_open" and token.markup == "autolink":
            verbatim = "link_close", start
        elif (
            tag
            and not tag[1]
            and tag[2].lower() in ("code", "kbd", "samp", "tt", "var")
            and last_closings.get(tag[2], -1) >= done
        ):
            verbatim = f"</{tag[2].lower()}>", start
        elif token.type == "text" or (token.info == "escape" and token.content == token.markup):
            yield token.content
        elif token.type == "softbreak":
            yield replace_line_break(content[start - 1 : start], content[done : done + 1])
        elif tag:
            yield Markup("close" if tag[1] else "open", raw, tag[2].lower())
        elif token.type == "link_close" and raw in ("]", "][]"):  # its text names its address
            yield Markup("close", f"][{content[opened:start]}]", "link")
        elif token.nesting:
            opened = done if token.type == "link_open" else opened
            yield Markup("open" if token.nesting > 0 else "close", raw, token.type.split("_")[0])
        elif token.type == "text_special" and token.info == "entity" and token.content.isalpha():
            yield token.content
        else:
            yield Markup("alone", raw)


def _measure_token(token: Token) -> int:
    """Return how many characters of the file an inline token takes."""
    if token.type in ("text", "html_inline"):
        return len(token.content)
    return len("[" if token.type == "link_open" else token.markup)


def _render(inline: Inline, references: dict[str, Any], in_cell: bool, items: Items) -> str:
    """Write a translation, with spaces and backslashes only where it would parse another way."""

    def parse_structure(text: str) -> list[str]:
        tokens = _make_parser().parseInline(text, references)[0].children or ()
        return sorted(token.type for token in tokens if not token.type.startswith("text"))

    lightly = partial(_escape, "|" if in_cell else "")
    fully = partial(_escape, _SPECIAL + "|" if in_cell else _SPECIAL)
    expected = parse_structure(join_items(inline.parse(inline.text), fully))
    forms = items, _space_emphasis(items)
    attempts = (join_items(form, escape) for escape in (lightly, fully) for form in forms)
    text = next((x for x in attempts if parse_structure(x) == expected), join_items(items, fully))
    text = text.strip(" ")
    starts_with_words = isinstance(items[0], str) and not in_cell
    return _STARTS_A_BLOCK.sub(r"\1\\\2", text) if starts_with_words else text


def _escape(marks: str, text: str) -> str:
    return text.translate({ord(mark): f"\\{mark}" for mark in marks})


def _space_emphasis(items: Items) -> Items:
    """Put spaces around emphasis: _ fails between Chinese characters, ** beside punctuation."""
    spaced: list[str | Markup] = []
    for before, item, after in zip(["", *items], items, [*items[1:], ""], strict=False):
        kind = item.kind if isinstance(item, Markup) and item.name in ("em", "strong", "s") else ""
        if kind == "open" and isinstance(before, str) and before[-1:].isalnum():
            spaced.append(" ")
        spaced.append(item)
        if kind == "close" and isinstance(after, str) and after[:1].isalnum():
            spaced.append(" ")
    return spaced
