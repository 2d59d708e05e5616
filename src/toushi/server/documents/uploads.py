"""An uploaded document: where it lies meanwhile, and how much work it is."""

import asyncio
import shutil
import zipfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path, PureWindowsPath
from tempfile import TemporaryDirectory
from typing import NamedTuple

from starlette.datastructures import UploadFile

from toushi.config.encodings import require_text_encoding
from toushi.console import shorten
from toushi.documents import format_of
from toushi.errors import InputError, writing_to
from toushi.messages import edit_values
from toushi.server.service import TEMPORARY_FOLDER


class Upload(NamedTuple):
    name: str  # the client's, which enters no path
    path: Path  # alone in a temporary folder
    encoding: str | None
    size: int  # of its text, in bytes


@asynccontextmanager
async def save_upload(file: UploadFile, encoding: str | None) -> AsyncIterator[Upload]:
    """Keep the file for as long as the block lasts. An error names it as the client does."""
    if encoding:
        require_text_encoding(shorten(encoding))
    name = PureWindowsPath(file.filename or "").name  # which knows both kinds of slash
    ending = Path(name).suffix.lower() if format_of(Path(name)) else ""
    with writing_to(TEMPORARY_FOLDER), TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        path = Path(folder, f"upload{ending}")
        size = await asyncio.to_thread(_copy_and_measure, file, path)
        try:
            yield Upload(name, path, encoding or None, size)
        except InputError as error:
            message = edit_values(error.message, lambda x: x.replace(str(path), shorten(name)))
            raise InputError(message) from None


def name_translation(name: str, language: str) -> str:
    """Return 'manual.zh.docx' for manual.docx. A filled template is a PO file."""
    path = Path(name)
    ending = ".po" if path.suffix.lower() == ".pot" else path.suffix
    return f"{path.stem[:100]}.{language or 'translated'}{ending}"


def _copy_and_measure(file: UploadFile, path: Path) -> int:
    with path.open("wb") as copy:
        shutil.copyfileobj(file.file, copy)
    if format_of(path) == "word":
        # Its reader says what is wrong with a damaged file.
        with suppress(zipfile.BadZipFile, NotImplementedError, ValueError):
            return _measure_archive(path)
    return path.stat().st_size


def _measure_archive(path: Path) -> int:
    """Pictures are only copied, which is about a hundredth of the work."""
    with zipfile.ZipFile(path) as archive:
        entries = archive.infolist()
    return sum(x.file_size // (1 if x.filename.endswith(".xml") else 100) + 100 for x in entries)
