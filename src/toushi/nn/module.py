"""What every part of the model has in common."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from torch import Tensor, nn

from toushi.kernels.dropout import dropout
from toushi.kernels.linear import Linear

Listener = Callable[[str, Tensor], object]  # is shown each named value
Editor = Callable[[str, Tensor], Tensor]  # gives the value with which to go on


class Observable(nn.Module):
    """A module that names its intermediate values, for `toushi.record` and `toushi.intervene`."""

    observed: tuple[str, ...] = ()  # the names
    listener: Listener | None = None
    editor: Editor | None = None

    def observe(self, name: str, value: Tensor) -> Tensor:
        return observe(name, value, self.listener, self.editor)


def observe(name: str, value: Tensor, listener: Listener | None, editor: Editor | None) -> Tensor:
    """`value` itself, unless an editor replaces it."""
    if editor is not None:
        value = editor(name, value)
    if listener is not None:
        listener(name, value)
    return value


class Dropout(nn.Dropout):
    """torch's dropout, with cheaper random numbers."""

    def forward(self, x: Tensor) -> Tensor:
        return dropout(x, self.p) if self.training else x


def linear(inputs: int, outputs: int, bias: bool = True) -> nn.Linear:
    """x W + b, with Xavier's initial weights: values keep their size on the way through."""
    layer = Linear(inputs, outputs, bias)
    nn.init.xavier_uniform_(layer.weight)
    if bias:
        nn.init.zeros_(layer.bias)
    return layer


def accepting_repeated_query(forward: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """Tutorials write `attention(x, x, x)` for `attention(x)`. Let that mean the same."""

    @wraps(forward)
    def respelled(self: Any, query: Tensor, key: Any = None, *rest: Any, **named: Any) -> Tensor:
        return forward(self, query, None if query is key else key, *rest, **named)

    return respelled
