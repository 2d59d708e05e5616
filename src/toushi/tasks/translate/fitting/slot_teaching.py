"""Teach slots from data that has nothing to keep, by hiding words whose translation is certain."""

import random

from toushi.tasks.translate.fitting.copies import Place, SpanLink, TextPair
from toushi.tasks.translate.fitting.word_pairs import WordPair, find_word_pairs
from toushi.tasks.translate.pipeline.lexicon import Lexicon
from toushi.tasks.translate.pipeline.slots import CLOSE, MARK, NAME, NUMBER, OPEN, TERM, TIME, YEAR

# How likely a word is to be chosen, by its hint. A word without one is an ordinary word.
_WEIGHTS = {NUMBER: 10.0, NAME: 4.0, "": 1.0}


def draw_links(pair: TextPair, lexicon: Lexicon, generator: random.Random) -> list[SpanLink]:
    """Choose a word or a few to hide, or to put tags around. Names and numerals come first."""
    found = []
    for words in find_word_pairs(pair, lexicon):
        hint = _choose_hint(pair, words, lexicon)
        if hint is not None:
            found.append((generator.expovariate(_WEIGHTS[hint]), words, hint))
    links: list[SpanLink] = []
    taken: list[WordPair] = []
    for _, words, hint in sorted(found)[: generator.choice([1, 1, 2, 3])]:
        if not any(_touch(words, other) for other in taken):
            taken.append(words)
            links += _make_links(words.in_source, words.in_target, hint, generator)
    return links


def _choose_hint(pair: TextPair, words: WordPair, lexicon: Lexicon) -> str | None:
    """Return None for a word that must stay: a function word, or a part of a longer numeral."""
    places = words.in_source, words.in_target
    spellings = [text[start:end] for text, (start, end) in zip(pair, places, strict=True)]
    if any(word.isnumeric() and word != "一" for word in spellings):
        return None if any(map(_is_beside_a_numeral, pair, places)) else NUMBER
    entry = lexicon.entries.get(spellings[0].lower())
    translation = entry.translation if entry else ""
    is_name = any(word.istitle() for word in (spellings[0], translation))
    if is_name and not (spellings[0].islower() or translation.islower() or len(translation) < 2):
        return NAME
    return "" if words.uses <= lexicon.max_content_uses else None


def _is_beside_a_numeral(text: str, place: Place) -> bool:
    start, end = place
    return any(map(str.isnumeric, text[max(start - 1, 0) : start] + text[end : end + 1]))


def _make_links(
    in_source: Place, in_target: Place, hint: str, generator: random.Random
) -> list[SpanLink]:
    starts, ends = (((in_source[side],) * 2, (in_target[side],) * 2) for side in (0, 1))
    chance = generator.random()
    if hint == NUMBER or chance < 0.75:
        # Now and then another hint, so that none is new to the model whatever the data lacks.
        other = generator.choice([NUMBER, YEAR, TIME]) if chance < 0.05 else NAME
        usual = other if chance < 0.25 else TERM
        return [(in_source, in_target, hint or usual)]
    return [(*starts, OPEN), (*ends, CLOSE)] if chance < 0.95 else [(*ends, MARK)]


def _touch(first: WordPair, second: WordPair) -> bool:
    sides = zip(first[:2], second[:2], strict=True)
    return any(a[0] <= b[1] and b[0] <= a[1] for a, b in sides)
