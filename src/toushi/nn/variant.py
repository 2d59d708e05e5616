"""The few choices in which later Transformers differ from the first.

They are `norm`, `positions`, `activation`, `bias` and `inner_dropout`. `config/model.py` declares
them, since they are the command's flags too.
"""

from dataclasses import dataclass
from typing import get_args, get_type_hints

from torch import nn

from toushi.config.model import LayerOptions


@dataclass(frozen=True)
class Variant(LayerOptions):
    """The defaults are the 2017 model."""

    def __post_init__(self) -> None:
        for name, kind in get_type_hints(Variant).items():
            if (choices := get_args(kind)) and getattr(self, name) not in choices:
                raise ValueError(f"{name} must be one of {choices}, not {getattr(self, name)!r}")

    def layer_norm(self, d_model: int) -> nn.LayerNorm:
        """(x - mean) / deviation over each position's own vector, then a learned gain and bias."""
        return nn.LayerNorm(d_model, self.norm_epsilon, bias=self.bias)


ORIGINAL = Variant()
