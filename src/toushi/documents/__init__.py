"""One module for each format: a document gives its segments, and takes their translations."""

from collections.abc import Callable
from importlib import import_module
from pathlib import Path

from toushi.data.readers.text import open_bytes, require_file
from toushi.documents.base import Document
from toushi.documents.limits import check_marks, check_size
from toushi.errors import InputError

FORMATS = {
    "text": (".txt", ".text"),
    "markdown": (".md", ".markdown"),
    "html": (".html", ".htm", ".xhtml"),
    "subtitles": (".srt", ".vtt"),
    "gettext": (".po", ".pot"),
    "xliff": (".xlf", ".xliff", ".sdlxliff", ".mqxliff"),
    "word": (".docx",),
}
ENDINGS = [ending for endings in FORMATS.values() for ending in endings]


def format_of(path: Path) -> str | None:
    return next((name for name, ends in FORMATS.items() if path.suffix.lower() in ends), None)


def open_document(path: Path, encoding: str | None = None) -> Document:
    require_file(path)
    name = format_of(path)
    if name is None:
        raise InputError(
            "unknown-document-format",
            "{path}: toushi does not know this format. It translates {known}.",
            path=path,
            known=", ".join(ENDINGS),
        )
    if name != "word":  # which checks its text once it is unpacked
        check_size(path, path.stat().st_size, name)
        with open_bytes(path, quiet=True) as file:
            check_marks(path, file.read(), name)
    read: Callable[[Path, str | None], Document] = import_module(f"{__name__}.{name}").read
    return read(path, encoding)
