"""Parse a page as a browser does, in a way that keeps each character's place in the file."""

import re

import turbohtml

# XHTML writes an empty element as <title/>. In HTML, that would swallow the rest of the page.
_EMPTY_RAW_TEXT = re.compile(
    r"<(iframe|script|style|textarea|title)(?=[\s/])(?=[^<>]*/>)(?!(?>.*?(?=</?\1))</)",
    re.IGNORECASE | re.DOTALL,
)


def unify_line_ends(source: str) -> str:
    """Return a text of the same length with only LF, since parsers count CR LF as one place."""
    return source.replace("\r\n", "\n ").replace("\r", "\n")


def prepare_page(source: str) -> str:
    """Return a text of the same length for the parser."""
    return _EMPTY_RAW_TEXT.sub(lambda tag: f"<x{tag[1][1:]}", unify_line_ends(source))


def parse_page(source: str) -> turbohtml.Document:
    return turbohtml.parse(
        prepare_page(source), source_locations=True, allow_declarative_shadow_roots=False
    )


def locate_value(source: str, element: turbohtml.Element, name: str) -> slice | None:
    """Return where an attribute's value is written, without its quotes."""
    location = element.source_location
    if not location or name not in location.attrs or not element.attr(name):
        return None
    start, end = location.attrs[name].start_offset, location.attrs[name].end_offset
    start = end - len(source[start:end].partition("=")[2].lstrip(" \t\r\n\f"))
    return slice(start + 1, end - 1) if source[start] in "\"'" else slice(start, end)
