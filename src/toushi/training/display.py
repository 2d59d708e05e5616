"""Show how training goes: a bar on a terminal, and plain lines everywhere."""

import time
from collections.abc import Callable
from typing import Any

from toushi.console import duration, say


class Display:
    def __init__(self, progress: float, bar: Callable[[float, str], None]) -> None:
        self._began, self._first_progress = time.monotonic(), progress
        self._promised, self._bar = False, bar
        bar(progress, "starting")

    def show(self, row: dict[str, Any], progress: float, is_best: bool) -> None:
        spent = time.monotonic() - self._began
        left = duration(spent * (1 - progress) / max(progress - self._first_progress, 1e-9))
        status = f"step {row['step']:,}  epoch {row['epoch']:.1f}  loss {row['loss']:.3f}"
        self._bar(progress, f"{status}  {left} left")
        if "valid_loss" in row:
            score = f"  score {row['valid_score']:.4g}" if "valid_score" in row else ""
            valid = f"valid {row['valid_loss']:.3f}{score}{'*' if is_best else ' '}"
            say(f"{min(progress, 1):4.0%}  {status}  {valid}  {left} left")
        elif not self._promised and spent > 3:
            say(f"At this speed, training will end in about {left}.")
        else:
            return
        self._promised = True
