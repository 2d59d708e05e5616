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
from toushi.documents.subtitles.blocks import read_blocks
from toushi.documents.subtitles.cues import Line, find_cues
from toushi.documents.wrapping import unwrap_lines, wrap_items
from toushi.errors import InputError

_TAG = r"</?[A-Za-z][^<>\r\n]*>|<[\d:.]+>|\{\\[^{}\r\n]*\}|\\N"
_MARKUP = regex.compile(f"({_TAG})")
_DASH = r"[-‐‑–—―－]"
_SPEAKER = regex.compile(rf"(?:{_TAG}|\s)*+{_DASH}++(?P<digit>(?=\d))?\s*")
_VOICE = regex.compile(r"\s*<v[ .]")
# These hold for a whole line, so they stay at its start: a position, and a speaker's name.
_SETTINGS = regex.compile(r"(?:\{\\(?:an?\d|pos)[^{}]*\}|<v[ .][^<>]*>|\s)*+")
# In "-Who? -Me." and "- Who? - Me.", but not in "- Well - I think" or "- It is -5".
_SECOND_SPEAKER = regex.compile(
    rf"(?<=\s){_DASH}(?=\p{{L}})|(?<=\p{{Sentence_Terminal}}\s){_DASH}|(?<=[。！？]){_DASH}(?=\w)"
)
_ANYTHING = regex.compile(r".*", regex.S)


def read(path: Path, encoding: str | None = None) -> TextDocument:
    is_vtt = path.suffix.lower() == ".vtt"
    find_passages = partial(_find_passages, path, is_vtt)
    return read_text_document(path, find_passages, encoding, partial(read_blocks, is_vtt=is_vtt))


def _find_passages(path: Path, is_vtt: bool, source: str) -> Iterator[Passage]:
    if is_vtt and not source.startswith("WEBVTT"):
        raise InputError(
            "not-webvtt",
            "{path}, line 1: a WebVTT file starts with WEBVTT. Is it an .srt?",
            path=path,
        )
    escape = partial(html.escape, quote=False) if is_vtt else str
    for cue in find_cues(path, source, is_vtt):
        for lines in _split_turns(cue):
            text, breaks = unwrap_lines(lines)
            items = [*_read_items(text, is_vtt)]
            end = lines[-1].start() + len(lines[-1][0].rstrip()) - _drop_last_closings(items)
            render = partial(wrap_items, breaks=breaks, escape=escape)
            yield Passage(lines[0].start(), end, Inline(items), render)


def _split_turns(cue: list[Line]) -> list[list[Line]]:
    """Return the lines of each speaker, without the dash: a model would lose it."""
    speakers = [_SPEAKER.match(line[0]) for line in cue]
    is_dialogue = sum(map(bool, speakers)) > 1  # or else "-5" is a number
    turns: list[list[Line]] = []
    is_open = False
    for line, speaker in zip(cue, speakers, strict=True):
        if speaker and (is_dialogue or speaker["digit"] is None):
            dashes = _SECOND_SPEAKER.finditer(line[0], speaker.end())
            limits = [0, *(dash.start() for dash in dashes), len(line[0])]
            turns += [[_cut_line(line, _SPEAKER, *part)] for part in pairwise(limits)]
        elif line[0].strip() and is_open and not _VOICE.match(line[0]):
            turns[-1].append(line)
        elif line[0].strip():
            turns.append([_cut_line(line, _SETTINGS, 0, len(line[0]))])
        is_open = bool(line[0].strip() and turns[-1][-1][0])
    return turns


def _cut_line(line: Line, prefix: regex.Pattern[str], start: int, end: int) -> Line:
    """Return a part of a line, without the prefix that it starts with."""
    start, end = line.start() + start, line.start() + end
    return _ANYTHING.match(line.string, prefix.match(line.string, start, end).end(), end)


def _drop_last_closings(items: list[str | Markup]) -> int:
    """Remove the last tags if they close what began before the turn. Return their length."""
    opened = {item.name for item in items if isinstance(item, Markup) and item.kind == "open"}
    length = 0
    while items and isinstance(last := items[-1], Markup):
        if last.kind != "close" or last.name in opened:
            break
        length += len(last.value)
        items.pop()
    return length


def _read_items(text: str, is_vtt: bool) -> Iterator[str | Markup]:
    for place, part in enumerate(_MARKUP.split(text)):
        if place % 2:
            yield _parse_tag(part)
        elif part:
            yield html.unescape(part) if is_vtt else part


def _parse_tag(tag: str) -> Markup:
    found = regex.match(r"<(/?)([A-Za-z]+)", tag)
    if not found:
        return Markup("alone", tag)
    return Markup("close" if found[1] else "open", tag, found[2].lower())
