"""Make new pairs from old ones, by swapping words for others on both sides at once.

A small model learns a few thousand pairs by heart, and then no longer reads its source. When any
word may have been swapped, it must look at the source for each one.
"""

import random
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from toushi.tasks.translate.fitting.copies import Place, TextPair
from toushi.tasks.translate.fitting.word_pairs import find_word_pairs
from toushi.tasks.translate.pipeline.lexicon import (
    IS_UNSPACED,
    WORD,
    Lexicon,
    capitalise,
)
from toushi.tasks.translate.pipeline.slots import replace_places

SWAPPED_PAIRS = 0.75
SWAPPED_WORDS = 0.4  # in those pairs
MADE_UP_WORDS = 0.1  # of the new words; each is the same on both sides, as a name is
MIN_CHOICES = 8


class _SwappableWord(NamedTuple):
    in_source: Place
    in_target: Place
    context: str  # the target's word before it


class WordSwapper:
    def __init__(self, pairs: Sequence[TextPair], lexicon: Lexicon) -> None:
        self.pairs = pairs
        self.swappable = [_find_swappable_words(pair, lexicon) for pair in pairs]
        # A word that has followed the same word before is likely to fit in gender and in kind.
        by_context = defaultdict(set)
        for (source, _), swappable in zip(pairs, self.swappable, strict=True):
            for old in swappable:
                word = source[slice(*old.in_source)].lower()
                if entry := lexicon.entries.get(word):
                    by_context[old.context].add((word, entry.translation or word))
        self.choices = {context: sorted(words) for context, words in by_context.items()}
        self.all_choices = sorted(set().union(*by_context.values()))

    def swap_words(self, generator: random.Random) -> dict[int, TextPair]:
        """Return replacements for most of the pairs, by index."""
        return {
            index: self._swap_in_pair(index, generator)
            for index in range(len(self.pairs))
            if self.all_choices and generator.random() < SWAPPED_PAIRS
        }

    def _swap_in_pair(self, index: int, generator: random.Random) -> TextPair:
        source, target = self.pairs[index]
        in_source = []
        in_target = []
        for old in self.swappable[index]:
            if generator.random() < SWAPPED_WORDS:
                word, translation = self._draw_words(old.context, generator)
                in_source.append(_replace_word(source, old.in_source, word))
                in_target.append(_replace_word(target, old.in_target, translation))
        return replace_places(source, in_source), replace_places(target, in_target)

    def _draw_words(self, context: str, generator: random.Random) -> TextPair:
        choices = self.choices.get(context, [])
        word, translation = generator.choice(
            choices if len(choices) >= MIN_CHOICES else self.all_choices
        )
        if generator.random() > MADE_UP_WORDS or IS_UNSPACED.match(word):
            return word, translation
        other, _ = generator.choice(self.all_choices)
        made_up = word[: len(word) // 2 + 1] + other[len(other) // 2 :]
        return made_up, made_up


def _find_swappable_words(pair: TextPair, lexicon: Lexicon) -> list[_SwappableWord]:
    swappable = []
    for in_source, in_target, uses in find_word_pairs(pair, lexicon):
        if uses <= lexicon.max_content_uses:
            before = WORD.findall(pair[1], max(in_target[0] - 30, 0), in_target[0])
            context = before[-1].lower() if before else ""
            swappable.append(_SwappableWord(in_source, in_target, context))
    return swappable


def _replace_word(text: str, place: Place, word: str) -> tuple[int, int, str]:
    start, end = place
    return start, end, capitalise(word) if text[start].isupper() else word
