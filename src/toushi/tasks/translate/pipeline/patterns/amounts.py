"""Numbers and times."""

from toushi.unicode_scripts import CJK

from ..numbers import SCALED_IN_CJK, SCALED_IN_ENGLISH
from .base import SpanPattern
from .placeholders import PRINTF

NUMBERS = ("digit", "number", "decimal", "time", "scaled")  # the kinds that are numbers

SCALED = SpanPattern(
    "scaled",
    f"{SCALED_IN_CJK}|{SCALED_IN_ENGLISH}",
    examples=["3万", "1亿2000万", "3到5万", "3.5 million"],
    counter_examples=["3千克", "2百分点", "3 millionaires"],
)
TIME = SpanPattern(
    "time",
    "[0-9]{1,2}(?::[0-9]{2}){1,2}(?![0-9])",
    examples=["14:35", "9:05:59"],
    counter_examples=["1:100"],
)
# `SpanFinder` gives the kind "digit" to one of one digit, and "decimal" to one with a separator.
NUMBER = SpanPattern(
    "number",
    rf"(?:(?<=^|[\s({CJK}])[-+−])?"  # a sign, but not a hyphen after a word
    r"\d+(?:[.,:/–-]\d+)*"
    rf"(?:(?!{PRINTF.pattern}|%%)%)?",  # a percent sign, if it starts no placeholder
    examples=["1987", "-3.5", "1,250.5", "2021-03-04", "⟦50%⟧off", "mid-⟦1990⟧s"],
)

AMOUNTS = [SCALED, TIME, NUMBER]
