"""Attention: every position gathers information from the positions that matter to it.

A query says what a position is looking for, a key says what a position has to offer, and a
value is what it hands over when it is chosen.
"""

import math
from functools import partial

from torch import Tensor

from toushi.kernels.attention import fast_attention
from toushi.kernels.dropout import dropout as drop
from toushi.nn.cache import KeysAndValues, KeyValueCache
from toushi.nn.masks import broadcast_mask
from toushi.nn.module import Hook, Observable, linear, no_hook
from toushi.nn.positions import RelativePositions, RotaryPositions


def scaled_dot_product_attention(
    query: Tensor,  # (batch, heads, queries, d_k); all three may leave out `heads`
    key: Tensor,  # (batch, heads, keys, d_k)
    value: Tensor,  # (batch, heads, keys, d_v)
    mask: Tensor | None = None,  # (batch, queries, keys), True where attention is allowed
    dropout: float = 0.0,
    observe: Hook = no_hook,  # shows a value to `toushi.record`; read past it
    bias: Tensor | None = None,  # (1, heads, queries, keys)
) -> Tensor:
    """Attention(Q, K, V) = softmax(Q Kᵀ / √d_k) V, of shape (batch, heads, queries, d_v)."""
    # A dot product of d_k unit-variance terms has variance d_k. Unscaled, the softmax
    # saturates and its gradient vanishes.
    d_k = query.size(-1)
    scores = query @ key.mT / math.sqrt(d_k)  # (batch, heads, queries, keys)
    if bias is not None:  # only with relative positions; the 2017 model has none
        scores = scores + bias
    scores = observe("scores", scores)
    weights = masked_softmax(scores, broadcast_mask(mask, query, key))
    weights = observe("weights", weights)
    return drop(weights, dropout) @ value


def masked_softmax(scores: Tensor, mask: Tensor | None) -> Tensor:
    """Turn each row of scores into weights that sum to 1 and are 0 wherever the mask forbids."""
    if mask is None:
        return scores.softmax(-1)
    # exp(-inf) = 0 removes a key. But a row of nothing else would give 0 / 0, so a query
    # that may look at nothing keeps its scores, and its weights are zeroed afterwards.
    has_keys = mask.any(-1, keepdim=True)
    return scores.masked_fill(~mask & has_keys, -math.inf).softmax(-1) * has_keys


def split_heads(x: Tensor, n_heads: int) -> Tensor:
    """(batch, length, width) -> (batch, heads, length, width / heads)."""
    return x.unflatten(-1, (n_heads, -1)).transpose(1, 2)


def merge_heads(x: Tensor) -> Tensor:
    """(batch, heads, length, width / heads) -> (batch, length, width)."""
    return x.transpose(1, 2).flatten(2)


def repeat_heads(x: Tensor, n_heads: int) -> Tensor:
    """(batch, kv_heads, length, d_k) -> (batch, heads, length, d_k): a copy for each head."""
    group = n_heads // x.size(1)
    return x if group == 1 else x.repeat_interleave(group, dim=1)


class MultiHeadAttention(Observable):
    """MultiHead(Q, K, V) = Concat(head_1, ..., head_h) W_O, head_i = Attention(Q W_i, K W_i, ...).

    One softmax gives one weighted average. Several narrow heads cost the same as one wide one,
    and let a word look at its subject, its object and its neighbour at the same time.

    With fewer `kv_heads`, a group of heads shares its keys and values (Ainslie et al., 2023). Each
    head still asks its own question, and the cache that every new token must read is smaller.
    """

    observed = ("query", "key", "value", "mask", "scores", "weights", "heads", "output")

    def __init__(
        self,
        d_model: int,
        n_heads: int,
        dropout: float = 0.0,
        *,
        bias: bool = True,
        rotary: bool = False,
        rotary_base: float = 10000.0,
        relative: RelativePositions | None = None,
        kv_heads: int | None = None,
        d_k: int | None = None,  # a head's width; left out, d_model / n_heads
    ) -> None:
        super().__init__()
        kv_heads = kv_heads or n_heads
        if n_heads < 1 or (d_k is None and d_model % n_heads):
            raise ValueError(f"d_model={d_model} cannot be split evenly into n_heads={n_heads}")
        if n_heads % kv_heads:
            raise ValueError(f"n_heads={n_heads} cannot form kv_heads={kv_heads} equal groups")
        d_k = d_k or d_model // n_heads
        self.n_heads = n_heads
        self.kv_heads = kv_heads
        self.dropout = dropout
        # Each projection serves all the heads: its output is cut into one slice per head.
        self.query = linear(d_model, n_heads * d_k, bias)
        self.key = linear(d_model, kv_heads * d_k, bias)
        self.value = linear(d_model, kv_heads * d_k, bias)
        self.output = linear(n_heads * d_k, d_model, bias)
        self.rotary = RotaryPositions(d_k, rotary_base) if rotary else None
        self.relative = relative

    def forward(
        self,
        query: Tensor,  # (batch, queries, width)
        key: Tensor | None = None,  # (batch, keys, width); left out, `query` attends to itself
        value: Tensor | None = None,  # (batch, keys, width); left out, the same as `key`
        mask: Tensor | None = None,  # (batch, queries, keys)
        cache: KeyValueCache | None = None,
    ) -> Tensor:
        """Return (batch, queries, width)."""
        key = query if key is None else key
        value = key if value is None else value
        start = 0 if cache is None else cache.length(self)  # the position of the first new token

        q = self.rotate(split_heads(self.query(query), self.n_heads), start)
        project = partial(self.project_keys_and_values, key, value, start)
        k, v = project() if cache is None else cache.fetch(self, project, grows=key is query)

        heads = self.observe("heads", self.attend(q, k, v, mask))  # (batch, heads, queries, d_k)
        return self.observe("output", self.output(merge_heads(heads)))

    def project_keys_and_values(self, key: Tensor, value: Tensor, start: int) -> KeysAndValues:
        """Return keys and values in heads. `start` is the first key's position, for rotation."""
        k = split_heads(self.key(key), self.kv_heads)  # (batch, kv_heads, keys, d_k)
        v = split_heads(self.value(value), self.kv_heads)
        return self.rotate(k, start), v

    def rotate(self, x: Tensor, start: int) -> Tensor:
        """Apply rotary positions, if the model has them. The 2017 model does not."""
        return x if self.rotary is None else self.rotary(x, start)

    def attend(self, q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None) -> Tensor:
        """Run the formula if someone is watching, or else a kernel that gives the same result."""
        dropout = self.dropout if self.training else 0.0
        bias = None if self.relative is None else self.relative(q.size(-2), k.size(-2))
        if not self.is_watched:  # the kernel is faster, but keeps no scores or weights to look at
            return fast_attention(q, k, v, broadcast_mask(mask, q, k), dropout, bias)

        q = self.observe("query", q)
        k = repeat_heads(self.observe("key", k), self.n_heads)
        v = repeat_heads(self.observe("value", v), self.n_heads)
        if mask is not None:
            mask = self.observe("mask", mask)
        return scaled_dot_product_attention(q, k, v, mask, dropout, self.observe, bias)
