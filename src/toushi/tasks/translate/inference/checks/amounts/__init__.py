"""Amounts keep their value, sign and unit, and dates their day and month, however they are spelt.

`reading.py` finds the phrases of each text, and each phrase gives facts,
such as "20,000, in yuan". A sure fact of either text needs a fact of the other that agrees.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from decimal import Decimal
from functools import cache, partial

from toushi.messages import Message
from toushi.tasks.translate.inference.checks.amounts.dates import (
    MONTH_OF_THE_YEAR,
    find_month_names,
)
from toushi.tasks.translate.inference.checks.amounts.implied import find_implied_values
from toushi.tasks.translate.inference.checks.amounts.languages import (
    Language,
    find_language,
)
from toushi.tasks.translate.inference.checks.amounts.numerals import (
    simplify_numerals,
)
from toushi.tasks.translate.inference.checks.amounts.phrases import Fact, Phrase
from toushi.tasks.translate.inference.checks.amounts.quantities import EXCEEDED, lacks_a_plural
from toushi.tasks.translate.inference.checks.amounts.reading import may_have_amounts, read_phrases
from toushi.tasks.translate.inference.checks.amounts.units import EXACT
from toushi.tasks.translate.inference.checks.faults import Expectations, Fault

# A language whose number words cannot be read may well have spelt these out.
_OFTEN_IN_WORDS = {*range(13), *range(20, 101, 10)}


def check_amounts(source: str, output: str, expected: Expectations) -> Iterator[Fault]:
    source_language = find_language(expected.source)
    target_language = find_language(expected.target)
    source_text, output_text = map(simplify_numerals, (source, output))
    if not (
        may_have_amounts(source_text, source_language)
        or may_have_amounts(output_text, target_language)
    ):
        return
    in_source = read_phrases(source_text, source_language)
    in_output = read_phrases(output_text, target_language)
    languages = source_language, target_language

    well_written = [phrase for phrase in in_output if not lacks_a_plural(phrase, output_text)]
    for phrase in _find_unmatched(in_source, well_written, output_text, *languages):
        amount = source[phrase.start : phrase.end]
        yield Fault(
            Message("amount-lost", "the output has lost or changed {amount}", amount=amount),
            phrase.make_repair(source, target_language, expected.thousands),
        )
    for phrase in _find_unmatched(in_output, in_source, source_text, *reversed(languages)):
        yield Fault(
            Message(
                "amount-invented",
                "the output has {amount}, and the input does not",
                amount=output[phrase.start : phrase.end],
            )
        )


def _find_unmatched(
    ours: Sequence[Phrase],
    theirs: Sequence[Phrase],
    their_text: str,
    our_language: Language,
    their_language: Language,
) -> list[Phrase]:
    """Return those of our phrases that have a sure fact which the other text lacks."""
    knows_scales = our_language.has_unit_words and their_language.has_unit_words

    def find_keys(fact: Fact) -> list[Decimal]:
        """Where "3 Mio." cannot be read, its digits at least are those of 3,000,000."""
        return [x if knows_scales or not x else x.scaleb(-x.adjusted()) for x in fact.values]

    unused = Counter(fact for phrase in theirs for fact in phrase.facts)
    by_value = defaultdict(list)
    for fact in unused:
        for key in find_keys(fact):
            by_value[key].append(fact)
    find_implied = cache(partial(find_implied_values, their_text, their_language))  # seldom needed

    unmatched = set()
    needed = [
        (fact, phrase.start)
        for phrase in ours
        for fact in phrase.facts
        if fact.is_sure and (fact.units != EXCEEDED or their_language.has_unit_words)
    ]
    for fact, start in sorted(needed, key=lambda pair: len(pair[0].units)):  # the strictest first
        alike = (x for key in find_keys(fact) for x in by_value[key] if unused[x])
        if partners := [x for x in alike if x.units & fact.units or not (x.units and fact.units)]:
            unused[min(partners, key=lambda x: len(x.units) or len(unused))] -= 1
            continue
        is_implied = not find_implied().isdisjoint(fact.values) and EXACT.isdisjoint(fact.units)
        if not is_implied and _can_be_read(fact, their_language):
            unmatched.add(start)
    return [phrase for phrase in ours if phrase.start in unmatched]


def _can_be_read(fact: Fact, language: Language) -> bool:
    """Tell whether the check would find this fact in a text of that language that has it."""
    if fact.units == MONTH_OF_THE_YEAR:
        return language.code in ("zh", "ja") or (
            language.has_number_words and bool(find_month_names(language))
        )
    return language.has_number_words or abs(fact.values[0]) not in _OFTEN_IN_WORDS
