"""Describe each word by its runs of letters, so that "booking" learns from "booked"."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import islice

import numpy as np
import regex

from toushi.unicode_scripts import UNSPACED

PADDING, UNKNOWN = 0, 1
GRAMS_PER_WORD = 16
# In a script without spaces, each character counts as a word.
_WORD = regex.compile(rf"[\w--[{UNSPACED}]]+|(?=\S)\X", regex.V1)


def words_of(text: str, limit: int) -> list[str]:
    return [found[0] for found in islice(_WORD.finditer(text), limit)]


@lru_cache(maxsize=100_000)
def _spell_word(word: str) -> tuple[str, ...]:
    """Return the word itself, and then runs of its letters, the earliest first."""
    marked = f"<{unicodedata.normalize('NFKC', word[:40]).casefold()}>"
    runs = (marked[n : n + size] for n in range(len(marked) - 2) for size in (3, 4))
    return tuple(dict.fromkeys([marked, *runs]))[: GRAMS_PER_WORD - 1]


def _find_grams(words: Sequence[str]) -> Iterable[tuple[str, ...]]:
    """Yield each word's grams: the word, its pair with the word before, and runs of letters."""
    before = ""
    for whole, *runs in map(_spell_word, words):
        yield whole, f"{before} {whole}", *runs
        before = whole


class Grams:
    """Numbers the grams that training met more than once."""

    def __init__(self, known: Sequence[str]) -> None:
        self.known = list(known)
        self._numbers = {gram: number for number, gram in enumerate(known, UNKNOWN + 1)}

    @classmethod
    def learn(cls, texts: Iterable[str], max_words: int, size: int) -> "Grams":
        words = (grams for text in texts for grams in _find_grams(words_of(text, max_words)))
        counts = Counter(gram for grams in words for gram in grams)
        return cls([gram for gram, count in counts.most_common(size - 2) if count > 1])

    def __len__(self) -> int:
        return len(self.known) + 2

    def ids(self, words: Sequence[str]) -> np.ndarray:
        """Return (words, grams). A word's first id is never PADDING, and any other may be."""
        ids = np.full((len(words), GRAMS_PER_WORD), PADDING, np.int32)
        number = self._numbers.get
        for row, (whole, *parts) in zip(ids, _find_grams(words), strict=True):
            row[: 1 + len(parts)] = [number(whole, UNKNOWN), *(number(x, PADDING) for x in parts)]
        return ids
