"""Write to a terminal safely. Results go to standard output, and all else through `messages`."""

import errno
import os
import re
import signal
import sys
from contextlib import suppress
from typing import TextIO

from rich.cells import cell_len

STANDARD_OUTPUT = "<stdout>"  # in place of a file's name, in an error

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    """Spell out control characters, so that a data file cannot give orders to the terminal."""
    return _CONTROL_CHARACTERS.sub(lambda found: f"\\x{ord(found[0]):02x}", text)


def show(text: str, end: str = "\n") -> None:
    """Print a result on standard output."""
    try:
        print(text, end=end, flush=True)
    except OSError as error:
        discard(sys.stdout)
        is_closed_pipe = sys.platform == "win32" and error.errno == errno.EINVAL
        number = errno.EPIPE if is_closed_pipe else error.errno
        raise OSError(number, error.strerror, STANDARD_OUTPUT) from None


def discard(stream: TextIO) -> None:
    """Send the rest of a broken stream nowhere, so that Python does not fail on it when it ends."""
    with open(os.devnull, "wb") as nowhere, suppress(OSError):  # noqa: PTH123
        os.dup2(nowhere.fileno(), stream.fileno())


def hangups() -> list[signal.Signals]:
    """Return the signals of a terminal that has closed, unless nohup has them ignored."""
    known = [number for number in signal.Signals if number.name in ("SIGHUP", "SIGBREAK")]
    return [number for number in known if signal.getsignal(number) != signal.SIG_IGN]


def pad(text: str, width: int) -> str:
    """Add spaces up to `width` columns. A Chinese character takes two."""
    return text + " " * (width - cell_len(text))


def shorten(text: str, width: int = 80) -> str:
    return text if len(text) <= width else text[: width - 3] + "..."
