"""Muon for the matrices of the layers, of modules marked `is_hidden` and of --modify; else Adam."""

import math
from collections import defaultdict
from collections.abc import Iterable
from functools import reduce
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from toushi.config.recipe import Recipe
from toushi.kernels.threads import ALONE, Workers
from toushi.nn import Stack
from toushi.nn.positions import RelativePositions
from toushi.own_parts import modification_of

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
    x = x / _frobenius_norms(x)
    gram = x @ x.mT
    # A tighter bound on the largest value, so that the others start higher.
    bound = 1.02 * _frobenius_norms(gram)
    gram /= bound
    x /= bound.sqrt()
    is_oblong = x.size(2) >= 2 * x.size(1)
    # The Gram matrix has the squares of the singular values, which bfloat16 is too coarse for.
    x = _iterate_on_gram(x, gram) if is_oblong and x.dtype != torch.bfloat16 else _iterate(x, gram)
    return x.mT if tall else x


def _iterate(x: Tensor, gram: Tensor) -> Tensor:
    for number, (a, b, c) in enumerate(ROUNDS):
        if number:
            gram = x @ x.mT
        polynomial = torch.baddbmm(gram, gram, gram, beta=b, alpha=c)  # b G + c G²
        x = torch.baddbmm(x, polynomial, x, beta=a)  # a x + (b G + c G²) x
    return x


def _iterate_on_gram(x: Tensor, gram: Tensor) -> Tensor:
    """Return what `_iterate` does, through the small square matrices alone.

    A round takes x to P x, and so G to P G P. Only the product of all the P meets the wide x.
    """
    factors: list[Tensor] = []
    for a, b, c in ROUNDS:
        if factors:
            gram = factors[-1] @ gram @ factors[-1]
        polynomial = torch.baddbmm(gram, gram, gram, beta=b, alpha=c)
        polynomial.diagonal(dim1=1, dim2=2).add_(a)  # P = a + b G + c G²
        factors.append(polynomial)
    return reduce(torch.bmm, reversed(factors)) @ x


def _frobenius_norms(matrices: Tensor) -> Tensor:
    return torch.linalg.vector_norm(matrices, dim=(1, 2), keepdim=True).clamp(min=1e-7)


class Muon(Optimizer):
    """Muon applies momentum, and then makes the update equally large in all its directions.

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

    @torch.no_grad()
    def step(self, workers: Workers = ALONE) -> None:  # type: ignore[override]
        shares = []  # each worker gets a share of the matrices of each shape
        for group in self.param_groups:
            matrices = group["params"]
            state = self.state[matrices[0]]  # one velocity serves the whole group
            if not state:
                state["velocity"] = matrices[0].new_zeros(len(matrices), *matrices[0].shape)
            size = math.ceil(len(matrices) / workers.count)
            for start in range(0, len(matrices), size):
                share = slice(start, start + size)
                shares.append((group, matrices[share], state["velocity"][share]))
        workers.map(lambda share: self._update(*share), shares)

    def _update(self, group: dict[str, Any], matrices: list[Tensor], velocity: Tensor) -> None:
        rate = group["lr"]
        momentum = group["momentum"]
        gradients = torch.stack(
            [torch.zeros_like(m) if m.grad is None else m.grad for m in matrices]
        )
        velocity.lerp_(gradients, 1 - momentum)
        ahead = gradients.lerp_(velocity, momentum)  # Nesterov's look-ahead
        # A weight of three dimensions is a stack of matrices. Of a convolution, a filter is a row.
        flat = ahead.flatten(0, 1) if ahead.dim() == 4 else ahead.flatten(2)
        updates = orthogonalise(flat.to(self.dtype))
        # Scaled to the size of a typical Adam update, so that one rate serves both.
        scale = 0.2 * math.sqrt(max(updates.shape[1:]))
        torch._foreach_mul_(matrices, 1 - rate * group["weight_decay"])
        flat.copy_(updates)
        torch._foreach_add_(matrices, gradients.unbind(), alpha=-rate * scale)


def list_layers(model: nn.Module) -> list[nn.Module]:
    return [layer for part in model.modules() if isinstance(part, Stack) for layer in part.layers]


def build_optimizers(model: nn.Module, recipe: Recipe, dtype: torch.dtype) -> list[Optimizer]:
    """Return Adam, and then Muon if it has matrices to train."""
    hidden = _list_hidden_matrices(model) if recipe.optimizer == "muon" else []
    optimizers = [_build_adam(model, recipe, left_out=hidden)]
    if hidden:
        dtype = torch.bfloat16 if dtype == torch.bfloat16 else torch.float32
        optimizers.append(Muon(hidden, recipe.lr, recipe.weight_decay, dtype, recipe.momentum))
    return optimizers


def _list_hidden_matrices(model: nn.Module) -> list[nn.Parameter]:
    # The table of relative positions is looked up, as an embedding is, and multiplies nothing.
    tables = {part.table for part in model.modules() if isinstance(part, RelativePositions)}
    in_layers = [p for layer in list_layers(model) for p in layer.parameters() if p not in tables]
    matrices = [p for p in in_layers if p.dim() == 2]
    for part in model.modules():
        if getattr(part, "is_hidden", False):
            matrices.append(part.get_parameter("weight"))
    if modified := modification_of(model):
        embeddings = {part.weight for part in model.modules() if isinstance(part, nn.Embedding)}
        matrices += map(model.get_parameter, modified.new_matrices)
        matrices = [matrix for matrix in dict.fromkeys(matrices) if matrix not in embeddings]
    return [matrix for matrix in matrices if matrix.requires_grad]


def _build_adam(model: nn.Module, recipe: Recipe, left_out: list[nn.Parameter]) -> Optimizer:
    head = []
    if recipe.head_rate != 1:
        head = [p for name, p in model.named_parameters() if name.startswith("output.")]
    taken = {id(p) for p in left_out + head}
    others = [p for p in model.parameters() if id(p) not in taken]
    matrices = [p for p in others if p.dim() > 1]
    gains_and_biases = [p for p in others if p.dim() <= 1]
    groups = [
        _make_group(matrices, recipe.weight_decay, recipe.embedding_rate),
        _make_group(gains_and_biases, weight_decay=0.0, rate_multiple=1.0),
        _make_group(head, weight_decay=0.0, rate_multiple=recipe.head_rate),
    ]
    first_beta = round(2 * recipe.momentum - 1, 6)  # 0.9 for a momentum of 0.95
    adam = torch.optim.Adam if recipe.optimizer == "adam" else torch.optim.AdamW
    return adam(groups, recipe.lr, betas=(first_beta, 0.98), eps=1e-9, fused=True)


def _make_group(
    parameters: list[nn.Parameter], weight_decay: float, rate_multiple: float
) -> dict[str, Any]:
    return {"params": parameters, "weight_decay": weight_decay, "rate_multiple": rate_multiple}
