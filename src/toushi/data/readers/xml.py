"""Parse untrusted XML: nothing is fetched, and no entity is expanded."""

import codecs
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from lxml import etree

from toushi.data.readers.text import open_bytes, read_lines
from toushi.errors import EncodingError, InputError

Element = Any
_SAFE_OPTIONS = {"resolve_entities": False, "no_network": True, "load_dtd": False}
# A file states its encoding by a byte-order mark, by "<" in UTF-16, or in its declaration.
_STATES_ITS_ENCODING = re.compile(
    rb"\xef\xbb\xbf|\xff\xfe|\xfe\xff|<\0|\0<|<\?xml\s[^<>]*\bencoding\s*="
)


def name_of(element: Element) -> str:
    """Return an element's name without its namespace, or '' for a comment."""
    return element.tag.rpartition("}")[2] if isinstance(element.tag, str) else ""


@contextmanager
def open_xml(path: Path, encoding: str | None) -> Iterator[IO[bytes] | Any]:
    """Open a file for the parser. `encoding` holds only if the file states none of its own."""
    with open_bytes(path) as stream:
        if _STATES_ITS_ENCODING.match(stream.peek(512)):  # type: ignore[attr-defined]
            yield stream
            return
        try:
            yield codecs.EncodedFile(stream, "utf-8", encoding or "utf-8")
        except UnicodeError:
            for _ in read_lines(path, encoding, keep_ends=True):  # names the line
                pass
            raise EncodingError(str(path), encoding) from None


def parse_xml(stream: IO[bytes] | Any, name: object) -> Element:
    with _reporting_syntax_errors(name):
        root = etree.parse(stream, etree.XMLParser(strip_cdata=False, **_SAFE_OPTIONS)).getroot()
    _refuse_entities(root, name)
    return root


def xml_bytes(root: Element) -> bytes:
    tree = root.getroottree()
    standalone = tree.docinfo.standalone or None
    return etree.tostring(tree, encoding="UTF-8", xml_declaration=True, standalone=standalone)


def stream_xml(
    path: Path, root_name: str, *names: str, encoding: str | None = None
) -> Iterator[Element]:
    """Yield the elements of these names. Each is emptied afterwards, so size is no limit."""
    with open_xml(path, encoding) as stream:
        yield from stream_elements(stream, path, root_name, *names)


def stream_elements(
    stream: IO[bytes], name: object, root_name: str, *names: str
) -> Iterator[Element]:
    """Do the same for a file that is already open. `name` is for messages."""
    with _reporting_syntax_errors(name):
        tags = [f"{{*}}{tag}" for tag in names]
        events = etree.iterparse(stream, tag=tags, remove_comments=True, **_SAFE_OPTIONS)
        for number, (_, element) in enumerate(events):
            if number == 0:
                require_root(element.getroottree().getroot(), root_name, name)
                _refuse_declarations(element, name)
            for entity in element.iter(etree.Entity):
                _refuse_entities(entity, name)
            yield element
            element.clear()
            while (earlier := element.getprevious()) is not None and name_of(earlier) in names:
                element.getparent().remove(earlier)
        require_root(events.root, root_name, name)


def require_root(root: Element, expected: str, name: object) -> None:
    if name_of(root) != expected:
        raise InputError(
            "wrong-xml-root",
            "{name}, line {line}: it starts with <{found}>, where <{expected}> is expected. "
            "Check that its name ends as its format does.",
            name=name,
            line=root.sourceline,
            found=name_of(root),
            expected=expected,
        )


def _refuse_entities(element: Element, name: object) -> None:
    _refuse_declarations(element, name)
    for entity in element.iter(etree.Entity):
        raise InputError(
            "xml-entity",
            "{name}, line {line}: toushi expands no entity such as {entity}. "
            "Write the character itself.",
            name=name,
            line=entity.sourceline or entity.getparent().sourceline,
            entity=entity.text,
        )


def _refuse_declarations(element: Element, name: object) -> None:
    declared = element.getroottree().docinfo.internalDTD
    if declared is None:
        return
    for entity in declared.iterentities():
        raise InputError(
            "xml-entity-declared",
            "{name}: its DOCTYPE declares the entity '{entity}', and toushi expands none. "
            "Write the text in its place.",
            name=name,
            entity=entity.name,
        )


@contextmanager
def _reporting_syntax_errors(name: object) -> Iterator[None]:
    try:
        yield
    except etree.XMLSyntaxError as error:
        cause = error.msg.partition(", line ")[0].strip()
        raise InputError(
            "invalid-xml",
            "{name}, line {line}: not valid XML ({cause}).",
            name=name,
            line=error.lineno or 1,
            cause=cause,
        ) from None
