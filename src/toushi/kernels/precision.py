"""The number format that matrix products run in."""

import torch
from torch import Tensor


def compute_dtype(x: Tensor) -> torch.dtype:
    """Return the format in which a matrix product with `x` would run right now."""
    device = x.device.type
    if torch.amp.is_autocast_available(device) and torch.is_autocast_enabled(device):
        return torch.get_autocast_dtype(device)
    return x.dtype


def to_autocast_dtype(x: Tensor) -> Tensor:
    """Under mixed precision on a CPU, convert `x` once, in place of once for every layer."""
    return x.to(compute_dtype(x)) if x.is_cpu else x
