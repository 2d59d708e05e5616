"""A mask says which keys each query may look at.

It is boolean, of shape (batch, queries, keys), and True where attention is allowed. Batch or
queries may be 1, which means "the same for all". Combine masks with `&`.
"""

import torch
from torch import Tensor


def padding_mask(ids: Tensor, pad_id: int = 0) -> Tensor:
    """Hide the filler that makes a batch rectangular. (batch, keys) -> (batch, 1, keys)."""
    return (ids != pad_id).unsqueeze(1)


def causal_mask(length: int, past: int = 0, device: torch.device | None = None) -> Tensor:
    """Hide the future: a token sees itself and what came before. (1, length, past + length).

    Training shows the decoder the whole answer at once. Without this mask it learns to copy
    the next token from its input: a beautiful loss, and a model that cannot generate anything.

        length=3:  1 0 0      length=2, past=2:  1 1 1 0
                   1 1 0                         1 1 1 1
                   1 1 1
    """
    return torch.ones(1, length, past + length, dtype=torch.bool, device=device).tril(past)


def broadcast_mask(mask: Tensor | None, query: Tensor, key: Tensor) -> Tensor | None:
    """Check the mask, and give it an axis for the heads: it is the same for all of them."""
    if mask is None:
        return None
    check_mask(mask, batch=query.size(0), queries=query.size(-2), keys=key.size(-2))
    has_heads = query.dim() == 4
    return mask.unsqueeze(1) if has_heads else mask


def check_mask(mask: Tensor, batch: int, queries: int, keys: int) -> None:
    """Refuse a wrong mask. Broadcasting would often accept it and hide the wrong things."""
    shape = tuple(mask.shape)
    fits = len(shape) == 3 and shape[0] in (1, batch) and shape[1] in (1, queries)
    if not fits or shape[2] != keys or mask.dtype != torch.bool:
        raise ValueError(
            f"expected a boolean mask of shape (batch, queries, keys) = ({batch}, {queries}, "
            f"{keys}), with 1 allowed for batch or queries, and True where attention is allowed; "
            f"got {mask.dtype} of shape {shape}"
        )
