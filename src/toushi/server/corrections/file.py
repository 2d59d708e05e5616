"""A TMX file to which units are added in constant time, and which survives a crash at any byte.

Each new unit is one line, and is written over the file's last line, which then follows it again.
So a write that was cut short has damaged only the last line, in a way that can be recognised.
"""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from xml.sax.saxutils import escape, quoteattr

import filelock

from toushi import __version__
from toushi.data.contexts import context_of
from toushi.data.readers.xml import open_xml, parse_xml, require_root, xml_bytes
from toushi.errors import InputError
from toushi.runs.writer import whole_file

UNIT_START = b'<tu creationtool="toushi" '
LAST_LINE = b"</body></tmx>\n"
_USUAL_END = re.compile(rb"</body\s*>\s*</tmx\s*>\s*\Z")
_OTHER_ENCODING = re.compile(rb"""<\?xml[^>]*encoding\s*=\s*["'](?!utf-8["'])""", re.IGNORECASE)
_NOT_IN_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_LINE_BREAKS = {"\n": "&#10;", "\r": "&#13;"}


def lock_file(path: Path) -> filelock.BaseFileLock:
    """Claim the file for this server. The system frees the lock when the server dies."""
    lock = filelock.FileLock(path.with_name(f".{path.name}.lock"), thread_local=False)
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        raise InputError(
            "corrections-in-use",
            "Another server is using {path}. Stop it, or give this one a file of its own.",
            path=path,
        ) from None
    return lock


def repair_end(path: Path) -> None:
    """Remove a unit that was only partly written. No client was told that it had been saved."""
    content = path.read_bytes()
    written = content.rstrip(b"\0")  # after a power cut, the new bytes may be zeros
    start = written.rfind(b"\n", 0, -1) + 1
    last = written[start:]
    if content.endswith(b"\n" + LAST_LINE) or not start:
        return
    if last.startswith(UNIT_START) and last.endswith(b"</tu>\n"):
        _end_file_at(path, len(written))
    elif _is_cut_short(last):
        _end_file_at(path, start)


def prepare_file(path: Path, source_language: str) -> None:
    """Create the file, or make it ready for `append_unit`: in UTF-8, and with `LAST_LINE`."""
    if _is_ready(path):
        return
    if is_empty(path):
        start = _format_header(source_language)
    else:
        repair_end(path)
        start = _read_up_to_end_of_body(path)
    with whole_file(path) as file:
        file.write(start.rstrip() + b"\n" + LAST_LINE)
    with suppress(OSError):  # its name must reach the disk too; Windows cannot open a folder
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def append_unit(path: Path, languages: Sequence[str], texts: Sequence[str]) -> None:
    """Add a source and its target, and return once they are on the disk."""
    unit = _format_unit(languages, texts)
    prepare_file(path, languages[0])  # the user may have moved it, or saved it in an editor
    start = path.stat().st_size - len(LAST_LINE)
    try:
        with path.open("r+b") as file:
            file.seek(start)
            file.write(unit + LAST_LINE)
            file.flush()
            os.fsync(file.fileno())
    except OSError:
        _end_file_at(path, start)
        raise


def is_empty(path: Path) -> bool:
    return not (path.exists() and path.stat().st_size)


def check_characters(text: str) -> None:
    if found := _NOT_IN_XML.search(text):
        raise InputError(
            "character-not-in-tmx",
            "A TMX file cannot hold the control character {code}, so this segment is not saved.",
            code=f"U+{ord(found[0]):04X}",
        )


def _is_ready(path: Path) -> bool:
    if is_empty(path):
        return False
    with path.open("rb") as file:
        start = file.read(200)
        file.seek(max(path.stat().st_size - len(LAST_LINE) - 1, 0))
        return file.read() == b"\n" + LAST_LINE and not _OTHER_ENCODING.match(start)


def _end_file_at(path: Path, start: int) -> None:
    """It needs no room on the disk, and `repair_end` can finish it if it is itself cut short."""
    with path.open("r+b") as file:
        file.truncate(start + 1)  # the "<" of the line
        file.seek(start)
        file.write(LAST_LINE)


def _is_cut_short(line: bytes) -> bool:
    """Tell whether the line is what remains when `append_unit` stops at some byte."""
    partly_overwritten = (UNIT_START[:size] + LAST_LINE[size:] for size in range(len(LAST_LINE)))
    if line in partly_overwritten or UNIT_START.startswith(line) or LAST_LINE.startswith(line):
        return True
    return line.startswith(UNIT_START) and b"\n" not in line and b"</body" not in line


def _read_up_to_end_of_body(path: Path) -> bytes:
    """A usual file in UTF-8 keeps its bytes. Any other keeps all that its XML holds."""
    content = path.read_bytes()
    if _OTHER_ENCODING.match(content) or not _USUAL_END.search(content):
        with open_xml(path, None) as stream:
            root = parse_xml(stream, path)
        require_root(root, "tmx", path)
        if (body := root.find("{*}body")) is not None:
            body.extend([*body.itersiblings(), *root.itersiblings()])  # comments that follow it
            body.text = body.text or "\n"  # <body/> has no end to write over
        content = xml_bytes(root)
    if not (end := _USUAL_END.search(content)):
        raise InputError(
            "tmx-without-body",
            "{path} does not end with </body> and </tmx>, as TMX does.",
            path=path,
        )
    return content[: end.start()]


def _format_header(source_language: str) -> bytes:
    return (
        '<?xml version="1.0" encoding="UTF-8"?>\n<tmx version="1.4">\n'
        f'<header creationtool="toushi" creationtoolversion="{__version__}" segtype="paragraph" '
        f'o-tmf="toushi" adminlang="en" srclang={quoteattr(source_language)} '
        'datatype="plaintext"/>\n<body>'
    ).encode()


def _format_unit(languages: Sequence[str], texts: Sequence[str]) -> bytes:
    now = datetime.now(UTC).strftime("%Y%m%dT%H%M%SZ")
    variants = "".join(
        f"<tuv xml:lang={quoteattr(language)}><seg>{escape(text, _LINE_BREAKS)}</seg></tuv>"
        for language, text in zip(languages, texts, strict=True)
    )
    label = escape(context_of(texts[0]).label, _LINE_BREAKS)
    context = label and f'<prop type="x-context">{label}</prop>'
    rest = f'creationdate="{now}" srclang={quoteattr(languages[0])}>{context}{variants}</tu>\n'
    return UNIT_START + rest.encode()
