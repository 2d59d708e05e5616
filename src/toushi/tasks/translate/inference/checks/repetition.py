"""An output does not repeat itself, unless its source does."""

import re
from collections.abc import Hashable, Iterable, Iterator
from itertools import groupby, pairwise

import regex

from toushi.console import shorten
from toushi.messages import Message
from toushi.tasks.translate.inference.checks.faults import HIDDEN, Expectations, Fault
from toushi.tasks.translate.inference.checks.length import measure_length
from toushi.unicode_scripts import UNSPACED

# Good translations repeat a little, as in "of the". A fault is this many letters, and this share.
MIN_LENGTH = 7
MIN_SHARE = 0.2
ALLOWANCE = 1.5  # letters that the output may repeat for each that the source does
# Chinese has no spaces, so each character is a word. Thai letters are too short for that.
_WORD = regex.compile(
    rf"\p{{Han}}|(?:[{UNSPACED}--\p{{Han}}]\p{{M}}*){{1,3}}|[\w--[{UNSPACED}]]+|{HIDDEN}", regex.V1
)
_STUTTER = re.compile(r"([^\W\d_]{1,4})\1{3,}")  # inside a word: bribbbbet


def check_repetition(source: str, output: str, expected: Expectations) -> Iterator[Fault]:
    if text := _find_repeated_words(source, output) or _find_stutter(source, output):
        yield Fault(
            Message("output-repeats", "the output repeats '{text}'", text=shorten(text, 40))
        )


def _find_repeated_words(source: str, output: str) -> str:
    words = _WORD.findall(output.lower())
    pairs = [*pairwise(words)]
    if len(set(pairs)) == len(pairs):
        return ""
    places = {place + side for place in _find_repeats(pairs) for side in (0, 1)}
    source_words = _WORD.findall(source.lower())
    allowed = measure_length("".join(source_words[place] for place in _find_repeats(source_words)))
    excess = measure_length("".join(words[place] for place in places)) - ALLOWANCE * allowed
    if excess < max(MIN_LENGTH, MIN_SHARE * measure_length(output)):
        return ""
    return _quote_longest_run(output, places)


def _find_stutter(source: str, output: str) -> str:
    found = _STUTTER.search(output)
    return found[0] if found and not _STUTTER.search(source) else ""


def _find_repeats(items: Iterable[Hashable]) -> list[int]:
    """Return the place of each item that has come before."""
    firsts: dict[Hashable, int] = {}
    return [place for place, item in enumerate(items) if firsts.setdefault(item, place) != place]


def _quote_longest_run(text: str, places: set[int]) -> str:
    """Return the longest stretch of words that are all at these places."""
    runs = groupby(enumerate(_WORD.finditer(text)), key=lambda numbered: numbered[0] in places)
    longest = max(([word for _, word in run] for is_in, run in runs if is_in), key=len)
    return text[longest[0].start() : longest[-1].end()]
