"""Tagged sentences as ids, in batches for training."""

from collections.abc import Iterable, Sequence

import numpy as np
import torch

from toushi.data.batching import Batch, Examples
from toushi.data.sampling import Stream
from toushi.data.tokenizers.pretrained import WordPieces
from toushi.errors import InputError
from toushi.tasks.tag.conll import Sentence
from toushi.tasks.tag.word_features import PADDING, UNKNOWN, WordFeatures

WordTokenizer = WordFeatures | WordPieces

FEATURE_DROPOUT = 0.2  # made unknown in training, so that the model relies on no single one
NO_TAG = -1  # there is nothing to learn at this position


def make_examples(
    data: Stream[Sentence], tokenizer: WordTokenizer, known_tags: Sequence[str], limit: int
) -> Examples:
    ids, tags, lengths = _encode_sentences(data, tokenizer, known_tags, limit)
    starts = lengths.cumsum() - lengths
    if (tags == NO_TAG).all():
        raise InputError(
            "no-known-tags",
            "{data} has none of the training data's tags. Check --columns.",
            data=data.name,
        )

    def batch(rows: np.ndarray, generator: np.random.Generator | None) -> Batch:
        steps = np.arange(lengths[rows].max())
        is_word = steps < lengths[rows, None]
        places = np.where(is_word, starts[rows, None] + steps, 0)
        given = ids[places]
        if generator is not None and isinstance(tokenizer, WordFeatures):
            given[generator.random(given.shape) < FEATURE_DROPOUT] = UNKNOWN
        given[~is_word] = PADDING
        real = np.flatnonzero(is_word & (tags[places] != NO_TAG))
        gold = tags[places].flat[real]
        return tuple(torch.from_numpy(array).long() for array in (given, real, gold))

    return Examples(lengths, batch)


def _encode_sentences(
    data: Iterable[Sentence], tokenizer: WordTokenizer, known_tags: Sequence[str], limit: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return all examples' ids end to end, the tag at each position, and their lengths."""
    numbers = {tag: number for number, tag in enumerate(known_tags)}
    all_ids = []
    all_tags = []
    for words, tags in data:
        for start in range(0, len(words), limit):  # a long sentence is several
            part = slice(start, start + limit)
            ids, firsts = tokenizer.encode_words(words[part])
            gold = np.full(len(ids), NO_TAG, np.int32)
            gold[firsts] = [numbers.get(tag, NO_TAG) for tag in tags[part]]
            all_ids.append(ids)
            all_tags.append(gold)
    lengths = np.array([len(ids) for ids in all_ids])
    return np.concatenate(all_ids), np.concatenate(all_tags), lengths
