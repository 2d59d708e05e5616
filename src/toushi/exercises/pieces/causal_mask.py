"""causal_mask(length)"""

from typing import Any

import torch
from torch import Tensor

from toushi.exercises.pieces.attention import MASK_INVERTED
from toushi.exercises.probes.calling import Probe
from toushi.exercises.probes.formulas import Slips, compare_with_formula
from toushi.messages import Message

SEES_NEXT = Message(
    "homework-sees-next",
    "The causal mask is off by one: each position sees the next one, which is its answer.",
)
MISSES_ITSELF = Message(
    "homework-misses-itself",
    "The causal mask is off by one: a position must also see itself, so keep the diagonal.",
)
TRANSPOSED = Message(
    "homework-mask-transposed",
    "The causal mask is transposed, so time is inverted: each position sees the later ones. A row "
    "is a query and a column is a key, so keep the lower triangle.",
)
SEES_ALL = Message(
    "homework-sees-all",
    "Each position sees the whole future. A causal mask must hide the positions after it.",
)
SLIPS = (MASK_INVERTED, SEES_NEXT, MISSES_ITSELF, TRANSPOSED, SEES_ALL)


def formula(slips: Slips, length: int) -> Tensor:
    ahead = torch.arange(length) - torch.arange(length)[:, None]  # how far a key is after its query
    ahead = -ahead if TRANSPOSED in slips else ahead
    reaches = {SEES_NEXT: 1, MISSES_ITSELF: -1, SEES_ALL: length}
    allowed = ahead <= next((reaches[x] for x in slips if x in reaches), 0)
    return ~allowed if MASK_INVERTED in slips else allowed


def check(piece: Any, names: dict[str, Any]) -> None:
    cases = [{"length": length} for length in (1, 2, 3, 4, 30)]
    compare_with_formula(Probe(piece), formula, SLIPS, cases)
