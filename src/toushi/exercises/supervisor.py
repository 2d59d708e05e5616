"""Run a student's file in a process of its own, so that a hang or a crash costs only one piece.

This guards against accidents. It is no sandbox: the file can do all that its user can.
"""

import os
import pickle
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event
from typing import Any, BinaryIO

import psutil

from toushi.errors import InputError
from toushi.exercises.grades import PIECES, Grade, Grades, describe_failed_training
from toushi.messages import Message

SECONDS_FOR_TRAINING = 300.0
SECONDS_BETWEEN_LOOKS = 0.1
MAX_EXTRA_BYTES = 2**30  # beyond what the worker has when torch is loaded
# The checks give tensors on the CPU, so the file must see no GPU. plt.show() must not wait.
ENVIRONMENT = {"CUDA_VISIBLE_DEVICES": "-1", "MPLBACKEND": "Agg", "OMP_NUM_THREADS": "1"}


def grade_file(path: Path, timeout: float, cancelled: Event | None = None) -> Grades:
    """After a piece has stopped its worker, a new worker grades the remaining pieces."""
    grades = Grades()
    while len(grades.pieces) < len(PIECES):
        result, cause = _run_worker(path, grades, timeout, cancelled or Event())
        if result is None:
            grades.notice = Message(
                "homework-cannot-load",
                "{path} cannot be loaded. {cause}\nPut code that trains or waits under "
                'if __name__ == "__main__":',
                path=path,
                cause=cause,
            )
            lost = list(PIECES)[len(grades.pieces) :]
            grades.pieces |= dict.fromkeys(lost, Grade("failed", grades.notice))
            break
        grades = result
        for name in list(PIECES)[len(grades.pieces) :][:1]:
            grades.pieces[name] = Grade("failed", cause)
    return grades


def train_students_model(path: Path, grades: Grades) -> str:
    """Return what became of training the file's model on the demo's grammar."""
    result, cause = _run_worker(path, grades, SECONDS_FOR_TRAINING, Event())
    return result or describe_failed_training(cause)


def _run_worker(
    path: Path, grades: Grades, timeout: float, cancelled: Event
) -> tuple[Any, Message]:
    """Return the worker's last result, or None, and why the worker has ended.

    It grades the pieces that have no grade yet. If all have passed, it trains the model.
    """
    with TemporaryDirectory(prefix="toushi-check-", ignore_cleanup_errors=True) as name:
        folder = Path(name)
        (folder / "job").write_bytes(pickle.dumps((path, grades)))
        (folder / "results").touch()
        (folder / "scratch").mkdir()
        with (folder / "results").open("rb") as file, _start_worker(folder) as worker:
            results, cause = _watch(worker, file, timeout, cancelled)
        if not results:
            errors = (folder / "errors").read_text("utf-8", "replace").strip()
            raise InputError(
                "homework-worker-failed",
                "The checks could not start. {cause}",
                cause=errors or cause,
            )
    return pickle.loads(bytes.fromhex(results[-1].decode())), cause


class _Worker:
    """A process, and all that it starts. On Windows, a virtual environment's Python starts one."""

    def __init__(self, process: subprocess.Popen[bytes]) -> None:
        self.process = process
        self.root = psutil.Process(process.pid)
        self.family = {self.root}

    def measure_memory(self) -> int:
        with suppress(psutil.Error):
            self.family.update(self.root.children(recursive=True))
        total = 0
        for member in self.family:
            with suppress(psutil.Error):
                total += member.memory_info().rss
        return total

    def kill(self) -> None:
        self.measure_memory()  # it also finds the newest children
        for member in self.family:
            with suppress(psutil.Error):
                member.kill()
        self.process.wait()


@contextmanager
def _start_worker(folder: Path) -> Iterator[_Worker]:
    command = [sys.executable, "-P", "-m", "toushi.exercises.worker", str(folder)]
    with (folder / "errors").open("wb") as errors:  # only until the worker loads the file
        streams: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": errors, "stderr": errors}
        worker = _Worker(subprocess.Popen(command, env=os.environ | ENVIRONMENT, **streams))
    try:
        yield worker
    finally:
        worker.kill()


def _watch(
    worker: _Worker, file: BinaryIO, timeout: float, cancelled: Event
) -> tuple[list[bytes], Message]:
    """Wait until the worker ends or passes a limit. Return the lines that it wrote, and the cause.

    Time is counted in looks, and not by the clock, so a laptop that sleeps fails nobody.
    """
    written = b""
    seconds = 0.0
    memory_at_start = 0
    while not cancelled.wait(SECONDS_BETWEEN_LOOKS):
        status = worker.process.poll()
        memory = worker.measure_memory()
        news = file.read()
        written += news
        lines = written.split(b"\n")[:-1]
        if status is not None:
            return lines, Message(
                "homework-ended-python",
                "It ended or crashed Python, with the exit status {status}.",
                status=status,
            )
        if not lines:  # torch is still loading
            memory_at_start = memory
            continue
        if memory > memory_at_start + MAX_EXTRA_BYTES:
            return lines, Message(
                "homework-out-of-memory",
                "It took more than {gigabytes:g} GB of memory, and was stopped.",
                gigabytes=MAX_EXTRA_BYTES / 2**30,
            )
        seconds = 0.0 if news else seconds + SECONDS_BETWEEN_LOOKS
        if seconds > timeout:
            return lines, Message(
                "homework-timeout",
                "It did not finish in {seconds:g} s, and was stopped. Look for a loop that never "
                "ends.",
                seconds=timeout,
            )
    raise KeyboardInterrupt
