"""Checksums of a run's data, by which to tell that it is still what the run was trained on."""

import hashlib
import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from toushi.config.options import Settings
from toushi.data.readers.folders import visible_files
from toushi.messages import Message
from toushi.paths import user_path, user_paths
from toushi.progress import progress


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


def with_absolute_paths(settings: Settings) -> Settings:
    """Resolve the paths that options name, so that the run can be resumed from any folder."""
    resolved: dict[str, str | list[str]] = {}
    for name, value in settings.stated.items():
        if not settings.declared[name].is_path:
            continue
        if isinstance(value, list):
            resolved[name] = [str(path.resolve()) for path in user_paths(value)]
        else:
            resolved[name] = str(user_path(value).resolve())
    return settings.with_values(**resolved)


def find_changed_file(fingerprints: Mapping[str, str], names: Iterable[str]) -> str | None:
    """Return the first of these paths that has changed or gone since its checksum was taken."""
    for name in names:
        # Another person's run may name a device that never ends, or no valid path at all.
        if not (os.path.isfile(name) or os.path.isdir(name)):  # noqa: PTH112, PTH113
            return name
        try:
            if fingerprint(Path(name)) != fingerprints.get(name):
                return name
        except OSError:
            return name
    return None
