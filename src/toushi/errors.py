"""The two ways in which toushi reports failure."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class InputError(Exception):
    """A file or a setting is wrong. The message gives the place, the cause and the remedy."""


class EncodingError(InputError):
    """Some bytes are not text in the encoding that they were read in."""

    def __init__(self, place: str, encoding: str | None) -> None:
        super().__init__(place, encoding)
        self.place = place
        self.encoding = encoding

    def __str__(self) -> str:
        return (
            f"{self.place}: this is not {self.encoding or 'UTF-8'} text. Name the file's encoding "
            "with --encoding: usually gbk or gb18030 (simplified Chinese), big5 (traditional "
            'Chinese), cp1252 (Western European), or utf-16 (Excel\'s "Unicode Text"). Or save it '
            'as UTF-8, which in Excel is "CSV UTF-8", and leave out --encoding.'
        )


class TrainingError(RuntimeError):
    """Training could not go on. The run folder keeps its last good state."""


def is_out_of_memory(error: BaseException) -> bool:
    """Only CUDA's has a class of its own. MPS and the CPU raise a plain RuntimeError."""
    signs = ("MPS backend out of memory", "DefaultCPUAllocator", "CUDA error: out of memory")
    named = type(error).__name__ in ("OutOfMemoryError", "MemoryError")
    return named or any(sign in str(error) for sign in signs)


def unknown(kind: str, name: str, known: Iterable[str]) -> InputError:
    """The error for a misspelt name, with the nearest right one."""
    choices = sorted(known)
    nearest = get_close_matches(name, choices, n=1)
    advice = f"Did you mean '{nearest[0]}'?" if nearest else f"Choose from: {', '.join(choices)}."
    return InputError(f"Unknown {kind} '{name}'. {advice}")


@contextmanager
def needing_extra(extra: str) -> Iterator[None]:
    """Around the imports of packages that a plain install leaves out."""
    try:
        yield
    except ImportError as error:
        raise InputError(
            f"This needs {error.name or 'a package'}, from the extra '{extra}'. "
            f'Install it: {sys.executable} -m pip install "toushi[{extra}]"'
        ) from None


@contextmanager
def writing_to(place: object) -> Iterator[None]:
    """The system's own error names a draft, or nothing at all."""
    try:
        yield
    except BrokenPipeError:  # as after `| head`: the reader has all that it wants
        raise
    except OSError as error:
        raise InputError(f"{place} cannot be written: {error.strerror or error}.") from None
