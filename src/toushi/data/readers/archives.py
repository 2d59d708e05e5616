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
    """Open an archive that is small enough to unpack. `kind` names its format in an error.

    `zipfile` reads no more than the size that an entry declares, so the sizes can be trusted.
    """
    require_file(path)
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise InputError(
                    "archive-too-large",
                    "{path} unpacks to more than the limit of {limit} MiB. "
                    "Split it, or save it in a plain format.",
                    path=path,
                    limit=MAX_UNPACKED_BYTES // 2**20,
                )
            yield archive
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise InputError(
            "unreadable-archive",
            "{path} is no {kind} that can be read ({cause}). Save it again, with no password.",
            path=path,
            kind=kind,
            cause=error,
        ) from None
