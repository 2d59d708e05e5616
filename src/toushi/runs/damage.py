"""Say which of a run's files is damaged."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from safetensors import SafetensorError

from toushi.errors import InputError
from toushi.messages import Message
from toushi.tasks.saved import TASK_FILE
from toushi.validation import DamagedFile

# Any other error is a bug, and must not be blamed on a file.
DAMAGE = (DamagedFile, SafetensorError, json.JSONDecodeError, UnicodeDecodeError, OSError)

Read = Callable[[str], bytes]


def cause_of(error: Exception) -> str:
    """Return toushi's own message, or else the first line of the system's or a library's."""
    if error.args and isinstance(error.args[0], Message):
        return error.args[0]
    return getattr(error, "strerror", None) or str(error).partition("\n")[0][:200]


@contextmanager
def blaming(path: Path) -> Iterator[None]:
    """Turn damage that is found meanwhile into an error that names this file."""
    try:
        yield
    except DAMAGE as error:
        raise _damaged_file_error(path, error) from None


@contextmanager
def blaming_last_read(folder: Path, read: Read) -> Iterator[Read]:
    """Yield `read` for a task, which picks its own files. Damage is put down to the latest."""
    latest = TASK_FILE

    def read_and_remember(name: str) -> bytes:
        nonlocal latest
        latest = name
        return read(name)

    try:
        yield read_and_remember
    except DAMAGE as error:
        raise _damaged_file_error(folder / latest, error) from None


def _damaged_file_error(path: Path, error: Exception) -> InputError:
    return InputError(
        "run-file-damaged",
        "{path} is missing or damaged ({cause}). Copy the run again, or train a new one.",
        path=path,
        cause=cause_of(error),
    )
