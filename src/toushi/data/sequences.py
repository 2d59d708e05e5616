"""Sequences and arrays, kept in temporary files that the system pages in as needed."""

from collections.abc import Sequence
from functools import cached_property
from itertools import chain

import numpy as np
import torch
from numpy.typing import DTypeLike
from torch import Tensor

from toushi.data.scratch import ScratchFile
from toushi.data.tokenizers.bpe import PAD


class Sequences:
    """Many sequences of ids, end to end. Call `extend` until all are in, and only then read."""

    def __init__(self) -> None:
        self._ids = ScratchArray(np.int32)
        self._lengths: list[np.ndarray] = []

    def extend(self, sequences: Sequence[Sequence[int]]) -> None:
        self._ids.extend(np.fromiter(chain.from_iterable(sequences), np.int32))
        self._lengths.append(np.fromiter(map(len, sequences), np.int32))

    @cached_property
    def ids(self) -> np.ndarray:
        return self._ids.as_array()

    @cached_property
    def lengths(self) -> np.ndarray:
        return np.concatenate(self._lengths)

    @cached_property
    def starts(self) -> np.ndarray:
        return np.cumsum(self.lengths, dtype=np.int64) - self.lengths

    def pad_rows(self, rows: np.ndarray, filler: int = PAD) -> Tensor:
        """Return these sequences as (rows, longest), padded on the right."""
        lengths = self.lengths[rows, None]
        steps = np.arange(lengths.max())
        ids = self.ids.take(self.starts[rows, None] + steps, mode="clip")
        return torch.from_numpy(np.where(steps < lengths, ids, filler)).long()


def pad(sequences: Sequence[Sequence[int]], filler: int = PAD) -> Tensor:
    longest = max(map(len, sequences))
    return torch.tensor([[*ids, *[filler] * (longest - len(ids))] for ids in sequences])


class ScratchArray:
    """An array in a temporary file. Call `extend` until all is in, and then `as_array`."""

    def __init__(self, dtype: DTypeLike) -> None:
        self.dtype = dtype
        self._scratch = ScratchFile()

    def extend(self, values: np.ndarray) -> None:
        self._scratch.append(values.astype(self.dtype, copy=False).tobytes())

    def as_array(self) -> np.ndarray:
        """Return all the values, in one dimension."""
        return np.asarray(np.memmap(self._scratch.file, self.dtype, "r"))
