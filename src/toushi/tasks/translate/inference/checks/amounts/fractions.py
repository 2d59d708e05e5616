"""Read fractions in words, such as "two thirds" and 三分之二."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal

from toushi.tasks.translate.inference.checks.amounts.languages import Language
from toushi.tasks.translate.inference.checks.amounts.phrases import NUMBER, Fact, MaskedText, Phrase
from toushi.tasks.translate.inference.checks.amounts.units import NO_UNIT
from toushi.tasks.translate.inference.checks.faults import Repair

_IN_CHINESE = re.compile(f"(?P<parts>{NUMBER})分之(?P<count>{NUMBER})")
# Without "of", "a third" is more often an ordinal, and "two quarters" a time.
_IN_ENGLISH = re.compile(
    r"\b(?:(?P<count>one|two|three|four|five|six|seven|eight|nine)|a(?= \w+ of ))[ -]"
    r"(?:(?P<parts>third|(?:four|fif|six|seven|eigh|nin|ten)th)s?\b|quarters?(?= of ))",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Fraction(Phrase):
    def make_repair(self, source: str, target: Language, thousands: str) -> Repair | None:
        text = "/".join(str(fact.values[0]) for fact in self.facts)
        return Repair(self.start, self.end, text, "name")


def find_fractions(masked: MaskedText) -> Iterator[Fraction]:
    for found in [*masked.find_matches(_IN_CHINESE), *_IN_ENGLISH.finditer(masked.text)]:
        masked.take(*found.span())
        count, parts = (masked.numbers.get(found.start(x)) for x in ("count", "parts"))
        values = count.values[0] if count else Decimal(1), parts.values[0] if parts else Decimal(4)
        # 二分之一 may be "half", which names neither number.
        yield Fraction(*found.span(), [Fact((x,), frozenset({NO_UNIT}), x > 1) for x in values])
