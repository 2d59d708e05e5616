"""Which number formats and kernels are fast on which hardware."""

import torch
from torch import Tensor


def compute_dtype(x: Tensor) -> torch.dtype:
    """The format in which a matrix product with `x` would run right now."""
    device = x.device.type
    if torch.amp.is_autocast_available(device) and torch.is_autocast_enabled(device):
        return torch.get_autocast_dtype(device)
    return x.dtype


def narrowed(x: Tensor) -> Tensor:
    """Under mixed precision on a CPU, convert `x` once, in place of once for every layer."""
    return x.to(compute_dtype(x)) if x.is_cpu else x


def batched_product(a: Tensor, b: Tensor) -> Tensor:
    """`a @ b`, in float32 where the matrices are too small for bfloat16 to pay on a CPU.

    There, each new bfloat16 shape compiles and keeps a kernel, and sentences have many lengths.
    """
    small = a.size(-2) * a.size(-1) * b.size(-1) < 2**17
    if not (small and a.is_cpu and compute_dtype(a) == torch.bfloat16):
        return a @ b
    with torch.autocast("cpu", enabled=False):
        product = _float32(a) @ _float32(b)
    return product if torch.is_autocast_enabled("cpu") else product.to(a.dtype)


def _float32(x: Tensor) -> Tensor:
    """One pass both converts `x` and packs it, in whichever order it is nearly in already."""
    if x.stride(-1) != 1 and x.stride(-2) == 1:
        return _float32(x.mT).mT
    return x.to(torch.float32, memory_format=torch.contiguous_format)
