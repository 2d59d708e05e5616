"""Dropout that draws one random byte per value."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import torch
from torch import Tensor
from torch.nn import functional as F

_generator = ContextVar[torch.Generator | None]("generator", default=None)


def dropout(x: Tensor, rate: float) -> Tensor:
    """Zero each value with probability `rate`, and scale the rest to keep the mean.

    On a CPU, drawing random numbers is most of what `F.dropout` costs. One 64-bit draw here
    serves eight values, at the price of rounding the rate to a multiple of 1/256.
    """
    if rate == 0:
        return x
    threshold = round(rate * 256)
    if not x.is_cpu or not 0 < rate < 1 or torch.compiler.is_compiling():
        return F.dropout(x, rate)
    if not 0 < threshold < 256:
        return x * torch.empty_like(x).bernoulli_(1 - rate, generator=_generator.get()) / (1 - rate)
    words = torch.empty((x.numel() + 7) // 8, dtype=torch.int64)
    words.random_(-(2**63), None, generator=_generator.get())
    random_bytes = words.view(torch.uint8)[: x.numel()].view(x.shape)
    # Bytes below the threshold become 0 and the others 1. Clamping is vectorised; `>=` is not.
    keep = random_bytes.clamp_(threshold - 1, threshold).sub_(threshold - 1)
    return x * keep.to(x.dtype).mul_(256 / (256 - threshold))


@contextmanager
def own_dropout_seed(seed: int) -> Iterator[None]:
    """Give this thread its own generator. With a shared one, the order of draws would vary."""
    before = _generator.set(torch.Generator().manual_seed(seed))
    try:
        yield
    finally:
        _generator.reset(before)
