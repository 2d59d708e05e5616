"""The parser: CommonMark, GitHub's tables, and the common extensions of sites for documentation.

An extension's token is a "formula", a "template" (code for the site's generator) or a "mark".
"""

from bisect import bisect_left
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import regex
from markdown_it import MarkdownIt, rules_inline
from markdown_it.rules_block import StateBlock
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

from toushi.documents.limits import MAX_MARKDOWN_DEPTH, MAX_MARKDOWN_TOKENS
from toushi.errors import InputError

Environment = dict[str, Any]  # the parser's: the file's path, and the definitions of its links


def _up_to(stop: str) -> str:
    """Return a pattern for all before `stop`. If that includes the next opening, then text with
    many openings and no closing is still searched only once."""
    return rf"(?>.*?(?={stop}))"


_FRONT_MATTER = regex.compile(r"(?s)(---|\+\+\+) *\n[\w\"#].*?\n\1 *(?:\n|\Z)")

# A template's tag, as Hugo, Liquid and Jinja write it
_TAG = r"\{%" + _up_to(r"\{%|%\}") + r"%\}|\{\{" + _up_to(r"\{\{|\}\}") + r"\}\}+"
# {{< highlight sh >}} … {{< /highlight >}}, or {% highlight sh %} … {% endhighlight %}
_CODE_NAME = r"(?:code|codeblock|highlight|katex|math|mermaid)(?![\w-])"
_CODE_OPENING = r"(?:\{\{[<%]|\{%-?) *" + _CODE_NAME
_CODE_CLOSING = r"(?:\{\{[<%] */ *|\{%-? *end)" + _CODE_NAME + r"[^{}]*+\}+"
_CODE_BETWEEN_TAGS = _CODE_OPENING + _up_to(f"{_CODE_OPENING}|{_CODE_CLOSING}") + _CODE_CLOSING

_ENVIRONMENT = r"\{(?:align|alignat|displaymath|eqnarray|equation|flalign|gather|multline)\*?\}"
_DISPLAY_FORMULA = "|".join(
    [
        r"\$\$(?>.+?\$\$)",
        rf"\\begin{_ENVIRONMENT}"
        + _up_to(rf"\\(?:begin|end){_ENVIRONMENT}")
        + rf"\\end{_ENVIRONMENT}",
        # Brackets and parentheses may be only escaped, so they need a sign of mathematics.
        r"\\\[(?=[^=^_\\\n]*+(?!\\[\[\]]))" + _up_to(r"\\[\[\]]") + r"\\\]",
    ]
)
_INLINE_FORMULA = "|".join(
    [
        r"\$(?! )[^$\n]++(?<! )\$(?!\d)",
        r"\\\((?=.\\\)|[^=^_\\]*+(?!\\[()]))" + _up_to(r"\\[()]") + r"\\\)",
    ]
)
_MARK = "|".join(
    [
        r"\[\^[^\[\]\s]+\]",  # a footnote's
        r"\A\[[ xX]\] ",  # a task's
        r"\{(?::| ?(?=[#.][a-zA-Z]|[\w-]+=))[^{}\n]*+\}",  # attributes: {#id .class}
    ]
)
_INLINE_EXTENSION = regex.compile(
    rf"(?P<formula>{_DISPLAY_FORMULA}|{_INLINE_FORMULA})"
    rf"|(?P<template>{_CODE_BETWEEN_TAGS}|{_TAG})|(?P<mark>{_MARK})",
    regex.DOTALL,
)
_WHOLE_LINES = regex.compile(
    rf"(?:(?P<formula>{_DISPLAY_FORMULA})"
    rf"|(?P<template>{_CODE_BETWEEN_TAGS}|(?:(?=\{{%|\{{\{{[<%#/])(?:{_TAG}) *)++|--8<--[^\n]*+)"
    r"|(?P<mark>\{:[^\n]*\}|\[TOC\]|\[\[_TOC_\]\]))[ \t]*$",
    regex.DOTALL | regex.MULTILINE,
)
# The first line of a box, which may have a title.
_BOX = regex.compile(
    r":::++ *(?:caution|danger|details|important|info|note|tip|warning)"
    r"(?:\[(?P<title>.+)\]| +(?P<title>[^{\s].*+))\s*$|:::.*"
    r"|(?P<indents>(?:!!!|\?\?\?\+?)(?: *+[\w-]++)++|===[+!]*(?= +\"))(?: +\"(?P<title>.*)\")?\s*$"
)
_CALLOUT = regex.compile(r"\[![\w-]+\](?:[+-]?[ \t]++(?P<title>.+)|[+-]?\s*$)")
_ITEM = regex.compile(r"\[\^[^\[\]\s]+\]:[ \t]*|(?P<definition>:[ \t]+)(?=\S)")
_EMPTY_LINE = regex.compile(r"\n[ \t>]*\n")
_RULES_WITH_ENDS = {
    "backticks": rules_inline.backtick,
    **{
        name: getattr(rules_inline, name)
        for name in ("link", "image", "autolink", "newline", "escape")
    },
}


def split_front_matter(source: str) -> tuple[str, str]:
    """Return the front matter, and the rest, which keeps the numbers of its lines."""
    text = source.replace("\r\n", "\n").replace("\r", "\n")
    front_matter = found[0] if (found := _FRONT_MATTER.match(text)) else ""
    return front_matter, "\n" * front_matter.count("\n") + text[len(front_matter) :]


def parse_blocks(text: str, environment: Environment) -> list[Token]:
    """Return the blocks, whose inline content is not parsed yet."""
    return make_block_parser().parse(text, environment)


def parse_inline(text: str, environment: Environment) -> list[Token]:
    """A token whose length does not tell where it ends has that in `meta["end"]`."""
    return _make_inline_parser().parseInline(text, environment)[0].children or []


def make_environment(path: Path) -> Environment:
    return {"path": path, "references": {}}


@cache
def make_block_parser() -> MarkdownIt:
    # At its own limit of depth, the parser would drop the rest of the file. Ours comes first.
    options = {"maxNesting": 2 * MAX_MARKDOWN_DEPTH + 10, "inline_definitions": True}
    parser = MarkdownIt("commonmark", options).enable("table").disable(["inline", "text_join"])
    # A table asks the rules for "blockquote" before each of its rows.
    parser.block.ruler.before("table", "limits", _check_limits, {"alt": ["blockquote"]})
    for rule in (_parse_whole_lines, _parse_box, _parse_item):
        ends = ["paragraph", "reference", "blockquote"]
        parser.block.ruler.before("fence", rule.__name__, rule, {"alt": ends})
    return parser


@cache
def _make_inline_parser() -> MarkdownIt:
    def record_end(rule: Callable[[StateInline, bool], bool], state: Any, silent: bool) -> bool:
        count = len(state.tokens)
        matched = rule(state, silent)
        if len(state.tokens) > count:
            state.tokens[-1].meta["end"] = state.pos
        return matched

    parser = MarkdownIt("commonmark", {"store_labels": True})
    parser.enable("strikethrough").disable("text_join")
    parser.inline.ruler.after("text", "extension", partial(record_end, _parse_extension))
    for name, rule in _RULES_WITH_ENDS.items():
        parser.inline.ruler.at(name, partial(record_end, rule))
    return parser


def _check_limits(state: StateBlock, line: int, end: int, silent: bool) -> bool:
    """Raise at a limit. As a rule of the parser, it never matches."""
    if len(state.tokens) > MAX_MARKDOWN_TOKENS:
        raise InputError(
            "markdown-too-many-blocks",
            "{path} is over the limit of about {limit:,} blocks and table cells. Split it.",
            path=state.env["path"],
            limit=MAX_MARKDOWN_TOKENS // 4,
        )
    if state.level > 2 * MAX_MARKDOWN_DEPTH:  # a list and its item are a level each
        raise InputError(
            "markdown-too-deep",
            "{path}, line {line}: lists and quotations are nested more than {limit} deep.",
            path=state.env["path"],
            line=line + 1,
            limit=MAX_MARKDOWN_DEPTH,
        )
    return False


def _parse_extension(state: StateInline, silent: bool) -> bool:
    if found := _INLINE_EXTENSION.match(state.src, state.pos, state.posMax):
        if not silent:
            state.push(_name_kind(found), "", 0).content = found[0]
        state.pos = found.end()
    return bool(found)


def _name_kind(found: regex.Match[str]) -> str:
    return next(kind for kind in ("formula", "template", "mark") if found[kind])


def _match_line(pattern: regex.Pattern[str], state: StateBlock, line: int) -> Any:
    start = state.bMarks[line] + state.tShift[line]
    is_code = state.sCount[line] - state.blkIndent >= 4
    return None if is_code else pattern.match(state.src, start, state.eMarks[line])


def _parse_whole_lines(state: StateBlock, line: int, end: int, silent: bool) -> bool:
    """Parse lines that hold no prose: a formula, a template's tags, or code between such tags."""
    start = state.bMarks[line] + state.tShift[line]
    found = _WHOLE_LINES.match(state.src, start, state.eMarks[end - 1])
    if not found or state.sCount[line] - state.blkIndent >= 4:
        return False
    # Only "$$" alone, at the start of a block, is surely the start of a formula.
    is_sure = not found["formula"] or (found[0].startswith("$$\n") and not silent)
    if not is_sure and _EMPTY_LINE.search(found[0]):
        return False
    if not silent:
        state.line = bisect_left(state.eMarks, found.end()) + 1
        token = state.push(_name_kind(found), "", 0)
        token.content, token.map = found[0], [line, state.line]
    return True


def _parse_box(state: StateBlock, line: int, end: int, silent: bool) -> bool:
    """Parse `::: tip Title`, `!!! tip "Title"` with its indented text, or `> [!tip] Title`."""
    starts_quotation = not silent and state.tokens and state.tokens[-1].type == "blockquote_open"
    found = _match_line(_BOX, state, line) or (
        starts_quotation and _match_line(_CALLOUT, state, line)
    )
    if found and not silent:
        title = (found["title"] or "").strip()
        start = found.start("title") if title else found.end()
        token = state.push("mark", "", 0)
        token.content, token.map = state.src[found.start() : start].strip(), [line, line + 1]
        if title:
            token = state.push("inline", "", 0)
            token.content, token.map, token.info = title, [line, line + 1], "title"
        state.line = line + 1
        if found.groupdict().get("indents"):
            _parse_indented(state, line + 1, end, 4)
    return bool(found)


def _parse_item(state: StateBlock, line: int, end: int, silent: bool) -> bool:
    """Parse a footnote's text, `[^1]: text`, or a term's definition, `: text`."""
    found = _match_line(_ITEM, state, line)
    if found and not silent:
        token = state.push("mark", "", 0)
        token.content, token.map = found[0].strip(), [line, line + 1]
        indent = min(len(found[0]), 4)
        saved = state.bMarks[line], state.tShift[line], state.sCount[line]
        state.bMarks[line], state.tShift[line] = found.end(), 0
        state.sCount[line] = state.blkIndent + indent
        _parse_indented(state, line, end, indent)
        state.bMarks[line], state.tShift[line], state.sCount[line] = saved
    return bool(found)


def _parse_indented(state: StateBlock, line: int, end: int, indent: int) -> None:
    state.push("box_open", "div", 1)
    state.blkIndent += indent
    state.md.block.tokenize(state, line, end)
    state.blkIndent -= indent
    state.push("box_close", "div", -1)
