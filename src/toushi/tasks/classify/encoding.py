"""From a text to the ids that a classifier reads, by our grams or by an imported model's pieces."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from toushi.data.tokenizers.pretrained import WordPieces
from toushi.tasks.classify.grams import UNKNOWN, Grams, words_of

TextTokenizer = Grams | WordPieces


class EncodedText(NamedTuple):
    ids: np.ndarray  # (words, grams) or (pieces,); empty if the text is
    words: list[str]  # a name for each position
    is_cut: bool

    @property
    def is_all_unknown(self) -> bool:
        """Whether none of the text's words has a known gram."""
        rows = [row for row, word in zip(self.ids, self.words, strict=True) if word.isalpha()]
        return self.ids.ndim == 2 and bool(rows) and np.max(rows) <= UNKNOWN


def encode_text(tokenizer: TextTokenizer, text: str, limit: int) -> EncodedText:
    if isinstance(tokenizer, Grams):
        words = words_of(text, limit + 1)
        return EncodedText(tokenizer.ids(words[:limit]), words[:limit], len(words) > limit)
    start = text[: 100 * limit]  # a book need not be tokenised for the sake of its first page
    (pieces,) = tokenizer.encode([start])
    ids = tokenizer.add_start_and_end(pieces[:limit]) if text.strip() else []
    names = [tokenizer.pieces[index] for index in ids]
    return EncodedText(np.array(ids, np.int32), names, len(pieces) > limit or start != text)


def pad_texts(texts: Sequence[np.ndarray]) -> Tensor:
    return pad_sequence([torch.from_numpy(ids) for ids in texts], batch_first=True).long()


def omit_each_word(
    tokenizer: TextTokenizer, encoded: EncodedText, max_stretches: int
) -> list[tuple[str, np.ndarray]]:
    """Return each word with the ids of the text without it. A long text loses whole stretches."""
    words = encoded.words
    if isinstance(tokenizer, Grams):
        end = len(words)
        starts = list(range(end))
    else:  # [CLS] and [SEP] stay
        end = len(words) - 1
        starts = [n for n in range(1, end) if n == 1 or not words[n].startswith("##")]
    words_per_stretch = max(math.ceil(len(starts) / max_stretches), 1)
    starts = starts[::words_per_stretch]
    found = []
    for start, stop in zip(starts, [*starts[1:], end], strict=False):
        if isinstance(tokenizer, Grams):
            ids = tokenizer.ids(words[:start] + words[stop:] or [" "])
        else:
            ids = np.delete(encoded.ids, slice(start, stop))
        found.append((" ".join(words[start:stop]).replace(" ##", ""), ids))
    return found
