"""Word: the body with its tables and text boxes, headers, footers, footnotes and endnotes."""

import copy
import io
import re
import zipfile
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path

from lxml import etree

from toushi.data.readers.archives import open_archive
from toushi.data.readers.xml import Element, name_of, parse_xml, xml_bytes
from toushi.documents.base import Document, Rendering, Segment
from toushi.documents.inline import Inline, Markup
from toushi.documents.limits import check_marks, check_size
from toushi.errors import InputError

_PARTS = re.compile(r"word/(document|header|footer|footnotes|endnotes)\d*\.xml")
_CONTAINERS = ("hyperlink", "ins", "smartTag")
_LEFT_OUT = ("pPr", "rPr", "proofErr", "lastRenderedPageBreak")  # Word makes the last two anew
_SPACE = "{http://www.w3.org/XML/1998/namespace}space"


class Word(Document):
    def __init__(self, path: Path) -> None:
        with open_archive(path, "Word document (.docx)") as archive:
            parts = [entry for entry in archive.infolist() if _PARTS.fullmatch(entry.filename)]
            check_size(path, sum(entry.file_size for entry in parts), "word")
            self.files = {entry: archive.read(entry) for entry in archive.infolist()}
        check_marks(path, b"".join(self.files[entry] for entry in parts), "word")
        self.roots = {
            entry.filename: parse_xml(io.BytesIO(self.files[entry]), f"{path} ({entry.filename})")
            for entry in parts
        }
        if not self.roots:
            raise InputError(f"{path} is no Word document: it has no word/document.xml.")
        self.paragraphs, self.segments = [], []
        for name, root in self.roots.items():
            for number, element in enumerate(root.iter(f"{{{root.nsmap.get(root.prefix)}}}p"), 1):
                if (paragraph := _Paragraph(element)).inline.has_words:
                    part = "" if "document" in name else f"{Path(name).stem}, "
                    self.paragraphs.append(paragraph)
                    self.segments.append(
                        Segment(paragraph.inline.text, f"{part}paragraph {number}")
                    )

    def render(self, translations: Sequence[str], language: str = "") -> Rendering:
        refused = self.find_refused(
            [paragraph.inline for paragraph in self.paragraphs], translations
        )
        # From the end: a text box is filled before the paragraph around it copies it.
        for paragraph, text in reversed([*zip(self.paragraphs, translations, strict=True)]):
            if text != paragraph.inline.text:
                paragraph.fill(paragraph.inline.parse(text))
        with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
            for entry, content in self.files.items():
                root = self.roots.get(entry.filename)
                archive.writestr(entry, content if root is None else xml_bytes(root))
        return Rendering(packed.getvalue(), refused)


def read(path: Path, encoding: str | None = None) -> Word:
    """The XML inside a Word file states its own encoding."""
    return Word(path)


class _Paragraph:
    """The formatting of most of its text is the plain one, and any other is markup."""

    def __init__(self, element: Element) -> None:
        self.element, self.w = element, element.tag.removesuffix("p")
        self.formats: dict[bytes, Element] = {b"": None}
        self.in_field = 0
        pieces = [*self._pieces(element)]
        sizes = Counter[bytes]()
        for format, piece in pieces:
            sizes[format] += len(piece) if isinstance(piece, str) else 0
        # Unformatted text is the plain one however little there is: "very <b>long and bold</b>".
        self.plain = b"" if sizes[b""] else max(sizes, key=sizes.__getitem__, default=b"")
        items: list[str | Markup] = []
        for (format, is_text), group in groupby(pieces, lambda x: (x[0], isinstance(x[1], str))):
            content = [piece for _, piece in group]
            content = ["".join(map(str, content))] if is_text else content
            marked = is_text and format != self.plain
            items += (
                [Markup("open", format, format), *content, Markup("close", format, format)]
                if marked
                else content
            )
        self.inline = Inline(items)

    def fill(self, items: Sequence[str | Markup]) -> None:
        parent, formats = self.element, [self.plain]
        parent[:] = [child for child in parent if name_of(child) == "pPr"]
        for item in items:
            if isinstance(item, str):
                parent.append(self._run(formats[-1], item))
            elif isinstance(item.value, bytes):
                formats = [*formats, item.value] if item.kind == "open" else formats[:-1]
            elif isinstance(item.value, tuple):
                parent.append(self._run(*item.value))
            elif name_of(item.value) not in _CONTAINERS:
                parent.append(item.value)
            elif item.kind == "open":
                parent = etree.SubElement(parent, item.value.tag, item.value.attrib)
            else:
                parent = parent.getparent()

    def _pieces(self, parent: Element) -> Iterator[tuple[bytes, str | Markup]]:
        for child in (child for child in parent if name_of(child) not in _LEFT_OUT):
            if (name := name_of(child)) in _CONTAINERS:
                yield b"", Markup("open", child, child)
                yield from self._pieces(child)
                yield b"", Markup("close", child, child)
            elif name == "r":
                yield from self._pieces_of_run(child)
            elif name.endswith(("Start", "End")):  # of a bookmark or a comment
                key = name.removesuffix("Start").removesuffix("End"), child.get(f"{self.w}id")
                yield b"", Markup("open" if name.endswith("Start") else "close", child, key)
            else:
                yield b"", Markup("alone", child)

    def _pieces_of_run(self, run: Element) -> Iterator[tuple[bytes, str | Markup]]:
        """A field, such as a page number, stays as it is from its beginning to its end."""
        format = self._format_of(run)
        for child in (child for child in run if name_of(child) not in _LEFT_OUT):
            name, stage = name_of(child), child.get(f"{self.w}fldCharType")
            self.in_field = max(self.in_field + {"begin": 1, "end": -1}.get(stage, 0), 0)
            if name in ("t", "tab") and not self.in_field:
                yield format, child.text or "" if name == "t" else "\t"
            else:
                yield format, Markup("alone", (format, child))

    def _format_of(self, run: Element) -> bytes:
        """Runs that differ only in their language or font hint look the same, and are one."""
        properties = run.find(f"{self.w}rPr")
        visible = [
            (name_of(x), sorted(values))
            for x in (() if properties is None else properties.iterdescendants())
            if name_of(x) not in ("lang", "noProof")
            and (
                (values := [v for v in x.items() if not v[0].endswith("}hint")])
                or name_of(x) != "rFonts"
            )
        ]
        format = repr(visible).encode() if visible else b""
        self.formats.setdefault(format, properties)
        return format

    def _run(self, format: bytes, content: str | Element) -> Element:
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
