"""Find the words of a training pair that translate each other, by the lexicon."""

from collections.abc import Iterator
from typing import NamedTuple

from toushi.tasks.translate.fitting.copies import Place, TextPair
from toushi.tasks.translate.pipeline.lexicon import IS_UNSPACED, Lexicon


class WordPair(NamedTuple):
    in_source: Place
    in_target: Place
    uses: int  # of the source word, in the training data


def find_word_pairs(pair: TextPair, lexicon: Lexicon) -> Iterator[WordPair]:
    """Yield each source word whose translation the target has exactly once. None overlap."""
    source, target = pair
    lowered = target.lower()
    if len(lowered) != len(target):  # as with İ, so the places would differ
        lowered = target
    taken: set[int] = set()
    for word in lexicon.find_words(source):
        place = _find_only_place(word.translation.lower(), lowered)
        if place and taken.isdisjoint(range(*place)):
            taken.update(range(*place))
            yield WordPair((word.start, word.end), place, word.uses)


def _find_only_place(word: str, text: str) -> Place | None:
    if not word or text.count(word) != 1:
        return None
    start = text.index(word)
    end = start + len(word)
    neighbours = text[max(start - 1, 0) : start] + text[end : end + 1]
    if IS_UNSPACED.match(word) or not any(map(_is_spaced_letter, neighbours)):
        return start, end
    return None


def _is_spaced_letter(character: str) -> bool:
    return character.isalnum() and not IS_UNSPACED.match(character)
