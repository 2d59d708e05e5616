"""Read dates and times of day, and write them in another language."""

import datetime
import re
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from functools import cache

from toushi.tasks.translate.inference.checks.amounts.languages import Language
from toushi.tasks.translate.inference.checks.amounts.phrases import (
    ANY_UNIT,
    DAY,
    MINUTES_IN_WORDS,
    MONTH,
    NUMBER,
    YEAR,
    Fact,
    MaskedText,
    Phrase,
)
from toushi.tasks.translate.inference.checks.amounts.units import NO_UNIT
from toushi.tasks.translate.inference.checks.faults import Repair

MONTH_OF_THE_YEAR = frozenset({"month of the year"})
DAY_OF_ANY_MONTH = frozenset(f"day of month {month}" for month in range(1, 13))
_PLAIN = frozenset({NO_UNIT})
_LEAP_YEAR = 2000  # it has every day

_IN_CHINESE = re.compile(
    f"(?:(?P<year>{YEAR}) ?年 ?)?(?P<month>{MONTH}) ?月份?(?: ?(?P<day>{DAY}) ?[日号])?"
)
_YEAR_FIRST = re.compile(f"(?P<year>{YEAR})([-/.])(?P<month>{MONTH})\\2(?P<day>{DAY})")
# In 5/3/2024 either number may be the month, and 2.10.3 is no date at all.
_IN_ANY_ORDER = re.compile(f"{NUMBER}([-/.]){NUMBER}(?:\\1{NUMBER})+")
_CLOCKS = [
    re.compile(f"(?P<hour>{NUMBER})[:：](?P<minute>{NUMBER})"),
    re.compile(
        f"(?P<hour>{DAY}) ?点(?:钟|整|(?P<half>半)钟?|(?P<minute>{NUMBER})(?:分|(?P<quarter>刻))?)"
    ),
    re.compile(f"(?P<hour>{MONTH})(?: o'clock|[ -](?P<minute>{MINUTES_IN_WORDS}))"),
    re.compile(f"(?:(?P<half>half)|(?:a )?(?P<quarter>quarter)) past (?P<hour>{MONTH})"),
    re.compile(f"(?P<minute>{DAY})(?: minutes)? past (?P<hour>{MONTH})"),
    re.compile(f"(?:a )?(?P<quarter_to>quarter) to (?P<hour>{MONTH})"),
    re.compile(f"(?P<hour>{DAY})(?: ?点|(?= ?[ap]\\.?m\\b))"),
]


@dataclass(frozen=True)
class Date(Phrase):
    year: int | None
    month: int
    day: int | None

    def make_repair(self, source: str, target: Language, thousands: str) -> Repair | None:
        text = self._format_date(target)
        return Repair(self.start, self.end, text, "name") if text else None

    def _format_date(self, target: Language) -> str | None:
        from babel.dates import format_date, format_skeleton

        try:
            date = datetime.date(self.year or _LEAP_YEAR, self.month, self.day or 1)
        except ValueError:  # 30 February
            return None
        if target.locale is None:
            return date.isoformat() if self.year and self.day else None
        if self.year and self.day:
            return format_date(date, "long", target.locale)
        if self.year or self.day:
            return format_skeleton("yMMMM" if self.year else "MMMMd", date, locale=target.locale)
        return format_date(date, "LLLL", target.locale)


@dataclass(frozen=True)
class Time(Phrase):
    hours: list[int]  # two for 七八点, "seven or eight o'clock"
    minute: int

    def make_repair(self, source: str, target: Language, thousands: str) -> Repair | None:
        text = source[self.start : self.end]
        if ":" not in text:
            text = "–".join(f"{hour}:{self.minute:02}" for hour in self.hours)
        return Repair(self.start, self.end, text, "amount")


@cache
def find_month_names(language: Language) -> dict[str, int]:
    """Return each month's number by its names, or nothing if the language counts its months."""
    if language.code in ("zh", "ja") or language.locale is None:
        return {}
    names = {
        name.rstrip("."): month
        for width in ("abbreviated", "wide")
        for context in ("format", "stand-alone")
        for month, name in language.locale.months[context][width].items()
    }
    if any(character.isdigit() for name in names for character in name):
        return {}
    return names | ({"Sept": 9} if language.code == "en" else {})


@cache
def compile_month_name(language: Language) -> re.Pattern[str]:
    names = "|".join(map(re.escape, find_month_names(language))) or "(?!)"
    return re.compile(rf"\b(?:{names})\b")


@cache
def _compile_named_dates(language: Language) -> list[re.Pattern[str]]:
    name = f"(?P<name>{compile_month_name(language).pattern})"
    of = r"(?:of |d\w{1,2} )?"  # and "de", "di" or "del"
    year = rf"(?:\.?,? {of}(?P<year>{YEAR}))?"
    return [
        re.compile(rf"{name}\.? (?:the )?(?P<day>{DAY})(?![:%]){year}"),
        re.compile(rf"(?:the )?(?P<day>{DAY})\.? {of}{name}{year}"),
        re.compile(name + year),
    ]


def find_dates(masked: MaskedText, language: Language) -> Iterator[Phrase]:
    has_names = compile_month_name(language).search(masked.text)
    for pattern in [
        _IN_CHINESE,
        _YEAR_FIRST,
        *(_compile_named_dates(language) if has_names else []),
    ]:
        for found in masked.find_matches(pattern):
            yield _read_date(found, masked, language)
    for found in masked.find_matches(_IN_ANY_ORDER):
        parts = filter(None, map(masked.numbers.get, range(*found.span())))
        yield Phrase(*found.span(), [Fact(part.values, ANY_UNIT, True) for part in parts])


def _read_date(found: re.Match[str], masked: MaskedText, language: Language) -> Date:
    numbers = (masked.get_number(found, part) for part in ("year", "month", "day"))
    year, month, day = (int(number.values[0]) if number else None for number in numbers)
    is_sure = bool(month or day or year) or _is_surely_a_month(found, language)
    month = month or find_month_names(language)[found["name"]]
    facts = [Fact((Decimal(month),), MONTH_OF_THE_YEAR, is_sure)]
    if day:
        facts.append(Fact((Decimal(day),), frozenset({f"day of month {month}"}), True))
    if year:
        facts.append(Fact((Decimal(year),), _PLAIN, True))
    return Date(*found.span(), facts, year, month, day)


def _is_surely_a_month(name: re.Match[str], language: Language) -> bool:
    """Tell "in May" from "May I?", and from Jan and Theresa May."""
    if language.code != "en":
        return False
    if name[0] in ("May", "March"):
        return bool(re.search(r"\b[a-z]+ $", name.string[max(name.start() - 20, 0) : name.start()]))
    return len(name[0]) > 3


def find_times(masked: MaskedText) -> Iterator[Time]:
    for pattern in _CLOCKS:
        for found in masked.find_matches(pattern):
            hour = masked.numbers[found.start("hour")]
            minutes = masked.get_number(found, "minute")
            minute = minutes.values[0] if minutes else Decimal(0)
            if found.groupdict().get("half"):
                minute = Decimal(30)
            elif found.groupdict().get("quarter"):
                minute = 15 * (minute or Decimal(1))
            value = hour.values[0]
            if found.groupdict().get("quarter_to"):
                value, minute = value - 1 or Decimal(12), Decimal(45)
            # 一点 is "a little", and 两点 may be two points, which is still 2.
            is_sure = hour.is_sure or value > 1 or found[0].endswith((*"钟半分", "clock"))
            hours = hour.values if "点" in found[0] else (value,)
            facts = [
                *(Fact((x, x - 12 if x > 12 else x + 12), _PLAIN, is_sure) for x in hours),
                Fact((minute,), frozenset({f"past {int(value) % 12}"}), is_sure and minute > 0),
            ]
            yield Time(*found.span(), facts, [*map(int, hours)], int(minute))
