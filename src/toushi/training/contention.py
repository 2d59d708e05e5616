"""Notice when other programs take the processor that a run was planned for."""

import time

import psutil

from toushi.messages import warn

WINDOW_SECONDS = 10
MIN_SHARE = 0.7  # of its threads' time; alone, a run gets about 0.9


def read_clocks() -> tuple[float, float, float]:
    """Return the seconds on the wall, of this process's CPU time, and of all processes'."""
    spent = psutil.cpu_times()
    return time.monotonic(), time.process_time(), spent.user + spent.system


class ContentionWatch:
    def __init__(self, threads: int, on_a_clock: bool) -> None:
        self.threads = threads
        self.on_a_clock = on_a_clock
        self.since = read_clocks()
        self.has_spoken = False

    def check(self) -> None:
        if self.has_spoken or time.monotonic() - self.since[0] < WINDOW_SECONDS:
            return
        before = self.since
        self.since = read_clocks()
        wall, ours, everyones = (b - a for a, b in zip(before, self.since, strict=True))
        cores = ours / wall
        others = (everyones - ours) / wall
        # A small model leaves some of many cores idle by itself, and that is nobody's fault.
        crowded = others > (psutil.cpu_count() or 1) - self.threads + 0.4
        if cores < MIN_SHARE * (self.threads if crowded else 0.5):
            self._warn(share=cores / self.threads)
            self.has_spoken = True

    def _warn(self, share: float) -> None:
        if self.on_a_clock:
            warn(
                "cpu-busy-learns-less",
                "This run gets only {share:.0%} of the CPU time that it planned for, so it will "
                "learn less in its minutes. Are other programs busy?",
                share=share,
            )
        else:
            warn(
                "cpu-busy-takes-longer",
                "This run gets only {share:.0%} of the CPU time that it planned for, so it will "
                "take longer. Are other programs busy?",
                share=share,
            )
