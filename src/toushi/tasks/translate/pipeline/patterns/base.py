"""The record of a pattern, and the parts that many patterns share."""

from collections.abc import Sequence
from dataclasses import dataclass

from toushi.unicode_scripts import CJK

W = "[A-Za-z0-9_]"  # what names in code are made of
SPACED_LETTER = rf"[[\p{{L}}\p{{M}}]--[{CJK}]]"  # of a script that has spaces between words
_IN_A_WORD = rf"[{SPACED_LETTER}A-Za-z0-9_]"
WORD_START = rf"(?<!{_IN_A_WORD})"
WORD_END = rf"(?!{_IN_A_WORD})"


@dataclass(frozen=True)
class SpanPattern:
    """Give a repeat a bound if it can fail far from its start, so that time stays linear."""

    kind: str  # a run's conventions name it, so an existing kind keeps its name
    pattern: str  # for the `regex` package, version 1
    examples: Sequence[str]  # each is one span, or else ⟦ ⟧ show where its span is
    counter_examples: Sequence[str] = ()  # the pattern finds nothing in these


def as_whole_word(pattern: str) -> str:
    return f"{WORD_START}(?:{pattern}){WORD_END}"
