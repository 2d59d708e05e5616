"""Read text a line at a time, plain or gzipped, in UTF-8 or the encoding that the user names."""

import codecs
import gzip
import io
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import filetype

from toushi.data.places import name_line_of
from toushi.errors import EncodingError, InputError
from toushi.messages import Message
from toushi.progress import progress

MAX_LINE_BYTES = 2**24
MAX_ROW_BYTES = 2**20  # a line that is one example, and not running text

# No text has a NUL. So one stands in for bytes that cannot be decoded, and shows their line.
_AS_NUL = "toushi.as_nul"
codecs.register_error(_AS_NUL, lambda error: ("\0", error.end))


def suffix(path: Path) -> str:
    """Return '.tsv' for pairs.tsv, PAIRS.TSV and pairs.tsv.gz."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def require_file(path: Path) -> None:
    if not path.exists():
        raise InputError(
            "no-such-file",
            "{path}: no such file. Check the spelling and the current folder.",
            path=path,
        )
    if path.is_dir():
        raise InputError("folder-for-file", "{path} is a folder. Name a file.", path=path)
    if not path.is_file():
        raise InputError(
            "stream-for-file",
            "{path} is a stream, which can be read only once. Name a file.",
            path=path,
        )


class _WatchedFile(io.FileIO):
    """A file that reports how much of it has been read."""

    def __init__(self, path: Path, report: Callable[[float], None]) -> None:
        super().__init__(path)
        self._report = report
        self._size = max(path.stat().st_size, 1)

    def readinto(self, buffer: Any) -> Any:
        self._report(self.tell() / self._size)
        return super().readinto(buffer)


def _open_watched(path: Path, report: Callable[[float], None]) -> io.BufferedReader:
    return io.BufferedReader(_WatchedFile(path, report), 2**16)


@contextmanager
def open_bytes(path: Path, *, quiet: bool = False) -> Iterator[io.BufferedIOBase]:
    """Open a file, and unzip it if it is a .gz. If reading is slow, its progress shows."""
    require_file(path)
    try:
        with (
            progress(Message("reading-file", "Reading {path}", path=path)) as report,
            path.open("rb") if quiet else _open_watched(path, report) as file,
        ):
            stream = gzip.GzipFile(fileobj=file) if path.suffix.lower() == ".gz" else file
            _refuse_binary(path, stream.peek(8192)[:8192])
            yield stream
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(
            "unreadable-file",
            "{path} cannot be read: {cause}. Check it, or get a new copy.",
            path=path,
            cause=error,
        ) from None


@contextmanager
def open_text(
    path: Path, encoding: str | None, *, errors: str = "strict", quiet: bool = False
) -> Iterator[io.TextIOBase]:
    """Open a file as text in which only LF ends a line, and not U+2028 or a form feed."""
    with open_bytes(path, quiet=quiet) as stream:
        _check_byte_order_mark(stream.peek(4), str(path), encoding)  # type: ignore[attr-defined]
        with io.TextIOWrapper(stream, encoding or "utf-8", errors, newline="\n") as text:  # type: ignore[type-var]
            yield text


def read_row_lines(
    path: Path, encoding: str | None = None, *, keep_ends: bool = False
) -> Iterator[str]:
    return read_lines(path, encoding, keep_ends=keep_ends, limit=MAX_ROW_BYTES)


def read_lines(
    path: Path,
    encoding: str | None = None,
    *,
    keep_ends: bool = False,
    limit: int = MAX_LINE_BYTES,
    quiet: bool = False,
) -> Iterator[str]:
    """Yield each line. `limit` is in bytes of UTF-8, so that it is the same in every encoding."""
    with open_text(path, encoding, errors=_AS_NUL, quiet=quiet) as text:
        lines = iter(partial(text.readline, limit + 1), "")
        yield from _check_lines(enumerate(lines, 1), str(path), encoding, keep_ends, limit)


def arriving_lines(
    stream: io.BufferedIOBase, name: str, encoding: str | None = None
) -> Iterator[list[str]]:
    """Yield the lines that have come so far, so that a program that waits gets its answer."""
    unfinished = ""
    count = 0
    for text in chain(_decode_stream(stream, name, encoding), [""]):
        lines = io.StringIO(unfinished + text, newline="\n").readlines()
        more_to_come = text and not text.endswith("\n") and len(lines[-1]) <= MAX_LINE_BYTES
        unfinished = lines.pop() if more_to_come else ""
        if lines:
            yield [*_check_lines(enumerate(lines, count + 1), name, encoding)]
        count += len(lines)


def _decode_stream(stream: io.BufferedIOBase, name: str, encoding: str | None) -> Iterator[str]:
    """Yield text as it comes, never empty. A character that is cut waits for its second half."""
    blocks = iter(partial(stream.read1, 2**20), b"")
    start = b""
    while len(start) < 4 and b"\n" not in start and (block := next(blocks, b"")):
        start += block
    _check_byte_order_mark(start, name, encoding)
    if start:
        yield from codecs.iterdecode(chain([start], blocks), encoding or "utf-8", _AS_NUL)


def _check_lines(
    lines: Iterable[tuple[int, str]],
    name: str,
    encoding: str | None,
    keep_ends: bool = False,
    limit: int = MAX_LINE_BYTES,
) -> Iterator[str]:
    surely_short = limit // 4  # a character takes up to four bytes
    for number, line in lines:
        if "\0" in line:
            raise EncodingError(name_line_of(name, number), encoding)
        if len(line) > surely_short and len(line.encode()) > limit:
            raise InputError(
                "line-too-long",
                "{name}, line {line}: longer than the limit of {limit} MiB. "
                "Remove it, or break it into lines.",
                name=name,
                line=number,
                limit=limit // 2**20,
            )
        line = line.removeprefix("\ufeff")  # by line: joined files have a mark at each joint
        if not keep_ends and number == 1 and "\n" not in line and line.count("\r") > 1:
            raise InputError(
                "cr-line-ends",
                "{name}: its lines end with CR alone. Save it with LF or CRLF.",
                name=name,
            )
        yield line if keep_ends else line.removesuffix("\n").removesuffix("\r")


def _check_byte_order_mark(start: bytes, name: str, encoding: str | None) -> None:
    """Refuse a mark that contradicts the encoding, and UTF-16 or UTF-32 that lacks its mark."""
    codec = codecs.lookup(encoding or "utf-8").name
    if start.startswith(codecs.BOM_UTF8) and not codec.startswith("utf-8"):
        raise InputError(
            "unexpected-byte-order-mark",
            "{name} starts with the byte-order mark of UTF-8, so it is not {encoding} text. "
            "Leave out --encoding, and save the command's other files as UTF-8 too.",
            name=name,
            encoding=encoding,
        )
    marks = {
        "utf-16": (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE),
        "utf-32": (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE),
    }
    if start and codec in marks and not start.startswith(marks[codec]):
        raise InputError(
            "missing-byte-order-mark",
            "{name}, line 1: this is not {encoding} text, which starts with a byte-order mark. "
            "Check --encoding. A file with no mark needs {codec}-le or {codec}-be.",
            name=name,
            encoding=encoding,
            codec=codec,
        )


def decode_arguments(arguments: Sequence[str]) -> Iterator[str]:
    """Yield each argument as UTF-8. Python keeps the bytes of one that it could not decode."""
    for number, argument in enumerate(arguments, 1):
        try:
            yield argument.encode(errors="surrogateescape").decode()
        except UnicodeError:
            raise InputError(
                "argument-not-utf8",
                "Input {number} is not UTF-8. Set the terminal to UTF-8.",
                number=number,
            ) from None


def _refuse_binary(path: Path, start: bytes) -> None:
    """Refuse a known binary format. It must have a NUL: "BMW" starts as a bitmap does."""
    kind = filetype.guess(start) if b"\0" in start else None
    if kind is None:
        return
    if kind.extension in ("gz", "xlsx", "xls", "ods") and not path.name.lower().endswith(".gz"):
        raise InputError(
            "misnamed-file",
            "{path} is a .{extension} file ({mime}), not text. End its name with .{extension}.",
            path=path,
            extension=kind.extension,
            mime=kind.mime,
        )
    raise InputError(
        "binary-file",
        "{path} is a .{extension} file ({mime}), not text. "
        "Unpack it, or save it as CSV or plain text.",
        path=path,
        extension=kind.extension,
        mime=kind.mime,
    )
