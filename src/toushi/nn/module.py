"""What every part of the model has in common."""

from collections.abc import Callable

from torch import Tensor, nn

from toushi.kernels.dropout import dropout
from toushi.kernels.linear import Linear

Hook = Callable[[str, Tensor], Tensor]  # takes a named value, and returns the one to go on with


def no_hook(name: str, value: Tensor) -> Tensor:
    return value


class Observable(nn.Module):
    """A module that names its intermediate values, for `toushi.record` and `toushi.intervene`."""

    observed: tuple[str, ...] = ()  # the names
    listener: Callable[[str, Tensor], None] | None = None  # is there inside `record`
    editor: Hook | None = None  # is there inside `intervene`

    @property
    def is_watched(self) -> bool:
        """Whether the module is inside `record` or `intervene`."""
        return self.listener is not None or self.editor is not None

    def observe(self, name: str, value: Tensor) -> Tensor:
        """Return `value` itself, unless an editor replaces it."""
        if self.editor is not None:
            value = self.editor(name, value)
        if self.listener is not None:
            self.listener(name, value)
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
