"""Open the zip archive that a Word, Excel or OpenDocument file is."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from toushi.data.readers.text import require_file
from toushi.errors import InputError

MAX_UNPACKED_BYTES = 256 * 2**20


@contextmanager
def open_archive(path: Path, kind: str) -> Iterator[zipfile.ZipFile]:
    """`zipfile` reads no more than the size that an entry declares, so the sum can be trusted."""
    require_file(path)
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise InputError(
                    f"{path} unpacks to more than the limit of {MAX_UNPACKED_BYTES // 2**20} MiB. "
                    "Split it, or save it in a plain format."
                )
            yield archive
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise InputError(
            f"{path} is no {kind} that can be read ({error}). Save it again, with no password."
        ) from None
