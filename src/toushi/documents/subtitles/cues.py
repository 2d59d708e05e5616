"""Find the lines of each cue in an SRT or WebVTT file."""

from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import TypeAlias

import regex

from toushi.errors import InputError

Line: TypeAlias = regex.Match[str]

_LINE = regex.compile(r"(?<=\A|\n|\r(?!\n))[^\r\n]*")
_TIME = r"(?:\d+:)?\d{1,2}:\d{1,2}(?:[,.]\d{1,3})?"
TIMING = regex.compile(rf"\s*{_TIME}\s*-->\s*{_TIME}")
_LIKE_A_TIMING = regex.compile(r"\s*(?:-?\d+:\d+:\d+[,.]\d|\d+:[\d:.,]*+\s*-+ ?>\s*(?:\d|$))")


def find_cues(path: Path, source: str, is_vtt: bool) -> Iterator[list[Line]]:
    """Yield the lines of text of each cue, with any blank ones between them."""
    lines = [*_LINE.finditer(source)]
    timings = _find_timings(path, [line[0] for line in lines])
    if source.strip() and not timings and not is_vtt:
        raise InputError(
            "no-cues",
            "{path} has no cue: no line is like 00:01:02,500 --> 00:01:04,000.",
            path=path,
        )
    for first, following in pairwise([*timings, len(lines)]):
        cue = lines[first + 1 : following]
        if following < len(lines) and _ends_with_label([line[0] for line in cue[-3:]]):
            cue.pop()
        if is_vtt:  # an empty line ends it, and a line of spaces does not
            cue = cue[: next((n for n, line in enumerate(cue) if not line[0]), None)]
        yield cue


def _find_timings(path: Path, lines: list[str]) -> list[int]:
    """Return the indexes of the timing lines. Where a cue begins, a broken one is refused."""
    timings = []
    for index, line in enumerate(lines):
        if TIMING.match(line):
            timings.append(index)
        elif _LIKE_A_TIMING.match(line):
            before = ["", "", *(text.strip() for text in lines[max(index - 2, 0) : index])]
            if not before[-1] or (before[-1].isdecimal() and not TIMING.match(before[-2])):
                raise InputError(
                    "invalid-cue-timing",
                    "{path}, line {line}: not a timing, as in 00:01:02,500 --> 00:01:04,000.",
                    path=path,
                    line=index + 1,
                )
    return timings


def _ends_with_label(lines: list[str]) -> bool:
    """Tell whether the last of a cue's last three lines is the next cue's number or name."""
    if lines and lines[-1].strip().isdecimal():
        return True
    return len(lines) == 3 and not lines[1].strip()
