"""Put a place such as "header1, paragraph 3" into the user's language.

A segment's place is a key, which review sheets and the editor keep, so it is plain English. As a
message, each would also take ten times the memory.
"""

import re

from toushi.data.places import name_line
from toushi.messages import Message, edit_values

_REPEATED = re.compile(r"(.*) \((\d+)\)", re.DOTALL)
_KIND_AND_NUMBER = re.compile(r"(unit |segment |\D*)(.*)", re.DOTALL)
_KINDS = {
    str(kind): kind
    for kind in (
        name_line(""),
        Message("place-cue", "cue at {time}", time=""),
        Message("place-unnamed-unit", "unit"),
        Message("place-unit", "unit {id}", id=""),
        Message("place-segment", "segment {id}", id=""),
        Message("place-paragraph", "paragraph {number}", number=""),
        Message("place-before-paragraph", "before paragraph {number}", number=""),
        Message("place-header", "header{number}", number=""),
        Message("place-footer", "footer{number}", number=""),
        Message("place-footnotes", "footnotes{number}", number=""),
        Message("place-endnotes", "endnotes{number}", number=""),
        Message("place-comments", "comments{number}", number=""),
        Message("place-chart", "chart{number}", number=""),
        Message("place-drawing", "drawing{number}", number=""),
        Message("place-choice", "choice"),
        Message("place-description", "description"),
        Message("place-label", "label"),
        Message("place-numbering", "numbering"),
        Message("place-text-box", "text box"),
        Message("place-tip", "tip"),
        Message("place-word-art", "WordArt"),
    )
}


def describe_place(place: str) -> str:
    """Return a message whose English is the place itself. An unknown part stays as it is."""
    if repeated := _REPEATED.fullmatch(place):
        first = _describe_parts(repeated[1])
        return Message("place-again", "{place} ({count})", place=first, count=repeated[2])
    return _describe_parts(place)


def _describe_parts(place: str) -> str:
    described, *others = map(_describe_part, place.split(", ", maxsplit=3))
    for inner in others:
        described = Message("place-within", "{outer}, {inner}", outer=described, inner=inner)
    return described


def _describe_part(part: str) -> str:
    ((kind, number), *_) = _KIND_AND_NUMBER.findall(part)
    described = edit_values(_KINDS[kind], lambda _: number) if kind in _KINDS else part
    return described if described == part else part
