"""Find where each segment shows in a document, and which text no segment reaches.

The document is rendered once with a numbered mark around each segment's own words, and is read
by the format's plain reader. Letters outside all marks would stay in the source language.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

import regex
from rapidfuzz.distance import Levenshtein

from toushi.documents.base import Block, Document
from toushi.messages import Message, muted

MISSED = Message("left-missed", "toushi cannot translate text in this place")

TAG = regex.compile(r"(</?g\d+>|<x\d+/>)")
_TRIMMED = regex.compile(r"\S(?:.*\S)?", regex.S)
# The marks are from the last private-use plane, which icon fonts leave alone.
_ZERO, _BASE, _END = 0x100000, 0x1000, "\U00101000"
_MARKED = regex.compile(f"([\U00100000-\U00100fff]{{2}})[^\U00100000-{_END}]*+{_END}?|{_END}")


class LeftText(NamedTuple):
    """Text that a reader of the translated file sees in the source language."""

    place: str
    text: str
    reason: Message


class SourceBlock(NamedTuple):
    place: str
    structure: object
    letters: str  # see `sort_letters`
    other_letters: str  # those of no segment
    segments: tuple[int, ...] = ()  # by their indexes


class Survey(NamedTuple):
    blocks: list[SourceBlock]
    left: list[LeftText]


def survey_document(document: Document, language: str) -> Survey:
    blocks = []
    for block in document.read_blocks(document.original):
        letters = sort_letters(list_texts(block))
        blocks.append(SourceBlock(block.place, block.structure, letters, letters))

    marked_letters, contents, left = [], [], []
    for block in document.read_blocks(_render_with_marks(document, language)):
        texts = list_texts(block)
        numbers = {_read_number(x) for text in texts for x in _MARKED.findall(text) if x}
        segments = tuple(sorted(number for number in numbers if number < len(document.segments)))
        marked_letters.append(sort_letters(texts))
        contents.append((sort_letters(_MARKED.sub("", text) for text in texts), segments))
        left.append([*_list_left(block)])

    for ours, theirs in align_blocks([block.letters for block in blocks], marked_letters):
        if len(ours) == len(theirs):
            for index, other in zip(ours, theirs, strict=True):
                letters, segments = contents[other]
                blocks[index] = blocks[index]._replace(other_letters=letters, segments=segments)
                # The marked file may have fewer lines, since wrapped paragraphs are joined.
                left[other] = [entry._replace(place=blocks[index].place) for entry in left[other]]
    return Survey(blocks, [entry for entries in left for entry in entries])


def list_texts(block: Block) -> list[str]:
    return [block.text, *(left.text for left in block.left)]


def sort_letters(texts: Iterable[str]) -> str:
    """Return what a block keeps when its lines are wrapped anew or its parts change places."""
    counts = Counter("".join(texts))  # sorting a long text would make an object of each character
    return "".join([x * counts[x] for x in sorted(counts) if x.isalpha()])


def align_blocks(first: Sequence[str], second: Sequence[str]) -> Iterator[tuple[range, range]]:
    """Yield the ranges that correspond. Their lengths differ where blocks were added or lost."""
    # With the hint, the time is in proportion to the length times the number of differences.
    steps = Levenshtein.opcodes(first, second, score_hint=32)
    for _, group in groupby(steps, lambda step: step.tag == "equal"):
        run = [*group]
        yield range(run[0].src_start, run[-1].src_end), range(run[0].dest_start, run[-1].dest_end)


def _render_with_marks(document: Document, language: str) -> bytes:
    texts = [_mark_words(one.text, number) for number, one in enumerate(document.segments)]
    with muted():
        return document.render(texts, language).content


def _mark_words(text: str, number: int) -> str:
    """Mark each stretch between tags, since the markup between them may hold other text."""
    start = "".join(chr(_ZERO + digit) for digit in divmod(number, _BASE))
    parts = TAG.split(text)
    parts[::2] = [
        _TRIMMED.sub(rf"{start}\g<0>{_END}", part) if any(map(str.isalpha, part)) else part
        for part in parts[::2]
    ]
    return "".join(parts)


def _read_number(start: str) -> int:
    high, low = (ord(digit) - _ZERO for digit in start)
    return high * _BASE + low


def _list_left(block: Block) -> Iterator[LeftText]:
    """A target without marks is a translation that the file had."""
    is_finished = block.is_target and not _MARKED.search(block.text)
    for text, reason in [("" if is_finished else block.text, MISSED), *block.left]:
        parts = (" ".join(part.split()) for part in _MARKED.split(text)[::2])
        if rest := " … ".join(part for part in parts if any(map(str.isalpha, part))):
            yield LeftText(block.place, rest, reason)
