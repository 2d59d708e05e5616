"""Progress and notices go to the logger "toushi", and from there to standard error.

Each function takes a code, a template and its values, as `Message` does, or one finished message.
"""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from toushi.console import discard, printable
from toushi.messages.message import as_message, in_language

LOGGER = logging.getLogger("toushi")

_is_muted = ContextVar("is_muted", default=False)


def say(code: str, template: str | None = None, /, **values: Any) -> None:
    """Log progress: what toushi has found, chosen or done."""
    _log(logging.INFO, as_message(code, template, values))


def warn(code: str, template: str | None = None, /, **values: Any) -> None:
    """Log a notice: something was left out, or a result should not be trusted."""
    _log(logging.WARNING, as_message(code, template, values))


def say_error(code: str, template: str | None = None, /, **values: Any) -> None:
    """Log why a command has failed."""
    _log(logging.ERROR, as_message(code, template, values))


@contextmanager
def muted() -> Iterator[None]:
    """Log nothing from this thread meanwhile. A logger's level would hold for every thread."""
    before = _is_muted.set(True)
    try:
        yield
    finally:
        _is_muted.reset(before)


def is_muted() -> bool:
    """Return whether progress is hidden, by `muted` or by the logger's level."""
    return _is_muted.get() or not LOGGER.isEnabledFor(logging.INFO)


def _log(level: int, message: str) -> None:
    if not _is_muted.get():
        data = {"code": getattr(message, "code", None), "values": getattr(message, "values", {})}
        LOGGER.log(level, "%s", printable(in_language(message)), extra=data)


class _StandardErrorHandler(logging.Handler):
    """Writes to whatever `sys.stderr` is now: a progress bar or a notebook may replace it."""

    def emit(self, record: logging.LogRecord) -> None:
        if _is_printed_by_the_program(record):
            return
        encoding = sys.stderr.encoding or "utf-8"
        line = self.format(record).encode(encoding, "backslashreplace").decode(encoding)
        try:
            print(line, file=sys.stderr, flush=True)
        except OSError:  # the terminal has closed; the work must still be saved
            discard(sys.stderr)


def _is_printed_by_the_program(record: logging.LogRecord) -> bool:
    """After `logging.basicConfig()`, each line would otherwise appear twice."""
    handlers = LOGGER.handlers + (logging.root.handlers if LOGGER.propagate else [])
    return any(
        getattr(handler, "stream", None) in (sys.stderr, sys.stdout)
        and record.levelno >= handler.level
        for handler in handlers
    )


LOGGER.addHandler(_StandardErrorHandler())
if LOGGER.level == logging.NOTSET:  # a program may have set it before this module was loaded
    LOGGER.setLevel(logging.INFO)
