"""Read a web page in the encoding that it declares, and declare UTF-8 in its place."""

import codecs
import re
from collections.abc import Iterator
from pathlib import Path

import turbohtml
import turbohtml.detect  # registers the browsers' decoders, under names that start with whatwg-

from toushi.config.encodings import is_text_encoding
from toushi.data.places import name_line_of
from toushi.data.readers.text import read_lines
from toushi.documents.html.tree import locate_value, parse_page
from toushi.documents.splicing import Edit, splice
from toushi.errors import EncodingError, InputError

_XML_DECLARATION = re.compile(r"<\?xml\s[^<>]*?\bencoding\s*=\s*[\"']([\w.:-]+)", re.ASCII)
_PROLOGUE = re.compile(r"(?:\s*+<(?:\?xml|!doctype)[^<>]*+>)*+", re.IGNORECASE)
_CHARSET = re.compile(r"charset\s*=\s*+[\"']?\s*+([\w.:-]+)", re.IGNORECASE | re.ASCII)
_NAME = re.compile(r"([\w.:-]+)", re.ASCII)


def read_page(path: Path, encoding: str | None) -> tuple[str, str]:
    """Return the page's text, ready to be saved as UTF-8, and the mark that goes before it.

    `encoding` holds only if the page declares none.
    """
    content = path.read_bytes()
    declared = _find_encoding(content)
    if declared:
        source = _decode_as_declared(path, content, declared)
    else:
        source = "".join(read_lines(path, encoding, keep_ends=True))
    mark = "\ufeff" if content.startswith(codecs.BOM_UTF8) else ""

    names = [*_find_declarations(source)]
    if not names and (mark + source).encode(errors="replace") != content:
        return _add_declaration(source), mark
    wrong = (name for name in names if name[1].lower() not in ("utf-8", "utf8"))
    return splice(source, [Edit(*name.span(1), ["utf-8"]) for name in wrong]), mark


def declare_if_needed(source: str, output: str) -> str:
    """A page in ASCII needs no declaration, but its translation may. A fragment gets none."""
    needs_one = source.isascii() and not output.isascii() and _find_start_of_head(output) > 0
    return _add_declaration(output) if needs_one and not any(_find_declarations(output)) else output


def _find_encoding(content: bytes) -> str | None:
    """Find the encoding as a browser does: a byte-order mark first, then the first known name."""
    if content.startswith(codecs.BOM_UTF8):
        return "utf-8"
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    for found in _find_declarations(content.decode("latin-1")):  # the tags themselves are ASCII
        # To a browser, gb2312 means GBK and iso-8859-1 means windows-1252, and pages rely on it.
        page = turbohtml.parse(f"<meta charset={found[1]}>".encode())
        if page.encoding_confidence == "certain":
            return "utf-8" if page.encoding == "UTF-8" else f"whatwg-{page.encoding}"
        if is_text_encoding(found[1]):
            return found[1]
    return None


def _decode_as_declared(path: Path, content: bytes, encoding: str) -> str:
    if encoding.startswith("whatwg-"):
        source = content.decode(encoding)
        before, bad_byte, _ = source.partition("\N{REPLACEMENT CHARACTER}")
        if not bad_byte:
            return source
        line = before.count("\n") + 1
        place: str = name_line_of(path, line)
    else:
        try:
            return "".join(read_lines(path, encoding, keep_ends=True))
        except EncodingError as error:
            place = error.place
    raise InputError(
        "page-wrong-charset",
        "{place}: this is not in the encoding that the page declares ({charset}). "
        "Correct the charset in its <meta> tag.",
        place=place,
        charset=encoding.removeprefix("whatwg-"),
    )


def _find_declarations(source: str) -> Iterator[re.Match[str]]:
    """Yield the page's declarations in order. Group 1 of each is the name of an encoding."""
    if found := _XML_DECLARATION.match(source):
        yield found
    for meta in parse_page(source).select("meta[charset], meta[http-equiv=content-type i]"):
        name, pattern = ("charset", _NAME) if "charset" in meta.attrs else ("content", _CHARSET)
        value = locate_value(source, meta, name)
        if value and (found := pattern.search(source, value.start, value.stop)):
            yield found


def _add_declaration(source: str) -> str:
    start = _find_start_of_head(source)
    return f'{source[:start]}<meta charset="utf-8"/>{source[start:]}'


def _find_start_of_head(source: str) -> int:
    """Return the place after <head>, or else after the last tag that must come before it."""
    for element in reversed(parse_page(source).select("html, head")):
        if element.source_location:
            return element.source_location.start_tag.end_offset
    prologue = _PROLOGUE.match(source)
    return prologue.end() if prologue else 0
