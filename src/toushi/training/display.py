"""Show how training goes: a bar on a terminal, and plain lines everywhere."""

import sys
import time
from contextlib import suppress
from typing import Any, Self

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

from toushi.console import MUTED, duration, say


class Display:
    def __init__(self, progress: float) -> None:
        self._began, self._first_progress = time.monotonic(), progress
        self._promised = False
        self._bar = Progress(
            BarColumn(),
            TaskProgressColumn(),
            TextColumn("{task.description}"),
            console=Console(stderr=True),
            refresh_per_second=2,
            transient=True,
            redirect_stdout=False,
            disable=MUTED.get() or not sys.stderr.isatty(),
        )
        self._line = self._bar.add_task("starting", total=1.0)

    def __enter__(self) -> Self:
        self._bar.start()
        return self

    def __exit__(self, *error: object) -> None:
        if not self._bar.disable:
            with suppress(OSError):  # the terminal may have closed
                self._bar.stop()

    def show(self, row: dict[str, Any], progress: float, is_best: bool) -> None:
        spent = time.monotonic() - self._began
        left = duration(spent * (1 - progress) / max(progress - self._first_progress, 1e-9))
        status = f"step {row['step']:,}  epoch {row['epoch']:.1f}  loss {row['loss']:.3f}"
        self._bar.update(self._line, completed=progress, description=f"{status}  {left} left")
        if "valid_loss" in row:
            score = f"  score {row['valid_score']:.4g}" if "valid_score" in row else ""
            valid = f"valid {row['valid_loss']:.3f}{score}{'*' if is_best else ' '}"
            say(f"{min(progress, 1):4.0%}  {status}  {valid}  {left} left")
        elif not self._promised and spent > 3:
            say(f"At this speed, training will end in about {left}.")
        else:
            return
        self._promised = True
