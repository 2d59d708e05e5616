"""Markdown: CommonMark, with GitHub's tables. Code, addresses and front matter stay."""

from array import array
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

import regex
from markdown_it import MarkdownIt, rules_inline
from markdown_it.token import Token

from toushi.documents import html
from toushi.documents.inline import Inline, Markup
from toushi.documents.limits import MAX_MARKDOWN_TOKENS
from toushi.documents.splicing import LINE, Items, Passage, TextDocument, rendered, spliced
from toushi.documents.wrapping import in_place_of_a_break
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
    return spliced(path, partial(_passages, path), encoding)


@cache
def _parser() -> MarkdownIt:
    """One whose inline tokens know where they end, if their length does not tell."""

    def noting_the_end(rule: Callable[[Any, bool], bool], state: Any, silent: bool) -> bool:
        count, matched = len(state.tokens), rule(state, silent)
        if len(state.tokens) > count:
            state.tokens[-1].meta["end"] = state.pos
        return matched

    parser = MarkdownIt().enable(["table", "strikethrough"]).disable("text_join")
    # A table asks the rules for "blockquote" before each of its rows.
    parser.block.ruler.before("table", "limit", _check_token_count, {"alt": ["blockquote"]})
    parser.inline.ruler.before("text", "extension", partial(noting_the_end, _extension))
    for name, rule in _RULES.items():
        parser.inline.ruler.at(name, partial(noting_the_end, rule))
    return parser


def _check_token_count(state: Any, line: int, end: int, silent: bool) -> bool:
    """Raise at the limit. As a rule of the parser, it never matches."""
    if len(state.tokens) > MAX_MARKDOWN_TOKENS:
        raise InputError(
            f"{state.env['path']} is over the limit of about {MAX_MARKDOWN_TOKENS // 4:,} blocks "
            "and table cells. Split it."
        )
    return False


def _extension(state: Any, silent: bool) -> bool:
    if found := _EXTENSION.match(state.src, state.pos, state.posMax):
        if not silent:
            state.push("extension", "", 0)
        state.pos = found.end()
    return bool(found)


def _passages(path: Path, source: str) -> Iterator[Passage]:
    skipped = found.end() if (found := _FRONT_MATTER.match(source)) else 0
    starts = [line.start() for line in LINE.finditer(source, skipped)] + [len(source)]
    references: dict[str, Any] = {"path": path}
    done, in_cell = 0, False
    for token in _parser().parse(source[skipped:], references):
        if token.map and token.type in ("inline", "html_block") and token.content.strip():
            start, end = max(done, starts[token.map[0]]), starts[token.map[1]]
            if token.type == "html_block":
                passages = html.find_passages(source[start:end]) if token.level == 0 else ()
                yield from (x._replace(start=start + x.start, end=start + x.end) for x in passages)
            elif places := _places(token.content, source, start, end, in_cell):
                inline, done = Inline(_items(token, source, places)), places[-1]
                yield Passage(
                    places[0], done, inline, partial(_render, inline, references, in_cell)
                )
        in_cell = token.type in ("th_open", "td_open")


def _places(content: str, source: str, start: int, end: int, in_cell: bool) -> Sequence[int]:
    """Where each character of `content` is in the file, and its end. It lacks "> " and such."""
    places = array("i")
    for line in content.split("\n"):
        words = line.lstrip()
        written = words.replace("|", "\\|") if in_cell else words
        # From the right, since a list's "1." may be followed by another; cells share a line.
        line_end = end if in_cell else LINE.match(source, start).end() if start < end else end
        first = (source.find if in_cell else source.rfind)(written, start, line_end)
        if first < 0:
            return []
        places.extend([first] * (len(line) - len(words)))
        kept = (n for n in range(len(written) + 1) if not (in_cell and written[n : n + 1] == "|"))
        places.extend(first + n for n in kept)
        start = line_end
    return places


def _items(block: Token, source: str, places: Sequence[int]) -> Iterator[str | Markup]:
    content, done = block.content, 0
    verbatim: tuple[str, int] | None = None  # the token that will end it, and where it began
    opened = 0
    last_closings = {found[1]: found.start() for found in _CLOSING_TAG.finditer(content)}
    for token in block.children or ():
        start, simple = done, token.type in ("text", "html_inline")
        size = len(token.content if simple else "[" if token.type == "link_open" else token.markup)
        done = token.meta.get("end", start + size)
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
            and tag[2].lower() in html.CODE
            and last_closings.get(tag[2], -1) >= done
        ):
            verbatim = f"</{tag[2].lower()}>", start
        elif token.type == "text" or (token.info == "escape" and token.content == token.markup):
            yield token.content
        elif token.type == "softbreak":
            yield in_place_of_a_break(content[start - 1 : start], content[done : done + 1])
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


def _render(inline: Inline, references: dict[str, Any], in_cell: bool, items: Items) -> str:
    """Spaces and backslashes are added only where the text would otherwise parse another way."""

    def structure(text: str) -> list[str]:
        tokens = _parser().parseInline(text, references)[0].children or ()
        return sorted(token.type for token in tokens if not token.type.startswith("text"))

    lightly = partial(_escaped, "|" if in_cell else "")
    fully = partial(_escaped, _SPECIAL + "|" if in_cell else _SPECIAL)
    expected = structure(rendered(inline.parse(inline.text), fully))
    forms = items, _with_emphasis_spaced(items)
    attempts = (rendered(form, escape) for escape in (lightly, fully) for form in forms)
    text = next((x for x in attempts if structure(x) == expected), rendered(items, fully)).strip(
        " "
    )
    starts_with_words = isinstance(items[0], str) and not in_cell
    return _STARTS_A_BLOCK.sub(r"\1\\\2", text) if starts_with_words else text


def _escaped(marks: str, text: str) -> str:
    return text.translate({ord(mark): f"\\{mark}" for mark in marks})


def _with_emphasis_spaced(items: Items) -> Items:
    """Between Chinese characters, _ marks no emphasis, and nor does ** beside punctuation."""
    spaced: list[str | Markup] = []
    for before, item, after in zip(["", *items], items, [*items[1:], ""], strict=False):
        kind = item.kind if isinstance(item, Markup) and item.name in ("em", "strong", "s") else ""
        if kind == "open" and isinstance(before, str) and before[-1:].isalnum():
            spaced.append(" ")
        spaced.append(item)
        if kind == "close" and isinstance(after, str) and after[:1].isalnum():
            spaced.append(" ")
    return spaced
