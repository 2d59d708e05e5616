"""padding_mask(ids)"""

from typing import Any

import torch
from torch import Tensor

from toushi.exercises.grades import END, PAD, START
from toushi.exercises.pieces.attention import MASK_INVERTED
from toushi.exercises.probes.calling import Probe
from toushi.exercises.probes.formulas import Slips, compare_with_formula
from toushi.messages import Message

HIDES_QUERIES = Message(
    "homework-hides-queries",
    "The new axis is in the wrong place. Padding is hidden as a key, and the keys are the last "
    "axis: (batch, 1, length).",
)
SLIPS = (MASK_INVERTED, HIDES_QUERIES)


def formula(slips: Slips, ids: Tensor) -> Tensor:
    allowed = ids.eq(PAD) if MASK_INVERTED in slips else ids.ne(PAD)
    return allowed.unsqueeze(2 if HIDES_QUERIES in slips else 1)


def check(piece: Any, names: dict[str, Any]) -> None:
    batches = [[[5, PAD]], [[START, 5, END]], [[5, 6, 7], [8, PAD, PAD]]]
    cases = [{"ids": torch.tensor(ids)} for ids in batches]
    compare_with_formula(Probe(piece), formula, SLIPS, cases)
