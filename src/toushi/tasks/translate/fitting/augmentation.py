"""Alter a few training pairs, to show what real text has and a corpus of sentences lacks."""

import random
from collections.abc import Sequence

import regex

from toushi.tasks.translate.fitting.copies import (
    TextPair,
    find_links,
    insert_slots,
    slot_copied_spans,
)
from toushi.tasks.translate.fitting.slot_teaching import draw_links
from toushi.tasks.translate.pipeline.lexicon import Lexicon
from toushi.tasks.translate.pipeline.slots import SLOTS
from toushi.tasks.translate.pipeline.spans import SpanFinder
from toushi.unicode_scripts import CJK

MIN_PAIRS_TO_AUGMENT = 300  # a smaller corpus needs every pair as it is
VARIED_SHARE = 0.12
MIN_VARIED_SHARE = 0.03
ENOUGH_VARIED_PAIRS = 6000
JOINED_SHARE = 0.04
UNMARKED_SHARE = 0.04  # lose their full stops, if the model is to know phrases
CAPITALISED_SHARE = 0.25  # of the sources that start in lower case, where others do not
_FINAL_MARK = regex.compile(r"(?r)(?<=.) ?\p{Sentence_Terminal}")
_FULL_STOP = regex.compile(r"(?r)(?<=\w) ?[.。।]")
_LOWER_CASE_WORD = regex.compile(r"\p{Ll}{2,}[ ']")
_ENDS_IN_CJK = regex.compile(f"(?r)[{CJK}]")


class Augmenter:
    def __init__(self, lexicon: Lexicon, finder: SpanFinder, varied_share: float) -> None:
        self.finder = finder
        self.generator = random.Random(0)
        self.varied_share = varied_share
        self.lexicon = lexicon

    def __call__(self, pairs: Sequence[TextPair]) -> dict[int, TextPair]:
        """Return replacements for some of the pairs, by index, in the form that the model gets."""
        altered = {}
        knows_phrases = self.finder.conventions.knows_phrases
        for index, pair in enumerate(pairs):
            chance = self.generator.random()
            joined = None
            if chance > 1 - JOINED_SHARE:
                joined = _join_sentences(pair, self.generator.choice(pairs))
            if joined:
                altered[index] = slot_copied_spans(joined, self.finder)
            elif chance < self.varied_share:
                altered[index] = self._vary_slots(pair)
            elif chance < self.varied_share + CAPITALISED_SHARE and self._lacks_a_capital(pair[0]):
                altered[index] = slot_copied_spans(_capitalise(pair), self.finder)
            elif knows_phrases and chance > 1 - JOINED_SHARE - UNMARKED_SHARE:
                altered[index] = slot_copied_spans(_remove_full_stops(pair), self.finder)
        return altered

    def _lacks_a_capital(self, source: str) -> bool:
        return self.finder.conventions.case == "mixed" and bool(_LOWER_CASE_WORD.match(source))

    def _vary_slots(self, pair: TextPair) -> TextPair:
        """A pair that has spans to keep goes without slots, for --raw. Any other is given some."""
        source, target = pair
        conventions = self.finder.conventions
        if find_links(self.finder.find_kept(source), target) or not conventions.has_slots:
            return pair
        if conventions.has_stand_ins:  # it has learned to copy them already
            return pair
        links = draw_links(pair, self.lexicon, self.generator)
        # Few sentences have many slots, and yet the last ones must be learned too.
        first = self.generator.randint(0, len(SLOTS) - len(links))
        return insert_slots(source, target, links, first if self.generator.random() < 0.3 else 0)


def choose_varied_share(pair_count: int, has_new_slots: bool) -> float:
    """A model that was first trained without slots gets more of them, to catch up."""
    share = min(max(ENOUGH_VARIED_PAIRS / pair_count, MIN_VARIED_SHARE), VARIED_SHARE)
    return 3 * share if has_new_slots else share


def _capitalise(pair: TextPair) -> TextPair:
    source, target = (x[0].upper() + x[1:] if _LOWER_CASE_WORD.match(x) else x for x in pair)
    # A word that both start with is a name, such as a command's.
    return pair if pair[0].split()[0] in pair[1] else (source, target)


def _remove_full_stops(pair: TextPair) -> TextPair:
    """People leave out the full stop of a whole sentence too."""
    in_source, in_target = map(_FULL_STOP.match, pair)
    if not (in_source and in_target):
        return pair
    return pair[0][: in_source.start()], pair[1][: in_target.start()]


def _join_sentences(first: TextPair, second: TextPair) -> TextPair | None:
    """Make one long sentence of two, so that the model reads a long source to its end.

    Texts that are no sentences are left alone: two in a row may mean something else than each.
    """
    sides = []
    for before, after in zip(first, second, strict=True):
        if not (mark := _FINAL_MARK.match(before)):
            return None
        before = before[: mark.start()]
        sides.append(before + after if _ENDS_IN_CJK.match(before) else f"{before} {after}")
    return sides[0], sides[1]
