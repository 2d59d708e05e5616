"""Read JSON Lines, or a file that is one JSON list."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from toushi.data.readers.text import read_lines, read_row_lines, suffix
from toushi.errors import InputError
from toushi.messages import Message

JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
MAX_LIST_CHARACTERS = 2**28  # of a JSON list, which is read whole


def read_json_records(path: Path, encoding: str | None) -> Iterator[tuple[int, Any]]:
    """Yield each value with its line or, in a list, with its number."""
    lines = read_lines(path, encoding, limit=MAX_LIST_CHARACTERS, quiet=True)
    start = next(filter(str.strip, lines), "").strip()
    if start == "[" or (start.startswith("[") and suffix(path) == ".json"):
        yield from enumerate(_parse_json(_read_whole(path, encoding), path, 1), 1)
        return
    for number, line in enumerate(read_row_lines(path, encoding), 1):
        if line.strip():
            yield number, _parse_json(line, path, number)


def describe_invalid_json(path: Path, line: int, error: Exception) -> InputError:
    """Only a fault of syntax has a cause to show. Others are bad escapes, or too deep a nesting."""
    return InputError(
        "invalid-json-row",
        "{path}, line {line}: not valid JSON ({cause}). "
        "Give one object on each line, or a .json file with a list of them.",
        path=path,
        line=line + getattr(error, "lineno", 1) - 1,
        cause=getattr(error, "msg", Message("json-bad-text", "bad text")),
    )


def _read_whole(path: Path, encoding: str | None) -> str:
    lines = []
    size = 0
    for line in read_lines(path, encoding, limit=MAX_LIST_CHARACTERS):
        lines.append(line)
        size += len(line)
        if size > MAX_LIST_CHARACTERS:
            raise InputError(
                "json-list-too-large",
                "{path} is too large for a JSON list. Save it as JSON Lines.",
                path=path,
            )
    return "\n".join(lines)


def _parse_json(text: str, path: Path, line: int) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise describe_invalid_json(path, line, error) from None
