"""Write a number, with its unit, as another language has it."""

import re
from decimal import Decimal

from toushi.tasks.translate.inference.checks.amounts.languages import Language
from toushi.tasks.translate.inference.checks.amounts.units import (
    BY_SPELLING,
    CURRENCIES,
    PREFIXES,
    SYMBOLS,
    VAGUE,
    to_singular,
)
from toushi.tasks.translate.pipeline.numbers import write_number


def write_value(value: Decimal, target: Language, thousands: str) -> str:
    if target.code == "zh":
        return write_number(value, thousands, "万亿")
    if target.locale is None:
        return write_number(value, thousands)
    from babel.numbers import format_decimal

    is_long = abs(value) >= 10_000  # a year has no separator
    return format_decimal(
        value.normalize(), locale=target.locale, decimal_quantization=False, group_separator=is_long
    )


def write_ordinal(number: str, target: Language) -> str:
    if target.code == "en":
        ending = {"1": "st", "2": "nd", "3": "rd"}.get(number[-1], "th")
        return number + ("th" if number[-2:-1] == "1" else ending)
    return f"第{number}" if target.code == "zh" else number


def add_unit(number: str, spelling: str, target: Language) -> str | None:
    """`spelling` is the source's. Return None if the target's is not known."""
    if not spelling:
        return number
    if spelling in VAGUE:
        return None
    unit, *others = BY_SPELLING[spelling]
    is_money_in_chinese = unit in CURRENCIES and target.code == "zh" and not others
    if (spelling in SYMBOLS and not is_money_in_chinese) or unit.name == "percent":
        return _add_symbol(number, spelling if spelling in SYMBOLS else "%")
    if target.code == "zh":
        return number + unit.chinese[0]
    if target.code == "en":
        return f"{number} {to_singular(unit.name) if number == '1' else unit.name}"
    return _add_symbol(number, unit.symbols[0]) if unit.symbols else None


def _add_symbol(number: str, symbol: str) -> str:
    if symbol in PREFIXES:
        return re.sub("^-?", lambda sign: sign[0] + symbol, number)
    return f"{number} {symbol}" if symbol[0].isalpha() else number + symbol


def add_more_than(amount: str, target: Language) -> str:
    if target.has_unit_words:
        return ("over " if target.code == "en" else "超过") + amount
    return re.sub(r"(?<=\d)(?=\D*$)", "+", amount)
