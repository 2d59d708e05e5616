"""split_heads(x, n_heads)"""

from typing import Any

import torch
from torch import Tensor

from toushi.exercises.probes.calling import Probe
from toushi.exercises.probes.formulas import Slips, compare_gradients, compare_with_formula
from toushi.messages import Message

RESHAPED_ONLY = Message(
    "homework-reshaped-only",
    "The heads are split without a transpose. A reshape straight to (batch, heads, length, d_k) "
    "mixes the positions. Reshape to (batch, length, heads, d_k), and then swap the middle axes.",
)
AXES_NOT_SWAPPED = Message(
    "homework-axes-not-swapped",
    "The heads are split without a transpose, so the axes are still (batch, length, heads, d_k). "
    "Swap the middle two.",
)
INTERLEAVED = Message(
    "homework-interleaved",
    "The heads take their features in turn. Give the first d_k features to the first head, the "
    "next d_k to the second, and so on.",
)
SLIPS = (RESHAPED_ONLY, AXES_NOT_SWAPPED, INTERLEAVED)


def formula(slips: Slips, x: Tensor, n_heads: int) -> Tensor:
    if RESHAPED_ONLY in slips:
        return x.reshape(len(x), n_heads, x.size(1), -1)
    if INTERLEAVED in slips:
        return torch.stack([x[..., head::n_heads] for head in range(n_heads)], 1)
    return torch.stack(x.chunk(n_heads, -1), 2 if AXES_NOT_SWAPPED in slips else 1)


def check(piece: Any, names: dict[str, Any]) -> None:
    sizes = [(1, 1, 2, 2), (1, 2, 2, 2), (1, 1, 4, 2), (1, 3, 4, 2), (2, 5, 12, 3), (2, 3, 4, 1)]
    cases = [
        {"x": torch.arange(1.0, b * length * width + 1).view(b, length, width), "n_heads": n_heads}
        for b, length, width, n_heads in sizes
    ]
    compare_with_formula(Probe(piece), formula, SLIPS, cases)
    compare_gradients(Probe(piece), formula, cases[1])
