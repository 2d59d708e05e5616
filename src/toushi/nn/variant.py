"""The few choices in which later Transformers differ from the first."""

from dataclasses import dataclass
from typing import Literal, get_args, get_origin, get_type_hints

from torch import nn

from toushi.nn.norms import LayerNorm, RMSNorm


@dataclass(frozen=True)
class Variant:
    """The defaults are the 2017 model. Three later models, for example:

    GPT-2:  Variant("pre", "learned", "gelu-tanh", scale_embeddings=False)
    Llama:  Variant("pre", "rotary", "silu", bias=False, scale_embeddings=False,
                    rms_norm=True, gated=True)
    T5:     Variant("pre", "relative", bias=False, rms_norm=True)
    """

    # The norm stands after each sublayer or before it. See `Residual` in layers.py.
    norm: Literal["post", "pre"] = "post"
    # Positions are a table that is added to the embeddings, or act inside attention.
    positions: Literal["sinusoidal", "learned", "rotary", "relative", "none"] = "sinusoidal"
    # The feed-forward's activation. The last three are smooth forms of ReLU.
    activation: Literal["relu", "gelu", "gelu-tanh", "silu"] = "relu"
    bias: bool = True  # linear layers and norms add a learned bias
    inner_dropout: bool = True  # dropout acts inside attention and the feed-forward too
    scale_embeddings: bool = True  # embeddings are multiplied by √d_model
    embedding_norm: bool = False  # a norm follows the embeddings, as in BERT
    norm_epsilon: float = 1e-5  # keeps a norm from dividing by zero
    rms_norm: bool = False  # RMSNorm takes the place of layer norm; see norms.py
    gated: bool = False  # the feed-forward has a gate; see `FeedForward` in layers.py
    kv_heads: int | None = None  # groups of heads share keys and values; see attention.py
    rotary_base: float = 10000.0  # a larger one turns more slowly, for longer texts
    d_k: int | None = None  # a head's width, if it is not d_model / n_heads

    def __post_init__(self) -> None:
        for name, kind in get_type_hints(Variant).items():
            choices = get_args(kind) if get_origin(kind) is Literal else None
            if choices and getattr(self, name) not in choices:
                raise ValueError(f"{name} must be one of {choices}, not {getattr(self, name)!r}")

    def build_norm(self, d_model: int) -> nn.Module:
        """Return an RMSNorm or a LayerNorm, whichever this variant uses."""
        if self.rms_norm:
            return RMSNorm(d_model, self.norm_epsilon)
        return LayerNorm(d_model, self.norm_epsilon, bias=self.bias)


ORIGINAL = Variant()
