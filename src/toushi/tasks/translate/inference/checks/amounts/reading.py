"""Read a text: first its numbers, and then the dates, times, fractions and quantities they make."""

import re

from toushi.tasks.translate.inference.checks.amounts.dates import (
    compile_month_name,
    find_dates,
    find_times,
)
from toushi.tasks.translate.inference.checks.amounts.fractions import find_fractions
from toushi.tasks.translate.inference.checks.amounts.languages import Language
from toushi.tasks.translate.inference.checks.amounts.numerals import find_numerals
from toushi.tasks.translate.inference.checks.amounts.phrases import MaskedText, Number, Phrase
from toushi.tasks.translate.inference.checks.amounts.quantities import find_quantities
from toushi.tasks.translate.inference.checks.amounts.tenths import find_shares
from toushi.tasks.translate.inference.checks.amounts.units import EXACT_WORD
from toushi.tasks.translate.inference.checks.amounts.words import (
    add_scale_word,
    are_halves_of_a_year,
    find_number_words,
    has_number_words,
)

# "One" and 一 are mostly articles or parts of words, but not in "one dollar" and 一年半.
_SURELY_ONE = re.compile(rf"一(?=(?:{EXACT_WORD})|[年天岁个]半)|\b[Oo]ne(?= (?:{EXACT_WORD})\b)")
_MAY_BE_SURE = re.compile(r"[\d二两三四五六七八九十]|一[百千万亿月点折成]|[Tt]wice")


def may_have_amounts(text: str, language: Language) -> bool:
    """Tell quickly whether `read_phrases` could find a fact that is sure."""
    return bool(
        _MAY_BE_SURE.search(text)
        or (("一" in text or "ne " in text) and _SURELY_ONE.search(text))
        or has_number_words(text, language, at_least=2)
        or compile_month_name(language).search(text)
    )


def read_phrases(text: str, language: Language) -> list[Phrase]:
    masked = MaskedText(text, _find_numbers(text, language))
    phrases = [
        *find_shares(masked, language),
        *find_dates(masked, language),
        *find_times(masked),
        *find_fractions(masked),
        *find_quantities(masked, language),  # every number that is left
    ]
    return sorted(phrases, key=lambda phrase: phrase.start)


def _find_numbers(text: str, language: Language) -> list[Number]:
    numbers: list[Number] = []
    for number in sorted([*find_numerals(text, language), *find_number_words(text, language)]):
        last = numbers[-1] if numbers else None
        if last and number.start < last.end:  # the "million" of "3 million"
            continue
        if last and are_halves_of_a_year(last, number, text):
            year = 100 * last.values[0] + number.values[0]
            numbers[-1] = Number(last.start, number.end, (year,), is_sure=True)
        elif _SURELY_ONE.match(text, number.start):
            numbers.append(number._replace(is_sure=True))
        else:
            numbers.append(add_scale_word(number, text))
    return numbers
