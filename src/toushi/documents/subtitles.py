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
from toushi.documents.splicing import Passage, TextDocument, read_text_document
from toushi.documents.wrapping import unwrap_lines, wrap_items
from toushi.errors import InputError

_TIME = r"(?:\d+:)?\d{1,2}:\d{1,2}(?:[,.]\d{1,3})?"
_TIMING = regex.compile(rf"\s*{_TIME}\s*-->\s*{_TIME}")
_LINE = regex.compile(r"^[^\r\n]*", regex.M)
_MARKUP = regex.compile(r"(</?[A-Za-z][^<>]*>|<[\d:.]+>|\{\\[^{}]*\})")
_NEW_SPEAKER = regex.compile(r"(?:<[^<>]*>|\{[^{}]*\})*\s*[-–—]|<v[ .]")


def read(path: Path, encoding: str | None = None) -> TextDocument:
    return read_text_document(path, partial(_find_passages, path), encoding)


def _find_passages(path: Path, source: str) -> Iterator[Passage]:
    is_vtt = path.suffix.lower() == ".vtt"
    if is_vtt and not source.startswith("WEBVTT"):
        raise InputError(
            "not-webvtt",
            "{path}, line 1: a WebVTT file starts with WEBVTT. Is it an .srt?",
            path=path,
        )
    for cue in _find_cues(path, source, is_vtt):
        turns: list[list[regex.Match[str]]] = []
        for line in cue:
            if turns and not _NEW_SPEAKER.match(line[0]):
                turns[-1].append(line)
            else:
                turns.append([line])
        for lines in turns:
            text, breaks = unwrap_lines(lines)
            items = _read_items(text, is_vtt)
            escape = partial(html.escape, quote=False) if is_vtt else str
            render = partial(wrap_items, breaks=breaks, escape=escape)
            yield Passage(lines[0].start(), lines[-1].end(), Inline(items), render)


def _find_cues(path: Path, source: str, is_vtt: bool) -> Iterator[list[regex.Match[str]]]:
    """Yield the lines of text of each cue."""
    lines = [*_LINE.finditer(source)]
    timings = [number for number, line in enumerate(lines) if _TIMING.match(line[0])]
    for number, line in enumerate(lines, 1):
        if regex.match(r"\s*\d+:.*->", line[0]) and not _TIMING.match(line[0]):
            raise InputError(
                "invalid-cue-timing",
                "{path}, line {line}: not a timing, as in 00:01:02,500 --> 00:01:04,000.",
                path=path,
                line=number,
            )
    if source.strip() and not timings and not is_vtt:
        raise InputError(
            "no-cues",
            "{path} has no cue: no line is like 00:01:02,500 --> 00:01:04,000.",
            path=path,
        )
    for first, following in pairwise([*timings, len(lines)]):
        block = lines[first + 1 : following]
        blank = next((n for n, line in enumerate(block) if not line[0].strip()), None)
        if blank is None and following < len(lines) and block and block[-1][0].strip().isdecimal():
            blank = -1  # the next cue's number, with no blank line before it
        yield block[:blank]


def _read_items(text: str, is_vtt: bool) -> Iterator[str | Markup]:
    for place, part in enumerate(_MARKUP.split(text)):
        if place % 2:
            yield _parse_tag(part)
        else:
            yield html.unescape(part) if is_vtt else part


def _parse_tag(tag: str) -> Markup:
    found = regex.match(r"<(/?)([A-Za-z]+)", tag)
    if not found:
        return Markup("alone", tag)
    return Markup("close" if found[1] else "open", tag, found[2].lower())
