"""The few choices in which later Transformers differ from the first."""

from dataclasses import dataclass
from typing import Literal, get_args, get_type_hints


@dataclass(frozen=True)
class Variant:
    """The defaults are the 2017 model."""

    # "post" normalises after adding each sublayer's result; "pre" normalises its input.
    norm: Literal["post", "pre"] = "post"
    # Vectors added to the embeddings (sinusoidal, learned), or a rotation inside attention.
    positions: Literal["sinusoidal", "learned", "rotary", "none"] = "sinusoidal"
    activation: Literal["relu", "gelu"] = "relu"
    bias: bool = True
    # Whether attention weights and the feed-forward's inner layer get dropout too.
    inner_dropout: bool = True

    def __post_init__(self) -> None:
        for name, kind in get_type_hints(Variant).items():
            if (choices := get_args(kind)) and getattr(self, name) not in choices:
                raise ValueError(f"{name} must be one of {choices}, not {getattr(self, name)!r}")


ORIGINAL = Variant()
