"""A layer lets positions exchange information (attention), then works on each position alone
(feed-forward). Both steps add their result to a running sum, the residual stream.
"""

from collections.abc import Callable
from functools import partial

from torch import Tensor, nn

from toushi.nn.attention import MultiHeadAttention
from toushi.nn.cache import KeyValueCache
from toushi.nn.module import Dropout, Observable, linear
from toushi.nn.positions import RelativePositions
from toushi.nn.variant import ORIGINAL, Variant

_ACTIVATIONS: dict[str, Callable[[], nn.Module]] = {
    "relu": nn.ReLU,
    "gelu": nn.GELU,
    "gelu-tanh": partial(nn.GELU, approximate="tanh"),
    "silu": nn.SiLU,
}


class FeedForward(Observable):
    """FFN(x) = max(0, x W_1 + b_1) W_2 + b_2, with the same weights at every position.

    Gated, it is (activation(x W_gate) * x W_1) W_2, which with SiLU is SwiGLU (Shazeer, 2020).
    One projection then says how much passes, and the other what.
    """

    observed = ("hidden", "output")

    def __init__(
        self, d_model: int, d_ff: int, dropout: float = 0.0, *, variant: Variant = ORIGINAL
    ) -> None:
        super().__init__()
        self.expand = linear(d_model, d_ff, variant.bias)
        self.gate = linear(d_model, d_ff, variant.bias) if variant.gated else None
        self.activation = _ACTIVATIONS[variant.activation]()
        self.dropout = Dropout(dropout if variant.inner_dropout else 0.0)
        self.contract = linear(d_ff, d_model, variant.bias)

    def forward(self, x: Tensor) -> Tensor:
        """(batch, length, width) -> the same."""
        hidden = self.expand(x)  # (batch, length, d_ff)
        if self.gate is None:
            hidden = self.activation(hidden)
        else:
            hidden = self.activation(self.gate(x)) * hidden
        return self.observe("output", self.contract(self.dropout(self.observe("hidden", hidden))))


class Residual(Observable):
    """The paper's "Add & Norm" around one sublayer.

        post-norm (2017):  norm(x + sublayer(x))
        pre-norm:          x + sublayer(norm(x))

    Because of the sum, a sublayer has only to learn a correction, and gradients have a direct
    way down. Pre-norm keeps even the norm out of that way, so it depends less on warm-up.
    """

    def __init__(self, d_model: int, dropout: float, variant: Variant) -> None:
        super().__init__()
        self.norm = variant.build_norm(d_model)
        self.norm_first = variant.norm == "pre"
        self.observed = ("input", "normed" if self.norm_first else "sum", "output")
        self.dropout = Dropout(dropout)

    def forward(self, x: Tensor, sublayer: Callable[[Tensor], Tensor]) -> Tensor:
        x = self.observe("input", x)
        if self.norm_first:
            x = x + self.dropout(sublayer(self.observe("normed", self.norm(x))))
        else:
            x = self.norm(self.observe("sum", x + self.dropout(sublayer(x))))
        return self.observe("output", x)


def build_attention(
    d_model: int,
    n_heads: int,
    dropout: float,
    variant: Variant,
    *,
    cross: bool = False,
    causal: bool = False,
) -> MultiHeadAttention:
    dropout = dropout if variant.inner_dropout else 0.0
    if cross:  # a distance between a target word and a source word means little: no positions
        return MultiHeadAttention(d_model, n_heads, dropout, bias=variant.bias, d_k=variant.d_k)
    is_relative = variant.positions == "relative"
    return MultiHeadAttention(
        d_model,
        n_heads,
        dropout,
        bias=variant.bias,
        rotary=variant.positions == "rotary",
        rotary_base=variant.rotary_base,
        relative=RelativePositions(n_heads, causal=causal) if is_relative else None,
        kv_heads=variant.kv_heads,
        d_k=variant.d_k,
    )


class EncoderLayer(Observable):
    """Self-attention, then feed-forward."""

    observed = ("output",)

    def __init__(
        self,
        d_model: int,
        n_heads: int,
        d_ff: int,
        dropout: float = 0.1,
        *,
        variant: Variant = ORIGINAL,
    ) -> None:
        super().__init__()
        self.self_attention = build_attention(d_model, n_heads, dropout, variant)
        self.self_residual = Residual(d_model, dropout, variant)
        self.feed_forward = FeedForward(d_model, d_ff, dropout, variant=variant)
        self.feed_residual = Residual(d_model, dropout, variant)

    def forward(self, x: Tensor, mask: Tensor | None = None) -> Tensor:
        """(batch, length, width) -> the same."""
        x = self.self_residual(x, lambda x: self.self_attention(x, mask=mask))
        return self.observe("output", self.feed_residual(x, self.feed_forward))


class DecoderLayer(Observable):
    """Self-attention over the output so far, cross-attention to the source, then feed-forward.

    In cross-attention the queries come from the decoder, and the keys and values from the
    encoder's output, the `memory`. It is the only way by which the source reaches the output.
    """

    observed = ("output",)

    def __init__(
        self,
        d_model: int,
        n_heads: int,
        d_ff: int,
        dropout: float = 0.1,
        *,
        cross_attention: bool = True,
        variant: Variant = ORIGINAL,
    ) -> None:
        super().__init__()
        self.self_attention = build_attention(d_model, n_heads, dropout, variant, causal=True)
        self.self_residual = Residual(d_model, dropout, variant)
        self.reads_memory = cross_attention
        if cross_attention:
            self.cross_attention = build_attention(d_model, n_heads, dropout, variant, cross=True)
            self.cross_residual = Residual(d_model, dropout, variant)
        self.feed_forward = FeedForward(d_model, d_ff, dropout, variant=variant)
        self.feed_residual = Residual(d_model, dropout, variant)

    def forward(
        self,
        x: Tensor,  # (batch, target, width)
        memory: Tensor | None = None,  # (batch, source, width)
        mask: Tensor | None = None,  # (batch, target, target); a layer builds no mask itself
        memory_mask: Tensor | None = None,  # (batch, 1, source)
        cache: KeyValueCache | None = None,
    ) -> Tensor:
        """Return (batch, target, width)."""
        if self.reads_memory != (memory is not None):
            raise ValueError("give `memory` to a decoder with cross-attention, and to no other")
        x = self.self_residual(x, lambda x: self.self_attention(x, mask=mask, cache=cache))
        if memory is not None:
            attend = partial(self.cross_attention, key=memory, mask=memory_mask, cache=cache)
            x = self.cross_residual(x, attend)
        return self.observe("output", self.feed_residual(x, self.feed_forward))
