"""Call a task's `read` with those of the keywords that it declares."""

import inspect
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from toushi.config.options import Option
from toushi.errors import InputError
from toushi.tasks.base import Task


def read_data(
    task: Task[Any],
    paths: Sequence[Path],
    columns: str | None,
    encoding: str | None,
    *,
    training: bool,
    group: str | None = None,
) -> Any:
    """Read training, validation or test data with the task's own reader."""
    keywords = encoding_keyword(task, task.read, encoding)
    if _takes(task.read, "training"):
        keywords["training"] = training
    if group is not None:
        if not _takes(task.read, "group"):
            raise _missing_keyword(task, task.read, "group")
        keywords["group"] = group
    return task.read(paths, columns, **keywords)


def encoding_keyword(
    task: Task[Any], method: Callable[..., Any], encoding: str | None
) -> dict[str, Any]:
    """Return the keyword to call `method` with, or nothing if the user named no encoding."""
    if encoding is None:
        return {}
    if _takes(method, "encoding"):
        return {"encoding": encoding}
    if any(isinstance(own, Option) and own.name == "encoding" for own in task.flags):
        return {}  # the task declares this option itself, and finds it in its settings
    raise _missing_keyword(task, method, "encoding")


def _takes(method: Callable[..., Any], keyword: str) -> bool:
    parameters = inspect.signature(method).parameters.values()
    return any(x.name == keyword or x.kind is x.VAR_KEYWORD for x in parameters)


def _missing_keyword(task: Task[Any], method: Callable[..., Any], keyword: str) -> InputError:
    return InputError(
        "missing-keyword",
        "--{keyword} does not apply to the task '{task}', because its `{method}` has no keyword "
        "`{keyword}`. Add that keyword, or leave the flag out.",
        keyword=keyword,
        task=task.name,
        method=method.__name__,
    )
