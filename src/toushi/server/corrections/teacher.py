"""Hand the corrections to the process that learns, and take back what it has learned."""

import os
import pickle
import secrets
import subprocess
import sys
import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Any

import torch

from toushi.api.predictor import Predictor
from toushi.api.run import Run
from toushi.errors import InputError
from toushi.messages import Message, say_error
from toushi.models.outputs import device_of
from toushi.server.corrections import student
from toushi.server.worker import Worker
from toushi.training.corrections import MAX_CORRECTIONS

SECONDS_BETWEEN_SNAPSHOTS = 2.0
MAX_SHARE_FOR_SNAPSHOTS = 0.03  # of the worker's time, which matters for a large model
EARLIER_CORRECTIONS_AT_ONCE = 500  # a new one has to wait until these are taken in
CHARACTERS_TO_WARM_UP = 20


class Teacher:
    def __init__(self, run: Run, earlier: Iterable[tuple[str, str]]) -> None:
        """`earlier` are the corrections from before the server's start, the oldest first."""
        self.snapshot: Predictor | None = None
        self.version = secrets.token_hex(8)  # unlike a count, it also differs after a restart
        self._has_ended = False
        self._run = run
        newest_first: dict[str, str] = {}
        for source, target in reversed([*earlier]):
            newest_first.setdefault(source, target)
        self._earlier = dict(reversed([*islice(newest_first.items(), MAX_CORRECTIONS)]))
        self._new: list[tuple[str, str]] = []
        self._is_busy = False
        self._is_closing = False
        self._change = threading.Condition()
        self._running: tuple[subprocess.Popen[bytes], threading.Thread] | None = None

    @property
    def is_learning(self) -> bool:
        with self._change:
            return bool(self._is_busy or self._new or self._earlier) and not self._has_ended

    def start(self, worker: Worker) -> None:
        process = _start_process()
        thread = threading.Thread(target=self._supervise, args=(process, worker), daemon=True)
        self._running = process, thread
        thread.start()

    def add(self, source: str, target: str) -> None:
        with self._change:
            self._earlier.pop(source, None)
            self._new.append((source, target))
            self._change.notify()

    def close(self) -> None:
        with self._change:
            self._is_closing = True
            self._change.notify()
        if self._running:
            process, thread = self._running
            process.kill()
            thread.join()

    def _supervise(self, process: subprocess.Popen[bytes], worker: Worker) -> None:
        threads = worker.call(torch.get_num_threads)
        try:
            self._teach(process, worker, threads)
        except InputError as error:
            if not self._is_closing:
                say_error(
                    "learning-stopped",
                    "The model has stopped learning. {cause} Corrections are still saved, and "
                    "are exact matches. The next start learns them.",
                    cause=error.message,
                )
                worker.call(partial(torch.set_num_threads, threads))
        finally:
            self._has_ended = True
            with suppress(OSError), process:  # which closes its pipes, and waits for it
                process.kill()

    def _teach(self, process: subprocess.Popen[bytes], worker: Worker, threads: int) -> None:
        """While it learns, the cores are shared out. torch is slow if one of its own is taken."""
        learning_threads = max(threads // 2, 1)
        share_cores = partial(torch.set_num_threads, max(threads - learning_threads, 1))
        worker.call(share_cores)
        device = str(device_of(self._run.model))
        _ask(process, student.Start(self._run.path, device, learning_threads, self._run.modify))
        is_done = True
        seconds = SECONDS_BETWEEN_SNAPSHOTS
        sample = ""
        while True:
            if is_done:
                worker.call(partial(torch.set_num_threads, threads))
                self._wait_for_work()
                worker.call(share_cores)
            corrections = self._take_corrections(with_earlier=is_done)
            sample = corrections[0][0][:CHARACTERS_TO_WARM_UP] if corrections else sample
            packed, is_done, _ = _ask(process, student.Order(corrections, seconds))
            cost = worker.call(partial(self._take_snapshot, packed, sample))
            seconds = max(SECONDS_BETWEEN_SNAPSHOTS, cost / MAX_SHARE_FOR_SNAPSHOTS)

    def _wait_for_work(self) -> None:
        with self._change:
            self._is_busy = False
            self._change.wait_for(lambda: self._new or self._earlier or self._is_closing)
            self._is_busy = True

    def _take_corrections(self, *, with_earlier: bool) -> list[tuple[str, str]]:
        with self._change:
            sources = [*islice(self._earlier, EARLIER_CORRECTIONS_AT_ONCE if with_earlier else 0)]
            taken = [(source, self._earlier.pop(source)) for source in sources] + self._new
            self._new = []
            return taken

    def _take_snapshot(self, packed: bytes, sample: str) -> float:
        """Return the seconds that it has cost. Call this in the worker."""
        started = time.thread_time()
        snapshot = pickle.loads(packed)
        snapshot.complete(sample, " ")  # so that no request has to fill the new model's caches
        self.snapshot = snapshot
        self.version = secrets.token_hex(8)
        return time.thread_time() - started


def _start_process() -> subprocess.Popen[bytes]:
    """It has a group of its own, so that Ctrl-C reaches only the server, which then ends it."""
    group: dict[str, Any] = {"process_group": 0}
    if sys.platform == "win32":
        group = {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP}
    command = [sys.executable, "-P", "-c", f"import {student.__name__} as s; s.main()"]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    pipe = subprocess.PIPE
    return subprocess.Popen(command, stdin=pipe, stdout=pipe, env=environment, **group)


def _ask(
    process: subprocess.Popen[bytes], message: student.Start | student.Order
) -> student.Report:
    assert process.stdin and process.stdout
    try:
        student.send(message, process.stdin)
        report = pickle.load(process.stdout)
    except (EOFError, OSError, pickle.UnpicklingError):
        cause = Message("learner-ended", "Its process ended with status {n}.", n=process.wait())
        raise InputError(cause) from None
    if report.error:
        raise InputError(report.error)
    return report
