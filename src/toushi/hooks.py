"""Collect a model's intermediate values by name, or replace them."""

import copy
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from difflib import get_close_matches
from functools import partial

from torch import Tensor, nn

from toushi.errors import InputError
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
    parts = _find_observables(model)
    outer = {path: part.listener for path, part in parts.items()}

    def keep(path: str, name: str, value: Tensor) -> None:
        full_name = _full_name(path, name)
        if full_name.endswith(only):
            seen[full_name] = value.detach() if detach else value
        if listener := outer[path]:
            listener(name, value)

    for path, part in parts.items():
        part.listener = partial(keep, path)
    try:
        yield seen
    finally:
        for path, part in parts.items():
            part.listener = outer[path]


@contextmanager
def intervene(
    model: nn.Module, functions: Mapping[str, Callable[[Tensor], Tensor]]
) -> Iterator[None]:
    """Inside the `with` block, each named value is replaced by what its function makes of it.

        with toushi.intervene(model, {"decoder.layers.0.cross_attention.heads": torch.zeros_like}):
            model(src, tgt)

    The names are those of `record`, which sees the replacements. Of two blocks that name one
    value, the outer acts first.
    """
    parts = _find_observables(model)
    owners = [_find_owner(name, parts) for name in functions]
    edited = {path: parts[path] for path in owners}
    outer = {path: part.editor for path, part in edited.items()}

    def edit(path: str, name: str, value: Tensor) -> Tensor:
        if editor := outer[path]:
            value = editor(name, value)
        full_name = _full_name(path, name)
        if full_name not in functions:
            return value
        new = functions[full_name](value.clone())  # the original may be a weight, or in a cache
        is_tensor = isinstance(new, Tensor)
        if not is_tensor or (new.shape != value.shape and name != "mask"):  # masks broadcast
            raise InputError(
                "intervention-wrong-shape",
                "The function for '{name}' must return a tensor of the shape that it got, "
                "{shape}, and not {returned}.",
                name=full_name,
                shape=tuple(value.shape),
                returned=tuple(new.shape) if is_tensor else repr(new),
            )
        return new.to(value)

    for path, part in edited.items():
        part.editor = partial(edit, path)
    try:
        yield
    finally:
        for path, part in edited.items():
            part.editor = outer[path]


def copy_sharing_weights(model: nn.Module) -> nn.Module:
    """Return new modules around the same weights. Watching them leaves `model` undisturbed."""
    shared = {id(tensor): tensor for tensor in (*model.parameters(), *model.buffers())}
    return copy.deepcopy(model, shared)


def is_watched(model: nn.Module) -> bool:
    return any(part.is_watched for part in _find_observables(model).values())


def list_modules(*roots: nn.Module) -> list[nn.Module]:
    """Return these modules and all inside them, several times as fast as `modules()` does."""
    found = [*roots]
    for module in found:  # the list grows
        found += [part for part in module._modules.values() if part is not None]
    return found


def _find_observables(model: nn.Module) -> dict[str, Observable]:
    parts = {path: part for path, part in model.named_modules() if isinstance(part, Observable)}
    if not parts:
        raise TypeError(f"{type(model).__name__} holds no toushi.nn module")
    return parts


def _full_name(path: str, name: str) -> str:
    return f"{path}.{name}" if path else name


def _find_owner(full_name: str, parts: dict[str, Observable]) -> str:
    """Return the path of the module that has this value."""
    known = {_full_name(path, name): path for path, part in parts.items() for name in part.observed}
    if full_name not in known:
        (nearest,) = get_close_matches(full_name, known, n=1, cutoff=0)
        raise InputError(
            "unknown-model-value",
            "The model has no value '{name}'. Did you mean '{nearest}'?",
            name=full_name,
            nearest=nearest,
        )
    return known[full_name]
