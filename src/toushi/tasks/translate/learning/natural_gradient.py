"""Steps that change the weights where it matters least for other text.

The Fisher information F says how far a change d of the weights moves the model's answers on its
old data: their divergence is d·Fd / 2. For a given divergence, the step that learns most is
F⁻¹ times the gradient (Amari, 1998). For each matrix, F is taken to be the Kronecker product of a
factor for its rows and one for its columns, as in K-FAC (Martens and Grosse, 2015). So a step is
rows⁻¹ @ gradient @ columns⁻¹.
"""

import math
from collections.abc import Iterable, Sequence
from statistics import fmean

import torch
from torch import Tensor
from torch.nn import functional as F

from toushi.kernels.linear import fast_products, product
from toushi.nn import Transformer

MAX_FULL_FACTOR = 512  # a longer side gets only the diagonal of its factor
DAMPING = 0.1  # is added to a factor whose mean eigenvalue is 1
# Of the mean information of all matrices. One that hardly matters now would get huge steps.
MIN_INFORMATION = 0.5
OUTPUT_RATE = 4.0  # most of what is new in a correction is which tokens to write
# A token that was rare gets large steps. They must shrink if the corrections use it often.
RECENT_WEIGHT = 1.4e-4  # the gradient is a sum over a few hundred tokens
RECENT_STEPS = 50


def list_token_tables(model: Transformer) -> list[Tensor]:
    embeddings = model.encoder.embedding, model.decoder.embedding
    return [*(embedding.tokens.weight for embedding in embeddings), model.output.weight]


class NaturalGradient:
    def __init__(
        self, model: Transformer, matrices: Sequence[Tensor], samples: Iterable[Sequence[Tensor]]
    ) -> None:
        """Each sample has a gradient for each matrix, whose variance is that of one token's."""
        tables = {id(table) for table in list_token_tables(model)}
        self._factors = [_Factors(x, id(x) in tables) for x in matrices]
        self._output = model.output.weight
        count = 0
        for gradients in samples:
            count += 1
            for factors, gradient in zip(self._factors, gradients, strict=True):
                factors.add_sample(gradient)
        for factors in self._factors:
            factors.invert(max(count, 1))
        self._floor = MIN_INFORMATION * fmean(factors.information for factors in self._factors)

    @torch.no_grad()
    @fast_products()
    def step(self, gradients: Sequence[Tensor], gain: float) -> None:
        """Step so far that the loss falls by `gain`, to first order."""
        steps = []
        slope = 0.0
        for factors, gradient in zip(self._factors, gradients, strict=True):
            direction = factors.precondition(gradient)
            size = 1 / (factors.information + self._floor)
            size *= OUTPUT_RATE if factors.weight is self._output else 1
            slope += size * torch.dot(direction.flatten(), gradient.flatten()).item()
            steps.append((factors.weight, direction, size))
        if not (0 < slope < math.inf and 0 < gain < math.inf):  # NaN must not reach the weights
            return
        for weight, direction, size in steps:
            weight.add_(direction, alpha=-size * gain / slope)


class _Factors:
    """The Fisher information of one matrix. A factor with one dimension is a diagonal."""

    def __init__(self, weight: Tensor, is_token_table: bool) -> None:
        self.weight = weight
        self.is_token_table = is_token_table
        self.information = 0.0  # the mean for one number of the matrix
        rows, columns = weight.shape
        has_full_rows = rows <= MAX_FULL_FACTOR and not is_token_table
        self._rows = weight.new_zeros((rows, rows) if has_full_rows else rows)
        self._columns = weight.new_zeros((columns,) * (2 if columns <= MAX_FULL_FACTOR else 1))
        self._recent = weight.new_zeros(rows)
        self._steps = 0

    def add_sample(self, gradient: Tensor) -> None:
        for factor, side in ((self._rows, gradient), (self._columns, gradient.T)):
            factor += product(side, side.T) if factor.dim() == 2 else side.square().sum(1)
        self.information += gradient.square().mean().item()

    def invert(self, samples: int) -> None:
        """A token table's rows are inverted at each step, since they change."""
        self.information = self.information / samples + 1e-20
        rows, columns = self.weight.shape
        self._rows /= samples * self.information * columns
        self._columns = _invert(self._columns / (samples * self.information * rows))
        if not self.is_token_table:
            self._rows = _invert(self._rows)

    def precondition(self, gradient: Tensor) -> Tensor:
        rows = self._update_token_rows(gradient) if self.is_token_table else self._rows
        columns = self._columns
        direction = product(gradient, columns) if columns.dim() == 2 else gradient * columns
        return product(rows, direction) if rows.dim() == 2 else direction.mul_(rows[:, None])

    def _update_token_rows(self, gradient: Tensor) -> Tensor:
        new_tokens = len(gradient) - len(self._rows)
        self._rows = F.pad(self._rows, (0, new_tokens))
        self._recent = F.pad(self._recent, (0, new_tokens))
        self._steps += 1
        squares = torch.linalg.vector_norm(gradient, dim=1).square() / gradient.size(1)
        self._recent.lerp_(squares / self.information, 1 / min(self._steps, RECENT_STEPS))
        return _invert(self._rows + RECENT_WEIGHT * self._recent)


def _invert(factor: Tensor) -> Tensor:
    if factor.dim() == 1:
        return 1 / (factor + DAMPING)
    damped = factor.cpu() + DAMPING * torch.eye(len(factor))  # not every GPU can invert
    return torch.linalg.inv(damped).contiguous().to(factor.device)
