"""A student may rename a piece's arguments, and then pass them by those names."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any


def accept_keywords(function: Callable[..., Any], original: Any) -> Callable[..., Any]:
    """Let `function` also take its arguments by the names that they have in `original`."""
    ours, theirs = _list_arguments(function), _list_arguments(original)
    renamed = {name: our for name, our in zip(theirs, ours, strict=False) if name not in ours}
    if not renamed:
        return function

    @wraps(original)  # for its signature
    def call(*args: Any, **kwargs: Any) -> Any:
        return function(*args, **{renamed.get(name, name): x for name, x in kwargs.items()})

    return call


def imitate(stand_in: Any, original: Any) -> Any:
    """Return a function or a module's class like `stand_in`, with the keywords of `original`."""
    if not isinstance(stand_in, type):
        return accept_keywords(stand_in, original)
    methods = {
        name: accept_keywords(getattr(stand_in, name), getattr(original, name, None))
        for name in ("__init__", "forward")
    }
    return type(stand_in.__name__, (stand_in,), methods)


def _list_arguments(function: Any) -> list[str]:
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):  # the student's is missing, or is no function
        return []
    return [x.name for x in parameters if x.kind is x.POSITIONAL_OR_KEYWORD]
