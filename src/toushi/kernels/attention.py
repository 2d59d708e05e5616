"""softmax(Q Kᵀ / √d_k) V, the fast way. `nn/attention.py` has the formula."""

import math
from contextlib import AbstractContextManager, nullcontext

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel

from toushi.kernels.dropout import dropout
from toushi.kernels.precision import batched_product
from toushi.kernels.softmax import softmax


def fast_attention(q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None, rate: float) -> Tensor:
    # In bfloat16 on a CPU, torch's fused kernel takes 4 to 10 times as long as separate steps.
    if not (q.is_cpu and q.dtype == torch.bfloat16):
        with attention_kernels(q):
            return F.scaled_dot_product_attention(q, k, v, mask, rate)
    scores = batched_product(q, k.mT) / math.sqrt(q.size(-1))
    if mask is None:
        return batched_product(dropout(softmax(scores), rate), v)
    has_keys = mask.any(-1, keepdim=True)
    penalty = torch.where(mask | ~has_keys, 0.0, -math.inf).to(scores.dtype)
    weights = softmax(scores + penalty) * has_keys.to(scores.dtype)
    return batched_product(dropout(weights, rate), v)


def attention_kernels(query: Tensor) -> AbstractContextManager[None]:
    """All but cuDNN's, which plans anew for each shape, when nearly every batch has its own."""
    others = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
    return sdpa_kernel(others) if query.is_cuda else nullcontext()
