"""Build a student's module, and set or count its weights, whatever their names and their layout.

The sizes below tell the parameters apart. A vector has at most 3 * D_MODEL numbers, as the bias of
a fused projection does. The smallest matrix, one head's, has more. Only the feed-forward's have an
axis of D_FF. And when all numbers in the matrices are equal, every layout gives the same result.
"""

from collections.abc import Iterable, ValuesView
from typing import Any

import torch
from torch import Tensor, nn

from toushi.exercises.probes.calling import Inputs, Probe, is_close
from toushi.exercises.probes.formulas import find_gradients
from toushi.messages import Message

Weights = list[nn.Parameter]

D_MODEL, N_HEADS, D_FF = 8, 2, 20
ATTENTION_WEIGHTS = 4 * D_MODEL * D_MODEL
FEED_FORWARD_WEIGHTS = 2 * D_MODEL * D_FF

UNREGISTERED = Message(
    "homework-unregistered",
    "A weight learns only if it is in an nn.Linear or an nn.Parameter that __init__ stores on "
    "self. A list of modules must be an nn.ModuleList.",
)


class ModuleProbe(Probe):
    """A module in evaluation mode, with random matrices, gains of one and biases of zero."""

    def __init__(self, piece: Any, **sizes: int) -> None:
        module = Probe(piece).call(sizes)
        if not isinstance(module, nn.Module):
            cause = Message("homework-not-a-module", "It must be a subclass of nn.Module.")
            raise Probe(piece).fault(cause, sizes)
        if _has_unregistered_layers(module):  # eval() would miss them too
            raise Probe(piece).fault(UNREGISTERED, sizes)
        super().__init__(module.eval())
        self.module = module
        self.sizes = ", ".join(f"{name}={size}" for name, size in sizes.items())
        self.matrices, self.gains, biases = sort_weights(module, sizes["d_model"])
        for bias in biases:
            nn.init.zeros_(bias)
        self.randomise_matrices()

    def randomise_matrices(self) -> None:
        for weight in self.matrices:
            nn.init.normal_(weight, std=D_MODEL**-0.5)
        self.setup = Message(
            "homework-random-weights",
            "The module has {sizes}, and random weights.",
            sizes=self.sizes,
        )

    def fill_matrices(self, value: float) -> None:
        for weight in self.matrices:
            nn.init.constant_(weight, value)
        self.setup = Message(
            "homework-equal-weights",
            "The module has {sizes}. Each number in its matrices is {value}, and its biases are 0.",
            sizes=self.sizes,
            value=value,
        )

    def check_basics(self, inputs: Inputs, shape: tuple[int, ...]) -> Tensor:
        """Require a result of this shape, which is the same each time, and is no copy."""
        result = self.run_for_shape(inputs, shape)
        if any(isinstance(x, Tensor) and is_close(x, result) for x in inputs.values()):
            cause = Message("homework-does-nothing", "It returns its input unchanged.")
            raise self.fault(cause, inputs, got=result)
        if not is_close(result.nan_to_num(), self.run(inputs).nan_to_num()):
            cause = Message(
                "homework-random-result",
                "Two calls give different results, even after .eval(). Make each layer once, in "
                "__init__, and not in forward. For dropout, use nn.Dropout.",
            )
            raise self.fault(cause, inputs)
        return result

    def refuse_norm(self, inputs: Inputs) -> None:
        """Some tutorials put "Add & Norm" inside each sublayer."""
        if self.find_used(self.gains, inputs):
            cause = Message(
                "homework-norm-inside",
                "It has a layer norm inside. Leave that, and the residual connection, to "
                "EncoderLayer and DecoderLayer.",
            )
            raise self.fault(cause, inputs)

    def find_used(self, weights: Weights, inputs: Inputs) -> Weights:
        """Return those of the weights that get a gradient."""
        gradients = find_gradients(self, inputs, weights)
        return [weight for weight, x in zip(weights, gradients, strict=True) if x.any()]


def _has_unregistered_layers(module: nn.Module) -> bool:
    """Return whether a plain list, tuple or dictionary holds a layer whose weights cannot learn."""
    listed = {id(weight) for weight in module.parameters()}
    values = [value for part in module.modules() for value in vars(part).values()]
    groups = [x.values() if isinstance(x, dict) else x for x in values]
    items = (item for x in groups if isinstance(x, list | tuple | ValuesView) for item in x)
    layers = (item for item in items if isinstance(item, nn.Module))
    return any(id(weight) not in listed for layer in layers for weight in layer.parameters())


def sort_weights(module: nn.Module, d_model: int) -> tuple[Weights, Weights, Weights]:
    """Return a new module's matrices, its gains, which start as ones, and its biases."""
    matrices, gains, biases = [], [], []
    for weight in module.parameters():
        if not weight.requires_grad:
            continue
        if weight.dim() > 1 and weight.numel() > 3 * d_model:
            matrices.append(weight)
        elif (weight == 1).all():
            gains.append(weight)
        else:
            biases.append(weight)
    return matrices, gains, biases


def count_numbers(weights: Iterable[Tensor]) -> int:
    return sum(weight.numel() for weight in weights)


def find_dependence(probe: Probe, inputs: Inputs, name: str) -> Tensor:
    """Return whether each position of the result (a row) depends on each of an input (a column)."""
    given = inputs[name]
    before = probe.run(inputs)
    columns = []
    for position in range(given.size(1)):
        changed = given.clone()
        changed[:, position] += torch.randn(given.size(-1)) if given.is_floating_point() else 1
        after = probe.run(inputs | {name: changed})
        columns.append(~torch.isclose(before, after, rtol=1e-5, atol=1e-5)[0].all(-1))
    return torch.stack(columns, 1)


def check_batch(probe: Probe, inputs: Inputs) -> None:
    """Require that each sentence of a batch gets the result that it gets alone."""
    size = max(len(x) for x in inputs.values())
    alone = [
        probe.run({name: x[row % len(x)][None] for name, x in inputs.items()})
        for row in range(size)
    ]
    if not is_close(probe.run(inputs), torch.cat(alone)):
        cause = Message(
            "homework-batch-mixed",
            "A sentence gets another result in a batch than alone. Look for a place where the "
            "batch's axis, which is the first, is taken for the positions or the heads.",
        )
        raise probe.fault(cause, inputs)
