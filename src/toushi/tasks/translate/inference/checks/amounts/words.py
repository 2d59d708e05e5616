"""Find the numbers that are written in words. text2num reads them; English needs a few more."""

import re
from collections.abc import Iterator
from decimal import Decimal

from text_to_num import Token, alpha2digit, find_numbers

from toushi.tasks.translate.inference.checks.amounts.languages import READ_BY_TEXT2NUM, Language
from toushi.tasks.translate.inference.checks.amounts.phrases import Number
from toushi.tasks.translate.inference.checks.amounts.units import EXACT_WORD
from toushi.tasks.translate.pipeline.numbers import ENGLISH_SCALE, SCALES

_WORD = re.compile(r"[^\W\d_]+|[^\s-]")
_ORDINAL_SECOND = re.compile(r"(?:(?<=ty-)|(?<=[Tt]he ))second\b")
_ARTICLE = re.compile(r"\b(half )?a $", re.IGNORECASE)
# "hundreds", and the "million" of "several million"
_VAGUE = re.compile(r".*s|second|hundred|thousand|\w+illion", re.IGNORECASE)
_SEVERAL = re.compile(r"(?<=few )|(?<=[Ss]everal )")  # a few hundred thousand
_TWICE = re.compile(r"(?<!think )\b[Tt]wice\b(?! as| the)")
_ARTICLE_OF_A_UNIT = re.compile(rf"\b(?:[Aa]n?|per)(?= (?:{EXACT_WORD}|pound|foot|yard)\b)")
_SCALE_WORD = re.compile(rf"( and a half)?[ -]({ENGLISH_SCALE}|dozen\b)|(k|m|bn)\b", re.I | re.A)
_FACTORS = {word: 10**power for word, power in SCALES.items()}
_FACTORS |= {"dozen": 12, "m": 10**6, "bn": 10**9}


class _Word(Token):
    def __init__(self, found: re.Match[str]) -> None:
        self.found = found

    def text(self) -> str:
        return self.found[0]

    def not_a_number_part(self) -> bool:
        """Without this, "thirty seconds" would be the 32nd."""
        is_second = self.found[0].lower() in ("second", "seconds")
        return is_second and not _ORDINAL_SECOND.match(self.found.string, self.found.start())


def has_number_words(text: str, language: Language, at_least: int) -> bool:
    """This takes a tenth of the time of finding where they are."""
    text = text.replace("-", " ")  # "a ten-dollar bill"
    return language.code in READ_BY_TEXT2NUM and alpha2digit(text, language.code, at_least) != text


def find_number_words(text: str, language: Language) -> Iterator[Number]:
    if language.code == "en":
        for twice in _TWICE.finditer(text):
            yield Number(*twice.span(), (Decimal(2),), is_sure=True)
        for article in _ARTICLE_OF_A_UNIT.finditer(text):
            yield Number(*article.span(), (Decimal(1),), is_sure=False)
    if not has_number_words(text, language, at_least=0):
        return
    words = [*_WORD.finditer(text)]
    for found in find_numbers([*map(_Word, words)], language.code, 0):
        start, end = words[found.start].start(), words[found.end - 1].end()
        value = Decimal(f"{found.value:.15g}")
        if language.code == "en":
            if value >= 100 and (before := _ARTICLE.search(text, max(start - 7, 0), start)):
                start = before.start()
                value /= 2 if before[1] else 1
            is_vague = _VAGUE.fullmatch(text, start, end) or _SEVERAL.match(text, start)
            is_sure = value > 1 and not is_vague
        else:  # "Millionen" is a scale, and an ordinal has other meanings
            is_sure = 1 < value < 10**6 and not found.is_ordinal
        yield Number(start, end, (value,), is_sure, is_ordinal=found.is_ordinal)


def add_scale_word(number: Number, text: str) -> Number:
    """Return the number with the "million" or the "k" that follows it, if one does."""
    found = _SCALE_WORD.match(text, number.end)
    is_money = text.endswith((*"$€£",), 0, number.start)
    if not found or (found[3] in ("m", "M") and not is_money):  # $3m, but 3m is a length
        return number
    half = Decimal("0.5") if found[1] else 0
    factor = _FACTORS[(found[2] or found[3]).lower()]
    values = tuple((value + half) * factor for value in number.values)
    return Number(number.start, found.end(), values, is_sure=bool(found[2]) or number.needs_unit)


def are_halves_of_a_year(first: Number, second: Number, text: str) -> bool:
    """Tell whether the two are like "nineteen eighty-four"."""
    in_words = text[first.start].isalpha() and text[second.start].isalpha()
    are_neighbours = text[first.end : second.start] in (" ", "-")
    return (
        in_words and are_neighbours and 15 <= first.values[0] <= 20 and 10 <= second.values[0] < 100
    )
