"""The few choices in which later Transformers differ from the first."""

from dataclasses import dataclass
from typing import Literal, get_args, get_type_hints

from torch import nn


@dataclass(frozen=True)
class Variant:
    """The defaults are the 2017 model."""

    # "post" normalises after adding each sublayer's result; "pre" normalises its input.
    norm: Literal["post", "pre"] = "post"
    # Vectors added to the embeddings (sinusoidal, learned), or a rotation inside attention.
    positions: Literal["sinusoidal", "learned", "rotary", "none"] = "sinusoidal"
    activation: Literal["relu", "gelu", "gelu-tanh"] = "relu"  # the last is GPT-2's near-GELU
    bias: bool = True
    # Whether attention weights and the feed-forward's inner layer get dropout too.
    inner_dropout: bool = True
    # These three let the weights of GPT-2, BERT and ViT load as they are.
    scale_embeddings: bool = True
    embedding_norm: bool = False
    norm_epsilon: float = 1e-5

    def __post_init__(self) -> None:
        for name, kind in get_type_hints(Variant).items():
            if (choices := get_args(kind)) and getattr(self, name) not in choices:
                raise ValueError(f"{name} must be one of {choices}, not {getattr(self, name)!r}")

    def layer_norm(self, d_model: int) -> nn.LayerNorm:
        """(x - mean) / deviation over each position's own vector, then a learned gain and bias."""
        return nn.LayerNorm(d_model, self.norm_epsilon, bias=self.bias)


ORIGINAL = Variant()
