"""The process that learns. It takes orders on its standard input, and ends when that closes.

In a thread, learning would hold Python's lock, for which a request waits after each of its
thousands of small operations.
"""

import logging
import os
import pickle
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import IO, NamedTuple

import psutil
import torch

from toushi.api.run import Run
from toushi.errors import InputError

NICENESS = 5  # requests come first, but other programs must not stop the learning


class Start(NamedTuple):
    run: Path
    device: str
    threads: int
    modify: str | None  # FILE.py:FUNCTION


class Order(NamedTuple):
    corrections: list[tuple[str, str]]  # that are new
    seconds: float  # after which to report, even if more is to be learned


class Report(NamedTuple):
    snapshot: bytes = b""  # a pickled `Predictor`, which the server's worker unpickles in its turn
    is_done: bool = True
    error: str | None = None


def follow_orders(orders: IO[bytes], reports: IO[bytes]) -> None:
    """Answer a `Start`, and then each `Order`, with one `Report`."""
    path, device, threads, modify = pickle.load(orders)
    torch.set_num_threads(threads)
    logging.getLogger("toushi").setLevel(logging.WARNING)
    try:
        run = Run(path, device, modify=modify)
        learner = run.learner()
    except InputError as error:
        return send(Report(error=error.message), reports)
    predictor = run.predictor()
    send(Report(), reports)
    while True:
        corrections, seconds = pickle.load(orders)
        learner.add(corrections)
        deadline = time.monotonic() + seconds
        while (has_more := learner.step()) and time.monotonic() < deadline:
            pass
        send(Report(pickle.dumps(learner.snapshot(predictor)), not has_more), reports)


def send(message: Start | Order | Report, pipe: IO[bytes]) -> None:
    pickle.dump(message, pipe)
    pipe.flush()


def main() -> None:
    reports = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever a library prints must not get between the reports
    with suppress(psutil.Error):
        is_windows = sys.platform == "win32"
        psutil.Process().nice(psutil.BELOW_NORMAL_PRIORITY_CLASS if is_windows else NICENESS)
    with suppress(EOFError, OSError, pickle.UnpicklingError):  # the server has gone
        follow_orders(sys.stdin.buffer, reports)
    os._exit(0)  # there is nothing to save, and a broken pipe cannot be closed quietly
