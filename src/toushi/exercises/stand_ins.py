"""Right pieces, from torch and `toushi.nn`, to take the place of a student's that have not passed.

They accept more than the skeleton asks for, since a student's own may: further arguments such as a
dropout, and masks with more or fewer axes.
"""

from collections.abc import Collection
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from toushi import nn
from toushi.exercises.pieces import causal_mask, positional_encoding, split_heads

MAY_RETURN_WEIGHTS = ("attention", "MultiHeadAttention")


def make_stand_ins(returning_weights: Collection[str]) -> dict[str, Any]:
    """Return a stand-in for each piece that others use. Those that are named return a pair."""
    return {
        "attention": partial(_attend, "attention" in returning_weights),
        "causal_mask": lambda length, *_, **__: causal_mask.formula((), length),
        "split_heads": partial(split_heads.formula, ()),
        "layer_norm": lambda x, weight, bias, eps=1e-5: F.layer_norm(
            x, x.shape[-1:], weight, bias, eps
        ),
        "padding_mask": lambda ids, *_, **__: nn.padding_mask(ids),
        "positional_encoding": lambda length, d_model, *_, **__: positional_encoding.formula(
            (), length, d_model
        ),
        "MultiHeadAttention": (
            _AttentionWithWeights if "MultiHeadAttention" in returning_weights else _Attention
        ),
        "FeedForward": _FeedForward,
        "EncoderLayer": _EncoderLayer,
        "DecoderLayer": _DecoderLayer,
    }


def _attend(
    with_weights: bool,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None = None,
    *_: Any,
    **__: Any,
) -> Any:
    scores = query @ key.mT / query.size(-1) ** 0.5
    weights = (scores if mask is None else scores.where(mask.bool(), -1e9)).softmax(-1)
    return (weights @ value, weights) if with_weights else weights @ value


def _with_three_axes(mask: Tensor | None) -> Tensor | None:
    if mask is None:
        return None
    return (mask[:, 0] if mask.dim() == 4 else mask[None] if mask.dim() == 2 else mask).bool()


class _Attention(torch.nn.Module):
    def __init__(self, d_model: int, n_heads: int, *_: Any, **__: Any) -> None:
        super().__init__()
        self.inner = nn.MultiHeadAttention(d_model, n_heads)

    def forward(self, query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None = None) -> Any:
        return self.inner(query, key, value, _with_three_axes(mask))


class _AttentionWithWeights(_Attention):
    def forward(self, query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None = None) -> Any:
        return super().forward(query, key, value, mask), torch.empty(0)


class _FeedForward(nn.FeedForward):
    def __init__(self, d_model: int, d_ff: int, *_: Any, **__: Any) -> None:
        super().__init__(d_model, d_ff)


class _EncoderLayer(torch.nn.Module):
    def __init__(self, d_model: int, n_heads: int, d_ff: int, *_: Any, **__: Any) -> None:
        super().__init__()
        self.inner = nn.EncoderLayer(d_model, n_heads, d_ff)

    def forward(self, x: Tensor, mask: Tensor | None = None) -> Tensor:
        return self.inner(x, _with_three_axes(mask))


class _DecoderLayer(torch.nn.Module):
    def __init__(self, d_model: int, n_heads: int, d_ff: int, *_: Any, **__: Any) -> None:
        super().__init__()
        self.inner = nn.DecoderLayer(d_model, n_heads, d_ff)

    def forward(
        self,
        x: Tensor,
        memory: Tensor,
        mask: Tensor | None = None,
        memory_mask: Tensor | None = None,
    ) -> Tensor:
        return self.inner(x, memory, _with_three_axes(mask), _with_three_axes(memory_mask))
