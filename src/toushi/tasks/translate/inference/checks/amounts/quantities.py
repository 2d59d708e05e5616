"""Read a number or a range, with its sign and its unit."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cache

from toushi.tasks.translate.inference.checks.amounts.dates import DAY_OF_ANY_MONTH
from toushi.tasks.translate.inference.checks.amounts.languages import TO_TRADITIONAL, Language
from toushi.tasks.translate.inference.checks.amounts.phrases import (
    ALL_MARKS,
    ANY_UNIT,
    NUMBER,
    SCALED,
    YEAR,
    ZERO,
    Fact,
    MaskedText,
    Number,
    Phrase,
)
from toushi.tasks.translate.inference.checks.amounts.units import (
    BY_SPELLING,
    MEASURE_WORDS,
    NO_UNIT,
    NOT_UNITS,
    PREFIXES,
    SINGULARS,
    SYMBOLS,
    find_meanings,
)
from toushi.tasks.translate.inference.checks.amounts.writing import (
    add_more_than,
    add_unit,
    write_ordinal,
    write_value,
)
from toushi.tasks.translate.inference.checks.faults import Repair
from toushi.tasks.translate.pipeline.numbers import read_number, share_scale
from toushi.unicode_scripts import COMMON_HAN

EXCEEDED = frozenset({"more than"})  # in place of a unit, in the second fact of "over 300"
_MORE_THAN = re.compile(r"(?<!no )(?<!not )\b[Mm]ore than $|(?<![不未没有能得可])超过 ?$")
_MORE_THAN_OR_OVER = re.compile(rf"{_MORE_THAN.pattern}|\b[Oo]ver $")
MIN_AFTER_OVER = 20  # "over 3 days" more often means "during"
# These may mean "more than" too.
_BEFORE_AN_EXCESS = re.compile(
    r"\b(?i:over|above|than|least|exceed|upwards)|[超逾>]|[多大高]于|不止|至少"
)
_AFTER_AN_EXCESS = re.compile(r"[+多余]|.{0,4}以上|-odd|.{0,20}\b(?:more|over|above|older)\b")
_COPIED_AS_IT_IS = re.compile(r"[-−+\d–~]+k?")  # 007, 555-0123 and 40k
_DIGITS = "[0-9零一二三四五六七八九]{1,2}"
_NO_NOUN = re.compile(r"$|[.,;!?]| (?:a|ago|at|for|from|in|later|of|on|to|with)\b")
_YEAR_IN_CHINESE = re.compile(f"{YEAR} ?年")


@dataclass(frozen=True)
class Quantity(Phrase):
    values: list[Decimal]  # two for a range; none if the value is in doubt
    unit: str  # as the text spells it
    is_ordinal: bool
    is_exceeded: bool  # 三百多 is over 300
    number_end: int  # a unit may follow

    def make_repair(self, source: str, target: Language, thousands: str) -> Repair | None:
        if not self.values or _COPIED_AS_IT_IS.fullmatch(source, self.start, self.end):
            return super().make_repair(source, target, thousands)
        number = "–".join(write_value(value, target, thousands) for value in self.values)
        if self.is_ordinal:
            return Repair(self.start, self.number_end, write_ordinal(number, target), "amount")
        text = add_unit(number, self.unit, target)
        if text is None:  # the model must translate the unit
            shorter = replace(self, end=self.number_end, unit="")
            return shorter.make_repair(source, target, thousands)
        text = add_more_than(text, target) if self.is_exceeded else text
        text = text.translate(TO_TRADITIONAL) if target.is_traditional else text
        # After the slot of a number, a model would write a unit of its own.
        return Repair(self.start, self.end, text, "name" if self.unit else "amount")


def _join_spellings(spellings: Iterable[str]) -> str:
    """Return a pattern for any of them, the longest first. "ten-year-old" has hyphens."""
    longest_first = sorted(spellings, key=len, reverse=True)
    return "|".join(re.escape(x).replace(r"\ ", "[ -]") for x in longest_first)


def _list_units(code: str) -> set[str]:
    words = {x for x in BY_SPELLING.keys() - SYMBOLS if code == ("en" if x.isascii() else "zh")}
    return SYMBOLS | words | {word[0].upper() + word[1:] for word in words}


@cache
def _compile_quantity(code: str) -> re.Pattern[str]:
    minus = "[Mm]inus |[Nn]egative |零下|(?<![欺担背肩抱辜胜])负|[-−]"
    to = f" ?(?:to|[-–~～到至]|(?:or|and|[和或])(?= ?{SCALED})) ?"
    adjective = "(?:more|whole|full|long|short|straight|consecutive|business|working) "
    unit = f"(?!{'|'.join(NOT_UNITS)}|times {NUMBER})(?P<unit>{_join_spellings(_list_units(code))})"
    word_end = "(?!(?<=[A-Za-z])['’]?[A-Za-zÀ-ÿ])"
    tenths = f"(?<=[米块])(?P<tenths>{NUMBER})(?![{MEASURE_WORDS}次块米斤公])毛?"  # 一米八 is 1.8 m
    return re.compile(
        f"(?P<minus>{minus})?(?P<prefix>{_join_spellings(PREFIXES)}|第 ?)?"
        "(?P<inner_minus>零下|(?<=[$€£])-)?"  # 摄氏零下5度, $-5
        f"(?P<low>{NUMBER})(?:{to}[$€£]?(?P<high>{NUMBER}))?"
        "(?P<half> and a half|个半(?=[小月钟]))?(?P<over>个?[多余](?!少))?来?"
        f"(?:[ -]?(?:{adjective})?{unit}{word_end}"
        f"(?:(?P<last_half>(?<=[年天岁斤米])半)|{tenths})?)?"
        f"(?P<below> below (?:freezing|{ZERO}))?"
    )


@cache
def _compile_second_unit(code: str) -> re.Pattern[str]:
    """Return a pattern for what a model adds to a whole amount, as in 86岁个 and "5 mg dollars"."""
    # "time" and 米, which is also rice, are often what an amount is of.
    units = _join_spellings(_list_units(code) - {"time", "米"} | {"个", "点", "点钟"})
    return re.compile(rf" ?(?:{units})(?![A-Za-z]|(?![了的])[{COMMON_HAN}])")


def lacks_a_plural(phrase: Phrase, text: str) -> bool:
    """Tell "It takes 20 day." from "a 20 day trip". A model cannot see the value of a slot."""
    return (
        isinstance(phrase, Quantity)
        and phrase.unit in SINGULARS
        and not phrase.is_ordinal
        and max(phrase.values, default=0) > 1
        and text.endswith(f" {phrase.unit}", 0, phrase.end)
        and bool(_NO_NOUN.match(text, phrase.end))
    )


def find_quantities(masked: MaskedText, language: Language) -> Iterator[Quantity]:
    for found in masked.find_matches(_compile_quantity(language.code)):
        yield _read_quantity(found, masked, language)


def _read_quantity(found: re.Match[str], masked: MaskedText, language: Language) -> Quantity:
    text = masked.text
    numbers = [*filter(None, (masked.get_number(found, end) for end in ("low", "high")))]
    last = numbers[-1]
    last_text = text[last.start : last.end]
    readings = _read_values(found, numbers, text, language)
    spelling = "times" if last_text.lower() == "twice" else _find_unit(found)
    is_ordinal = last.is_ordinal or (found["prefix"] or "").startswith("第")
    is_sure = _is_sure(found, last, spelling)
    start = found.end("minus") if found["minus"] and readings[0][0] > 0 else found.start()
    end = found.start("unit") if found["unit"] and not spelling else found.end()

    units = _find_units(found, spelling, is_ordinal, language)
    facts = [Fact(values, units, is_sure) for values in readings]
    if len(facts) == 2 and units:  # "3 to 5 km" may name the unit once, or twice
        facts[0] = Fact(readings[0], units | {NO_UNIT}, is_sure)
    if spelling and (second_unit := _find_second_unit(found, language)):
        facts.append(Fact(readings[-1], frozenset({f"and then {second_unit}"}), is_sure))

    marker = _MORE_THAN_OR_OVER if readings[0][0] >= MIN_AFTER_OVER else _MORE_THAN
    more_than = marker.search(text, max(start - 20, 0), start)
    is_exceeded = bool(more_than or found["over"] or re.search("[多余]", last_text))
    if is_exceeded or _may_be_exceeded(text, start, end):
        facts.append(Fact(readings[0], EXCEEDED, is_sure and is_exceeded))

    number_end = max(last.end, found.end("over")) if found["unit"] else end
    if _YEAR_IN_CHINESE.fullmatch(found[0]):  # 1987年 is not to be written as "1987 years"
        spelling, end = "", number_end
    start = more_than.start() if more_than else start
    is_in_doubt = len(last.values) > 1 and language.locale is None  # 1,500
    values = [] if is_in_doubt else [values[0] for values in readings]
    return Quantity(start, end, facts, values, spelling, is_ordinal, is_exceeded, number_end)


def _read_values(
    found: re.Match[str], numbers: Sequence[Number], text: str, language: Language
) -> list[tuple[Decimal, ...]]:
    """Return the ways to read the number, or each end of the range."""
    readings = [number.values for number in numbers]
    if len(readings) == 2:
        last_text = text[slice(*found.span("high"))]
        readings[0] = tuple(share_scale(low, readings[1][0], last_text) for low in readings[0])
    elif language.code == "zh":  # 两三万 is a range
        readings = [(value,) for value in readings[0]]
    if found["half"] or found["last_half"]:
        readings[-1] = tuple(value + Decimal("0.5") for value in readings[-1])
    elif found["tenths"] and (tenths := re.match(_DIGITS, text[slice(*found.span("tenths"))])):
        readings[-1] = tuple(value + read_number(f"0.{tenths[0]}") for value in readings[-1])
    readings[0] = tuple(sign * value for sign in _find_signs(found) for value in readings[0])
    return readings


def _find_signs(found: re.Match[str]) -> tuple[int, ...]:
    """Return both signs if a minus may be none, as in "mid-1990" and "ten minus two"."""
    if found["inner_minus"] or found["below"]:
        return (-1,)
    if not found["minus"]:
        return (1,)
    before = found.string[max(found.start() - 2, 0) : found.start()]
    return (1, -1) if re.search(f"[A-Za-z%)万亿-]$|[{ALL_MARKS}] ?$", before) else (-1,)


def _find_unit(found: re.Match[str]) -> str:
    """Return the unit's spelling, as the table has it."""
    if found["unit"] == "s" and found.string[found.start("unit") - 1] != " ":  # the 1980s
        return ""
    if found["unit"] == "块" and (found["tenths"] or _is_a_price(found)):
        return "元"
    return PREFIXES.get(found["prefix"]) or _to_table_spelling(found["unit"] or "")


def _is_a_price(found: re.Match[str]) -> bool:
    """Tell 要五十块。 from 五十块饼干, which counts a thing, and from 吃了三块。"""
    is_small = found.end("unit") - found.start() <= 2
    return not is_small and not found.string[found.end() : found.end() + 1].isalpha()


def _to_table_spelling(unit: str) -> str:
    unit = unit.replace("-", " ")
    return unit if unit in BY_SPELLING else unit[:1].lower() + unit[1:]


def _find_second_unit(found: re.Match[str], language: Language) -> str:
    """Return the 元 of $37元, but not the 美元 of $37美元, which says the same twice."""
    if found["prefix"] in PREFIXES and found["unit"] not in (None, "度", "s"):
        before = find_meanings(PREFIXES[found["prefix"]])
        if before.isdisjoint(find_meanings(_to_table_spelling(found["unit"]))):
            return found["unit"]
    second = _compile_second_unit(language.code).match(found.string, found.end())
    return second[0].strip() if second and language.has_unit_words else ""


def _find_units(
    found: re.Match[str], spelling: str, is_ordinal: bool, language: Language
) -> frozenset[str]:
    if not spelling and not language.has_unit_words:
        return ANY_UNIT
    units = find_meanings(spelling) if spelling else frozenset({NO_UNIT})
    if is_ordinal or spelling == "日" or found.string.startswith("号", found.end()):
        units |= DAY_OF_ANY_MONTH | {NO_UNIT}
    return units | {NO_UNIT} if _YEAR_IN_CHINESE.search(found[0]) else units


def _may_be_exceeded(text: str, start: int, end: int) -> bool:
    reach = 20 if text[max(start - 3, 0) : start].isascii() else 6
    before = _BEFORE_AN_EXCESS.search(text, max(start - reach, 0), start)
    return bool(before or _AFTER_AN_EXCESS.match(text, end))


def _is_a_guess(low: Decimal, high: Decimal) -> bool:
    """Tell 两三个 and 三五天 from the 三八 of 三八节."""
    return high - low == 1 or (low, high) == (3, 5)


def _is_sure(found: re.Match[str], number: Number, spelling: str) -> bool:
    if number.is_sure:
        return True
    if not number.needs_unit or number.values[0] <= 1:  # 一两天 is "a day or two"
        return False
    if len(number.values) > 1 and not _is_a_guess(*number.values):
        return False
    if spelling:
        return spelling != "分"  # 十分 is "very"
    return bool(found["prefix"]) or found.string.startswith((*MEASURE_WORDS,), found.end())
