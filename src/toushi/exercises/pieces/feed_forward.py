"""FeedForward(d_model, d_ff), which is called with (x)"""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from toushi.exercises.probes.calling import is_close, make_numbers
from toushi.exercises.probes.formulas import Slips, compare_with_formula
from toushi.exercises.probes.weights import (
    D_FF,
    D_MODEL,
    FEED_FORWARD_WEIGHTS,
    UNREGISTERED,
    ModuleProbe,
    count_numbers,
)
from toushi.messages import Message, join_lines

WEIGHT = -0.5  # negative, so that a ReLU at the end shows
ACTIVATIONS = (F.relu, F.gelu, F.silu)

NO_ACTIVATION = Message(
    "homework-no-activation",
    "There is no ReLU between the two linear layers, so together they are only one linear layer.",
)
FINAL_ACTIVATION = Message(
    "homework-final-activation", "There is a ReLU after the second linear layer. Remove it."
)
WITH_RESIDUAL = Message(
    "homework-with-residual",
    "It adds x to its result. Leave the residual connection to EncoderLayer and DecoderLayer.",
)
FIXED_WIDTH = Message(
    "homework-fixed-width", "The hidden layer has the width 4 * d_model. Use the argument d_ff."
)
SLIPS = (NO_ACTIVATION, FINAL_ACTIVATION, WITH_RESIDUAL, FIXED_WIDTH)


def formula(activation: Callable[[Tensor], Tensor], slips: Slips, x: Tensor) -> Tensor:
    """Return the result of a module whose matrices hold nothing but WEIGHT."""
    hidden = WEIGHT * x.sum(-1, keepdim=True).expand_as(x)
    hidden = hidden if NO_ACTIVATION in slips else activation(hidden)
    result = WEIGHT * (4 * D_MODEL if FIXED_WIDTH in slips else D_FF) * hidden
    result = activation(result) if FINAL_ACTIVATION in slips else result
    return x + result if WITH_RESIDUAL in slips else result


def check(piece: Any, names: dict[str, Any]) -> None:
    probe = ModuleProbe(piece, d_model=D_MODEL, d_ff=D_FF)
    smallest = {"x": torch.eye(D_MODEL)[:1, None]}
    largest = {"x": make_numbers(3, 5, D_MODEL)}
    probe.check_basics(smallest, (1, 1, D_MODEL))
    probe.refuse_norm(smallest)
    if count_numbers(probe.find_used(probe.matrices, largest)) < FEED_FORWARD_WEIGHTS:
        cause = Message(
            "homework-too-few-linear-layers",
            "It needs two linear layers that learn: from d_model to d_ff, and back to d_model.",
        )
        raise probe.fault(join_lines([cause, UNREGISTERED]), smallest)
    probe.fill_matrices(WEIGHT)
    result = probe.run(smallest)
    fitting = (x for x in ACTIVATIONS if is_close(result, formula(x, (), smallest["x"])))
    cases = [smallest, {"x": -smallest["x"]}, {"x": make_numbers(1, 2, D_MODEL)}, largest]
    compare_with_formula(probe, partial(formula, next(fitting, F.relu)), SLIPS, cases)
