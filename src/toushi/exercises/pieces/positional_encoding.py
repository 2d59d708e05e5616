"""positional_encoding(length, d_model)"""

from typing import Any

import torch
from torch import Tensor

from toushi.exercises.probes.calling import Probe
from toushi.exercises.probes.formulas import Slips, compare_with_formula
from toushi.messages import Message

SWAPPED = Message(
    "homework-sin-cos-swapped", "sin and cos are swapped. Columns 0, 2, 4 and so on are the sines."
)
IN_HALVES = Message(
    "homework-in-halves",
    "All the sines come first, and then all the cosines. Here they must take turns.",
)
FROM_ONE = Message("homework-from-one", "The positions start at 1. They must start at 0.")
EXPONENT_HALVED = Message(
    "homework-exponent-halved", "The exponent is i / d_model. It must be 2i / d_model."
)
EXPONENT_DOUBLED = Message(
    "homework-exponent-doubled",
    "The exponent is twice too large. The numbers 0, 2, 4 and so on are already 2i.",
)
OWN_SPEEDS = Message(
    "homework-own-speeds",
    "Each column has a frequency of its own. Columns 2i and 2i + 1 must share one.",
)
MULTIPLIED = Message(
    "homework-position-multiplied",
    "The position is multiplied by 10000 ** (2i / d_model). It must be divided by it.",
)
SLIPS = (SWAPPED, IN_HALVES, FROM_ONE, EXPONENT_HALVED, EXPONENT_DOUBLED, OWN_SPEEDS, MULTIPLIED)


def formula(slips: Slips, length: int, d_model: int) -> Tensor:
    columns = torch.arange(d_model)
    is_sine = columns % 2 == (SWAPPED in slips)
    exponents = (columns if OWN_SPEEDS in slips else columns - columns % 2) / d_model
    for slip, factor in {EXPONENT_HALVED: 0.5, EXPONENT_DOUBLED: 2, MULTIPLIED: -1}.items():
        exponents = exponents * factor if slip in slips else exponents
    angles = (torch.arange(length)[:, None] + (FROM_ONE in slips)) / 10000**exponents
    table = torch.where(is_sine, angles.sin(), angles.cos())
    return torch.cat([table[:, 0::2], table[:, 1::2]], 1) if IN_HALVES in slips else table


def check(piece: Any, names: dict[str, Any]) -> None:
    sizes = [(1, 2), (2, 2), (1, 4), (2, 4), (3, 4)]
    cases = [{"length": length, "d_model": d_model} for length, d_model in sizes]
    compare_with_formula(Probe(piece), formula, SLIPS, cases)
    # Apart from the others, since a slip's huge angles would be rounded too much to be recognised.
    compare_with_formula(Probe(piece), formula, SLIPS, [{"length": 30, "d_model": 12}])
