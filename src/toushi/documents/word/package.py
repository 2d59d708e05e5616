"""The zip archive that a Word file is, and those of its XML parts that can hold text."""

import copy
import io
import re
import zipfile
from pathlib import Path

from toushi.data.readers.archives import open_archive
from toushi.data.readers.xml import Element, parse_xml, xml_bytes
from toushi.documents.limits import check_marks, check_size
from toushi.errors import InputError
from toushi.messages import Message

STYLES = "word/styles.xml"
_PARTS = re.compile(
    r"word/(styles|numbering|comments|(document|header|footer|footnotes|endnotes)[^/]*"
    r"|(charts/chart|diagrams/data|diagrams/drawing|drawings/drawing)[^/]*)\.xml"
)


def read_package(path: Path) -> bytes:
    """Return the file's bytes, once it is known to be sound and within the limits."""
    with open_archive(path, Message("kind-word", "Word document (.docx)")) as archive:
        parts = [entry for entry in archive.infolist() if _PARTS.fullmatch(entry.filename)]
        check_size(path, sum(entry.file_size for entry in parts), "word")
        check_marks(path, b"".join(map(archive.read, parts)), "word")
        for entry in archive.infolist():  # a damaged picture must not wait for the translation
            archive.read(entry)
    if not any(entry.filename.startswith("word/document") for entry in parts):
        raise InputError(
            "not-a-word-document",
            "{path} is no Word document: it has no word/document.xml.",
            path=path,
        )
    return path.read_bytes()


def parse_parts(package: bytes, path: Path) -> dict[str, Element]:
    """Return the root of each part: the body first, and a diagram's data before its drawing."""
    with zipfile.ZipFile(io.BytesIO(package)) as archive:
        names = sorted(filter(_PARTS.fullmatch, archive.namelist()), key=_rank_part)
        return {x: parse_xml(io.BytesIO(archive.read(x)), f"{path} ({x})") for x in names}


def pack_parts(package: bytes, changed: dict[str, Element]) -> bytes:
    packed = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(package)) as old, zipfile.ZipFile(packed, "w") as new:
        for entry in old.infolist():
            root = changed.get(entry.filename)
            new.writestr(copy.copy(entry), old.read(entry) if root is None else xml_bytes(root))
    return packed.getvalue()


def _rank_part(name: str) -> tuple[bool, str, str, str]:
    number = re.sub(r"\D", "", name).zfill(9)
    return not name.startswith("word/document"), name.rpartition("/")[0], number, name
