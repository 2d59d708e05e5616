"""Hand --encoding to a task, whose methods need not know of it."""

import inspect
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from toushi.config.options import Option
from toushi.errors import InputError
from toushi.tasks.base import Task


def read_data(
    task: Task[Any], paths: Sequence[Path], columns: str | None, encoding: str | None
) -> Any:
    """Read training, validation or test data with the task's own reader."""
    return task.read(paths, columns, **encoding_keyword(task, task.read, encoding))


def encoding_keyword(
    task: Task[Any], method: Callable[..., Any], encoding: str | None
) -> dict[str, Any]:
    """Return the keyword to call `method` with, or nothing if the user named no encoding."""
    if encoding is None:
        return {}
    parameters = inspect.signature(method).parameters.values()
    if any(x.name == "encoding" or x.kind is x.VAR_KEYWORD for x in parameters):
        return {"encoding": encoding}
    if any(isinstance(own, Option) and own.name == "encoding" for own in task.flags):
        return {}  # the task declares this option itself, and finds it in its settings
    raise InputError(
        f"--encoding does not apply to the task '{task.name}', because its `{method.__name__}` "
        "has no keyword `encoding`. Add that keyword, or save the files as UTF-8."
    )
