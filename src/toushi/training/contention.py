"""Notice when other programs take the processor that a run was planned for."""

import time

import psutil

from toushi.messages import say

WINDOW_SECONDS = 10
LEAST_SHARE = 0.7  # of its threads' time; alone, a run gets about 0.9


def clocks() -> tuple[float, float, float]:
    """Seconds on the wall, of this process's CPU time, and of all processes'."""
    spent = psutil.cpu_times()
    return time.monotonic(), time.process_time(), spent.user + spent.system


class ContentionWatch:
    def __init__(self, threads: int, on_a_clock: bool) -> None:
        self.threads, self.on_a_clock = threads, on_a_clock
        self.since, self.has_spoken = clocks(), False

    def check(self) -> None:
        if self.has_spoken or time.monotonic() - self.since[0] < WINDOW_SECONDS:
            return
        before, self.since = self.since, clocks()
        wall, ours, everyones = (b - a for a, b in zip(before, self.since, strict=True))
        cores, others = ours / wall, (everyones - ours) / wall
        # A small model leaves some of many cores idle by itself, and that is nobody's fault.
        crowded = others > (psutil.cpu_count() or 1) - self.threads + 0.4
        if cores < LEAST_SHARE * (self.threads if crowded else 0.5):
            cost = "learn less in its minutes" if self.on_a_clock else "take longer"
            say(
                f"This run gets only {cores / self.threads:.0%} of the CPU time that it planned "
                f"for, so it will {cost}. Are other programs busy?"
            )
            self.has_spoken = True
