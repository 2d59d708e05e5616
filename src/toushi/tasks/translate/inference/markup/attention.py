"""Read from the model's cross-attention which source token each target token translates."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import torch

from toushi.data.batching import group_by_length
from toushi.data.sequences import pad
from toushi.hooks import copy_sharing_weights, record
from toushi.kernels.linear import fast_products
from toushi.models.outputs import device_of
from toushi.nn import Transformer, padding_mask
from toushi.tasks.translate.preprocessor import Preprocessor

TOKENS_AT_ONCE = 2048
SHARPNESS = 4  # the larger, the more a head counts for agreeing with the others


class Sentence(NamedTuple):
    """A source and its translation, both in the tokenizer's ids."""

    source: tuple[int, ...]
    target: tuple[int, ...]  # with no start or end token


# For each sentence, (target, source): how much each target token draws on each source token.
Attention = dict[Sentence, np.ndarray]


@torch.no_grad()
def read_attention(
    model: Transformer, preprocessor: Preprocessor, sentences: Iterable[Sentence]
) -> Attention:
    """The search keeps no attention weights, so the model reads each translation once more."""
    distinct = [*dict.fromkeys(sentences)]
    attention = {sentence: _make_diagonal(sentence) for sentence in distinct}
    limit = preprocessor.max_length
    readable = [x for x in distinct if len(x.source) <= limit and 0 < len(x.target) < limit]
    if not readable:
        return attention

    # Another thread may be using the model, so `record` gets a copy that shares its tensors.
    decoder = copy_sharing_weights(model.decoder)
    tokenizer = preprocessor.tokenizer
    device = device_of(model)
    lengths = np.array([(len(x.source), len(x.target)) for x in readable])
    for rows in group_by_length(lengths, TOKENS_AT_ONCE):
        batch = [readable[row] for row in rows]
        source = pad([x.source for x in batch], tokenizer.pad).to(device)
        target = pad(
            [(*tokenizer.lead_ids, tokenizer.start, *x.target) for x in batch], tokenizer.pad
        )
        target = preprocessor.vocabulary.from_pieces(target).to(device)
        mask = padding_mask(source, tokenizer.pad)
        with fast_products(), record(decoder, only=("cross_attention.weights",)) as seen:
            decoder(target, model.encoder(source, mask), None, mask)
        if not seen or any(x.dim() != 4 for x in seen.values()):  # a user has replaced it
            break
        weights = torch.cat([*seen.values()], 1).float().nan_to_num().cpu().numpy()
        weights = weights[:, :, len(tokenizer.lead_ids) :]
        for sentence, heads in zip(batch, weights, strict=True):
            unpadded = heads[:, : len(sentence.target) + 1, : len(sentence.source)]
            attention[sentence] += _combine_heads(unpadded)
    return attention


def _combine_heads(heads: np.ndarray) -> np.ndarray:
    """(heads of all layers, 1 + target, source) -> (target, source).

    Some heads look at a token's source word when they write the token, and others one step later,
    when they read it. Some never do. Which is which differs between models, so each head is tried
    at both steps, and counts as far as it agrees with the mean.
    """
    heads = heads.copy()
    heads[..., -1] = 0  # a head with nothing to look at rests on the end token
    writing, reading = heads[:, :-1], heads[:, 1:]
    views = np.concatenate([writing, reading])
    agreement = (views * writing.mean(0)).sum((1, 2))
    shares = (agreement / (agreement.max() + 1e-9)) ** SHARPNESS
    return np.tensordot(shares / (shares.sum() + 1e-9), views, 1)


def _make_diagonal(sentence: Sentence) -> np.ndarray:
    """Return a slight preference for the same relative place. It decides if nothing else does."""
    target, source = (np.linspace(0, 1, len(ids)) for ids in (sentence.target, sentence.source))
    return 1e-4 * np.exp(-20 * np.abs(target[:, None] - source))
