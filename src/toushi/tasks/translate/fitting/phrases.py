"""Cut short phrases out of sentence pairs, to teach headings and labels.

A model that has only ever written whole sentences makes one of anything: 我的猫 becomes "My cat
is". From these pairs it learns that a text with no final mark may end after any word.
"""

import random
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import regex

from toushi.tasks.translate.fitting.copies import Place, TextPair
from toushi.tasks.translate.fitting.lexicon import count_words
from toushi.tasks.translate.fitting.word_pairs import find_word_pairs
from toushi.tasks.translate.pipeline.lexicon import (
    FUNCTION_WORD_SHARE,
    IS_UNSPACED,
    WORD,
    Lexicon,
    capitalise,
)

SEARCHED_SHARE = 0.25  # of the pairs. Each gives one phrase at most, and most give none.
MAX_SEARCHED_PAIRS = 7000
MAX_LINKED_WORDS = 4
MAX_WORDS_BETWEEN = 2
MAX_FUNCTION_WORDS = 40
_ONLY_WORDS = regex.compile(r"[\p{L}\p{M} '’-]+")


@dataclass(frozen=True)
class _Sentence:
    """One side of a pair."""

    text: str
    linked: Sequence[Place]  # the words whose translation the other side has
    function_words: set[str]

    def cut_out(self, places: Sequence[Place]) -> str:
        """Return the text that covers these linked words, or '' if it is no clean phrase."""
        start, end = places[0][0], places[-1][1]
        phrase = self.text[start:end]
        if not _ONLY_WORDS.fullmatch(phrase) or self._cuts_a_word(start, end):
            return ""
        if self.text[slice(*places[-1])].lower() in self.function_words:
            return ""
        for (_, after), (before, _) in pairwise(places):  # as "of" in "history of China"
            between = WORD.findall(self.text[after:before].lower())
            if len(between) > MAX_WORDS_BETWEEN or not self.function_words.issuperset(between):
                return ""
        return capitalise(phrase) if self.text[0].isupper() else phrase

    def _cuts_a_word(self, start: int, end: int) -> bool:
        """Chinese has no spaces, so a neighbour that nothing explains may be half of the word."""
        return any(
            IS_UNSPACED.match(self.text, place)
            and self.text[place] not in self.function_words
            and not any(first <= place < last for first, last in self.linked)
            for place in (start - 1, end)
            if place >= 0
        )


def choose_searched_share(pair_count: int) -> float:
    return min(SEARCHED_SHARE, MAX_SEARCHED_PAIRS / pair_count)


def draw_phrases(
    pairs: Sequence[TextPair], lexicon: Lexicon, share: float, generator: random.Random
) -> list[TextPair]:
    """Return phrases from that share of the pairs, each with its translation."""
    searched = generator.sample(pairs, round(share * len(pairs)))
    function_words = [_find_function_words(pair[side] for pair in searched) for side in (0, 1)]
    phrases: dict[str, str] = {}
    for pair in searched:
        for source, target in _find_phrases(pair, lexicon, function_words, generator):
            if source not in phrases:
                phrases[source] = target
                break
    return [*phrases.items()]


def _find_function_words(texts: Iterable[str]) -> set[str]:
    counts = count_words(map(str.lower, texts))
    least = FUNCTION_WORD_SHARE * counts.total()
    return {word for word, count in counts.most_common(MAX_FUNCTION_WORDS) if count > least}


def _find_phrases(
    pair: TextPair, lexicon: Lexicon, function_words: Sequence[set[str]], generator: random.Random
) -> Iterator[TextPair]:
    """Yield, in random order, each run of linked words that is a run in the target too."""
    links = [*find_word_pairs(pair, lexicon)]
    source = _Sentence(pair[0], [link.in_source for link in links], function_words[0])
    target = _Sentence(pair[1], sorted(link.in_target for link in links), function_words[1])
    ranks = [target.linked.index(link.in_target) for link in links]
    runs = [
        slice(first, first + size)
        for size in range(1, MAX_LINKED_WORDS + 1)
        for first in range(len(links) - size + 1)
    ]
    generator.shuffle(runs)
    for run in runs:
        in_target = target.linked[min(ranks[run]) : max(ranks[run]) + 1]
        if len(in_target) == len(ranks[run]) and (phrase := source.cut_out(source.linked[run])):
            translation = target.cut_out(in_target)
            if len(translation) > 1:  # one Chinese character is often half of a word
                yield phrase, translation
