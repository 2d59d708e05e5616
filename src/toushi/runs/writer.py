"""The one way to write: into a draft, which takes the place of what was there once it is whole."""

import os
import re
import secrets
import shutil
import stat
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import filelock

from toushi.errors import InputError, writing_to

DRAFTS = ".toushi-*.partial"  # and the lock beside each
_DRAFT_OR_LOCK = re.compile(r"(\.toushi-[0-9a-f]{16})(?:\.lock)?\.partial")
_SECONDS_BETWEEN_TRIES = (0.01, 0.05, 0.2, 0.5, 1, 1, 2)


@contextmanager
def whole_file(path: Path, permissions_of: Path | None = None) -> Iterator[BinaryIO]:
    """Whatever happens meanwhile, `path` is either the old file or the whole new one.

    It keeps its permissions, or takes those of the file `permissions_of`.
    """
    old = permissions_of or path
    with _new_draft(path.parent) as draft:
        with draft.open("xb") as file:
            if old.is_file():  # before any content, which may be private
                draft.chmod(stat.S_IMODE(old.stat().st_mode))
            yield file
            file.flush()
            os.fsync(file.fileno())
        replace_file(draft, path)


@contextmanager
def whole_file_by_name(path: Path) -> Iterator[Path]:
    """Do as `whole_file` does, for a library that takes a path and not an open file.

    The draft has a folder of its own, so that the library's temporary files are cleaned up too.
    """
    with _new_draft(path.parent) as folder:
        folder.mkdir()
        draft = folder / path.name
        draft.touch()  # to learn what permissions a new file gets here
        mode = stat.S_IMODE((path if path.is_file() else draft).stat().st_mode)
        draft.chmod(0o600)
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        draft.chmod(mode)
        replace_file(draft, path)


@contextmanager
def whole_folder(path: Path, replaces: Iterable[Path] = ()) -> Iterator[Path]:
    """Yield a draft folder. Once it is complete, its files move into `path`, and `replaces` go.

    The folder itself stays: it may be a mount point, or a shell's current folder.
    """
    old = set(replaces)
    with writing_to(path), removed_on_failure(path):
        path.mkdir(parents=True, exist_ok=True)
        with _new_draft(path) as draft:
            draft.mkdir()
            yield draft
            files = (file for file in sorted(draft.rglob("*")) if file.is_file())
            places = {file: path / file.relative_to(draft) for file in files}
            for place in set(places.values()) - old:
                if os.path.lexists(place):
                    raise InputError(
                        "file-in-the-way",
                        "{path} is in the way. Move it, or choose another --out.",
                        path=place,
                    )
            for file in old - set(places.values()):
                file.unlink(missing_ok=True)
            for file, place in places.items():
                place.parent.mkdir(parents=True, exist_ok=True)
                replace_file(file, place)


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
    if not os.path.lexists(path):
        return
    if path.is_dir() and not set(path.iterdir()).difference(path.glob(DRAFTS), ignored):
        return
    raise InputError(
        "out-not-empty",
        "{path} exists and is not an empty folder. Choose another --out.",
        path=path,
    )


def remove_abandoned_drafts(folder: Path) -> None:
    """A writer holds a lock for its draft, and the system frees that lock when the writer dies."""
    matches = (_DRAFT_OR_LOCK.fullmatch(path.name) for path in folder.glob(DRAFTS))
    for draft in {folder / f"{match[1]}.partial" for match in matches if match}:
        lock = _lock_for(draft)
        with suppress(OSError, NotImplementedError):  # its writer is alive, or nothing can tell
            lock.acquire()
            _remove_draft(draft, lock)


@contextmanager
def _new_draft(folder: Path) -> Iterator[Path]:
    """Yield a free name for a file or a folder. Whatever has that name afterwards is removed."""
    remove_abandoned_drafts(folder)
    while True:
        draft = folder / DRAFTS.replace("*", secrets.token_hex(8))
        lock = _lock_for(draft)
        if _claim_new_lock(lock):
            break
    try:
        yield draft
    finally:
        _remove_draft(draft, lock)


def _lock_for(draft: Path) -> filelock.BaseFileLock:
    """Return a lock in a file of its own, since Windows cannot rename a file that is locked."""
    return filelock.FileLock(draft.with_suffix(".lock.partial"), blocking=False)


def _claim_new_lock(lock: filelock.BaseFileLock) -> bool:
    """Return False if another writer came between, and took the lock for an abandoned one."""
    try:
        lock.acquire()
    except filelock.Timeout:
        return False
    except (OSError, NotImplementedError):  # a file system without locks can still be written to
        return True
    is_in_place = Path(lock.lock_file).exists()
    if not is_in_place:
        lock.release()
    return is_in_place


def _remove_draft(draft: Path, lock: filelock.BaseFileLock) -> None:
    shutil.rmtree(draft, ignore_errors=True)
    for file in (draft, Path(lock.lock_file)):  # while locked, so that no one locks a doomed file
        with suppress(OSError):
            file.unlink()
    lock.release()
    with suppress(OSError):  # Windows removes a file only once it is closed
        Path(lock.lock_file).unlink()


def replace_file(draft: Path, path: Path) -> None:
    """Windows will not replace a file that is open, and a reader keeps it so only for a moment."""
    for seconds in _SECONDS_BETWEEN_TRIES:
        with suppress(PermissionError):
            draft.replace(path)
            return
        time.sleep(seconds)
    draft.replace(path)
