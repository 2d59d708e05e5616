"""From a text to the ids that a classifier reads, by our grams or by an imported model's pieces."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from toushi.data.tokenizers.pretrained import WordPieces
from toushi.tasks.classify.grams import UNKNOWN, Grams, words_of

Tokenizer = Grams | WordPieces


class Reading(NamedTuple):
    ids: np.ndarray  # (words, grams) or (pieces,); empty if the text is
    words: list[str]  # a name for each position
    is_cut: bool

    @property
    def is_foreign(self) -> bool:
        """None of its words has a known gram."""
        rows = [row for row, word in zip(self.ids, self.words, strict=True) if word.isalpha()]
        return self.ids.ndim == 2 and bool(rows) and np.max(rows) <= UNKNOWN


def read(tokenizer: Tokenizer, text: str, limit: int) -> Reading:
    if isinstance(tokenizer, Grams):
        words = words_of(text, limit + 1)
        return Reading(tokenizer.ids(words[:limit]), words[:limit], len(words) > limit)
    start = text[: 100 * limit]  # a book need not be tokenised for the sake of its first page
    (pieces,) = tokenizer.encode([start])
    ids = tokenizer.framed(pieces[:limit]) if text.strip() else []
    names = [tokenizer.pieces[index] for index in ids]
    return Reading(np.array(ids, np.int32), names, len(pieces) > limit or start != text)


def padded(texts: Sequence[np.ndarray]) -> Tensor:
    return pad_sequence([torch.from_numpy(ids) for ids in texts], batch_first=True).long()


def without_each_word(
    tokenizer: Tokenizer, reading: Reading, most: int
) -> list[tuple[str, np.ndarray]]:
    """Each word, with the ids of the text that lacks it. A long text goes by `most` stretches."""
    words = reading.words
    if isinstance(tokenizer, Grams):
        starts, end = [*range(len(words))], len(words)
    else:  # [CLS] and [SEP] stay
        end = len(words) - 1
        starts = [n for n in range(1, end) if n == 1 or not words[n].startswith("##")]
    starts = starts[:: -(-len(starts) // most) or 1]
    found = []
    for start, stop in zip(starts, [*starts[1:], end], strict=False):
        if isinstance(tokenizer, Grams):
            ids = tokenizer.ids(words[:start] + words[stop:] or [" "])
        else:
            ids = np.delete(reading.ids, slice(start, stop))
        found.append((" ".join(words[start:stop]).replace(" ##", ""), ids))
    return found
