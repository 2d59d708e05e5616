"""Find the numbers of a text: in digits, in Chinese numerals, and in words."""

import re
from collections.abc import Iterator
from decimal import Decimal
from typing import NamedTuple

from text_to_num import Token, alpha2digit, find_numbers

from toushi.tasks.translate.inference.checks.amounts.languages import READ_BY_TEXT2NUM, Language
from toushi.tasks.translate.pipeline.numbers import (
    ENGLISH_SCALE,
    HAN_DIGIT,
    HAN_SCALE,
    IDIOM,
    SCALES,
    SWAP_SEPARATORS,
    read_number,
)

MAX_LENGTH = 24  # characters of a number in digits or numerals; a longer one is a code


class Number(NamedTuple):
    start: int
    end: int
    values: tuple[Decimal, ...]  # each way to read it, the likeliest first
    # A number that is not sure may be a part of a word or an idiom, as "one", 十分 and 0x1F are.
    # It can stand for a number of the other text, but the other text need not have it.
    is_sure: bool
    needs_unit: bool = False  # it is sure if a unit or a measure word stands beside it
    is_ordinal: bool = False


_HAN_DIGITS = "〇零一二两三四五六七八九"
_IN_DIGITS = r"\d{1,3}(?:[ \xa0\u202f'’]\d{3})+(?:[.,]\d+)?(?!\d)|\d+(?:[.,]\d+)*"
_WEEKDAY = "(?:(?<=周)|(?<=星期)|(?<=礼拜))[一二三四五六](?=[一二两三四五六七八九十千]{2}|.点)"
_DECIMALS = f"点[{_HAN_DIGITS}]+(?![{_HAN_DIGITS}十分刻])"  # 三点五 is 3.5, and 三点五十 a time
_TERM = rf"(?:[{_HAN_DIGITS}]+(?:{_DECIMALS})?|(?<![{_HAN_DIGITS}])[0-9]+(?:\.[0-9]+)?)"
_NUMERAL = re.compile(
    rf"(?P<weekday>{_WEEKDAY})|"
    rf"(?P<scaled>(?:(?:{_IN_DIGITS}) ?|{_TERM})?(?:[多余]?{HAN_SCALE}{_TERM}?)+)|"
    rf"(?P<digits>{_IN_DIGITS})|(?!零下){_TERM}"
)
_POINT_FOR_DECIMALS = re.compile(r"\d{1,3}(?:,\d{3})+(?:\.\d+)?|\d+(?:\.\d+)?")
_TWO_GUESSES = re.compile(f"(.*?)({HAN_DIGIT})({HAN_DIGIT})(.*)")  # 两三万 and 十七八
_IDIOM = re.compile(
    f"{IDIOM}|一五一十|一点一点|四周(?![前后内])|(?<=第)二天|.{{1,3}}进[制位]|.{{1,5}}几"
)
_IN_CODE = re.compile(r"(?<=[A-Za-z_%{#.\\×])|(?<=%[-+])|(?<=[a-z]\$)")
_GOES_ON_AS_CODE = re.compile(r"(?!(?:st|nd|rd|th|[ap]m)\b)[A-Za-z_$]|'s")
_ORDINAL_ENDING = re.compile(r"(?:st|nd|rd|th)\b")
_SCALE_WORD = re.compile(
    rf"( and a half)?[ -]({ENGLISH_SCALE}|dozen\b)|(k|m|bn)\b", re.IGNORECASE | re.ASCII
)
_TWICE = re.compile(r"(?<!think )\b[Tt]wice\b(?! as| the)")
_ORDINAL_SECOND = re.compile(r"(?:(?<=ty-)|(?<=[Tt]he ))second\b")
_VAGUE_IN_ENGLISH = re.compile(r".*s|second|hundred|thousand|\w+illion", re.I)  # as after "several"
_WORD = re.compile(r"[^\W\d_]+|[^\s-]")
_MAY_BE_SURE = re.compile(r"[\d二两三四五六七八九十]|一[百千万亿月点]|[Tt]wice")


def may_have_numbers(text: str, language: Language) -> bool:
    """Tell quickly whether `find_all_numbers` could find one that is sure."""
    if _MAY_BE_SURE.search(text):
        return True
    return language.code in READ_BY_TEXT2NUM and _has_number_words(text, language.code, 2)


def _has_number_words(text: str, code: str, at_least: int) -> bool:
    text = text.replace("-", " ")  # "a ten-dollar bill"
    return bool(alpha2digit(text, code, at_least) != text)


def find_all_numbers(text: str, language: Language) -> list[Number]:
    """Return the numbers in order. The text has simplified characters."""
    found = [*_find_numerals(text, language)]
    if language.code in READ_BY_TEXT2NUM:
        found += _find_number_words(text, language.code)
        found += (Number(*x.span(), (Decimal(2),), is_sure=True) for x in _TWICE.finditer(text))
    numbers: list[Number] = []
    for number in sorted(found):
        last = numbers[-1] if numbers else None
        if last and _are_halves_of_a_year(last, number, text):
            year = 100 * last.values[0] + number.values[0]
            numbers[-1] = Number(last.start, number.end, (year,), is_sure=True)
        elif not last or number.start >= last.end:  # "million" is a part of "3 million"
            numbers.append(_add_scale_word(number, text))
    return numbers


def _find_numerals(text: str, language: Language) -> Iterator[Number]:
    for found in _NUMERAL.finditer(text):
        if len(found[0]) > MAX_LENGTH or found["weekday"]:
            continue
        if found["digits"]:
            yield from _read_digits(found, language)
        elif values := _read_chinese(found[0]):
            start, end = found.span()
            has_count = found[0][0] not in "百千万亿" and not text.endswith((*"几数",), 0, start)
            is_long = end - start > 1 and any(x in found[0] for x in "十百千万亿〇零")
            is_long = is_long or len(str(values[0])) == end - start == 4  # a year
            is_known = language.code == "zh" or found[0][0].isdigit()
            is_plain = has_count and is_known and not _IDIOM.match(text, start, end + 3)
            yield Number(start, end, values, is_plain and is_long, needs_unit=is_plain)


def _read_digits(found: re.Match[str], language: Language) -> Iterator[Number]:
    text = found.string
    start, end = found.span()
    digits = re.sub(r"[^\d.,]", "", found[0])
    spellings = [digits] if language.has_unit_words else [digits.translate(SWAP_SEPARATORS), digits]
    values = [Decimal(x.replace(",", "")) for x in spellings if _POINT_FOR_DECIMALS.fullmatch(x)]
    if not values:  # a version, a list or a date
        for part in re.compile(r"\d+").finditer(text, start, end):
            yield Number(*part.span(), (Decimal(part[0]),), is_sure=False)
        return
    is_free = not _IN_CODE.match(text, start)
    is_sure = is_free and not _GOES_ON_AS_CODE.match(text, end)
    ending = _ORDINAL_ENDING.match(text, end)
    yield Number(start, ending.end() if ending else end, (*values,), is_sure, is_free, bool(ending))


def _read_chinese(numeral: str) -> tuple[Decimal, ...]:
    """Return one value, or two for 两三万, or none for characters that make no number."""
    numeral = re.sub(r"[\s'’]", "", numeral)
    guesses = _TWO_GUESSES.fullmatch(numeral)
    is_digit_by_digit = len(numeral) > 2 and all(x in _HAN_DIGITS for x in numeral)
    spellings = [numeral]
    if guesses and not is_digit_by_digit and "点" not in numeral:
        before, *digits, after = guesses.groups()
        spellings = [before + digit + after for digit in digits]
    try:
        return tuple(map(read_number, spellings))
    except (ArithmeticError, IndexError, KeyError):  # such as 1.2.3万
        return ()


class _Word(Token):
    def __init__(self, found: re.Match[str]) -> None:
        self.found = found

    def text(self) -> str:
        return self.found[0]

    def not_a_number_part(self) -> bool:
        """Without this, "thirty seconds" would be the 32nd."""
        is_second = self.found[0].lower() in ("second", "seconds")
        return is_second and not _ORDINAL_SECOND.match(self.found.string, self.found.start())


def _find_number_words(text: str, code: str) -> Iterator[Number]:
    if not _has_number_words(text, code, 0):
        return
    words = [*_WORD.finditer(text)]
    for found in find_numbers([*map(_Word, words)], code, 0):
        start, end = words[found.start].start(), words[found.end - 1].end()
        value = Decimal(f"{found.value:.15g}")
        if code == "en":
            if text[max(start - 2, 0) : start].lower() == "a " and value >= 100:
                start -= 2
            is_sure = value > 1 and not _VAGUE_IN_ENGLISH.fullmatch(text, start, end)
        else:  # "Millionen" is a scale, and an ordinal has other meanings
            is_sure = 1 < value < 10**6 and not found.is_ordinal
        yield Number(start, end, (value,), is_sure, is_ordinal=found.is_ordinal)


def _add_scale_word(number: Number, text: str) -> Number:
    found = _SCALE_WORD.match(text, number.end)
    is_money = text.endswith((*"$€£",), 0, number.start)
    if not found or (found[3] in ("m", "M") and not is_money):  # $3m, but 3m is a length
        return number
    half = Decimal("0.5") if found[1] else 0
    word = (found[2] or found[3]).lower()
    scale = (
        12 if word == "dozen" else 10 ** SCALES[{"m": "million", "bn": "billion"}.get(word, word)]
    )
    values = tuple((value + half) * scale for value in number.values)
    return Number(number.start, found.end(), values, not _IN_CODE.match(text, number.start))


def _are_halves_of_a_year(first: Number, second: Number, text: str) -> bool:
    """Tell whether the two are like "nineteen eighty-four"."""
    in_words = text[first.start].isalpha() and text[first.end : second.start] in (" ", "-")
    in_words = in_words and text[second.start].isalpha()
    return in_words and 15 <= first.values[0] <= 20 and 10 <= second.values[0] < 100
