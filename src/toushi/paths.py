"""Paths as a user types them."""

import errno
import glob
import os
import re
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path

from toushi.errors import InputError

PathLike = str | os.PathLike[str]
Paths = PathLike | Sequence[PathLike]


def expand_home(name: PathLike) -> Path:
    """Expand a leading ~, unless a file really has that name."""
    path = Path(name)
    if not str(path).startswith("~") or os.path.lexists(path):
        return path
    first, *rest = path.parts
    home = os.path.expanduser(first)  # noqa: PTH111
    # On Windows, any name after ~ counts as a user's, so ~draft.txt would be C:\Users\draft.txt.
    return Path(home, *rest) if first == "~" or os.path.lexists(home) else path


def user_path(name: PathLike) -> Path:
    """Return the path with ~ expanded, and refuse a name that the system cannot even look up."""
    path = expand_home(name)
    if str(path).startswith("~") and not os.path.lexists(path):
        raise InputError(
            "no-home-folder",
            "{path}: there is no home folder {home}.",
            path=path,
            home=path.parts[0],
        )
    if sys.platform == "win32":
        _check_windows_name(path)
    try:
        path.stat()
    except ValueError as error:
        raise InputError(
            "not-a-path", "{path} is no path: {cause}.", path=path, cause=error
        ) from None
    except OSError as error:
        if error.errno not in (errno.ENOENT, errno.ENOTDIR):
            raise InputError("unusable-path", "{path}: {cause}.", path=path, cause=error) from None
    return path


def _check_windows_name(path: Path) -> None:
    name = str(path).removeprefix(path.drive)
    if '"' in name:  # tab completion writes "my run\", and Windows reads \" as a plain "
        raise InputError(
            "backslash-before-quote",
            "{path} has a quotation mark in its name. If you typed \\ just before the closing "
            "quotation mark, remove it.",
            path=path,
        )
    if found := re.search(r"[<>:|?*]", name):
        raise InputError(
            "not-a-windows-name",
            "{path}: Windows allows no {character} in the name of a file or folder.",
            path=path,
            character=found[0],
        )


def user_paths(*groups: Paths) -> list[Path]:
    """Return one list of paths. Each argument is a path or a pattern, or a sequence of those."""
    paths: list[Path] = []
    for group in groups:
        for name in [group] if isinstance(group, str | os.PathLike) else group:
            paths += map(user_path, expand_wildcards(name))
    return paths


def expand_wildcards(name: PathLike) -> list[str]:
    """Return the names that * and ? match, in order. Any other name is returned as it is.

    A Unix shell does this before toushi starts, but cmd and PowerShell do not.
    """
    name = os.fspath(name)
    if os.path.lexists(name) or not {"*", "?"} & set(name):
        return [name]
    pattern = str(expand_home(name)).replace("[", "[[]")  # real names often have brackets
    if matches := sorted(glob.glob(pattern)):  # noqa: PTH207
        return matches
    raise InputError(
        "no-matching-file",
        "{pattern}: no file matches this. Check the spelling and the current folder.",
        pattern=name,
    )


def quote_path(path: PathLike) -> str:
    """Return the path as a word of a command, that the user can paste into this system's shell."""
    name = os.fspath(path)
    if re.fullmatch(r"[\w./:+-]+", name.replace(os.sep, "/")):
        return name
    return f'"{name}"' if sys.platform == "win32" else shlex.quote(name)
