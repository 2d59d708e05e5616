"""The plain reader: each cue as a player shows it."""

import html
from collections.abc import Iterator

import regex

from toushi.documents.base import Block, Left
from toushi.documents.subtitles.cues import TIMING
from toushi.messages import Message

OUTSIDE = Message("left-outside-cues", "outside every cue")

_UNSEEN = regex.compile(r"</?[A-Za-z][^<>]*>|<[\d:.]+>|\{\\[^{}]*\}|\\N")
_SPEAKER = regex.compile(r"^[^\S\n]*+\p{Dash_Punctuation}", regex.M)
_NOT_A_CUE = regex.compile(r"WEBVTT|(?:NOTE|STYLE|REGION)\b")


def read_blocks(text: str, is_vtt: bool) -> Iterator[Block]:
    timing, lines = "", list[str]()
    for line in regex.splititer(r"\r\n|\r|\n", text):
        if TIMING.match(line):
            is_labelled = lines and (lines[-1].strip().isdecimal() or _starts_anew(lines))
            yield from _read_cue(timing, lines[:-1] if is_labelled else lines, is_vtt)
            timing, lines = line, []
        else:
            lines.append(line)
    yield from _read_cue(timing, lines, is_vtt)


def _starts_anew(lines: list[str]) -> bool:
    return len(lines) > 2 and not lines[-2].strip()


def _read_cue(timing: str, lines: list[str], is_vtt: bool) -> Iterator[Block]:
    """Read what follows a timing, up to the next cue. The file's start has no timing."""
    whole = "".join(f"\n{line}" for line in lines)
    paragraphs = whole.split("\n\n") if is_vtt else [whole]
    place = f"cue at {timing.partition('-->')[0].strip()}" if timing else "line 1"
    written = paragraphs.pop(0) if timing else ""
    left = [Left(x, OUTSIDE) for x in paragraphs if not _NOT_A_CUE.match(x.strip())]
    shown = _UNSEEN.sub("", written)
    speakers = max(len(_SPEAKER.findall(shown)), 1)  # one dash alone may be a minus sign
    structure = timing, sorted(_UNSEEN.findall(written)), speakers
    yield Block(place, html.unescape(shown) if is_vtt else shown, structure, left)
