"""attention(query, key, value, mask=None)"""

from typing import Any

import torch
from torch import Tensor

from toushi.exercises.probes.calling import Inputs, Probe, make_numbers
from toushi.exercises.probes.formulas import Slips, compare_gradients, compare_with_formula
from toushi.messages import Message

UNSCALED = Message(
    "homework-unscaled",
    "No scaling: the scores are not divided by sqrt(d_k), where d_k is the width of one head.",
)
DIVIDED_BY_WIDTH = Message(
    "homework-divided-by-width",
    "Wrong scaling: the scores are divided by d_k, and not by sqrt(d_k).",
)
MULTIPLIED = Message(
    "homework-multiplied", "Wrong scaling: the scores are multiplied by sqrt(d_k). Divide them."
)
SCALED_BY_MODEL = Message(
    "homework-scaled-by-model",
    "Wrong scaling: the scores are divided by sqrt(d_model). Divide them by sqrt(d_k), where d_k "
    "is the width of one head.",
)
SCALED_BY_LENGTH = Message(
    "homework-scaled-by-length",
    "Wrong scaling: the scores are divided by the square root of the number of keys. d_k is the "
    "size of the query's last axis.",
)
SOFTMAX_AXES = {
    Message(
        "homework-softmax-axis",
        "The softmax is on the wrong axis, dim={axis}. Each query's weights must sum to 1 over "
        "the keys, which are the last axis: dim=-1.",
        axis=axis,
    ): axis
    for axis in (-2, 1, 0)
}
NO_SOFTMAX = Message(
    "homework-no-softmax", "The softmax is missing: the scores themselves weigh the values."
)
MASK_INVERTED = Message(
    "homework-mask-inverted",
    "The mask is inverted. True means that a key may be seen, and False that it is hidden.",
)
MASK_IGNORED = Message(
    "homework-mask-ignored",
    "The mask has no effect. If you use masked_fill, keep its result: it returns a new tensor.",
)
MASKED_TO_ZERO = Message(
    "homework-masked-to-zero",
    "Hidden scores are set to about 0, and the softmax still gives them weight. Set them to -inf.",
)
MASKED_LATE = Message(
    "homework-masked-late",
    "The mask is applied after the softmax, so the weights no longer sum to 1. Apply it to the "
    "scores.",
)
SLIPS = (
    UNSCALED, DIVIDED_BY_WIDTH, MULTIPLIED, SCALED_BY_MODEL, SCALED_BY_LENGTH, *SOFTMAX_AXES,
    NO_SOFTMAX, MASK_INVERTED, MASK_IGNORED, MASKED_TO_ZERO, MASKED_LATE,
)  # fmt: skip


def formula(
    slips: Slips, query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None = None
) -> Tensor:
    _, n_heads, n_keys, d_k = key.shape
    divisors = {
        UNSCALED: 1,
        DIVIDED_BY_WIDTH: d_k,
        MULTIPLIED: d_k**-0.5,
        SCALED_BY_MODEL: (n_heads * d_k) ** 0.5,
        SCALED_BY_LENGTH: n_keys**0.5,
    }
    scores = query @ key.mT / next((divisors[x] for x in slips if x in divisors), d_k**0.5)
    hidden = torch.tensor(False)
    if mask is not None and MASK_IGNORED not in slips:
        hidden = mask if MASK_INVERTED in slips else ~mask
    if MASKED_LATE not in slips:
        scores = scores.masked_fill(hidden, 0 if MASKED_TO_ZERO in slips else -1e9)
    axis = next((SOFTMAX_AXES[x] for x in slips if x in SOFTMAX_AXES), -1)
    weights = scores if NO_SOFTMAX in slips else scores.softmax(axis)
    return (weights.masked_fill(hidden, 0) if MASKED_LATE in slips else weights) @ value


def make_mask(batch: int, n_queries: int, n_keys: int) -> Tensor:
    """Return a mask in which each query sees a key and misses one. Neighbouring rows differ."""
    rows = torch.arange(batch)[:, None, None] + torch.arange(n_queries)[:, None]
    return (rows + torch.arange(n_keys)) % n_keys != n_keys - 1


def check(piece: Any, names: dict[str, Any]) -> None:
    smallest = {
        "query": torch.tensor([[[[1.0, 0.0]]]]),
        "key": torch.tensor([[[[2.0, 0.0], [0.0, 2.0]]]]),
        "value": torch.tensor([[[[10.0, 0.0], [0.0, 10.0]]]]),
    }
    cases = [
        smallest,
        smallest | {"mask": make_mask(1, 1, 2)[None]},
        _make_case(1, 1, 2, 3, 2),
        _make_case(1, 1, 2, 2, 3) | {"mask": make_mask(1, 2, 2)[None]},
        _make_case(2, 2, 2, 2, 2),
        _make_case(2, 3, 4, 5, 6) | {"mask": make_mask(2, 1, 5)[:, None]},
        _make_case(2, 3, 4, 5, 6) | {"mask": make_mask(2, 4, 5)[:, None]},
    ]
    compare_with_formula(Probe(piece), formula, SLIPS, cases)
    compare_gradients(Probe(piece), formula, cases[2])


def _make_case(batch: int, n_heads: int, n_queries: int, n_keys: int, d_k: int) -> Inputs:
    return {
        "query": make_numbers(batch, n_heads, n_queries, d_k),
        "key": make_numbers(batch, n_heads, n_keys, d_k),
        "value": make_numbers(batch, n_heads, n_keys, d_k),
    }
