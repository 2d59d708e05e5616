"""Show how far slow work has got: a bar on a terminal or in a notebook, and else a few lines."""

import html
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cache
from typing import Any

from toushi.console import printable
from toushi.messages import in_language, is_muted, say

SECONDS_OF_SILENCE = 2.0
SECONDS_BETWEEN_LINES = 30
SECONDS_BETWEEN_REDRAWS = 0.5  # Jupyter drops the output of a cell that sends too many messages

Bar = Callable[[float, str], None]


def progress_bar() -> AbstractContextManager[Bar]:
    """Give a function that takes the share done, and words to show. A file or a pipe gets none."""
    return _notebook_bar() if _is_in_a_notebook() else _terminal_bar()


@contextmanager
def _notebook_bar() -> Iterator[Bar]:
    """Redraw one output of the cell. It is plain HTML, since rich's bar would need ipywidgets."""
    from IPython.display import DisplayHandle

    output = DisplayHandle()
    drawn_at: float | None = None
    latest_text = ""

    def update(share: float, text: str) -> None:
        nonlocal drawn_at, latest_text
        latest_text = text
        now = time.monotonic()
        if is_muted() or (drawn_at is not None and now - drawn_at < SECONDS_BETWEEN_REDRAWS):
            return
        draw = output.display if drawn_at is None else output.update
        draw(_render_notebook_bar(share, text), raw=True)
        drawn_at = now

    yield update
    if drawn_at is not None:  # after an error, the bar stays where it stopped
        output.update(_render_notebook_bar(1, latest_text), raw=True)


def _render_notebook_bar(share: float, text: str) -> dict[str, str]:
    label = f"{share:.0%}  {printable(in_language(text))}"
    bar = f'<progress value="{share:.3f}" style="width: 20em; vertical-align: middle"></progress>'
    words = f'<span style="white-space: pre-wrap">{html.escape(label)}</span>'
    return {"text/html": f"{bar} {words}", "text/plain": label}


@contextmanager
def _terminal_bar() -> Iterator[Bar]:
    bars = _shared_display()
    line = None

    def update(share: float, text: str) -> None:
        nonlocal line
        if _is_on_a_terminal() and not is_muted():
            with suppress(OSError):  # the terminal may have closed
                line = bars.add_task("", total=1.0) if line is None else line
                bars.update(line, completed=share, description=printable(in_language(text)))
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
        if not (_is_in_a_notebook() or _is_on_a_terminal()):
            say("progress", "{work}: {share:.0%}", work=text, share=share)
            due = now + SECONDS_BETWEEN_LINES

    with progress_bar() as bar:
        yield update


def _is_in_a_notebook() -> bool:
    """Jupyter, Colab and VS Code run IPython with a kernel. In a terminal it has none."""
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")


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
