"""SRT and WebVTT. Only the text of a cue is touched.

A subtitle library would number the cues anew, and drop comments, styles and cue settings.
"""

import html
from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from pathlib import Path

import regex

from toushi.documents.inline import Inline, Markup
from toushi.documents.splicing import Passage, TextDocument, spliced
from toushi.documents.wrapping import unwrapped, wrapped
from toushi.errors import InputError

_TIME = r"(?:\d+:)?\d{1,2}:\d{1,2}(?:[,.]\d{1,3})?"
_TIMING = regex.compile(rf"\s*{_TIME}\s*-->\s*{_TIME}")
_LINE = regex.compile(r"^[^\r\n]*", regex.M)
_MARKUP = regex.compile(r"(</?[A-Za-z][^<>]*>|<[\d:.]+>|\{\\[^{}]*\})")
_NEW_SPEAKER = regex.compile(r"(?:<[^<>]*>|\{[^{}]*\})*\s*[-–—]|<v[ .]")


def read(path: Path, encoding: str | None = None) -> TextDocument:
    return spliced(path, partial(_passages, path), encoding)


def _passages(path: Path, source: str) -> Iterator[Passage]:
    is_vtt = path.suffix.lower() == ".vtt"
    if is_vtt and not source.startswith("WEBVTT"):
        raise InputError(f"{path}, line 1: a WebVTT file starts with WEBVTT. Is it an .srt?")
    for cue in _cues(path, source, is_vtt):
        turns: list[list[regex.Match[str]]] = []
        for line in cue:
            if turns and not _NEW_SPEAKER.match(line[0]):
                turns[-1].append(line)
            else:
                turns.append([line])
        for lines in turns:
            text, breaks = unwrapped(lines)
            parts = enumerate(_MARKUP.split(text))
            items = [_markup(x) if n % 2 else html.unescape(x) if is_vtt else x for n, x in parts]
            escape = partial(html.escape, quote=False) if is_vtt else str
            render = partial(wrapped, breaks=breaks, escape=escape)
            yield Passage(lines[0].start(), lines[-1].end(), Inline(items), render)


def _cues(path: Path, source: str, is_vtt: bool) -> Iterator[list[regex.Match[str]]]:
    """The lines of text of each."""
    lines = [*_LINE.finditer(source)]
    timings = [number for number, line in enumerate(lines) if _TIMING.match(line[0])]
    for number, line in enumerate(lines, 1):
        if regex.match(r"\s*\d+:.*->", line[0]) and not _TIMING.match(line[0]):
            raise InputError(
                f"{path}, line {number}: not a timing, as in 00:01:02,500 --> 00:01:04,000."
            )
    if source.strip() and not timings and not is_vtt:
        raise InputError(f"{path} has no cue: no line is like 00:01:02,500 --> 00:01:04,000.")
    for first, following in pairwise([*timings, len(lines)]):
        block = lines[first + 1 : following]
        blank = next((n for n, line in enumerate(block) if not line[0].strip()), None)
        if blank is None and following < len(lines) and block and block[-1][0].strip().isdecimal():
            blank = -1  # the next cue's number, with no blank line before it
        yield block[:blank]


def _markup(tag: str) -> Markup:
    name = regex.match(r"<(/?)([A-Za-z]+)", tag)
    return (
        Markup("close" if name[1] else "open", tag, name[2].lower())
        if name
        else Markup("alone", tag)
    )
