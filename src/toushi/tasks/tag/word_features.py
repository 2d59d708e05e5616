"""Describe a word by its spelling, so that one never seen before still says something."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache

import numpy as np

PADDING, UNKNOWN = 0, 1
FEATURES_PER_WORD = 10


def _character_kind(character: str) -> str:
    if character.isupper():
        return "X"
    if character.islower():
        return "x"
    if character.isdigit():
        return "0"
    return "字" if character.isalpha() else character


@lru_cache(maxsize=100_000)
def word_features(word: str) -> tuple[str, ...]:
    """Return the word, its shape, its starts and ends, and two characters from inside it."""
    lower = word.casefold()
    kinds = "".join(map(_character_kind, word[:20]))
    shape = re.sub(r"(.)\1{3,}", r"\1\1\1\1", kinds)
    starts = [f"start {size} {lower[:size]}" for size in (1, 2, 3)]
    ends = [f"end {size} {lower[-size:]}" for size in (1, 2, 3)]
    inner = [f"has {lower[len(lower) // 2]}", f"has {lower[(len(lower) - 1) // 3]}"]
    return f"word {lower}", f"shape {shape}", *starts, *ends, *inner


class WordFeatures:
    """Numbers the features that training met more than once. The others are UNKNOWN."""

    def __init__(self, known: Sequence[str]) -> None:
        self.known = list(known)
        self._numbers = {feature: number for number, feature in enumerate(known, UNKNOWN + 1)}

    @classmethod
    def learn(cls, words: Iterable[str], limit: int) -> "WordFeatures":
        counts = Counter(feature for word in words for feature in word_features(word))
        return cls([feature for feature, count in counts.most_common(limit - 2) if count > 1])

    def __len__(self) -> int:
        return len(self.known) + 2

    def encode_words(self, words: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        """Return the ids, (words, features), and each word's position."""
        rows = [
            [self._numbers.get(feature, UNKNOWN) for feature in word_features(word)]
            for word in words
        ]
        return np.array(rows, np.int32).reshape(-1, FEATURES_PER_WORD), np.arange(len(words))

    def labels(self, words: Sequence[str]) -> list[str]:
        return list(words)
