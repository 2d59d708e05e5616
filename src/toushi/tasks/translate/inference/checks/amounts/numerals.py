"""Find the numbers that are written in digits or in Chinese numerals."""

import re
from collections.abc import Iterator
from decimal import Decimal

from toushi.tasks.translate.inference.checks.amounts.languages import TO_SIMPLIFIED, Language
from toushi.tasks.translate.inference.checks.amounts.phrases import Number
from toushi.tasks.translate.pipeline.numbers import (
    HAN_DIGIT,
    HAN_SCALE,
    IDIOM,
    SWAP_SEPARATORS,
    read_number,
)

MAX_LENGTH = 24  # characters; a longer number is a code, and no amount

_HAN_DIGITS = "〇零一二两三四五六七八九"
_IN_DIGITS = r"\d{1,3}(?:[ \xa0\u202f'’]\d{3})+(?:[.,]\d+)?(?!\d)|\d+(?:[.,]\d+)*"
# In 周三十点, the day of the week is no part of the hour.
_WEEKDAY = "(?:(?<=周)|(?<=星期)|(?<=礼拜))[一二三四五六](?=[一二两三四五六七八九十千]{2}|.点)"
_DECIMALS = f"点[{_HAN_DIGITS}]+(?![{_HAN_DIGITS}十分刻])"  # 三点五 is 3.5, and 三点五十 a time
_TERM = rf"(?:[{_HAN_DIGITS}]+(?:{_DECIMALS})?|(?<![{_HAN_DIGITS}])[0-9]+(?:\.[0-9]+)?)"
_NUMERAL = re.compile(
    rf"(?P<weekday>{_WEEKDAY})|"
    rf"(?:(?:{_IN_DIGITS}) ?|{_TERM})?(?:[多余]?{HAN_SCALE}{_TERM}?)+|"
    rf"(?P<digits>{_IN_DIGITS})|(?!零下){_TERM}"
)

_WITH_A_DECIMAL_POINT = re.compile(r"\d{1,3}(?:,\d{3})+(?:\.\d+)?|\d+(?:\.\d+)?")
_DIGITS = re.compile(r"\d+")
_IN_CODE = re.compile(r"(?<=[A-Za-z_%{#.\\×])|(?<=%[-+])|(?<=[a-z]\$)")  # x86, %-10s
_GOES_ON_AS_CODE = re.compile(r"(?!(?:st|nd|rd|th|[ap]m)\b)[A-Za-z_$]|'s")  # 0x1F, 1930's
_ORDINAL_ENDING = re.compile(r"(?:st|nd|rd|th)\b")

_TWO_GUESSES = re.compile(f"(.*?)({HAN_DIGIT})({HAN_DIGIT})(.*)")  # 两三万 and 十七八
_SCALES_OUT_OF_ORDER = re.compile("十[十百千]|百[百千]")  # 三十百万, for "thirty million"
_IDIOM = re.compile(f"{IDIOM}|一五一十|一点一点|四周(?![前后内])|(?<=第)二天|.{{1,3}}进[制位]")
_ON_A_CHEQUE = re.compile("[壹贰叁肆伍陆柒捌玖][零壹贰叁肆伍陆柒捌玖拾佰仟万亿]{1,23}[元圆]")
_FROM_A_CHEQUE = str.maketrans("壹贰叁肆伍陆柒捌玖拾佰仟圆", "一二三四五六七八九十百千元")


def simplify_numerals(text: str) -> str:
    """Return a text of the same length, with fewer ways to write an amount in Chinese."""
    if text.isascii():
        return text
    text = text.translate(TO_SIMPLIFIED).replace("十几", "十多")
    return _ON_A_CHEQUE.sub(lambda found: found[0].translate(_FROM_A_CHEQUE), text)


def find_numerals(text: str, language: Language) -> Iterator[Number]:
    for found in _NUMERAL.finditer(text):
        if len(found[0]) <= MAX_LENGTH and not found["weekday"]:
            yield from (_read_digits if found["digits"] else _read_chinese)(found, language)


def _read_digits(found: re.Match[str], language: Language) -> Iterator[Number]:
    text = found.string
    start, end = found.span()
    values = _read_separators(re.sub(r"[^\d.,]", "", found[0]), language)
    if not values:  # a version, a list or a date
        for part in _DIGITS.finditer(text, start, end):
            yield Number(*part.span(), (Decimal(part[0]),), is_sure=False)
        return
    is_free = not _IN_CODE.match(text, start)
    is_sure = is_free and not _GOES_ON_AS_CODE.match(text, end)
    ending = _ORDINAL_ENDING.match(text, end)
    end = ending.end() if ending else end
    yield Number(start, end, values, is_sure, needs_unit=is_free, is_ordinal=bool(ending))


def _read_separators(digits: str, language: Language) -> tuple[Decimal, ...]:
    """Outside English and Chinese, 1,500 may have either value. The language's own comes first."""
    spellings = [digits]
    if not language.has_unit_words:
        spellings.insert(0 if language.has_decimal_comma else 1, digits.translate(SWAP_SEPARATORS))
    valid = filter(_WITH_A_DECIMAL_POINT.fullmatch, dict.fromkeys(spellings))
    return tuple(Decimal(spelling.replace(",", "")) for spelling in valid)


def _read_chinese(found: re.Match[str], language: Language) -> Iterator[Number]:
    text = found.string
    start, end = found.span()
    numeral = re.sub(r"[\s'’]", "", found[0])
    is_digit_by_digit = len(numeral) > 2 and all(x in _HAN_DIGITS for x in numeral)
    spellings = [numeral]
    if not is_digit_by_digit and "点" not in numeral and (two := _TWO_GUESSES.fullmatch(numeral)):
        spellings = [two[1] + digit + two[4] for digit in two.group(2, 3)]
    if _SCALES_OUT_OF_ORDER.search(numeral):
        return
    if numeral[0] in "十百千万亿" and text.endswith("几", 0, start):  # 几十 must not excuse "ten"
        return
    try:
        values = tuple(map(read_number, spellings))
    except (ArithmeticError, IndexError):  # such as 1.2.3万
        return
    is_vague = numeral[0] in "百千万亿" or text.endswith(("几", "数"), 0, start)  # 万一, 数十
    is_known = language.code == "zh" or numeral[0].isdigit()
    may_count = is_known and not is_vague and not _IDIOM.match(text, start, end + 3)
    is_compound = len(numeral) > 1 and any(x in numeral for x in "十百千万亿〇零")
    is_year = is_digit_by_digit and len(numeral) == 4 and numeral[0] in "一二"
    yield Number(start, end, values, may_count and (is_compound or is_year), needs_unit=may_count)
