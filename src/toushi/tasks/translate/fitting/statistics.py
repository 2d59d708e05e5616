"""What the training pairs were like, in tokens: to tell how unusual an input or an output is."""

import math
from collections.abc import Container, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Annotated, Self

import numpy as np
from msgspec import Meta

Ids = Sequence[Sequence[int]]
Counts = list[Annotated[int, Meta(ge=0, le=10**12)]]
Moderate = Annotated[float, Meta(ge=1e-3, le=1e6)]


@dataclass(frozen=True)
class CorpusStatistics:
    source_counts: Counts  # of each piece
    target_counts: Counts
    surprise: Moderate  # of a source, in nats a character
    strange: Moderate  # the excess of surprise that hardly any source reaches
    ratio: Moderate  # target tokens per source token, each with its end
    spread: Moderate  # the standard deviation of that ratio's logarithm

    @classmethod
    def learn(
        cls, texts: Sequence[str], sources: Ids, targets: Ids, size: int, earlier: Self | None
    ) -> Self:
        source_counts, target_counts = (
            np.bincount(np.fromiter(chain.from_iterable(side), np.int64), minlength=size)
            for side in (sources, targets)
        )
        if earlier:  # a model that is fine-tuned still knows its first data
            source_counts[: len(earlier.source_counts)] += earlier.source_counts
            target_counts[: len(earlier.target_counts)] += earlier.target_counts
        as_if_new = _compute_surprises(np.maximum(source_counts - 1, 0)).tolist()
        totals = np.array([sum(map(as_if_new.__getitem__, ids)) for ids in sources])
        lengths = np.array([max(len(text), 1) for text in texts])
        surprise = max(float(totals.sum() / lengths.sum()), 1e-3)
        strange = float(np.quantile((totals - surprise * lengths) / np.sqrt(lengths), 0.995))
        ratio, spread = measure_length_ratio(sources, targets)
        return cls(
            source_counts.tolist(),
            target_counts.tolist(),
            surprise,
            max(1.2 * strange, 5),
            ratio,
            spread,
        )

    def strangeness(self, ids: Sequence[int], characters: int, slots: Container[int]) -> float:
        """Return how much less likely these pieces are than a training source's; 1 is the limit."""
        words = [piece for piece in ids if piece not in slots]
        characters = max(characters - len(ids) + len(words), 1)
        total = sum(map(self._source_surprises.__getitem__, words))
        excess = (total - self.surprise * characters) / math.sqrt(characters) / self.strange
        # The target's language has pieces of its own, which are long, and so cost little.
        unseen = [*map(self.source_counts.__getitem__, words)].count(0)
        return max(excess, 1.5) if unseen > len(words) / 2 else excess

    def rarities(self, pieces: Sequence[int]) -> np.ndarray:
        """Return how rare each of these pieces is in targets. The average token has 0."""
        return self._target_rarities[pieces]

    @cached_property
    def _target_rarities(self) -> np.ndarray:
        counts = np.array(self.target_counts)
        surprises = _compute_surprises(counts)
        return surprises - surprises @ counts / max(counts.sum(), 1)

    def surprises(self, pieces: Sequence[int]) -> np.ndarray:
        """Return minus the logarithm of each of these pieces' share of the target tokens."""
        return _compute_surprises(np.array(self.target_counts))[pieces]

    @cached_property
    def _source_surprises(self) -> list[float]:
        return _compute_surprises(np.array(self.source_counts)).tolist()


def measure_length_ratio(sources: Ids, targets: Ids) -> tuple[float, float]:
    """Return the fields `ratio` and `spread` of `CorpusStatistics`."""
    ratios = np.log([(len(b) + 1) / (len(a) + 1) for a, b in zip(sources, targets, strict=True)])
    return math.exp(ratios.mean()), max(float(ratios.std()), 0.15)


def _compute_surprises(counts: np.ndarray) -> np.ndarray:
    return np.log(counts.sum() + 1) - np.log(counts + 0.02)
