"""Read a web page in the encoding that it declares, and declare UTF-8 in its place."""

import codecs
import re
from collections.abc import Iterator
from pathlib import Path

from toushi.config.encodings import is_text_encoding
from toushi.data.readers.text import read_lines
from toushi.errors import EncodingError, InputError

_UTF8_META = '<meta charset="utf-8"/>'
# Browsers read these names as a larger encoding, and pages rely on it (the Encoding Standard).
_AS_BROWSERS_READ = {
    "ascii": "cp1252",
    "iso8859-1": "cp1252",
    "gb2312": "gb18030",
    "gbk": "gb18030",
    "big5": "cp950",
    "shift_jis": "cp932",
    "euc_kr": "cp949",
    "utf-16": "utf-8",  # a declaration that can be read as ASCII is not in UTF-16
    "utf-16-le": "utf-8",
    "utf-16-be": "utf-8",
}
_FLAGS = re.IGNORECASE | re.DOTALL | re.ASCII
_XML_DECLARATION = re.compile(r"<\?xml\s[^<>]*?\bencoding\s*=\s*[\"']([\w.:-]+)", _FLAGS)
# Comments and scripts are matched only to pass over any tags in them.
_TAG = re.compile(
    r"<!--.*?(?:-->|\Z)|<script\b.*?(?:</script|\Z)"
    r"|<(?P<name>meta|head|html|!doctype|\?xml)(?=[\s/>])[^<>]*>",
    _FLAGS,
)
_ATTRIBUTE = re.compile(r"""([\w-]++)(?:\s*=\s*("[^"]*"|'[^']*'|[^\s>]*))?""", _FLAGS)
_CHARSET = re.compile(r"charset\s*=\s*+[\"']?\s*+([\w.:-]+)", _FLAGS)


def read_page(path: Path, encoding: str | None) -> tuple[str, str]:
    """Return the page's text, ready to be saved as UTF-8, and the mark that goes before it.

    `encoding` holds only if the page declares none.
    """
    content = path.read_bytes()
    declared = _declared_encoding(content)
    try:
        source = "".join(read_lines(path, declared or encoding, keep_ends=True))
    except EncodingError as error:
        if not declared:
            raise
        raise InputError(
            "page-wrong-charset",
            "{place}: this is not in the encoding that the page declares ({charset}). "
            "Correct the charset in its <meta> tag.",
            place=error.place,
            charset=declared,
        ) from None
    was_utf8 = codecs.lookup(declared or encoding or "utf-8").name.startswith("utf-8")
    mark = "\ufeff" if content.startswith(codecs.BOM_UTF8) else ""
    return _declare_utf8(source, was_utf8), mark


def _declared_encoding(content: bytes) -> str | None:
    """Find the encoding as a browser does: a byte-order mark first, then the first known name."""
    if content.startswith(codecs.BOM_UTF8):
        return "utf-8"
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    for found in _find_declarations(content.decode("latin-1")):  # the tags themselves are ASCII
        if is_text_encoding(found[1]):
            name = codecs.lookup(found[1]).name
            return _AS_BROWSERS_READ.get(name, name)
    return None


def _find_declarations(source: str) -> Iterator[re.Match[str]]:
    """Yield the page's declarations in order. Group 1 of each is the name of an encoding."""
    if found := _XML_DECLARATION.match(source):
        yield found
    for tag in _TAG.finditer(source):
        if (tag["name"] or "").lower() != "meta":
            continue
        attributes = {x[1].lower(): x for x in _ATTRIBUTE.finditer(source, *tag.span())}
        holder = attributes.get("charset")
        if "http-equiv" in attributes and "content-type" in attributes["http-equiv"][0].lower():
            holder = holder or attributes.get("content")
        if holder and (found := _CHARSET.search(source, *holder.span())):
            yield found


def _declare_utf8(source: str, was_utf8: bool) -> str:
    """Correct each declaration. A page with none gets one if its encoding has changed."""
    declarations = [*_find_declarations(source)]
    if not declarations and not was_utf8:
        start = _start_of_head(source)
        return source[:start] + _UTF8_META + source[start:]
    parts = []
    done = 0
    for found in declarations:
        if found[1].lower() not in ("utf-8", "utf8"):
            parts += [source[done : found.start(1)], "utf-8"]
            done = found.end(1)
    return "".join([*parts, source[done:]])


def _start_of_head(source: str) -> int:
    """Return the place after <head>, or else after the last tag that must come before it."""
    ends: dict[str, int] = {}
    for tag in _TAG.finditer(source):
        ends.setdefault((tag["name"] or "").lower(), tag.end())
    return next((ends[name] for name in ("head", "html", "!doctype", "?xml") if name in ends), 0)
