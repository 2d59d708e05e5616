"""Masks in each of the usual styles, for a model whose file does not make them."""

import math
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from itertools import product
from typing import Any

import torch
from torch import Tensor

# Each is given where attention is allowed.
_FORMS: tuple[Callable[[Tensor], Tensor], ...] = (
    lambda allowed: allowed,
    lambda allowed: ~allowed,
    lambda allowed: allowed.float(),
    lambda allowed: torch.where(allowed, 0.0, -math.inf),
)


def list_usual_masks(
    roles: Mapping[str, str], pad_id: int | None, sequence_first: bool
) -> Iterator[Callable[..., dict[str, Any]]]:
    """Yield a function of the ids for each style. A role is "source", "target" or "future"."""

    def make_masks(dimensions: int, form: Callable[[Tensor], Tensor], *ids: Tensor) -> Any:
        rows = [side.T if sequence_first else side for side in ids]
        return {
            name: form(_find_allowed(role, rows, pad_id, dimensions))
            for name, role in roles.items()
        }

    for form, dimensions in product(_FORMS, (4, 3, 2)):
        yield partial(make_masks, dimensions, form)


def _find_allowed(role: str, sides: list[Tensor], pad_id: int | None, dimensions: int) -> Tensor:
    ids = sides[0 if role == "source" else -1]
    rows, length = ids.shape
    if role == "future":
        earlier = torch.ones(length, length, dtype=torch.bool, device=ids.device).tril()
        return earlier.repeat(*(rows, 1)[: dimensions - 2], 1, 1)
    real = ids != (-1 if pad_id is None else pad_id)
    return real.reshape(rows, *(1, 1)[: dimensions - 2], length)
