"""Read a number or a range with its sign and its unit, and write it in another language."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cache

from toushi.tasks.translate.inference.checks.amounts.dates import DAY_OF_ANY_MONTH
from toushi.tasks.translate.inference.checks.amounts.languages import TO_TRADITIONAL, Language
from toushi.tasks.translate.inference.checks.amounts.numerals import Number
from toushi.tasks.translate.inference.checks.amounts.phrases import (
    ANY_UNIT,
    NUMBER,
    SCALED,
    Fact,
    Phrase,
    Shadow,
)
from toushi.tasks.translate.inference.checks.amounts.units import (
    BY_SPELLING,
    CURRENCIES,
    MEASURE_WORDS,
    NO_UNIT,
    NOT_UNITS,
    PREFIXES,
    SYMBOLS,
    VAGUE,
    find_meanings,
    to_singular,
)
from toushi.tasks.translate.pipeline.numbers import share_scale, write_number


@dataclass(frozen=True)
class Quantity(Phrase):
    values: list[Decimal]  # two for a range
    unit: str  # as the text spells it
    is_ordinal: bool
    is_exceeded: bool  # 三百多 is over 300
    number_end: int  # a unit may follow

    def shorten(self) -> "Quantity":
        return replace(self, end=self.number_end, unit="")

    def write(self, source: str, target: Language, thousands: str) -> str | None:
        text = source[self.start : self.end]
        if re.fullmatch(r"[-−+\d–~]+k?", text):  # 007, 555-0123 and 40k stay as they are
            return text
        number = "–".join(_write_value(value, target, thousands) for value in self.values)
        if self.is_exceeded and target.code == "en":
            number = f"over {number}"
        elif self.is_exceeded:
            number += "+"
        if self.is_ordinal:
            written = None if self.unit else _write_ordinal(number, target)
        else:
            written = _add_unit(number, self.unit, target)
        return written.translate(TO_TRADITIONAL) if written and target.is_traditional else written


def _write_value(value: Decimal, target: Language, thousands: str) -> str:
    if target.code == "zh":
        return write_number(value, thousands, "万亿")
    if target.locale is None:
        return write_number(value, thousands)
    from babel.numbers import format_decimal

    is_long = abs(value) >= 10_000  # a year has no separator
    return format_decimal(
        value.normalize(), locale=target.locale, decimal_quantization=False, group_separator=is_long
    )


def _write_ordinal(number: str, target: Language) -> str:
    if target.code == "en":
        ending = {"1": "st", "2": "nd", "3": "rd"}.get(number[-1], "th")
        return number + ("th" if number[-2:-1] == "1" else ending)
    return f"第{number}" if target.code == "zh" else number


def _add_unit(number: str, spelling: str, target: Language) -> str | None:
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
        return re.sub("^(?:over )?-?", lambda sign: sign[0] + symbol, number)
    return f"{number} {symbol}" if symbol[0].isalpha() else number + symbol


def _join_spellings(spellings: Iterable[str]) -> str:
    """Return a pattern for any of them, the longest first. "ten-year-old" has hyphens."""
    longest_first = sorted(spellings, key=len, reverse=True)
    return "|".join(re.escape(x).replace(r"\ ", "[ -]") for x in longest_first)


@cache
def _compile_quantity(code: str) -> re.Pattern[str]:
    words = {x for x in BY_SPELLING.keys() - SYMBOLS if code == ("en" if x.isascii() else "zh")}
    units = _join_spellings(SYMBOLS | words | {x[0].upper() + x[1:] for x in words})
    prefixes = _join_spellings(PREFIXES)
    minus = "[Mm]inus |[Nn]egative |零下|(?<![欺担背肩抱辜胜\1-\6])负|[-−]"
    to = f" ?(?:to|[-–~～到至]|(?:or|and|[和或])(?= ?{SCALED})) ?"
    return re.compile(
        f"(?P<minus>{minus})?(?P<prefix>{prefixes}|第 ?)?(?P<inner_minus>零下|(?<=[$€£])-)?"
        f"(?P<low>{NUMBER})(?:{to}[$€£]?(?P<high>{NUMBER}))?"
        "(?P<half> and a half|个半(?=[小月钟]))?(?P<over>个?[多余](?!少))?"
        f"(?:[ -]?(?:(?:more|whole|full|long|short|straight|consecutive|business|working) )?"
        f"(?!{'|'.join(NOT_UNITS)})(?P<unit>{units})(?!(?<=[A-Za-z])['’]?[A-Za-zÀ-ÿ])"
        "(?P<last_half>(?<=[年天岁斤米])半)?)?"
        "(?P<below> below(?: \5\6\6\6| freezing))?"
    )


def find_quantities(shadow: Shadow, language: Language) -> Iterator[Quantity]:
    for found in shadow.find_matches(_compile_quantity(language.code)):
        yield _read_quantity(found, shadow, language)


def _read_quantity(found: re.Match[str], shadow: Shadow, language: Language) -> Quantity:
    text = shadow.text
    numbers = [*filter(None, (shadow.get_number(found, end) for end in ("low", "high")))]
    last = numbers[-1]
    spelling = "times" if text[last.start : last.end].lower() == "twice" else _find_unit(found)
    is_ordinal = last.is_ordinal or (found["prefix"] or "").startswith("第")
    readings = [number.values for number in numbers]
    if len(numbers) == 2:
        high_text = text[last.start : last.end]
        readings[0] = tuple(share_scale(x, last.values[0], high_text) for x in readings[0])
    elif language.code == "zh" and len(last.values) == 2:  # 两三万
        readings = [(value,) for value in last.values]
    if found["half"] or found["last_half"]:
        readings[-1] = tuple(value + Decimal("0.5") for value in readings[-1])
    signs = _find_signs(found)
    readings[0] = tuple(sign * value for sign in signs for value in readings[0])

    units = _find_units(found, spelling, is_ordinal, language)
    is_sure = _is_sure(found, last, spelling)
    facts = [Fact(values, units, is_sure) for values in readings]
    if len(facts) == 2 and units:  # "3 to 5 km" may name the unit once, or twice
        facts[0] = Fact(readings[0], units | {NO_UNIT}, is_sure)
    start = found.start() if signs[0] < 0 or not found["minus"] else found.end("minus")
    end = found.start("unit") if found["unit"] and not spelling else found.end()
    is_exceeded = bool(found["over"] or re.search("[多余]", text[last.start : last.end]))
    values = [values[0] for values in readings]
    number_end = max(last.end, found.end("over")) if found["unit"] else end
    return Quantity(start, end, facts, values, spelling, is_ordinal, is_exceeded, number_end)


def _find_unit(found: re.Match[str]) -> str:
    """Return the unit's spelling, as the table has it."""
    unit = (found["unit"] or "").replace("-", " ")
    if unit == "s" and found.string[found.start("unit") - 1] != " ":  # the 1980s
        return ""
    return PREFIXES.get(found["prefix"]) or (
        unit if unit in BY_SPELLING else unit[:1].lower() + unit[1:]
    )


def _find_signs(found: re.Match[str]) -> tuple[int, ...]:
    """Return both signs if a hyphen may be none, as in "mid-1990" and "ten minus two"."""
    if found["inner_minus"] or found["below"]:
        return (-1,)
    if not found["minus"]:
        return (1,)
    before = found.string[max(found.start() - 2, 0) : found.start()]
    follows_a_word = re.search("[A-Za-z\1-\7%)万亿-]$|[\1-\7] $", before)
    return (1, -1) if follows_a_word else (-1,)


def _find_units(
    found: re.Match[str], spelling: str, is_ordinal: bool, language: Language
) -> frozenset[str]:
    if not spelling and not language.has_unit_words:
        return ANY_UNIT
    units = find_meanings(spelling) if spelling else frozenset({NO_UNIT})
    if is_ordinal or spelling == "日" or found.string.startswith("号", found.end()):
        units |= DAY_OF_ANY_MONTH | {NO_UNIT}
    if spelling == "年" and found["low"][0] == "\3":  # 1987年 is 1987
        units |= {NO_UNIT}
    return units


def _is_sure(found: re.Match[str], number: Number, spelling: str) -> bool:
    if number.is_sure:
        return True
    if not number.needs_unit or len(number.values) > 1 or number.values[0] <= 1:
        return False
    if spelling:
        return spelling != "分"  # 十分 is "very"
    return bool(found["prefix"]) or found.string.startswith((*MEASURE_WORDS,), found.end())
