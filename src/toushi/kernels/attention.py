"""softmax(Q Kᵀ / √d_k) V, the fast way. `nn/attention.py` has the formula."""

import math
from contextlib import AbstractContextManager, nullcontext

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel

from toushi.kernels.dropout import dropout
from toushi.kernels.precision import compute_dtype

_HAS_ONLY_AVX2 = torch.backends.cpu.get_cpu_capability() == "AVX2"
_VECTOR_LENGTH = 8 if _HAS_ONLY_AVX2 else 16  # the float32 numbers in one vector register
_MAX_SHORT_KEYS = 64
_MIN_HEADS_FOR_STEPS = 256  # in the whole batch


def fast_attention(
    q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None, rate: float, bias: Tensor | None = None
) -> Tensor:
    """Choose the fastest kernel for these inputs. `rate` is the dropout of the weights."""
    if bias is not None:
        return _attend_with_bias(q, k, v, mask, rate, bias)
    if q.dim() == 4 and q.size(1) > k.size(1):
        return _attend_in_groups(q, k, v, mask, rate)
    if not q.is_cpu:
        with attention_kernels(q):
            return F.scaled_dot_product_attention(q, k, v, mask, rate)
    if not rate and k.size(-2) <= _MAX_SHORT_KEYS and q.requires_grad:
        if not _HAS_ONLY_AVX2 or q.dtype == torch.bfloat16:
            return _attend_with_padded_keys(q, k, v, mask)
        # With AVX2, padding costs more than it saves. And the fused kernel takes heads one by one.
        if q.shape[:-2].numel() >= _MIN_HEADS_FOR_STEPS:
            return _attend_in_steps(q, k, v, mask, rate)
    # On a CPU, torch's fused kernel has no dropout, and is several times slower in bfloat16.
    if rate or q.dtype == torch.bfloat16:
        return _attend_in_steps(q, k, v, mask, rate)
    return F.scaled_dot_product_attention(q, k, v, mask)


def _attend_with_bias(
    q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None, rate: float, bias: Tensor
) -> Tensor:
    """torch's kernels take the bias as their mask. On a CPU, the fused one gives it no gradient."""
    if (group := q.size(1) // k.size(1)) > 1:
        k = k.repeat_interleave(group, dim=1)
        v = v.repeat_interleave(group, dim=1)
    bias = bias.to(q.dtype).contiguous()
    if q.is_cpu and (rate or bias.requires_grad or q.dtype == torch.bfloat16):
        return _attend_in_steps(q, k, v, mask, rate, bias)
    penalty = bias if mask is None else torch.where(mask, bias, -math.inf)
    with attention_kernels(q):
        return F.scaled_dot_product_attention(q, k, v, penalty, rate)


def _attend_in_groups(q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None, rate: float) -> Tensor:
    """The queries of a group of heads stand in one row, so its keys and values need no copies."""
    if mask is not None and mask.size(2) > 1:
        mask = mask.repeat(1, 1, q.size(1) // k.size(1), 1)
    together = q.reshape(len(q), k.size(1), -1, q.size(3))
    return fast_attention(together, k, v, mask, rate).reshape(*q.shape[:3], -1)


def _attend_with_padded_keys(q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None) -> Tensor:
    """The fused kernel is slow on keys that do not fill a vector register, so add hidden ones."""
    spare = -k.size(-2) % _VECTOR_LENGTH
    dtype = torch.promote_types(q.dtype, torch.float32)
    mask = torch.ones(1, k.size(-2), dtype=torch.bool) if mask is None else mask
    k = F.pad(k, (0, 0, 0, spare)).to(dtype)
    v = F.pad(v, (0, 0, 0, spare)).to(dtype)
    with torch.autocast("cpu", enabled=False):
        heads = F.scaled_dot_product_attention(q.to(dtype), k, v, F.pad(mask, (0, spare)))
    return heads.to(q.dtype)


def _attend_in_steps(
    q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None, rate: float, bias: Tensor | None = None
) -> Tensor:
    scores = batched_product(q, k.mT) / math.sqrt(q.size(-1))
    if bias is not None:
        scores = scores + bias
    if mask is None:
        return batched_product(dropout(softmax(scores), rate), v)
    has_keys = mask.any(-1, keepdim=True)
    penalty = torch.where(mask | ~has_keys, 0.0, -math.inf).to(scores.dtype)
    weights = softmax(scores + penalty) * has_keys.to(scores.dtype)
    return batched_product(dropout(weights, rate), v)


def attention_kernels(query: Tensor) -> AbstractContextManager[None]:
    """Allow all kernels but cuDNN's. It plans anew for each shape, and most batches differ."""
    others = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
    return sdpa_kernel(others) if query.is_cuda else nullcontext()


def softmax(x: Tensor) -> Tensor:
    """`x.softmax(-1)`. On a CPU, torch is several times slower on rows under one vector long."""
    length = x.size(-1)
    if not x.is_cpu or length >= _VECTOR_LENGTH:
        return x.softmax(-1)
    return F.pad(x, (0, _VECTOR_LENGTH - length), value=-math.inf).softmax(-1)[..., :length]


def batched_product(a: Tensor, b: Tensor) -> Tensor:
    """`a @ b`, in float32 where the matrices are too small for bfloat16 to pay on a CPU.

    There, each new bfloat16 shape compiles and keeps a kernel, and sentences have many lengths.
    """
    small = a.size(-2) * a.size(-1) * b.size(-1) < 2**17
    if not (small and a.is_cpu and compute_dtype(a) == torch.bfloat16):
        return a @ b
    with torch.autocast("cpu", enabled=False):
        product = _to_float32(a) @ _to_float32(b)
    return product if torch.is_autocast_enabled("cpu") else product.to(a.dtype)


def _to_float32(x: Tensor) -> Tensor:
    """One pass both converts `x` and packs it, in whichever order it is nearly in already."""
    if x.stride(-1) != 1 and x.stride(-2) == 1:
        return _to_float32(x.mT).mT
    return x.to(torch.float32, memory_format=torch.contiguous_format)
