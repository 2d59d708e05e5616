"""Cut the word-for-word drafts into the tokens that the search should cover."""

from collections.abc import Sequence
from itertools import chain, islice

import numpy as np
import torch

from toushi.decoding.coverage import Drafts
from toushi.tasks.translate.pipeline.lexicon import IS_UNSPACED, Lexicon
from toushi.tasks.translate.pipeline.slots import MATCH, remove_terms
from toushi.tasks.translate.preprocessor import Preprocessor

Draft = list[list[int]]  # the pieces of each word


def encode_drafts(
    sources: Sequence[str], lexicon: Lexicon, preprocessor: Preprocessor
) -> list[Draft]:
    drafts = [lexicon.draft_words(remove_terms(text.partition(MATCH)[0])) for text in sources]
    words = [*chain.from_iterable(drafts)]
    # The tokenizer puts a space before each text, which a Chinese word does not have. So such a
    # word gets a NUL in front, which merges with nothing, and those two pieces are dropped.
    texts = [f"\0{word}" if IS_UNSPACED.match(word) else word for word in words]
    encoded = zip(texts, preprocessor.tokenizer.encode_targets(texts), strict=True)
    pieces = (ids[2:] if text.startswith("\0") else ids for text, ids in encoded)
    return [[*islice(pieces, len(draft))] for draft in drafts]


def stack_drafts(
    drafts: Sequence[Draft], expected: np.ndarray, preprocessor: Preprocessor
) -> Drafts:
    """`expected` has the length that each output should have."""
    longest = max(sum(map(len, draft)) for draft in drafts)
    pieces = np.full((len(drafts), max(longest, 1)), preprocessor.tokenizer.pad)
    starts = np.ones(pieces.shape, bool)
    for row, draft in enumerate(drafts):
        flat = [*chain.from_iterable(draft)]
        pieces[row, : len(flat)] = flat
        starts[row, : len(flat)] = [place == 0 for word in draft for place in range(len(word))]
    tokens = preprocessor.vocabulary.from_pieces(torch.from_numpy(pieces)).numpy()
    return Drafts(tokens, starts, preprocessor.piece_importances, expected)
