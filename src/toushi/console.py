"""Notices for the person at the keyboard. They go to standard error; results never do."""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
MUTED = ContextVar("muted", default=False)


def printable(text: str) -> str:
    """Spell out control characters, so that a data file cannot give orders to the terminal."""
    return _CONTROL_CHARACTERS.sub(lambda found: f"\\x{ord(found[0]):02x}", text)


@contextmanager
def muted() -> Iterator[None]:
    before = MUTED.set(True)
    try:
        yield
    finally:
        MUTED.reset(before)


def say(text: str) -> None:
    if MUTED.get():
        return
    encoding = sys.stderr.encoding or "utf-8"
    shown = printable(text).encode(encoding, "backslashreplace").decode(encoding)
    print(shown, file=sys.stderr, flush=True)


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
