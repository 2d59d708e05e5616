"""`lang=`, the keyword that stands for --lang."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from functools import wraps
from typing import Any, TypeVar, cast

from toushi.config.settings import LANG
from toushi.messages.language import speaking

Item = TypeVar("Item")
Function = TypeVar("Function", bound=Callable[..., Any])


def using_language(lang: str | None) -> AbstractContextManager[None]:
    """Check a caller's `lang`, and speak it meanwhile."""
    return speaking(None if lang is None else LANG.check_value(lang))


def takes_lang(function: Function) -> Function:
    """Take `lang` out of a function's `**options`, and speak it during the call."""

    @wraps(function)
    def call(*arguments: Any, lang: str | None = None, **keywords: Any) -> Any:
        with using_language(lang):
            return function(*arguments, **keywords)

    return cast(Function, call)


def iterate_speaking(lang: str | None, items: Iterator[Item]) -> Iterator[Item]:
    """Speak `lang` while each item is made. Between items, the caller's own language holds."""
    while True:
        with speaking(lang):
            try:
                item = next(items)
            except StopIteration:
                return
        yield item
