"""Show how far slow work has got: a bar on a terminal, and now and then a line elsewhere."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any

from toushi.console import printable
from toushi.messages import is_muted, say

SECONDS_OF_SILENCE = 2.0
SECONDS_BETWEEN_LINES = 30


@contextmanager
def progress_bar() -> Iterator[Callable[[float, str], None]]:
    """Give a function that takes the share done, and words to show. Only a terminal shows them."""
    bars = _shared_display()
    line = None

    def update(share: float, text: str) -> None:
        nonlocal line
        if _is_on_a_terminal() and not is_muted():
            with suppress(OSError):  # the terminal may have closed
                line = bars.add_task("", total=1.0) if line is None else line
                bars.update(line, completed=share, description=printable(text))
                bars.start()

    try:
        yield update
    finally:
        if line is not None:
            with suppress(OSError):
                bars.remove_task(line)
                if not bars.tasks:
                    bars.stop()


@contextmanager
def progress(text: str) -> Iterator[Callable[[float], None]]:
    """Give a function that takes the share done. Work that ends soon shows nothing."""
    due = time.monotonic() + SECONDS_OF_SILENCE

    def update(share: float) -> None:
        nonlocal due
        now = time.monotonic()
        if now < due or is_muted():
            return
        bar(share, text)
        if not _is_on_a_terminal():
            say("progress", "{work}: {share:.0%}", work=text, share=share)
            due = now + SECONDS_BETWEEN_LINES

    with progress_bar() as bar:
        yield update


def _is_on_a_terminal() -> bool:
    # A live display stands in for stderr.
    return _shared_display().live.is_started or sys.stderr.isatty()


@cache
def _shared_display() -> Any:
    """Return the one display of all bars, since two files may be read side by side."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

    columns = BarColumn(), TaskProgressColumn(), TextColumn("{task.description}", markup=False)
    console = Console(stderr=True)
    return Progress(
        *columns, console=console, refresh_per_second=2, transient=True, redirect_stdout=False
    )
