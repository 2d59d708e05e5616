"""The records of the check: a number, the phrase around it, and the facts that the phrase gives."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import NamedTuple

from toushi.tasks.translate.inference.checks.amounts.languages import Language
from toushi.tasks.translate.inference.checks.faults import Repair

# In a masked text, each number is one of these marks, and then filler up to its length.
ALL_MARKS = "\0\1\2\3\4\5\6\7"
_ZERO, _SMALL, _MEDIUM, _YEAR, _SCALED, _OTHER, _FILLER, _TAKEN = list(ALL_MARKS)
_NO_MARKS = str.maketrans(dict.fromkeys(ALL_MARKS, " "))
ZERO = f"{_ZERO}{_FILLER}*+"
MONTH = f"{_SMALL}{_FILLER}*+"  # 1 to 12
DAY = f"[{_SMALL}{_MEDIUM}]{_FILLER}*+"  # 1 to 31
YEAR = f"{_YEAR}{_FILLER}*+"
SCALED = f"{_SCALED}{_FILLER}*+"
NUMBER = f"[{_ZERO}-{_OTHER}]{_FILLER}*+"
MINUTES_IN_WORDS = f"[{_MEDIUM}{_OTHER}]{_FILLER}{{4,10}}+(?!{_FILLER})"  # "fifty" to "twenty-five"

ANY_UNIT: frozenset[str] = frozenset()


class Number(NamedTuple):
    start: int
    end: int
    values: tuple[Decimal, ...]  # each way to read it, the likeliest first
    # A number that is not sure may be a part of a word or an idiom, as "one", 十分 and 0x1F are.
    # It can stand for a number of the other text, but the other text need not have it.
    is_sure: bool
    needs_unit: bool = False  # it is sure if a unit or a measure word stands beside it
    is_ordinal: bool = False


class Fact(NamedTuple):
    """Two facts agree if they have a value and a unit in common."""

    values: tuple[Decimal, ...]
    units: frozenset[str]
    is_sure: bool  # the other text must have it too


@dataclass(frozen=True)
class Phrase:
    start: int
    end: int
    facts: list[Fact]

    def make_repair(self, source: str, target: Language, thousands: str) -> Repair | None:
        """Say what a translation should have for this phrase, if that is known."""
        return Repair(self.start, self.end, source[self.start : self.end], "amount")


class MaskedText:
    """A text with a mark in place of each number, so that a pattern need not know its spelling."""

    def __init__(self, text: str, numbers: Sequence[Number]) -> None:
        self.text = text
        self.numbers = {number.start: number for number in numbers}
        self.marks = [*text.translate(_NO_MARKS)]
        for number in numbers:
            start, end = number[:2]
            mark = _choose_mark(number.values[0], text[start:end])
            self.marks[start:end] = mark.ljust(end - start, _FILLER)

    def find_matches(self, pattern: re.Pattern[str]) -> Iterator[re.Match[str]]:
        """Yield each match. No later search finds the same part of the text."""
        for found in pattern.finditer("".join(self.marks)):
            self.take(*found.span())
            yield found

    def take(self, start: int, end: int) -> None:
        self.marks[start:end] = _TAKEN * (end - start)

    def get_number(self, found: re.Match[str], group: str) -> Number | None:
        return self.numbers[found.start(group)] if found.groupdict().get(group) else None


def _choose_mark(value: Decimal, spelling: str) -> str:
    if spelling.endswith(("thousand", "illion", *"百千万亿")):
        return _SCALED
    if value != int(value) or "," in spelling:
        return _OTHER
    if value == 0:
        return _ZERO
    if 1 <= value <= 31:
        return _SMALL if value <= 12 else _MEDIUM
    return _YEAR if 1000 <= value < 2200 else _OTHER
