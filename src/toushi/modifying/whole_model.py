"""A model of the user's that has only a `forward`, for a task that writes text.

Such a task never calls `forward`: its loss and its search call the encoder, the decoder and the
output layer one by one. So the user's whole model takes the decoder's place, and the other parts
hand their input on.
"""

from typing import Any

from torch import Tensor, nn

from toushi.nn import Decoder
from toushi.own_parts import package_of


def writes_text(model: nn.Module) -> bool:
    """Return whether this is one of toushi's models with a `decoder` and an `output` layer."""
    return package_of(model) == "toushi" and isinstance(getattr(model, "decoder", None), Decoder)


def has_other_forward(model: nn.Module, stock_class: type[nn.Module]) -> bool:
    is_changed = model._forward_hooks or model._forward_pre_hooks or "forward" in vars(model)
    return bool(is_changed) or type(model).forward is not stock_class.forward


def build_frame(stock_class: type[nn.Module], parts: list[str], own: nn.Module) -> nn.Module:
    """Return a model of the stock class, with these parts, that computes what `own` does."""
    frame = stock_class.__new__(stock_class)
    nn.Module.__init__(frame)
    for name in parts:
        frame.add_module(name, WholeModel(own) if name == "decoder" else PassThrough())
    return frame


class WholeModel(nn.Module):
    """Returns logits. Its `memory` is the source's ids, or the picture."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, ids: Tensor, memory: Tensor | None = None, *_: Any, **__: Any) -> Tensor:
        return self.model(ids) if memory is None else self.model(memory, ids)


class PassThrough(nn.Module):
    def forward(self, x: Tensor, *_: Any) -> Tensor:
        return x

    def mask_for(self, ids: Tensor) -> None:
        """The user's model makes its own masks."""
