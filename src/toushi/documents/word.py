"""Word: the body with its tables and text boxes, headers, footers, footnotes and endnotes."""

import copy
import io
import re
import zipfile
from collections import Counter
from collections.abc import Container, Iterator, Sequence
from itertools import groupby
from pathlib import Path

from lxml import etree

from toushi.data.readers.archives import open_archive
from toushi.data.readers.xml import Element, name_of, parse_xml, xml_bytes
from toushi.documents.base import Document, Rendering, Segment
from toushi.documents.inline import Inline, Markup
from toushi.documents.limits import check_marks, check_size
from toushi.errors import InputError
from toushi.messages import Message

_PARTS = re.compile(r"word/(document|header|footer|footnotes|endnotes)\d*\.xml")
_CONTAINERS = ("hyperlink", "ins", "smartTag")
_LEFT_OUT = ("pPr", "rPr", "proofErr", "lastRenderedPageBreak")  # Word makes the last two anew
_SPACE = "{http://www.w3.org/XML/1998/namespace}space"


class Word(Document):
    def __init__(self, path: Path) -> None:
        with open_archive(path, Message("kind-word", "Word document (.docx)")) as archive:
            parts = [entry for entry in archive.infolist() if _PARTS.fullmatch(entry.filename)]
            check_size(path, sum(entry.file_size for entry in parts), "word")
            self.files = {entry: archive.read(entry) for entry in archive.infolist()}
        check_marks(path, b"".join(self.files[entry] for entry in parts), "word")
        self.roots = {
            entry.filename: parse_xml(io.BytesIO(self.files[entry]), f"{path} ({entry.filename})")
            for entry in parts
        }
        if not self.roots:
            raise InputError(
                "not-a-word-document",
                "{path} is no Word document: it has no word/document.xml.",
                path=path,
            )
        self.original = path.read_bytes()
        self.segments = [
            Segment(paragraph.inline.text, place)
            for place, paragraph in _find_paragraphs(self.roots)
        ]

    def render(
        self, translations: Sequence[str], language: str = "", from_memory: Container[int] = ()
    ) -> Rendering:
        roots = copy.deepcopy(self.roots)
        paragraphs = [paragraph for _, paragraph in _find_paragraphs(roots)]
        refused = self.find_refused([paragraph.inline for paragraph in paragraphs], translations)
        # From the end: a text box is filled before the paragraph around it copies it.
        for paragraph, text in reversed([*zip(paragraphs, translations, strict=True)]):
            if text != paragraph.inline.text:
                paragraph.fill(paragraph.inline.parse(text))
        packed = io.BytesIO()
        with zipfile.ZipFile(packed, "w") as archive:
            for entry, content in self.files.items():
                root = roots.get(entry.filename)
                archive.writestr(copy.copy(entry), content if root is None else xml_bytes(root))
        return Rendering(packed.getvalue(), refused)


def read(path: Path, encoding: str | None = None) -> Word:
    """Ignore `encoding`: the XML inside a Word file states its own."""
    return Word(path)


def _find_paragraphs(roots: dict[str, Element]) -> Iterator[tuple[str, "_Paragraph"]]:
    """Yield each paragraph that has words, with its place."""
    for name, root in roots.items():
        part = "" if name == "word/document.xml" else f"{Path(name).stem}, "
        for number, element in enumerate(root.iter(f"{{{root.nsmap.get(root.prefix)}}}p"), 1):
            paragraph = _Paragraph(element)
            if paragraph.inline.has_words:
                yield f"{part}paragraph {number}", paragraph


class _Paragraph:
    """The formatting of most of its text is the plain one, and any other is markup."""

    def __init__(self, element: Element) -> None:
        self.element = element
        self.w = element.tag.removesuffix("p")  # the namespace, which Word writes as w:
        self.formats: dict[bytes, Element] = {b"": None}
        self.in_field = 0
        pieces = [*self._read_pieces(element)]
        sizes = Counter[bytes]()
        for format, piece in pieces:
            sizes[format] += len(piece) if isinstance(piece, str) else 0
        # Unformatted text is the plain one however little there is: "very <b>long and bold</b>".
        self.plain = b"" if sizes[b""] else max(sizes, key=sizes.__getitem__, default=b"")
        items: list[str | Markup] = []
        for (format, is_text), group in groupby(pieces, lambda x: (x[0], isinstance(x[1], str))):
            content = [piece for _, piece in group]
            content = ["".join(map(str, content))] if is_text else content
            if is_text and format != self.plain:
                content = [
                    Markup("open", format, format),
                    *content,
                    Markup("close", format, format),
                ]
            items += content
        self.inline = Inline(items)

    def fill(self, items: Sequence[str | Markup]) -> None:
        """Replace the content of the paragraph, and keep its properties."""
        parent = self.element
        formats = [self.plain]
        parent[:] = [child for child in parent if name_of(child) == "pPr"]
        for item in items:
            if isinstance(item, str):
                parent.append(self._make_run(formats[-1], item))
            elif isinstance(item.value, bytes):
                formats = [*formats, item.value] if item.kind == "open" else formats[:-1]
            elif isinstance(item.value, tuple):
                parent.append(self._make_run(*item.value))
            elif name_of(item.value) not in _CONTAINERS:
                parent.append(item.value)
            elif item.kind == "open":
                parent = etree.SubElement(parent, item.value.tag, item.value.attrib)
            else:
                parent = parent.getparent()

    def _read_pieces(self, parent: Element) -> Iterator[tuple[bytes, str | Markup]]:
        for child in (child for child in parent if name_of(child) not in _LEFT_OUT):
            name = name_of(child)
            if name in _CONTAINERS:
                yield b"", Markup("open", child, child)
                yield from self._read_pieces(child)
                yield b"", Markup("close", child, child)
            elif name == "r":
                yield from self._read_run(child)
            elif name.endswith(("Start", "End")):  # of a bookmark or a comment
                key = name.removesuffix("Start").removesuffix("End"), child.get(f"{self.w}id")
                yield b"", Markup("open" if name.endswith("Start") else "close", child, key)
            else:
                yield b"", Markup("alone", child)

    def _read_run(self, run: Element) -> Iterator[tuple[bytes, str | Markup]]:
        """Yield each piece with its format. A field, such as a page number, is all markup."""
        format = self._register_format(run)
        for child in (child for child in run if name_of(child) not in _LEFT_OUT):
            name = name_of(child)
            stage = child.get(f"{self.w}fldCharType")
            self.in_field = max(self.in_field + {"begin": 1, "end": -1}.get(stage, 0), 0)
            if name in ("t", "tab") and not self.in_field:
                yield format, child.text or "" if name == "t" else "\t"
            else:
                yield format, Markup("alone", (format, child))

    def _register_format(self, run: Element) -> bytes:
        """Return a key for the look of a run. Its language and its font hint do not count."""
        properties = run.find(f"{self.w}rPr")
        visible = []
        for setting in () if properties is None else properties.iterdescendants():
            name = name_of(setting)
            values = [(key, value) for key, value in setting.items() if not key.endswith("}hint")]
            if name not in ("lang", "noProof") and (values or name != "rFonts"):
                visible.append((name, sorted(values)))
        format = repr(visible).encode() if visible else b""
        self.formats.setdefault(format, properties)
        return format

    def _make_run(self, format: bytes, content: str | Element) -> Element:
        run = etree.Element(f"{self.w}r")
        if self.formats[format] is not None:
            run.append(copy.deepcopy(self.formats[format]))
        if not isinstance(content, str):
            run.append(content)
            return run
        for part in filter(None, re.split("(\t)", content)):
            if part == "\t":
                etree.SubElement(run, f"{self.w}tab")
            else:
                etree.SubElement(run, f"{self.w}t", {_SPACE: "preserve"}).text = part
        return run
