"""Read what Chinese counts in tenths: 三成 is 30%, and 八折 is 20% off."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal

from toushi.tasks.translate.inference.checks.amounts.languages import Language
from toushi.tasks.translate.inference.checks.amounts.phrases import Fact, MaskedText, Phrase
from toushi.tasks.translate.inference.checks.amounts.units import NO_UNIT
from toushi.tasks.translate.inference.checks.faults import Repair
from toushi.tasks.translate.pipeline.numbers import read_number

_PERCENT = frozenset({"percent"})
_DIGIT = "[1-9一二两三四五六七八九]"
_START = "(?<![0-9A-Za-z.%一二两三四五六七八九十百千万第周期拜统唯之波])"
_PAID = f"{_DIGIT}(?:[.点]?{_DIGIT}|0)?"  # 八, 八五, 8.5 and 85
# What follows 折 or 成 may make another word of it, as in 折叠 and 成员.
_DISCOUNT = re.compile(
    f"(?:(?P<verb>打了?个?) ?|{_START})(?:(?P<low>{_PAID})[-–~～到至])?(?P<high>{_PAID}) ?折"
    "(?![叠疊线線合算磨腾騰断斷射旧舊返起纸紙页伞傘扇成半衷回])"
)
_SHARE = re.compile(
    f"{_START}(?:(?P<low>{_DIGIT})[-–~～到至]?(?![0-9]{{2}}))?(?<![0-9])(?P<high>{_DIGIT}) ?成"
    "(?![为為立员員功绩績本果长長熟分品就不交年都了像群行])"
    "(?P<hundredths>[一二三四五六七八九](?=[的，。]|$))?"  # 三成五 is 35%
)
_SHARE_OF_A_PRICE = re.compile(r"\b([1-9][0-9]) ?(?:%|percent) of (?:\w+ ){0,2}price\b")


@dataclass(frozen=True)
class Share(Phrase):
    is_discount: bool

    def make_repair(self, source: str, target: Language, thousands: str) -> Repair | None:
        if target.code == "zh":
            return super().make_repair(source, target, thousands)
        text = "–".join(f"{fact.values[0]:.0f}" for fact in self.facts) + "%"
        if self.is_discount:
            text = f"{text} off" if target.code == "en" else f"-{text}"
        return Repair(self.start, self.end, text, "name")


def find_shares(masked: MaskedText, language: Language) -> Iterator[Phrase]:
    if language.code == "en":  # it agrees with 八折, and with a plain 80%
        for found in _SHARE_OF_A_PRICE.finditer(masked.text):
            masked.take(*found.span())
            paid = Decimal(found[1])
            yield Phrase(*found.span(), [Fact((paid, 100 - paid), _PERCENT, True)])
    if language.code != "zh":
        return
    for found in _DISCOUNT.finditer(masked.text):
        masked.take(*found.span())
        percents = [100 - paid for paid in _read_percents(found)]
        is_sure = bool(found["verb"]) or found["high"] not in "一两"  # 两折 is "folded twice"
        yield Share(*found.span(), _list_facts(percents, is_sure), is_discount=True)
    for found in _SHARE.finditer(masked.text):
        masked.take(*found.span())
        hundredths = read_number(found["hundredths"] or "0")
        percents = [percent + hundredths for percent in _read_percents(found)]
        # 八成 also means "most likely".
        is_sure = found[0] not in ("一成", "八成") or masked.text.startswith("的", found.end())
        yield Share(*found.span(), _list_facts(percents, is_sure), is_discount=False)


def _read_percents(found: re.Match[str]) -> list[Decimal]:
    numbers = map(read_number, filter(None, found.group("low", "high")))
    return [10 * number if number < 10 else number for number in numbers]


def _list_facts(percents: list[Decimal], is_sure: bool) -> list[Fact]:
    """The low end of "10 to 20%" has no unit."""
    *lows, high = sorted(percents)
    facts = [Fact((low,), _PERCENT | {NO_UNIT}, is_sure) for low in lows]
    return [*facts, Fact((high,), _PERCENT, is_sure)]
