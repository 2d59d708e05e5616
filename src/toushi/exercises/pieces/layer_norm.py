"""layer_norm(x, weight, bias, eps=1e-5)"""

from typing import Any

import torch
from torch import Tensor

from toushi.exercises.probes.calling import Inputs, Probe, make_numbers
from toushi.exercises.probes.formulas import Slips, compare_gradients, compare_with_formula
from toushi.messages import Message

UNBIASED = Message(
    "homework-unbiased",
    "The variance is the unbiased one, which divides by n - 1. Layer norm divides by n: give "
    "unbiased=False or correction=0 to var() or std().",
)
WRONG_AXES = {
    Message(
        "homework-norm-axis",
        "The mean and the variance are on the wrong axis, dim={axis}. Take them over each "
        "vector's own features, which are the last axis: dim=-1.",
        axis=axis,
    ): axis
    for axis in (1, 0, (1, 2), None)
}
NOT_CENTRED = Message("homework-not-centred", "The mean is not subtracted.")
NO_ROOT = Message(
    "homework-no-root", "It divides by the variance. Divide by the square root of variance + eps."
)
EPS_OUTSIDE = Message(
    "homework-eps-outside", "eps is added after the square root. Write sqrt(variance + eps)."
)
EPS_IGNORED = Message(
    "homework-eps-ignored", "The argument eps has no effect. Write sqrt(variance + eps)."
)
NO_WEIGHT = Message("homework-no-weight", "The result is not multiplied by weight.")
NO_BIAS = Message("homework-no-bias", "bias is not added to the result.")
SLIPS = (UNBIASED, *WRONG_AXES, NOT_CENTRED, NO_ROOT, EPS_OUTSIDE, EPS_IGNORED, NO_WEIGHT, NO_BIAS)


def formula(slips: Slips, x: Tensor, weight: Tensor, bias: Tensor, eps: float = 1e-5) -> Tensor:
    axis: Any = next((WRONG_AXES[slip] for slip in slips if slip in WRONG_AXES), -1)
    mean = x.mean(axis, keepdim=True)
    count = x.numel() // mean.numel() - (UNBIASED in slips)
    variance = (x - mean).square().sum(axis, keepdim=True) / count
    eps = 1e-5 if EPS_IGNORED in slips else eps
    power = 1 if NO_ROOT in slips else 0.5
    spread = variance**power + eps if EPS_OUTSIDE in slips else (variance + eps) ** power
    normed = (x if NOT_CENTRED in slips else x - mean) / spread
    return normed * (1 if NO_WEIGHT in slips else weight) + (0 if NO_BIAS in slips else bias)


def check(piece: Any, names: dict[str, Any]) -> None:
    smallest = {"x": torch.tensor([[[1.0, 5.0]]]), "weight": torch.ones(2), "bias": torch.zeros(2)}
    cases: list[Inputs] = [
        smallest,
        smallest | {"weight": torch.tensor([2.0, 3.0]), "bias": torch.tensor([10.0, 20.0])},
        smallest | {"eps": 5.0},
        _make_case(1, 2, 3),
        _make_case(3, 3, 3),
        _make_case(2, 4, 5),
    ]
    compare_with_formula(Probe(piece), formula, SLIPS, cases)
    compare_gradients(Probe(piece), formula, cases[3])


def _make_case(batch: int, length: int, width: int) -> Inputs:
    x = make_numbers(batch, length, width) * 5
    return {"x": x, "weight": make_numbers(width), "bias": make_numbers(width)}
