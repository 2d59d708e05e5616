"""The output layer for the many rows of a search, where it is the largest single cost."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

_ROW_STEP = 64  # oneDNN compiles and keeps a kernel for each shape, so there should be few


def logits_of(x: Tensor, output: nn.Linear) -> Tensor:
    """`output(x)`, (rows, width) -> (rows, vocabulary).

    torch gives float32 products to MKL, which leaves AVX-512 unused on AMD's processors. A 1 × 1
    convolution is the same product, and goes to oneDNN, which is then over twice as fast.
    """
    if len(x) < _ROW_STEP or not x.is_cpu or torch.backends.cpu.get_cpu_capability() != "AVX512":
        return output(x)
    pixels = F.pad(x, (0, 0, 0, -len(x) % _ROW_STEP))[None, None].permute(0, 3, 1, 2)
    return F.conv2d(pixels, output.weight[..., None, None], output.bias)[0, :, 0].T[: len(x)]
