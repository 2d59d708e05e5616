"""Watch the tensor operations of one call, for what they tell of the model's masks."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from toushi.messages import Message

_COMPARISONS = {"eq", "ne", "gt", "not_equal"}
_TAKING_A_MASK = {
    "masked_fill", "where", "add", "iadd", "mul", "scaled_dot_product_attention",
    "multi_head_attention_forward",
}  # fmt: skip


class Operations(TorchFunctionMode):
    def __init__(self, ids: Sequence[Tensor], length: int) -> None:
        super().__init__()
        self.ids = ids
        self.length = length  # of the last side
        self.compared_with: list[int] = []  # what `ids == 0` and its like compare the ids with
        self.compares_the_source = False
        self.hides_future = False
        self.vocab_sizes: list[int] = []  # the rows of each table that the ids are looked up in
        self.wide_mask = ""  # describes the first mask that has too many dimensions

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = getattr(func, "__name__", "").strip("_")
        if (
            name in _COMPARISONS
            and self._is_ids(args[0])
            and torch.as_tensor(args[-1]).numel() == 1
        ):
            self.compared_with.append(int(args[-1]))
            self.compares_the_source |= has_same_values(args[0], self.ids[0])
        if name == "embedding" and self._is_ids(args[0]):
            self.vocab_sizes.append(len(args[1]))
        elif name == "getitem" and self._is_ids(args[1]):
            self.vocab_sizes.append(len(args[0]))
        keywords = kwargs or {}
        self.hides_future |= name in ("tril", "triu") or keywords.get("is_causal") is True
        if name in _TAKING_A_MASK:
            self.hides_future |= any(map(self._is_triangular, [*args, *keywords.values()]))
        if not self.wide_mask and (found := _find_scores_and_mask(name, args, keywords)):
            scores, mask = found
            if mask.dim() > scores.dim():
                self.wide_mask = Message(
                    "doctor-wide-mask",
                    "A mask of shape {shape} has more dimensions than the {count} of the scores.",
                    shape=tuple(mask.shape),
                    count=scores.dim(),
                )
        return func(*args, **keywords)

    def _is_triangular(self, x: Any) -> bool:
        if not isinstance(x, Tensor) or x.requires_grad or x.shape[-2:] != (self.length,) * 2:
            return False
        return len(x.unique()) == 2 and not x[..., 0, -1].equal(x[..., -1, 0])

    def _is_ids(self, x: Any) -> bool:
        is_integer = isinstance(x, Tensor) and x.dtype == torch.long
        return is_integer and any(has_same_values(x, side) for side in self.ids)


def has_same_values(a: Tensor, b: Tensor) -> bool:
    """Whether one is the other in another shape, order or precision."""
    if a.numel() != b.numel() or a.is_floating_point() != b.is_floating_point():
        return False
    return a.flatten().sort().values.equal(b.to(a.dtype).flatten().sort().values)


def _find_scores_and_mask(name: str, args: Any, kwargs: Any) -> tuple[Tensor, Tensor] | None:
    """Return the scores and the mask, if this operation may be the one that applies a mask."""
    if name == "scaled_dot_product_attention":
        # The fused kernel hides its scores, but the queries have as many dimensions.
        args = (args[0], *args[3:4], kwargs.get("attn_mask"))
    elif name not in ("masked_fill", "where", "add", "iadd"):
        return None
    tensors = [x for x in args if isinstance(x, Tensor)]
    scores = next((x for x in tensors if x.requires_grad and x.dim() >= 3), None)
    mask = next((x for x in tensors if not x.requires_grad), None)
    return None if scores is None or mask is None else (scores, mask)
