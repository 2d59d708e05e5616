"""Do a step in a process of its own.

In a thread, a large document would hold Python's lock, for which the model waits after each of
its thousands of small operations. A process can also be stopped, and it gives its memory back.
"""

import asyncio
import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from toushi.errors import InputError
from toushi.messages import muted

Result = TypeVar("Result")
SECONDS_BETWEEN_CHECKS = 0.02
_INTERRUPTED = 130


async def run_in_process(
    step: Callable[[], Result], folder: Path, is_unwanted: Callable[[], bool]
) -> Result | None:
    """Return the step's result, or raise its InputError. Return None if it was stopped.

    The step and its result are pickled in `folder`, which only the server may write to.
    """
    exchange = folder / "step.pickle"
    await asyncio.to_thread(_save, step, exchange)
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, "-P", "-m", __name__, str(exchange)]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, env=environment) as process:
        try:
            while process.poll() is None:
                if is_unwanted():
                    return None
                await asyncio.sleep(SECONDS_BETWEEN_CHECKS)
        finally:
            process.kill()
    if process.returncode == _INTERRUPTED:
        return None
    if process.returncode:  # it has printed its traceback
        raise subprocess.CalledProcessError(process.returncode, command)
    result = await asyncio.to_thread(_load, exchange)
    if isinstance(result, InputError):
        raise result
    return result


def _run_saved_step(exchange: Path) -> None:
    try:
        with muted():
            _save(_load(exchange)(), exchange)
    except InputError as error:
        _save(error, exchange)
    except KeyboardInterrupt:  # Ctrl-C in the server's terminal reaches this process too
        sys.exit(_INTERRUPTED)


def _save(value: Any, path: Path) -> None:
    with path.open("wb") as file:
        pickle.dump(value, file)


def _load(path: Path) -> Any:
    with path.open("rb") as file:
        return pickle.load(file)


if __name__ == "__main__":
    _run_saved_step(Path(sys.argv[1]))
