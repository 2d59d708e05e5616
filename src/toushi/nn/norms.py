"""A norm keeps the size of the vectors steady, however many layers have added to them."""

import torch
from torch import Tensor, nn


class RMSNorm(nn.Module):
    """x / √mean(x²), then a learned gain (Zhang and Sennrich, 2019).

    Layer norm also subtracts the mean. But it is the scaling that steadies training, so later
    models leave that step out.
    """

    def __init__(self, d_model: int, epsilon: float) -> None:
        super().__init__()
        self.weight, self.epsilon = nn.Parameter(torch.ones(d_model)), epsilon

    def forward(self, x: Tensor) -> Tensor:
        mean_square = x.float().square().mean(-1, keepdim=True)  # half precision could overflow
        return (x * (mean_square + self.epsilon).rsqrt() * self.weight).to(x.dtype)
