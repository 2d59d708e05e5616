"""Read UTF-8 text a line at a time, plain or gzipped."""

import gzip
import zlib
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import IO

from toushi.errors import InputError

MAX_LINE_BYTES = 2**24


def suffix(path: Path) -> str:
    """'.tsv' for pairs.tsv, PAIRS.TSV and pairs.tsv.gz."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def require_file(path: Path) -> None:
    if not path.exists():
        raise InputError(f"{path}: no such file. Check the spelling and the current folder.")
    if not path.is_file():
        kind = "a folder" if path.is_dir() else "a stream, which can be read only once"
        raise InputError(f"{path} is {kind}. Name a file.")


def read_lines(path: Path, *, keep_ends: bool = False) -> Iterator[str]:
    require_file(path)
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as stream:
            yield from decode_lines(stream, str(path), keep_ends=keep_ends)
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"{path} cannot be read: {cause}. Check it, or get a new copy.") from None


def decode_lines(
    stream: IO[bytes] | gzip.GzipFile, name: str, *, keep_ends: bool = False
) -> Iterator[str]:
    """Only LF or CRLF ends a line: `str.splitlines` would also break at U+2028 or a form feed."""
    for number, raw in enumerate(iter(partial(stream.readline, MAX_LINE_BYTES + 1), b""), 1):
        if len(raw) > MAX_LINE_BYTES:
            raise InputError(
                f"{name}, line {number}: longer than the limit of {MAX_LINE_BYTES // 2**20} MiB. "
                "Break the text into lines."
            )
        try:
            line = raw.decode("utf-8-sig")  # by line: joined files have a mark at each joint
        except UnicodeDecodeError:
            raise _not_utf8(name, number) from None
        if "\0" in line:
            raise _not_utf8(name, number)
        if not keep_ends and number == 1 and "\n" not in line and line.count("\r") > 1:
            raise InputError(f"{name}: its lines end with CR alone. Save it with LF or CRLF.")
        yield line if keep_ends else line.removesuffix("\n").removesuffix("\r")


def decode_arguments(arguments: Sequence[str]) -> Iterator[str]:
    """Python keeps the bytes of an argument that it cannot decode; check them like a file's."""
    for number, argument in enumerate(arguments, 1):
        try:
            yield argument.encode(errors="surrogateescape").decode()
        except UnicodeError:
            raise InputError(f"Input {number} is not UTF-8. Set the terminal to UTF-8.") from None


def _not_utf8(name: str, number: int) -> InputError:
    return InputError(
        f"{name}, line {number}: this is not UTF-8 text. Save the file as UTF-8, or convert it "
        "from the encoding that it has, as in: iconv -f GB18030 -t UTF-8 OLD > NEW"
    )
