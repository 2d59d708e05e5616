"""A norm keeps the size of the vectors steady, however many layers have added to them."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from toushi.nn.module import Observable


def layer_norm(x: Tensor, weight: Tensor, bias: Tensor | None, eps: float = 1e-5) -> Tensor:
    """(x - mean) / √variance over each position's own vector, then a learned gain and bias."""
    mean = x.mean(-1, keepdim=True)
    variance = (x - mean).square().mean(-1, keepdim=True)
    normed = (x - mean) / (variance + eps).sqrt() * weight
    return normed if bias is None else normed + bias


class LayerNorm(Observable, nn.LayerNorm):
    """The norm of the 2017 model (Ba et al., 2016). The gain starts at 1, and the bias at 0."""

    def forward(self, x: Tensor) -> Tensor:
        if not self.is_watched:  # torch's kernel gives the same result, faster
            return F.layer_norm(x, self.normalized_shape, self.weight, self.bias, self.eps)
        precise = x.to(torch.promote_types(x.dtype, torch.float32))  # half precision could overflow
        return layer_norm(precise, self.weight, self.bias, self.eps).to(x.dtype)


class RMSNorm(nn.Module):
    """x / √mean(x²), then a learned gain (Zhang and Sennrich, 2019).

    Layer norm also subtracts the mean. But it is the scaling that steadies training, so later
    models leave that step out.
    """

    def __init__(self, d_model: int, epsilon: float) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(d_model))
        self.epsilon = epsilon

    def forward(self, x: Tensor) -> Tensor:
        mean_square = x.float().square().mean(-1, keepdim=True)  # half precision could overflow
        return (x * (mean_square + self.epsilon).rsqrt() * self.weight).to(x.dtype)
