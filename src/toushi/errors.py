"""The two ways in which toushi reports failure."""

import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from importlib.metadata import PackageNotFoundError, requires
from pathlib import Path
from typing import Any

from toushi.messages.language import current_language
from toushi.messages.lists import listed
from toushi.messages.message import Message, as_message, in_language


class _Failure(Exception):
    """Takes a code, a template and its values, as `Message` does, or one finished message."""

    def __init__(self, code: Any = "", template: str | None = None, /, **values: Any) -> None:
        super().__init__(as_message(code, template, values))
        self._lang = current_language()  # `lang=` no longer holds where the error is caught

    def __str__(self) -> str:
        return str(in_language(self.message, self._lang))

    @property
    def message(self) -> str:
        """The English, with its `code` and its `values`. `str(error)` is in the user's language."""
        return self.args[0]


class InputError(_Failure):
    """A file or a setting is wrong. The message gives the place, the cause and the remedy."""


class EncodingError(InputError):
    """Some bytes are not text in the encoding that they were read in."""

    def __init__(self, place: str, encoding: str | None) -> None:
        message = Message(
            "wrong-encoding",
            "{place}: this is not {encoding} text. Name the file's encoding with --encoding: "
            "usually gbk or gb18030 (simplified Chinese), big5 (traditional Chinese), cp1252 "
            '(Western European), or utf-16 (Excel\'s "Unicode Text"). Or save it as UTF-8, which '
            'in Excel is "CSV UTF-8", and leave out --encoding.',
            place=place,
            encoding=encoding or "UTF-8",
        )
        super().__init__(message)
        self.place = place
        self.encoding = encoding

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.place, self.encoding)


class TrainingError(_Failure, RuntimeError):
    """Training could not go on. The run folder keeps its last good state."""


def is_out_of_memory(error: BaseException) -> bool:
    """Only CUDA's has a class of its own. MPS and the CPU raise a plain RuntimeError."""
    signs = ("MPS backend out of memory", "DefaultCPUAllocator", "CUDA error: out of memory")
    named = type(error).__name__ in ("OutOfMemoryError", "MemoryError")
    return named or any(sign in str(error) for sign in signs)


def unknown(kind: str, name: str, known: Iterable[str]) -> InputError:
    """Return the error for a misspelt name, with the nearest right one. `kind` may be a flag."""
    choices = sorted(known)
    if nearest := get_close_matches(name, choices, n=1):
        return InputError(
            "misspelt-name",
            "Unknown {kind} '{name}'. Did you mean '{nearest}'?",
            kind=kind,
            name=name,
            nearest=nearest[0],
        )
    return InputError(
        "unknown-name",
        "Unknown {kind} '{name}'. Choose from: {choices}.",
        kind=kind,
        name=name,
        choices=listed(choices),
    )


@contextmanager
def needing_extra(extra: str) -> Iterator[None]:
    """Turn a failed import of an optional package into an error that names its extra."""
    try:
        yield
    except ImportError as error:
        raise InputError(
            "missing-extra",
            "This needs {package}, from toushi's extra '{extra}'. Install that with:\n"
            "  {python} -m pip install {requirements}",
            package=error.name or Message("a-package", "a package"),
            extra=extra,
            python=f'"{sys.executable}"' if " " in sys.executable else sys.executable,
            requirements=" ".join(f'"{one}"' for one in _list_requirements(extra)),
        ) from None


def _list_requirements(extra: str) -> list[str]:
    """Name the extra's own packages. On PyPI, the name toushi may be someone else's."""
    try:
        requirements = [line.partition(";") for line in requires("toushi") or []]
    except PackageNotFoundError:  # it runs from a clone that was never installed
        return [f"{Path(__file__).resolve().parents[2]}[{extra}]"]
    return [
        name.strip() for name, _, marker in requirements if extra in re.findall(r"[\w-]+", marker)
    ]


@contextmanager
def writing_to(place: object) -> Iterator[None]:
    """Name `place` in an error of writing. The system's own names a draft, or nothing at all."""
    try:
        yield
    except BrokenPipeError:  # as after `| head`: the reader has all that it wants
        raise
    except OSError as error:
        raise InputError(
            "cannot-write",
            "{place} cannot be written: {cause}.",
            place=place,
            cause=error,
        ) from None
