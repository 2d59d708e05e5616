"""A translation memory: pairs, and a quick way to the one whose source is most like a text."""

from array import array
from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

import numpy as np
import regex
from rapidfuzz.distance import Levenshtein

from toushi.tasks.translate.pipeline.normalise import flatten, normalise
from toushi.unicode_scripts import UNSPACED

USEFUL_SIMILARITY = 0.5  # a match that is less alike would only mislead the model
_CANDIDATES = 30
_WORD = regex.compile(rf"[\w--[{UNSPACED}]]+|\S", regex.V1)


class Match(NamedTuple):
    source: str
    target: str
    similarity: float  # 1 minus the share of words that must be edited
    exact: bool


class _Index(NamedTuple):
    numbers: dict[str, int]  # of each word
    starts: np.ndarray  # of each word's stretch of `owners`
    owners: np.ndarray  # the sources that have it
    weights: np.ndarray  # of each word: rare ones tell more
    totals: np.ndarray  # of each source's weights


class Memory:
    def __init__(self, pairs: Iterable[tuple[str, str]]) -> None:
        """Of several translations of one source, the last counts, as the newest."""
        self.targets = {_normalise_source(source): target for source, target in pairs}

    def __len__(self) -> int:
        return len(self.targets)

    def find_exact(self, text: str) -> str | None:
        return self.targets.get(_normalise_source(text))

    def find_nearest(self, text: str, *, allow_exact: bool = True) -> Match | None:
        """Return the most similar pair, or None if no source shares a word with the text."""
        text = _normalise_source(text)
        if allow_exact and text in self.targets:
            return Match(text, self.targets[text], 1.0, True)
        words = _split_words(text)
        sources = [self.sources[row] for row in self._find_candidates(words)]
        alike = {
            s: Levenshtein.normalized_similarity(words, _split_words(s))
            for s in sources
            if s != text
        }
        if (best := max(alike, key=alike.__getitem__, default=None)) is None:
            return None
        return Match(best, self.targets[best], min(round(alike[best], 4), 0.99), False)

    def find_useful(self, text: str) -> Match | None:
        """Return a match for the model to work from. It is never exact: those skip the model."""
        match = self.find_nearest(text, allow_exact=False)
        return match if match and match.similarity >= USEFUL_SIMILARITY else None

    @cached_property
    def sources(self) -> list[str]:
        return [*self.targets]

    def _find_candidates(self, words: list[str]) -> list[int]:
        """Return the sources that share most of the rarer words. To compare all would be slow."""
        numbers, starts, owners, weights, totals = self._index
        known = sorted({numbers[w] for w in words if w in numbers}, key=lambda n: (-weights[n], n))
        sizes = starts[1:][known] - starts[known]
        affordable = max(int(np.searchsorted(sizes.cumsum(), max(len(self) // 4, 5000))), 1)
        if not (stretches := [owners[starts[n] : starts[n + 1]] for n in known[:affordable]]):
            return []
        shares = np.repeat(weights[known[:affordable]], sizes[:affordable])
        shared = np.bincount(np.concatenate(stretches), shares)
        rows = np.flatnonzero(shared > 0)
        dice = shared[rows] / (totals[rows] + weights[known].sum())
        best = np.argpartition(-dice, min(_CANDIDATES, len(rows) - 1))[:_CANDIDATES]
        return rows[best[np.argsort(-dice[best], kind="stable")]].tolist()

    @cached_property
    def _index(self) -> _Index:
        numbers: dict[str, int] = {}
        words = array("i")
        counts = array("i")
        for source in self.sources:
            distinct = dict.fromkeys(_split_words(source))
            words.extend([numbers.setdefault(word, len(numbers)) for word in distinct])
            counts.append(len(distinct))
        owners = np.repeat(np.arange(len(self), dtype=np.int32), counts)
        frequencies = np.bincount(np.asarray(words), minlength=1)
        weights = np.log((len(self) + 1) / frequencies.clip(min=1))
        totals = np.bincount(owners, weights[np.asarray(words)], len(self))
        by_word = owners[np.argsort(words, kind="stable")]
        return _Index(numbers, np.append(0, frequencies.cumsum()), by_word, weights, totals)


def _normalise_source(text: str) -> str:
    return flatten(normalise(text)).strip()


def _split_words(text: str) -> list[str]:
    """Where a script has no spaces, each character is a word."""
    return _WORD.findall(text.casefold())
