"""Find where one side of a corpus has slipped against the other.

A line lost from one file spoils every pair after it, and each pair still looks fine alone. But
which source words go with which target words, and how lengths compare, can be learned from the
corpus itself. Past a slip, each source fits a neighbour's target better than its own.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import islice
from typing import NamedTuple

import numpy as np
import regex
import torch
from torch import Tensor
from torch.nn import functional as F

from toushi.tasks.translate.reading.pairs import Pair
from toushi.unicode_scripts import UNSPACED

_BLOCK = 20_000  # pairs judged together
_MIN_PAIRS = 40
_FARTHEST = 100  # lines
# A neighbour that fits better scores 1, and one that fits worse -2. By chance alone, a stretch
# reaches this total about once in ten million pairs.
_CONVINCING = 32
_WIDTH = 128  # of a text's vector
# Most blocks are cleared by a first look, with narrow vectors and a lower total.
_SUSPICIOUS = 12
_NARROW_WIDTH = 40
# In sorted data, a neighbour may fit a little better by chance. After a slip, it fits far better.
_MAX_OWN_FIT = 0.75
_MARGIN = 3  # pairs added at each end of a stretch, since its ends are uncertain
_WORD_IDS = 2**13  # words share these
_LETTERS = regex.compile(rf"[[\p{{L}}\p{{M}}\p{{N}}]--[{UNSPACED}]]+", regex.V1)


class Stretch(NamedTuple):
    start: int  # these two count pairs, not lines
    stop: int
    offset: int  # a source's own target is this many pairs further down


def find_shifted_stretches(pairs: Iterable[Pair], count: int) -> list[Stretch]:
    """Return the stretches in order. None of them overlaps or touches another."""
    if count < _MIN_PAIRS:
        return []
    blocks = max(count // _BLOCK, 1)
    remaining = iter(pairs)
    found: list[Stretch] = []
    for block in range(blocks):
        first = count * block // blocks
        last = count * (block + 1) // blocks
        sources, targets, *_ = zip(*islice(remaining, last - first), strict=True)
        if not any(_search_block(sources, targets, _NARROW_WIDTH, _SUSPICIOUS)):
            continue
        for start, stop, offset in _search_block(sources, targets, _WIDTH, _CONVINCING):
            # The rows that hold the targets of these sources are spoiled too.
            start += first + min(offset, 0) - _MARGIN
            stop += first + max(offset, 0) + _MARGIN
            found.append(Stretch(max(start, 0), min(stop, count), offset))
    return _merge_stretches(found)


def _search_block(
    sources: Sequence[str], targets: Sequence[str], max_width: int, min_total: int
) -> Iterator[Stretch]:
    width = min(int(1.5 * len(sources) ** 0.5), max_width)
    x, source_lengths = _embed_texts(sources, width)
    y, target_lengths = _embed_texts(targets, width)
    aligned = x.T @ y
    for offset in {-3, -2, -1, 1, 2, 3, _find_likeliest_offset(source_lengths, target_lengths)}:
        first = max(-offset, 0)
        last = len(x) - max(offset, 0)
        here = slice(first, last)
        there = slice(first + offset, last + offset)
        own, shifted = _measure_fits(x, y, aligned, here, there)
        votes = np.where(shifted - own > 1e-3, 1, -2)  # a tie, as between repeats, counts against
        # In a dialogue, each reply is also the next source. That is no shift.
        votes[np.array(sources[here], object) == np.array(targets[there], object)] = 0
        for start, stop in _find_runs(votes, min_total):
            if own[start:stop].sum() < _MAX_OWN_FIT * shifted[start:stop].sum():
                yield Stretch(first + start, first + stop, offset)


def _embed_texts(texts: Sequence[str], width: int) -> tuple[Tensor, np.ndarray]:
    """Return a unit vector for each text, from its length and its bag of words; and the lengths."""
    lengths = np.fromiter(map(len, texts), np.int64)
    ids, first_words = _hash_words(texts, lengths)
    table = torch.randn(_WORD_IDS, width, generator=torch.Generator().manual_seed(0))
    sketch = F.embedding_bag(ids, table, first_words, mode="sum")
    x = torch.cat([sketch, 10 * torch.from_numpy(lengths).log()[:, None]], dim=1)
    x -= x.mean(0)
    variances, axes = torch.linalg.eigh(x.T @ x / len(x))
    # Common words count less.
    return F.normalize(x @ (axes * (variances.clamp(min=0) + 0.1).rsqrt())), lengths


def _hash_words(texts: Sequence[str], lengths: np.ndarray) -> tuple[Tensor, Tensor]:
    """Return an id for each word of all the texts, and where each text's words start among them.

    A word is a run of letters, or any other character but a space: so is a Chinese character.
    """
    characters = np.frombuffer(" ".join(texts).encode("utf-32-le"), np.uint32).astype(np.uint16)
    is_letter, codes = (table.take(characters) for table in _make_character_tables())
    starts_word = characters != ord(" ")
    starts_word[1:] &= ~(is_letter[1:] & is_letter[:-1])
    word_starts = np.flatnonzero(starts_word)
    ids = np.add.reduceat(codes, word_starts, dtype=np.uint16) % _WORD_IDS
    text_starts = np.cumsum(lengths + 1) - lengths - 1
    first_words = word_starts.searchsorted(text_starts)
    return torch.from_numpy(ids.astype(np.int64)), torch.from_numpy(first_words)


@cache
def _make_character_tables() -> tuple[np.ndarray, np.ndarray]:
    """Return, for each 16-bit character, whether it is a letter, and a random code."""
    is_letter = np.zeros(2**16, bool)
    for run in _LETTERS.finditer("".join(map(chr, range(2**16)))):
        is_letter[run.start() : run.end()] = True
    codes = np.random.RandomState(0).randint(2**16, size=2**16, dtype=np.uint16)
    codes[ord("A") : ord("Z") + 1] = codes[ord("a") : ord("z") + 1]
    codes[ord(" ")] = 0
    return is_letter, codes


def _find_likeliest_offset(source_lengths: np.ndarray, target_lengths: np.ndarray) -> int:
    """Changes in length are compared, since a corpus may be sorted by length."""
    a = np.diff(np.log(source_lengths))
    b = np.diff(np.log(target_lengths))
    reach = min(_FARTHEST, len(a) // 4)
    agreement = np.correlate(np.pad(b, reach), a)
    agreement[reach] = -np.inf
    return int(agreement.argmax()) - reach


def _measure_fits(
    x: Tensor, y: Tensor, aligned: Tensor, here: slice, there: slice
) -> tuple[np.ndarray, np.ndarray]:
    """Return how well the rows fit as they are, and each source `here` its target `there`."""
    expected = x @ (aligned + x[here].T @ y[there])  # learned evenly from both readings
    own = (expected * y).sum(1)
    shifted = (expected[here] * y[there]).sum(1)
    return ((own[here] + own[there]) / 2).numpy(), shifted.numpy()


def _find_runs(votes: np.ndarray, min_total: int) -> Iterator[tuple[int, int]]:
    """Yield the start and stop of each run of votes that adds up to `min_total` or more."""
    totals = np.concatenate([[0], np.cumsum(votes)])
    parts = [(0, len(votes))]
    while parts:
        first, last = parts.pop()
        part = totals[first : last + 1]
        stop = first + int((part - np.minimum.accumulate(part)).argmax())
        start = first + int(totals[first : stop + 1].argmin())
        if totals[stop] - totals[start] >= min_total:
            yield start, stop
            parts += [(first, start), (stop, last)]


def _merge_stretches(stretches: list[Stretch]) -> list[Stretch]:
    """Join the stretches that meet. The longer one gives its offset to both."""
    merged: list[Stretch] = []
    for stretch in sorted(stretches):
        if merged and stretch.start <= merged[-1].stop:
            earlier = merged.pop()
            longer = max(earlier, stretch, key=lambda x: x.stop - x.start)
            stretch = Stretch(earlier.start, max(earlier.stop, stretch.stop), longer.offset)
        merged.append(stretch)
    return merged
