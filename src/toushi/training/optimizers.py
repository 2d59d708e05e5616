"""Muon for the layers' matrices and for modules marked `is_hidden`, and Adam for the rest."""

import math
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from toushi.config.recipe import Recipe
from toushi.kernels.threads import ALONE, Workers
from toushi.nn import Stack

# Each round turns every singular value s into a s + b s³ + c s⁵. Each polynomial is the one that
# brings the range left by the last closest to 1 (Amsel et al., 2025), starting from 0.01 to 1.
ROUNDS = [
    (8.0172, -22.9411, 16.6113),
    (3.612, -2.6521, 0.5123),
    (2.661, -1.9452, 0.4357),
    (1.953, -1.3217, 0.3728),
]


def orthogonalise(matrices: Tensor) -> Tensor:
    """Move every singular value of each matrix close to 1. (count, rows, columns) -> the same.

    This Newton-Schulz iteration (Jordan et al., 2024) needs matrix products only, and is far
    cheaper than a singular value decomposition.
    """
    tall = matrices.size(1) > matrices.size(2)
    x = matrices.mT.contiguous() if tall else matrices
    x = x / _norms(x)
    for number, (a, b, c) in enumerate(ROUNDS):
        gram = x @ x.mT
        if number == 0:  # a tighter bound on the largest value, so that the others start higher
            bound = 1.02 * _norms(gram)
            gram, x = gram / bound, x / bound.sqrt()
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x.mT if tall else x


def _norms(matrices: Tensor) -> Tensor:
    return torch.linalg.vector_norm(matrices, dim=(1, 2), keepdim=True).clamp(min=1e-7)


class Muon(Optimizer):
    """Momentum, then an update that moves equally far in each of its directions.

    A few directions dominate a matrix's gradient. Evening them out lets the rare ones be learned
    too. Unlike torch's Muon, this one treats all matrices of a shape at once, and does not
    insist on bfloat16, which is slow on many CPUs.
    """

    def __init__(
        self,
        matrices: Iterable[Tensor],
        lr: float,
        weight_decay: float,
        dtype: torch.dtype,
        momentum: float = 0.95,
    ) -> None:
        by_shape = defaultdict(list)
        for matrix in matrices:
            by_shape[matrix.shape].append(matrix)
        groups = [{"params": group} for group in by_shape.values()]
        super().__init__(groups, {"lr": lr, "weight_decay": weight_decay, "momentum": momentum})
        self.dtype = dtype
        self.workers: Workers = ALONE

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        shares = []
        for group in self.param_groups:
            matrices = group["params"]
            if not (state := self.state[matrices[0]]):
                state["velocity"] = matrices[0].new_zeros(len(matrices), *matrices[0].shape)
            size = math.ceil(len(matrices) / self.workers.count)
            for start in range(0, len(matrices), size):
                share = slice(start, start + size)
                shares.append((group, matrices[share], state["velocity"][share]))
        self.workers.map(lambda share: self._update(*share), shares)

    def _update(self, group: dict[str, Any], matrices: list[Tensor], velocity: Tensor) -> None:
        rate, momentum = group["lr"], group["momentum"]
        gradients = torch.stack(
            [torch.zeros_like(m) if m.grad is None else m.grad for m in matrices]
        )
        velocity.lerp_(gradients, 1 - momentum)
        ahead = gradients.lerp_(velocity, momentum)  # Nesterov's look-ahead
        updates = orthogonalise(ahead.flatten(2).to(self.dtype))  # a filter is one row
        # Scaled to the size of a typical Adam update, so that one rate serves both.
        scale = 0.2 * math.sqrt(max(updates.shape[1:]))
        torch._foreach_mul_(matrices, 1 - rate * group["weight_decay"])
        gradients.flatten(2).copy_(updates)
        torch._foreach_add_(matrices, gradients.unbind(), alpha=-rate * scale)


def layers_of(model: nn.Module) -> list[nn.Module]:
    return [layer for part in model.modules() if isinstance(part, Stack) for layer in part.layers]


def build_optimizers(model: nn.Module, recipe: Recipe, dtype: torch.dtype) -> list[Optimizer]:
    hidden: list[Tensor]
    hidden = [p for layer in layers_of(model) for p in layer.parameters() if p.dim() == 2]
    marked = (part for part in model.modules() if getattr(part, "is_hidden", False))
    hidden += [part.get_parameter("weight") for part in marked]
    hidden = [p for p in hidden if p.requires_grad and recipe.optimizer == "muon"]
    head = [p for name, p in model.named_parameters() if name.startswith("output.")]
    head = head if recipe.head_rate != 1 else []
    taken = set(map(id, hidden + head))
    others = [p for p in model.parameters() if id(p) not in taken]

    def group(parameters: list[nn.Parameter], decay: float, rate: float) -> dict[str, Any]:
        return {"params": parameters, "weight_decay": decay, "rate_multiple": rate}

    groups = [
        group([p for p in others if p.dim() > 1], recipe.weight_decay, recipe.embedding_rate),
        group([p for p in others if p.dim() <= 1], 0.0, 1.0),  # gains and biases
        group(head, 0.0, recipe.head_rate),
    ]
    adam = torch.optim.Adam if recipe.optimizer == "adam" else torch.optim.AdamW
    betas = round(2 * recipe.momentum - 1, 6), 0.98
    optimizers: list[Optimizer] = [adam(groups, recipe.lr, betas, eps=1e-9, fused=True)]
    if hidden:
        dtype = torch.bfloat16 if dtype == torch.bfloat16 else torch.float32
        optimizers.append(Muon(hidden, recipe.lr, recipe.weight_decay, dtype, recipe.momentum))
    return optimizers
