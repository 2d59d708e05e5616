"""A word aligner: IBM Model 1 (Brown et al., 1993), trained in both directions at once.

The model says that each target word translates one word of its source, or none. Expectation
maximisation takes turns between two steps. From a table of P(target word | source word), it
shares each target word out among the words of its source. From those shares, it counts a new table.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

ITERATIONS = 5
STEM = 5  # letters; the forms of a word are aligned as one
DIAGONAL = 3.0  # how strongly a word prefers one at the same relative place (Dyer et al., 2013)
NULL = 0.1  # the weight of translating no word
SMOOTHING = 1.0  # added to each word's count, so that a rare word does not claim its whole sentence
MIN_PROBABILITY = 0.1

Sentences = Sequence[Sequence[str]]


class WordLink(NamedTuple):
    source: int  # the word's place in its sentence
    target: int
    probability: float


class _Side(NamedTuple):
    """The words of all the sentences of one language, in one row."""

    stems: np.ndarray  # the number of each word's stem
    sentences: np.ndarray  # the sentence that each word is in
    places: np.ndarray  # the place of each word in its sentence
    lengths: np.ndarray  # of each sentence


def align_words(sources: Sentences, targets: Sentences) -> list[list[WordLink]]:
    """Return the likely links between the words of each pair. No sentence may be empty."""
    links: list[list[WordLink]] = [[] for _ in sources]
    source = _number_words(sources)
    target = _number_words(targets)
    rows, columns = _list_cells(source, target)
    if not len(rows):
        return links
    probabilities = _estimate_links(source, target, rows, columns)
    likely = probabilities > MIN_PROBABILITY
    found = zip(
        source.sentences[rows[likely]].tolist(),
        source.places[rows[likely]].tolist(),
        target.places[columns[likely]].tolist(),
        probabilities[likely].tolist(),
        strict=True,
    )
    for sentence, *link in found:
        links[sentence].append(WordLink(*link))
    return links


def _number_words(sentences: Sentences) -> _Side:
    numbers: dict[str, int] = {}
    words = (word for sentence in sentences for word in sentence)
    stems = [numbers.setdefault(word[:STEM].lower(), len(numbers)) for word in words]
    lengths = np.array([*map(len, sentences)], np.int64)
    owners = np.repeat(np.arange(len(lengths)), lengths)
    return _Side(np.array(stems, np.int64), owners, _count_up(lengths), lengths)


def _list_cells(source: _Side, target: _Side) -> tuple[np.ndarray, np.ndarray]:
    """Return the source word and the target word of each cell: any two words of one pair."""
    widths = target.lengths[source.sentences]
    first_targets = (target.lengths.cumsum() - target.lengths)[source.sentences]
    rows = np.repeat(np.arange(len(widths)), widths)
    return rows, np.repeat(first_targets, widths) + _count_up(widths)


def _estimate_links(
    source: _Side, target: _Side, rows: np.ndarray, columns: np.ndarray
) -> np.ndarray:
    """Return, for each cell, the probability that its two words translate each other."""
    size = len(target.stems)
    pairs, pair_of_cell = np.unique(
        source.stems[rows] * size + target.stems[columns], return_inverse=True
    )
    source_stems, target_stems = np.divmod(pairs, size)
    distances = np.abs(_relative_places(source)[rows] - _relative_places(target)[columns])
    prior = np.exp(-DIAGONAL * distances)
    target_nulls = _weigh_null(target, columns, prior)
    source_nulls = _weigh_null(source, rows, prior)

    forward = backward = np.full(len(pairs), 0.01)
    for _ in range(ITERATIONS):
        target_shares = _normalise(forward[pair_of_cell] * prior, columns, target_nulls)
        source_shares = _normalise(backward[pair_of_cell] * prior, rows, source_nulls)
        # A link counts as far as the two directions agree on it (Liang et al., 2006).
        probabilities = np.sqrt(target_shares * source_shares)
        counts = np.bincount(pair_of_cell, probabilities)
        forward = _normalise(counts, source_stems, SMOOTHING)
        backward = _normalise(counts, target_stems, SMOOTHING)
    return probabilities


def _weigh_null(side: _Side, words: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """Return each word's weight for having no partner. Common words often have none."""
    frequencies = np.bincount(side.stems)[side.stems] / len(side.stems)
    return NULL * frequencies * np.bincount(words, prior)


def _normalise(values: np.ndarray, groups: np.ndarray, extra: np.ndarray | float) -> np.ndarray:
    """Divide each value by the sum of its group, to which `extra` is added."""
    return values / (np.bincount(groups, values) + extra)[groups]


def _relative_places(side: _Side) -> np.ndarray:
    return (side.places + 0.5) / side.lengths[side.sentences]


def _count_up(lengths: np.ndarray) -> np.ndarray:
    """Return 0, 1, 0, 1, 2 for the lengths 2 and 3."""
    return np.arange(lengths.sum()) - np.repeat(lengths.cumsum() - lengths, lengths)
