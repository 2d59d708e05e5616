"""Matrix products in float32 that use all of the processor.

torch gives them to MKL, which leaves AVX-512 unused on AMD's processors. oneDNN, which torch
also has, is twice as fast there, and as exact. On Intel's, MKL uses AVX-512 too, and has the
advantage that it copies no transposed matrix.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from toushi.kernels.precision import compute_dtype

_HAS_AVX512 = (
    torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX512"
)
# Only AMD has SSE4a. A torch that cannot tell is taken to run on AMD, which has more to lose.
_IS_AMD = getattr(torch.cpu, "get_capabilities", dict[str, bool])().get("sse4a", True)
_MIN_MULTIPLICATIONS = 2**22  # below that, calling oneDNN costs more than it saves
_ROW_STEP = 64
_enabled = ContextVar("enabled", default=False)


@contextmanager
def fast_products() -> Iterator[None]:
    """Use oneDNN inside this block. Other code gets torch's products, which tools can trace."""
    has_operator = hasattr(torch.ops.mkldnn, "_linear_pointwise")  # private: a torch may lack it
    before = _enabled.set(_HAS_AVX512 and _IS_AMD and has_operator)
    try:
        yield
    finally:
        _enabled.reset(before)


def product(a: Tensor, b: Tensor) -> Tensor:
    """`a @ b` for two matrices, where no gradient is taken."""
    if not _is_onednn_faster(a, b):
        return a @ b
    if not a.is_contiguous() and a.size(0) > b.size(1):  # the left side is copied if transposed
        return _onednn_product(b.T, a.T).T
    return _onednn_product(a, b)


def add_product(total: Tensor, a: Tensor, b: Tensor) -> None:
    """`total += a @ b`, in one operation where torch's own product can do that."""
    if total.dtype == a.dtype and not _is_onednn_faster(a, b):
        total.addmm_(a, b)
    else:
        total += product(a, b)


def is_onednn_enabled() -> bool:
    return _enabled.get()


def padded_product(a: Tensor, b: Tensor) -> Tensor:
    """`product` for a search, which has another number of rows at each step.

    oneDNN compiles a kernel for each shape, so the rows are padded to one of a few numbers.
    """
    if not _is_onednn_faster(a, b):
        return a.mm(b)
    step = min(_ROW_STEP, 1 << (len(a) - 1).bit_length())
    spare = -len(a) % step
    padded = F.pad(a, (0, 0, 0, spare)) if spare else a
    return _onednn_product(padded, b)[: len(a)]


class Linear(nn.Linear):
    """torch's layer, with the faster product."""

    def forward(self, x: Tensor) -> Tensor:
        if torch.compiler.is_compiling() or not _is_onednn_faster(x, self.weight.T):
            return super().forward(x)
        rows = x.reshape(-1, x.size(-1))
        if torch.is_grad_enabled():
            y = _Linear.apply(rows, self.weight)
        else:
            y = padded_product(rows, self.weight.T)
        y = y.view(*x.shape[:-1], -1)
        return y if self.bias is None else y + self.bias


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor) -> Tensor:
        ctx.save_for_backward(x, weight)
        return _onednn_product(x, weight.T)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor | None]:
        x, weight = ctx.saved_tensors
        x_gradient = product(gradient, weight)
        weight_gradient = product(gradient.T, x) if ctx.needs_input_grad[1] else None
        return x_gradient, weight_gradient


def _is_onednn_faster(a: Tensor, b: Tensor) -> bool:
    if not (_enabled.get() and a.is_cpu and compute_dtype(a) == a.dtype == torch.float32):
        return False
    rows = max(a.numel() // b.size(0), 16)  # with fewer, reading the weights takes the time
    return rows * b.numel() >= _MIN_MULTIPLICATIONS


def _onednn_product(a: Tensor, b: Tensor) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(a, b.T, None, "none", [], "")
