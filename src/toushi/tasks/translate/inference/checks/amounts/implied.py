"""Numbers that a text may mean without naming them, as "both" means 2. They excuse a difference."""

import re
from decimal import Decimal

from toushi.tasks.translate.pipeline.numbers import read_number

_IMPLYING_WORDS = {
    (0,): "no none nothing null empty 空 无 没",
    (1,): "a an once single each every 单 每 首",
    (2,): "both twice double couple pair dual twin twins second ii 双 俩 一对 "
    "beide beiden zweier ambos ambas entrambi entrambe begge",
    (3,): "thrice triple iii 仨",
    (2, 30, 50): "half 半",
    (4, 15, 25, 45): "quarter quarters 一刻 三刻 季度",
    (10,): "decade",
    (10, 12): "dozen",
    (12,): "noon midnight 中午 正午 午夜",
    (100,): "century 世纪",
}
_IMPLIED = {word: values for values, words in _IMPLYING_WORDS.items() for word in words.split()}
_DECADES = "teens twenties thirties forties fifties sixties seventies eighties nineties"
_IMPLIED |= {word: (10 * place,) for place, word in enumerate(_DECADES.split(), 1)}
_LATIN_OR_IMPLYING = re.compile("|".join(["[a-z]+", *(x for x in _IMPLIED if not x.isascii())]))
_DECADE = re.compile(r"\b([12][0-9])([0-9]0)'?s\b")
_TENTHS = re.compile(r"([一二两三四五六七八九1-9])\.?([一二三四五六七八九1-9]?) ?[成折]")


def find_implied_values(text: str) -> set[Decimal]:
    words = _IMPLIED.keys() & _LATIN_OR_IMPLYING.findall(text.lower())
    values = {Decimal(value) for word in words for value in _IMPLIED[word]}
    for century, decade in _DECADE.findall(text):  # the 1980s are 20世纪80年代
        values |= {Decimal(century) + 1, Decimal(decade)}
    for tenths, hundredths in _TENTHS.findall(text):  # 三成 is 30%, and 八五折 is 15% off
        percent = read_number(tenths + (hundredths or "0"))
        values |= {percent, 100 - percent}
    return values
