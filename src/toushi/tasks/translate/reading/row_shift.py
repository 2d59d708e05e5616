"""Notice where one side of a corpus has slipped against the other.

A line lost from one file spoils every pair after it, and each pair still looks fine alone. But
which source words go with which target words, and how lengths compare, can be learned from the
corpus itself. Past a slip, each source fits a neighbour's target better than its own.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from toushi.data.batching import Shift
from toushi.data.sequences import Sequences

_BLOCK = 20_000  # pairs judged together
_MIN_PAIRS = 40
_FARTHEST = 100  # lines
# A neighbour that fits better scores 1, and one that fits worse -2. By chance alone, a stretch
# reaches this total about once in ten million pairs.
_CONVINCING = 32


class _Stretch(NamedTuple):
    total: int
    start: int
    stop: int
    offset: int


def find_shift(sources: Sequences, targets: Sequences, lines: np.ndarray) -> Shift | None:
    if len(lines) < _MIN_PAIRS:
        return None
    for rows in np.array_split(np.arange(len(lines)), max(len(lines) // _BLOCK, 1)):
        x = _embed_texts(sources, rows)
        y = _embed_texts(targets, rows)
        aligned = x.T @ y
        offsets = {
            -2,
            -1,
            1,
            2,
            _find_likeliest_offset(sources.lengths[rows], targets.lengths[rows]),
        }
        stretches = [_find_best_stretch(x, y, aligned, offset) for offset in offsets]
        if found := [stretch for stretch in stretches if stretch.total >= _CONVINCING]:
            strongest = max(found).total
            strong = (stretch for stretch in found if stretch.total > strongest / 4)
            first = min(strong, key=lambda stretch: stretch.start)
            return Shift(int(lines[rows[first.start]]), first.offset, first.stop - first.start)
    return None


def _embed_texts(side: Sequences, rows: np.ndarray) -> Tensor:
    """Return a unit vector for each text: its length, and a random sketch of its bag of tokens."""
    starts = side.starts[rows]
    lengths = side.lengths[rows]
    ids = torch.tensor(side.ids[starts[0] : starts[-1] + lengths[-1]]).long()
    width = min(int(1.5 * len(rows) ** 0.5), 128)
    table = torch.randn(int(ids.max()) + 1, width, generator=torch.Generator().manual_seed(0))
    sketch = F.embedding_bag(ids, table, torch.from_numpy(starts - starts[0]), mode="sum")
    x = torch.cat([sketch, 10 * torch.from_numpy(lengths).log()[:, None]], dim=1)
    x -= x.mean(0)
    variances, axes = torch.linalg.eigh(x.T @ x / len(x))
    # Common words count less.
    return F.normalize(x @ (axes * (variances.clamp(min=0) + 0.1).rsqrt()))


def _find_likeliest_offset(source_lengths: np.ndarray, target_lengths: np.ndarray) -> int:
    """Changes in length are compared, since a corpus may be sorted by length."""
    a = np.diff(np.log(source_lengths))
    b = np.diff(np.log(target_lengths))
    reach = min(_FARTHEST, len(a) // 4)
    agreement = np.correlate(np.pad(b, reach), a)
    agreement[reach] = -np.inf
    return int(agreement.argmax()) - reach


def _find_best_stretch(x: Tensor, y: Tensor, aligned: Tensor, offset: int) -> _Stretch:
    """Return the stretch of pairs that most favours `offset`."""
    first = max(-offset, 0)
    last = len(x) - max(offset, 0)
    here = slice(first, last)
    there = slice(first + offset, last + offset)
    expected = x @ (aligned + x[here].T @ y[there])  # learned evenly from both readings
    own = (expected * y).sum(1)
    shifted = (expected[here] * y[there]).sum(1)
    lead = (shifted - (own[here] + own[there]) / 2).numpy()
    # A tie, as between repeated pairs, counts against.
    totals = np.concatenate([[0], np.cumsum(np.where(lead > 1e-3, 1, -2))])
    stop = int((totals - np.minimum.accumulate(totals)).argmax())
    start = int(totals[: stop + 1].argmin())
    return _Stretch(int(totals[stop] - totals[start]), first + start, first + stop, offset)
