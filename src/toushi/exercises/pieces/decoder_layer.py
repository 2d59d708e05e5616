"""DecoderLayer(d_model, n_heads, d_ff), which is called with (x, memory, mask, memory_mask)"""

from typing import Any

import torch

from toushi.exercises.pieces import causal_mask
from toushi.exercises.pieces.attention import make_mask
from toushi.exercises.pieces.sublayers import check_mask, check_wiring
from toushi.exercises.probes.calling import make_numbers
from toushi.exercises.probes.weights import D_FF, D_MODEL, N_HEADS, ModuleProbe, check_batch


def check(piece: Any, names: dict[str, Any]) -> None:
    probe = ModuleProbe(piece, d_model=D_MODEL, n_heads=N_HEADS, d_ff=D_FF)
    inputs = {
        "x": make_numbers(1, 4, D_MODEL),
        "memory": make_numbers(1, 4, D_MODEL),  # as long as x, so that a swap gives no crash
        "mask": torch.tensor([[[1, 0, 0, 0], [1, 1, 0, 0], [1, 0, 1, 0], [0, 1, 1, 1]]]).bool(),
        "memory_mask": torch.tensor([[[1, 1, 0, 0]]]).bool(),
    }
    check_wiring(probe, inputs)
    check_mask(probe, inputs, "mask", "x")
    check_mask(probe, inputs, "memory_mask", "memory")
    batch = {
        "x": make_numbers(3, 4, D_MODEL),
        "memory": make_numbers(3, 5, D_MODEL),
        "mask": causal_mask.formula((), 4)[None],
        "memory_mask": make_mask(3, 1, 5),
    }
    check_batch(probe, batch)
