"""Checksums of a run's data, by which to tell that it is still what the run was trained on."""

import hashlib
import os
from collections.abc import Iterable
from pathlib import Path

from toushi.data.readers.folders import visible_files
from toushi.messages import Message
from toushi.progress import progress
from toushi.runs.format import Config


def fingerprint(path: Path) -> str:
    """Return the checksum of a file's bytes, or of the names and sizes of a folder's files."""
    if path.is_dir():
        files = [(f.relative_to(path).parts, f.stat().st_size) for f in visible_files(path)]
        return hashlib.sha256(ascii(files).encode()).hexdigest()
    digest = hashlib.sha256()
    size = path.stat().st_size
    title = Message("taking-checksum", "Taking the checksum of {path}", path=path)
    with path.open("rb") as file, progress(title) as report:
        while block := file.read(2**20):
            digest.update(block)
            report(file.tell() / max(size, 1))
    return digest.hexdigest()


def find_changed_file(config: Config, names: Iterable[str]) -> str | None:
    """Return the first of these paths that has changed or gone since the run began."""
    for name in names:
        # Another person's run may name a device that never ends, or no valid path at all.
        if not (os.path.isfile(name) or os.path.isdir(name)):  # noqa: PTH112, PTH113
            return name
        try:
            if fingerprint(Path(name)) != config.fingerprints.get(name):
                return name
        except OSError:
            return name
    return None
