"""One checksum for a function and the classes of its layers, wherever they are defined."""

import codecs
import hashlib
import inspect
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any

from toushi.modifying.loading import is_library

_PLAIN_VALUES = (bool, int, float, str)


def file_of(function: Any) -> Path | None:
    """Return the file from which the function can be imported by its name, if there is one."""
    if not isinstance(function, FunctionType) or "<" in function.__qualname__:
        return None
    path = Path(function.__code__.co_filename)
    return path if path.is_file() else None


class Sources:
    """Reads each file once: the code that runs does not change when its file is edited."""

    def __init__(self) -> None:
        self._texts: dict[Path, bytes] = {}

    def checksum(self, values: Iterable[Any]) -> str:
        """If all the functions and classes are in one file, this is that file's SHA-256."""
        seen: set[int] = set()
        parts = {part for value in values for part in self._describe(value, seen)}
        return hashlib.sha256(b"\0".join(sorted(parts))).hexdigest()

    def _describe(self, value: Any, seen: set[int]) -> Iterator[bytes]:
        if id(value) in seen or is_library(getattr(value, "__module__", "builtins")):
            if isinstance(value, partial):
                arguments = dict(enumerate(value.args)) | value.keywords
                yield from self._describe_each({"": value.func} | arguments, seen)
            return
        seen.add(id(value))
        if isinstance(value, type):
            for part in [*value.__bases__, *vars(value).values()]:
                yield from self._describe(part, seen)
        elif path := file_of(inspect.unwrap(value)):
            if path not in self._texts:  # on Windows, git and Notepad change these two
                text = path.read_bytes().removeprefix(codecs.BOM_UTF8)
                self._texts[path] = text.replace(b"\r\n", b"\n")
            yield self._texts[path]
        elif isinstance(value, FunctionType):  # a lambda, a closure, or a notebook's function
            yield _describe_code(value.__code__).encode()
            yield from self._describe_each(_find_used_values(value), seen)
        else:
            yield from self._describe(type(value), seen)

    def _describe_each(self, values: dict[Any, Any], seen: set[int]) -> Iterator[bytes]:
        for name, value in values.items():
            if isinstance(value, _PLAIN_VALUES):
                yield f"{name}={value!r}".encode()
            elif isinstance(value, FunctionType | type | partial):
                yield from self._describe(value, seen)


def _describe_code(code: CodeType) -> str:
    constants = [_describe_code(x) if isinstance(x, CodeType) else repr(x) for x in code.co_consts]
    return repr((code.co_code, code.co_names, constants))


def _find_used_values(function: FunctionType) -> dict[Any, Any]:
    """Return the function's defaults, and the variables that it takes from around it."""
    around = inspect.getclosurevars(function)
    defaults = dict(enumerate(function.__defaults__ or ())) | (function.__kwdefaults__ or {})
    return {**around.globals, **around.nonlocals, **defaults}
