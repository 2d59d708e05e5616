"""MultiHeadAttention(d_model, n_heads), which is called with (query, key, value, mask=None)"""

from functools import partial
from typing import Any

from torch import Tensor

from toushi.exercises.pieces import attention, split_heads
from toushi.exercises.pieces.attention import make_mask
from toushi.exercises.probes.calling import Inputs, make_numbers
from toushi.exercises.probes.formulas import Slips, compare_with_formula, find_gradients
from toushi.exercises.probes.weights import (
    ATTENTION_WEIGHTS,
    D_MODEL,
    N_HEADS,
    UNREGISTERED,
    ModuleProbe,
)
from toushi.messages import Message, join_lines

WEIGHT = 0.25

MERGED_BY_RESHAPE = Message(
    "homework-merged-by-reshape",
    "The heads are merged without a transpose, which mixes the positions. Swap the axes back to "
    "(batch, length, heads, d_k) before you reshape.",
)
ONE_HEAD = Message(
    "homework-one-head", "The vectors are not split into heads: it works as one wide head."
)
MASK_WITHOUT_HEADS = Message(
    "homework-mask-without-heads",
    "The mask has no axis for the heads, so each sentence's mask goes to one head. Add that axis "
    "with mask.unsqueeze(1).",
)
VALUES_FROM_KEY = Message(
    "homework-values-from-key", "The values are made from key. Make them from the argument value."
)
SLIPS = (
    *attention.SLIPS, split_heads.RESHAPED_ONLY, split_heads.AXES_NOT_SWAPPED, MERGED_BY_RESHAPE,
    ONE_HEAD, MASK_WITHOUT_HEADS, VALUES_FROM_KEY,
)  # fmt: skip


def formula(
    n_heads: int,
    slips: Slips,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None = None,
) -> Tensor:
    """Return the result of a module whose matrices hold nothing but WEIGHT."""
    n_heads = 1 if ONE_HEAD in slips else n_heads
    sources = query, key, key if VALUES_FROM_KEY in slips else value
    q, k, v = (split_heads.formula(slips, _project(x), n_heads) for x in sources)
    if mask is not None and MASK_WITHOUT_HEADS not in slips:
        mask = mask.unsqueeze(1)
    heads = attention.formula(slips, q, k, v, mask)
    heads = heads if MERGED_BY_RESHAPE in slips else heads.transpose(1, 2)
    return _project(heads.reshape(len(query), -1, query.size(-1)))


def _project(x: Tensor) -> Tensor:
    return WEIGHT * x.sum(-1, keepdim=True).expand_as(x)


def check(piece: Any, names: dict[str, Any]) -> None:
    probe = ModuleProbe(piece, d_model=D_MODEL, n_heads=N_HEADS)
    probe.check_basics(_make_case(1, 2, 2), (1, 2, D_MODEL))
    probe.refuse_norm(_make_case(1, 1, 1))
    _check_projections(probe)
    cases = [
        _make_case(1, 1, 2),
        _make_case(1, 2, 2),
        _make_case(1, 1, 2) | {"mask": make_mask(1, 1, 2)},
        _make_case(1, 2, 2) | {"mask": make_mask(1, 2, 2)},
        _make_case(2, 2, 2) | {"mask": make_mask(2, 1, 2)},
        _make_case(1, 3, 3),
        _make_case(3, 4, 5) | {"mask": make_mask(3, 1, 5)},
        _make_case(3, 4, 5) | {"mask": make_mask(1, 4, 5)},
        _make_case(3, 4, 5) | {"mask": make_mask(3, 4, 5)},
    ]
    probe.fill_matrices(WEIGHT)
    compare_with_formula(probe, partial(formula, N_HEADS), SLIPS, cases)
    other = ModuleProbe(piece, d_model=15, n_heads=3)
    other.fill_matrices(WEIGHT)
    compare_with_formula(other, partial(formula, 3), SLIPS, [_make_case(2, 4, 6, 15)])


def _check_projections(probe: ModuleProbe) -> None:
    """Equal weights would not show that one matrix serves twice, or that a head is dropped."""
    inputs = _make_case(2, 3, 3)
    gradients = find_gradients(probe, inputs, probe.matrices)
    count = sum(int(gradient.count_nonzero()) for gradient in gradients)
    if count < ATTENTION_WEIGHTS:
        cause = Message(
            "homework-too-few-projections",
            "It needs four projections of d_model by d_model: for the query, the key, the value "
            "and the output. That is {needed} weights, but only {count} get a gradient.",
            needed=ATTENTION_WEIGHTS,
            count=count,
        )
        raise probe.fault(join_lines([cause, UNREGISTERED]), inputs)


def _make_case(batch: int, n_queries: int, n_keys: int, d_model: int = D_MODEL) -> Inputs:
    return {
        "query": make_numbers(batch, n_queries, d_model),
        "key": make_numbers(batch, n_keys, d_model),
        "value": make_numbers(batch, n_keys, d_model),
    }
