"""Turn Markdown into the HTML that a reader sees, with every extension's text in it."""

from html import escape
from typing import NamedTuple

import regex
from markdown_it.token import Token

from toushi.documents.markdown.syntax import (
    Environment,
    make_block_parser,
    parse_blocks,
    parse_inline,
)

_ID = regex.compile(r"\{[^#]*#([^\s}]+)")


class Rendered(NamedTuple):
    page: str
    lines: list[int]  # for each line of the page, that of the Markdown


def render_markdown(body: str, environment: Environment) -> Rendered:
    parser = make_block_parser()
    tokens = parse_blocks(body, environment)
    parts, lines = [], [1]
    for index, token in enumerate(tokens):
        if token.type == "inline":
            children = _simplify_tokens(parse_inline(token.content, environment))
            part = parser.renderer.render(
                [Token("inline", "", 0, children=children)], parser.options, {}
            )
            part = f"<p>{part}</p>" if token.info == "title" else part
        elif token.type in ("formula", "template", "mark"):
            part = f"<div>{_render_extension(token)}</div>"
        elif token.type == "definition":
            part = f'<div title="{escape(token.meta["title"])}"></div>'
        else:
            part = parser.renderer.render(tokens[index : index + 1], parser.options, {})
        if token.map:  # a block starts a line, so that the line has one number
            parts.append("\n")
            lines.append(token.map[0] + 1)
        parts.append(part)
        lines += range(lines[-1] + 1, lines[-1] + 1 + part.count("\n"))
    return Rendered("".join(parts), lines)


def _simplify_tokens(tokens: list[Token]) -> list[Token]:
    """Change inline tokens into those that the library's renderer knows."""
    for token in tokens:
        if token.type in ("formula", "template", "mark"):
            token.type, token.content = "html_inline", _render_extension(token)
        elif token.type == "text_special":
            token.type = "text"
        elif token.markup == "autolink":
            token.tag = "md-address"
        if "label" in token.meta:  # the title is the definition's, and is read there
            token.attrs.pop("title", None)
        _simplify_tokens(token.children or [])
    return tokens


def _render_extension(token: Token) -> str:
    if token.type != "mark":
        return f"<md-{token.type}>{escape(token.content)}</md-{token.type}>"
    name = f' id="{escape(found[1])}"' if (found := _ID.match(token.content)) else ""
    return f'<md-mark{name} mark="{escape(token.content)}"></md-mark>'
