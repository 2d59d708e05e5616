"""Softmax over rows as short as a sentence."""

import math

from torch import Tensor
from torch.nn import functional as F

_VECTOR_LENGTH = 16


def softmax(x: Tensor) -> Tensor:
    """`x.softmax(-1)`. On a CPU, torch is several times slower on rows under one vector long."""
    length = x.size(-1)
    if not x.is_cpu or length >= _VECTOR_LENGTH:
        return x.softmax(-1)
    return F.pad(x, (0, _VECTOR_LENGTH - length), value=-math.inf).softmax(-1)[..., :length]
