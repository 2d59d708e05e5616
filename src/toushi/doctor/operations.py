"""Watch the tensor operations of one call, for what they tell of the model's masks."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

_COMPARISONS = {"eq", "ne", "gt", "not_equal"}
_HIDING_THE_FUTURE = {"tril", "triu", "masked_fill"}


class Operations(TorchFunctionMode):
    def __init__(self, ids: Sequence[Tensor]) -> None:
        super().__init__()
        self.ids = [side.flatten().sort().values for side in ids]
        self.compared_with: list[int] = []  # what `ids == 0` and its like compare the ids with
        self.makes_a_mask = False

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = getattr(func, "__name__", "").strip("_")
        if (
            name in _COMPARISONS
            and self._is_ids(args[0])
            and torch.as_tensor(args[-1]).numel() == 1
        ):
            self.compared_with.append(int(args[-1]))
        self.makes_a_mask |= name in _HIDING_THE_FUTURE
        return func(*args, **kwargs or {})

    def _is_ids(self, x: Any) -> bool:
        is_whole = isinstance(x, Tensor) and x.dtype == torch.long
        return is_whole and any(x.flatten().sort().values.equal(side) for side in self.ids)
