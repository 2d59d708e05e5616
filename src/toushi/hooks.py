"""Collect a model's intermediate values by name, or replace them."""

import copy
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from difflib import get_close_matches
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_flatten, tree_unflatten

from toushi.errors import InputError
from toushi.nn.layers import DecoderLayer, EncoderLayer
from toushi.nn.module import Hook, Observable
from toushi.own_parts import is_own, package_of

Edit = Callable[[Tensor], Tensor]


@contextmanager
def record(
    model: nn.Module, *, detach: bool = True, only: tuple[str, ...] = ("",)
) -> Iterator[dict[str, Tensor]]:
    """Fill a dictionary with every value that `model` computes inside the `with` block.

        with toushi.record(model) as seen:
            model(src, tgt)
        seen["decoder.layers.0.cross_attention.weights"]  # (batch, heads, target, source)

    A name is the module's path and the value's name; a second call replaces the first one's
    values. A module that is not toushi's has the value `output`. With `detach=False` the values
    stay in the graph, so their gradients can be taken. To save memory, `only` gives the endings
    of the names to keep.
    """
    seen: dict[str, Tensor] = {}

    def listen(path: str, part: Observable) -> Callable[[str, Tensor], None]:
        outer = part.listener
        is_copied = isinstance(part, _OutputTap)  # a later module may change it in place

        def keep(name: str, value: Tensor) -> None:
            full_name = _full_name(path, name)
            if full_name.endswith(only):
                kept = value.detach().clone() if detach and is_copied else value
                seen[full_name] = kept.detach() if detach else kept
            if outer:
                outer(name, value)

        return keep

    with ExitStack() as undo:
        parts = [*_find_observables(model).items()]
        for path, module in find_plain_modules(model).items():
            if _full_name(path, "output").endswith(only):
                parts.append((path, _tap_output(module, undo)))
        for path, part in parts:
            undo.callback(setattr, part, "listener", part.listener)
            part.listener = listen(path, part)
        yield seen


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
    observables = _find_observables(model).items()
    named = {_full_name(path, name): part for path, part in observables for name in part.observed}
    plain = {_full_name(path, "output"): x for path, x in find_plain_modules(model).items()}
    with ExitStack() as undo:
        for full_name, function in functions.items():
            if full_name in plain:
                part = _tap_output(plain[full_name], undo)
            elif full_name in named:
                part = named[full_name]
            else:
                raise _unknown_value_error(full_name, [*named, *plain])
            undo.callback(setattr, part, "editor", part.editor)
            part.editor = partial(_edit, part.editor, full_name, function)
        yield


def _edit(outer: Hook | None, full_name: str, function: Edit, name: str, value: Tensor) -> Tensor:
    if outer:
        value = outer(name, value)
    if name != full_name.rpartition(".")[2]:
        return value
    new = function(value.clone())  # the original may be a weight, or in a cache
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


class PassCheck:
    """A hook that runs before a forward pass and sees no value, so a kernel can still be used."""

    def __init__(self, check: Callable[[], None]) -> None:
        self.check = check

    def __call__(self, *_: object) -> None:
        self.check()


def copy_sharing_weights(model: nn.Module) -> nn.Module:
    """Return new modules around the same weights. Watching them leaves `model` undisturbed."""
    shared = {id(tensor): tensor for tensor in (*model.parameters(), *model.buffers())}
    return copy.deepcopy(model, shared)


def is_watched(model: nn.Module) -> bool:
    return any(isinstance(part, Observable) and part.is_watched for part in list_modules(model))


def list_modules(*roots: nn.Module) -> list[nn.Module]:
    """Return these modules and all inside them, several times as fast as `modules()` does."""
    found = [*roots]
    for module in found:  # the list grows
        found += [part for part in module._modules.values() if part is not None]
    return found


def find_plain_modules(model: nn.Module) -> dict[str, nn.Module]:
    """Return, by path, the modules whose value is what they return.

    toushi's parts name their own values, and so speak for the single linear maps and activations
    in them.
    """
    modules = dict(model.named_modules())

    def is_plain(path: str, module: nn.Module) -> bool:
        if isinstance(module, nn.ModuleList | nn.ModuleDict | torch.jit.ScriptModule):
            return False  # the first two are never called, and the last takes no hook
        if isinstance(module, Observable):
            return is_own(module)
        if is_own(module) or module._modules:
            return True
        parent = modules[path.rpartition(".")[0]]
        return isinstance(parent, EncoderLayer | DecoderLayer) or package_of(parent) != "toushi"

    return {path: module for path, module in modules.items() if is_plain(path, module)}


class _OutputTap(Observable):
    """A forward hook that names a module's output: of several tensors, the first."""

    def __call__(self, module: nn.Module, inputs: Any, output: Any) -> Any:
        values, structure = tree_flatten(output)
        for place, value in enumerate(values):
            if isinstance(value, Tensor):
                values[place] = self.observe("output", value)
                return output if values[place] is value else tree_unflatten(values, structure)
        return output


def _tap_output(module: nn.Module, undo: ExitStack) -> Observable:
    """Return the module's tap. An outer block may have made it already."""
    for hook in module._forward_hooks.values():
        if isinstance(hook, _OutputTap):
            return hook
    tap = _OutputTap()
    undo.enter_context(module.register_forward_hook(tap))
    return tap


def _find_observables(model: nn.Module) -> dict[str, Observable]:
    return {path: part for path, part in model.named_modules() if isinstance(part, Observable)}


def _full_name(path: str, name: str) -> str:
    return f"{path}.{name}" if path else name


def _unknown_value_error(full_name: str, known: list[str]) -> InputError:
    (nearest,) = get_close_matches(full_name, known or [""], n=1, cutoff=0)
    return InputError(
        "unknown-model-value",
        "The model has no value '{name}'. Did you mean '{nearest}'?",
        name=full_name,
        nearest=nearest,
    )
