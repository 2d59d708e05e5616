"""The few choices in which later Transformers differ from the first.

`config/model.py` declares them, since they are the command's flags too.
"""

from dataclasses import dataclass
from typing import Literal, get_args, get_origin, get_type_hints

from torch import nn

from toushi.config.model import LayerOptions
from toushi.nn.norms import RMSNorm


@dataclass(frozen=True)
class Variant(LayerOptions):
    """The defaults are the 2017 model."""

    def __post_init__(self) -> None:
        for name, kind in get_type_hints(Variant).items():
            choices = get_args(kind) if get_origin(kind) is Literal else None
            if choices and getattr(self, name) not in choices:
                raise ValueError(f"{name} must be one of {choices}, not {getattr(self, name)!r}")

    def layer_norm(self, d_model: int) -> nn.Module:
        """(x - mean) / deviation over each position's own vector, then a learned gain and bias."""
        if self.rms_norm:
            return RMSNorm(d_model, self.norm_epsilon)
        return nn.LayerNorm(d_model, self.norm_epsilon, bias=self.bias)


ORIGINAL = Variant()
