"""The one way to write: into a draft, which takes the place of what was there once it is whole."""

import os
import secrets
import shutil
import stat
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from toushi.errors import InputError, writing_to

DRAFTS = ".toushi-*.partial"
_SECONDS_BETWEEN_TRIES = (0.01, 0.05, 0.2, 0.5, 1, 1, 2)


@contextmanager
def whole_file(path: Path) -> Iterator[BinaryIO]:
    """Whatever happens meanwhile, `path` is either the old file or the whole new one."""
    draft = _draft_in(path.parent)
    try:
        with draft.open("xb") as file:
            if path.is_file():  # before any content, which may be private
                draft.chmod(stat.S_IMODE(path.stat().st_mode))
            yield file
            file.flush()
            os.fsync(file.fileno())
        _replace(draft, path)
    finally:
        with suppress(OSError):
            draft.unlink()


@contextmanager
def whole_folder(path: Path, replaces: Iterable[Path] = ()) -> Iterator[Path]:
    """A draft folder. Once it is complete, its files move into `path`, and `replaces` go.

    The folder itself stays: it may be a mount point, or a shell's current folder.
    """
    old, draft = set(replaces), _draft_in(path)
    with writing_to(path), removed_on_failure(path):
        draft.mkdir(parents=True)
        try:
            yield draft
            files = (file for file in sorted(draft.rglob("*")) if file.is_file())
            places = {file: path / file.relative_to(draft) for file in files}
            for place in set(places.values()) - old:
                if os.path.lexists(place):
                    raise InputError(f"{place} is in the way. Move it, or choose another --out.")
            for file in old - set(places.values()):
                file.unlink(missing_ok=True)
            for file, place in places.items():
                place.parent.mkdir(parents=True, exist_ok=True)
                _replace(file, place)
        finally:
            shutil.rmtree(draft, ignore_errors=True)


@contextmanager
def removed_on_failure(path: Path) -> Iterator[None]:
    """Take away the empty folders that a failed attempt has made on the way to `path`."""
    missing = [folder for folder in (path, *path.parents) if not folder.exists()]
    try:
        yield
    except BaseException:
        with suppress(OSError):
            for folder in missing:
                folder.rmdir()
        raise


def require_empty(path: Path, ignored: Iterable[Path] = ()) -> None:
    if path.is_dir():
        if not set(path.iterdir()).difference(path.glob(DRAFTS), ignored):
            return
    elif not os.path.lexists(path):
        return
    raise InputError(f"{path} exists and is not an empty folder. Choose another --out.")


def _draft_in(folder: Path) -> Path:
    return folder / DRAFTS.replace("*", secrets.token_hex(8))


def _replace(draft: Path, path: Path) -> None:
    """Windows will not replace a file that is open, and a reader keeps it so only for a moment."""
    for seconds in _SECONDS_BETWEEN_TRIES:
        with suppress(PermissionError):
            draft.replace(path)
            return
        time.sleep(seconds)
    draft.replace(path)
