"""The file that --output names: what it may be, and how it is written."""

import errno
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from toushi.config.options import Settings
from toushi.errors import InputError, writing_to
from toushi.messages import Message
from toushi.paths import user_paths
from toushi.runs.folder import RunFolder
from toushi.runs.writer import removed_on_failure, whole_file

# The formats that suit each ending. Any other ending, such as .en or .out, promises nothing.
_NEVER_WRITTEN = (
    ".png .jpg .jpeg .gif .bmp .tif .tiff .webp .avif .svg .pdf .doc .docx .rtf .odt .xls .xlsx "
    ".ods .pptx .xml .tmx .xlf .xliff .sdlxliff .mqxliff .yaml .yml .toml .parquet .feather "
    ".npy .npz .pkl .pt .safetensors .onnx .db .sqlite .zip .gz .bz2 .xz .zst .tar .7z"
)
_FORMATS: dict[str, tuple[str, ...]] = dict.fromkeys(_NEVER_WRITTEN.split(), ()) | {
    ".html": ("HTML",),
    ".htm": ("HTML",),
    ".json": ("JSON Lines",),
    ".jsonl": ("JSON Lines",),
    ".csv": ("CSV", "text"),
    ".tsv": ("text",),
}
_USUAL_ENDINGS = {"HTML": ".html", "JSON Lines": ".jsonl", "CSV": ".csv", "text": ".txt"}


def check_output(
    path: Path, format: str, inputs: Iterable[Path | int] = (), endings: Sequence[str] = ()
) -> None:
    """Refuse, before any work, an output that would destroy something or mislead someone.

    A format that is not listed above names its own `endings`.
    """
    require_separate(path, inputs)
    target = Path(os.path.realpath(path))
    if any(RunFolder(folder).owns(target) for folder in target.parents[:2]):
        raise InputError(
            "output-is-run-file",
            "{path} is one of a run's own files. Choose another --output.",
            path=path,
        )
    if path.suffix.lower() not in endings:
        _check_ending(path, format, endings)
    if sys.platform == "win32" and path.is_file() and os.access(path, os.W_OK):
        _require_closed(path)


def _require_closed(path: Path) -> None:
    """Windows will not replace a file that another program holds, so the work would be lost."""
    try:
        path.open("r+b").close()
    except PermissionError:
        raise InputError(
            "output-is-open",
            "{path} cannot be written. If it is open in Excel, Word or another program, close it.",
            path=path,
        ) from None


def _check_ending(path: Path, format: str, endings: Sequence[str]) -> None:
    ending = path.suffix.lower()
    promised = _FORMATS.get(ending, (format,))
    if format in promised:
        return
    usual = endings[0] if endings else _USUAL_ENDINGS[format]
    if "JSON Lines" in promised and format in ("text", "CSV"):
        raise InputError(
            "output-ending-needs-json",
            "{path}: this command writes a {ending} file only with --json. Add that, or end the "
            "name with {usual}.",
            path=path,
            ending=ending,
            usual=usual,
        )
    raise InputError(
        "output-ending-misleads",
        "{path}: this command cannot write a {ending} file. End the name with {usual}.",
        path=path,
        ending=ending,
        usual=usual,
    )


def files_read(options: Settings) -> list[Path]:
    """Return the files that the options name, such as a glossary, and all in such folders."""
    files = []
    for name, value in options.stated.items():
        if options.declared[name].is_path:
            for path in user_paths(value):
                files += [path, *path.rglob("*")]
    return files


def require_separate(output: Path, inputs: Iterable[Path | int]) -> None:
    """An input is a path or a file descriptor. Links and other spellings are seen through."""
    if output.is_file() and any(_is_same_file(output, other) for other in inputs):
        raise InputError(
            "output-is-input",
            "{path} is also an input, and would be lost. Choose another --output.",
            path=output,
        )


@contextmanager
def output_file(path: Path) -> Iterator[BinaryIO]:
    """A link stays a link. A device, a pipe or an open descriptor is added to, and not replaced."""
    with writing_to(path):
        if standard := [number for number in (1, 2) if _is_same_file(path, number)]:
            with open(standard[0], "wb", closefd=False) as file:
                yield file
        elif (path.exists() and not path.is_file()) or _is_same_file(path.parent, Path("/dev/fd")):
            with path.open("ab") as file:
                yield file
        else:
            target = Path(os.path.realpath(path))
            if target.exists() and not os.access(target, os.W_OK):
                raise PermissionError(errno.EACCES, Message("read-only", "it is read-only"))
            with removed_on_failure(target.parent):
                target.parent.mkdir(parents=True, exist_ok=True)
                with whole_file(target) as draft:
                    yield draft


def _is_same_file(path: Path, other: Path | int) -> bool:
    with suppress(OSError, ValueError):
        ours, theirs = path.stat(), os.stat(other)  # noqa: PTH116
        # Windows gives the number 0 to every pipe and device, such as NUL and the console.
        return ours.st_ino != 0 and os.path.samestat(ours, theirs)
    return False
