"""Numbers that a text may mean without naming them, as "both" means 2. They excuse a difference."""

import re
from collections.abc import Iterator
from decimal import Decimal
from itertools import islice

from text_to_num import alpha2digit

from toushi.tasks.translate.inference.checks.amounts.languages import Language

_IMPLYING_WORDS = {
    (0,): "no none nothing null empty 空 无 没",
    (1,): "a an once single each every 单 每 首",
    (2,): "both twice double couple pair duo dual twin twins second ii 双 俩 一对 "
    "beide beiden paar zweier ambos ambas entrambi entrambe begge",
    (3,): "thrice triple trio iii 仨",
    (2, 30, 50): "half 半",
    (4, 15, 25, 45): "quarter quarters 一刻 三刻 季度",
    (4,): "quartet",
    (10,): "decade",
    (10, 12): "dozen",
    (12,): "noon midnight 中午 正午 午夜",
    (100,): "century 世纪",
}
_IMPLIED = {word: values for values, words in _IMPLYING_WORDS.items() for word in words.split()}
_DECADES = "teens twenties thirties forties fifties sixties seventies eighties nineties"
_IMPLIED |= {word: (10 * place,) for place, word in enumerate(_DECADES.split(), 1)}
_LATIN_OR_IMPLYING = re.compile("|".join(["[a-z]+", *(x for x in _IMPLIED if not x.isascii())]))
_COMPOUNDING_LANGUAGES = ("de", "nl", "da")
_WORD = re.compile(r"[^\W\d_]{4,30}")
_DECADE = re.compile(r"\b([12][0-9])([0-9]0)'?s\b")


def find_implied_values(text: str, language: Language) -> set[Decimal]:
    words = _IMPLIED.keys() & _LATIN_OR_IMPLYING.findall(text.lower())
    values = {Decimal(value) for word in words for value in _IMPLIED[word]}
    for century, decade in _DECADE.findall(text):  # the 1980s are 20世纪80年代
        values |= {Decimal(century) + 1, Decimal(decade)}
    if language.code in _COMPOUNDING_LANGUAGES:
        values.update(_read_starts_of_compounds(text, language))
    return values


def _read_starts_of_compounds(text: str, language: Language) -> Iterator[Decimal]:
    """Yield the 4 of "vierköpfig", but not the 3 of "dreizehn", which is all one number."""
    for word in {*_WORD.findall(text.lower())}:
        starts = (word[:end] for end in range(len(word), 1, -1))
        digits = (alpha2digit(start, language.code, 0) for start in starts)
        if not next(digits).isdecimal():
            yield from islice(map(Decimal, filter(str.isdecimal, digits)), 1)
