"""Notices go to standard error, for the person at the keyboard. Results go to standard output."""

import os
import re
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import TextIO

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_unsaid: ContextVar[list[str] | None] = ContextVar("unsaid", default=None)


def printable(text: str) -> str:
    """Spell out control characters, so that a data file cannot give orders to the terminal."""
    return _CONTROL_CHARACTERS.sub(lambda found: f"\\x{ord(found[0]):02x}", text)


@contextmanager
def muted() -> Iterator[list[str]]:
    """Gives a list, which gets what would have been said."""
    lines: list[str] = []
    before = _unsaid.set(lines)
    try:
        yield lines
    finally:
        _unsaid.reset(before)


def is_muted() -> bool:
    return _unsaid.get() is not None


def say(text: str) -> None:
    if (unsaid := _unsaid.get()) is not None:
        return unsaid.append(text)
    encoding = sys.stderr.encoding or "utf-8"
    shown = printable(text).encode(encoding, "backslashreplace").decode(encoding)
    try:
        print(shown, file=sys.stderr, flush=True)
    except OSError:  # the terminal has closed; the work must still be saved
        discard(sys.stderr)


def show(text: str, end: str = "\n") -> None:
    """A result, for standard output."""
    try:
        print(text, end=end, flush=True)
    except OSError as error:
        discard(sys.stdout)
        raise OSError(error.errno, error.strerror, "standard output") from None


def discard(stream: TextIO) -> None:
    """Send the rest of a broken stream nowhere, so that Python does not fail on it when it ends."""
    with open(os.devnull, "wb") as nowhere, suppress(OSError):  # noqa: PTH123
        os.dup2(nowhere.fileno(), stream.fileno())


def hangups() -> list[signal.Signals]:
    """The signals of a terminal that has closed, unless they are ignored, as under nohup."""
    known = [number for number in signal.Signals if number.name in ("SIGHUP", "SIGBREAK")]
    return [number for number in known if signal.getsignal(number) != signal.SIG_IGN]


def counted(number: int, noun: str) -> str:
    """'1 pair', '2,000 pairs'."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(seconds, 0):.0f} s"
    if seconds < 90 * 60:
        return f"{seconds / 60:.1f} min"
    return f"{seconds / 3600:.1f} h"


def shorten(text: str, width: int = 80) -> str:
    return text if len(text) <= width else text[: width - 3] + "..."
