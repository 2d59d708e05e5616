"""Collect a model's intermediate values by name."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from torch import Tensor, nn

from toushi.nn.module import Observable


@contextmanager
def record(
    model: nn.Module, *, detach: bool = True, only: tuple[str, ...] = ("",)
) -> Iterator[dict[str, Tensor]]:
    """Fill a dictionary with every value that `model` computes inside the `with` block.

        with toushi.record(model) as seen:
            model(src, tgt)
        seen["decoder.layers.0.cross_attention.weights"]  # (batch, heads, target, source)

    A name is the module's path and the value's name; a second call replaces the first one's
    values. With `detach=False` the values stay in the graph, so their gradients can be taken.
    To save memory, `only` gives the endings of the names to keep.
    """
    seen: dict[str, Tensor] = {}
    parts = {path: part for path, part in model.named_modules() if isinstance(part, Observable)}
    if not parts:
        raise TypeError(f"{type(model).__name__} holds no toushi.nn module to record")
    outer = {path: part.listener for path, part in parts.items()}

    def keep(path: str, name: str, value: Tensor) -> None:
        if (full_name := f"{path}.{name}" if path else name).endswith(only):
            seen[full_name] = value.detach() if detach else value
        if (listener := outer[path]) is not None:
            listener(name, value)

    for path, part in parts.items():
        part.listener = partial(keep, path)
    try:
        yield seen
    finally:
        for path, part in parts.items():
            part.listener = outer[path]
