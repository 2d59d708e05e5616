"""Paths as a user types them."""

import errno
import os
from pathlib import Path

from toushi.errors import InputError

PathLike = str | os.PathLike[str]


def expanded(name: PathLike) -> Path:
    return Path(name if os.path.lexists(name) else os.path.expanduser(name))  # noqa: PTH111


def user_path(name: PathLike) -> Path:
    """With ~ expanded. A name that the system cannot even look up is refused here, once."""
    path = expanded(name)
    if str(path).startswith("~") and not os.path.lexists(path):
        raise InputError(f"{path}: there is no home folder {path.parts[0]}.")
    try:
        path.stat()
    except ValueError as error:
        raise InputError(f"{path} is no path: {error}.") from None
    except OSError as error:
        if error.errno not in (errno.ENOENT, errno.ENOTDIR):
            raise InputError(f"{path}: {error.strerror}.") from None
    return path
