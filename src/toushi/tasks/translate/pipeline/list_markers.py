"""The number that opens an item of a Chinese list. A model would make words of it."""

import regex

from .numbers import read_number
from .spans import Span

_NUMBER = "(?P<number>[0-9]{1,2}|[一二三四五六七八九]|[二三]?十[一二三四五六七八九]?)"
_NO_NUMBER_NEXT = r"(?!\s?[0-9二两三四五六七八九十])"  # 三、四个人 is three or four people
_MARKER = regex.compile(rf"(?:（?{_NUMBER}）|{_NUMBER}、{_NO_NUMBER_NEXT})(?=.*\p{{L}})")
_ROMAN_UNITS = ("", "I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX")


def find_list_marker(text: str) -> Span | None:
    """Its translation is "2." for 2、 and "II." for 二、, since a list may have both levels."""
    found = _MARKER.match(text)
    if not found:
        return None
    number = found["number"]
    if not number.isascii():
        tens, units = divmod(int(read_number(number)), 10)
        number = "X" * tens + _ROMAN_UNITS[units]
    opening = "(" if text.startswith("（") else ""
    closing = "." if found[0].endswith("、") else ")"
    return Span(0, found.end(), "number", opening + number + closing, found[0])
