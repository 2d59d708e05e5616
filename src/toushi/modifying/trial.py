"""Try a modified model on one batch, and say what goes wrong in its author's terms."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from toushi.console import shorten
from toushi.doctor.fixes import FIXES
from toushi.doctor.graph import count_unregistered_weights
from toushi.errors import InputError, is_out_of_memory
from toushi.messages import Message, counted
from toushi.modifying.loading import describe_error
from toushi.modifying.modifier import ChangedModel
from toushi.own_parts import package_of


@dataclass
class Calls:
    """The calls of a model's parts, with shapes in place of tensors."""

    outputs: dict[str, str] = field(default_factory=dict)  # by path, in the order of their ends
    unfinished: list[tuple[str, str]] = field(default_factory=list)  # each path and its arguments


@contextmanager
def watch_calls(model: nn.Module) -> Iterator[Calls]:
    calls = Calls()

    def enter(path: str, module: nn.Module, arguments: Any, keywords: dict[str, Any]) -> None:
        named = [f"{name}={describe_value(value)}" for name, value in keywords.items()]
        calls.unfinished.append((path, ", ".join([*map(describe_value, arguments), *named])))

    def leave(path: str, module: nn.Module, arguments: Any, output: Any) -> None:
        calls.unfinished.pop()
        calls.outputs[path] = describe_value(output)

    with ExitStack() as hooks:
        for path, part in model.named_modules():
            if not isinstance(part, torch.jit.ScriptModule):
                before = partial(enter, path)
                hooks.enter_context(part.register_forward_pre_hook(before, with_kwargs=True))
                hooks.enter_context(part.register_forward_hook(partial(leave, path)))
        yield calls


def describe_value(value: Any) -> str:
    if isinstance(value, Tensor):
        return f"Tensor{list(value.shape)}"
    return "None" if value is None else type(value).__name__


@contextmanager
def explain_crash(name: str, change: ChangedModel, stock: Calls | None = None) -> Iterator[Calls]:
    """Turn a crash into an error with its place. `stock` has the same call of the stock model."""
    with watch_calls(change.model) as calls:
        try:
            yield calls
        except Exception as error:
            if isinstance(error, InputError) or is_out_of_memory(error):
                raise
            raise InputError(
                "modify-model-fails",
                "The model of {name} fails. {cause}\n  {hint}",
                name=name,
                cause=describe_error(error),
                hint=_find_hint(change, calls, stock or Calls()),
            ) from error


def _find_hint(change: ChangedModel, calls: Calls, stock: Calls) -> Message:
    """A wrong output crashes later, in another part. So it comes before the place of the crash."""
    for path, output in reversed(calls.outputs.items()):
        new = change.new_modules.get(path)
        is_users = new is not None and not type(new).__module__.startswith(__package__)
        if is_users and stock.outputs.get(path, output) != output:
            return Message(
                "modify-wrong-output",
                "{part} returned {output}, where the part that it replaces returns {expected}.",
                part=_name_part(change.model, path),
                output=output,
                expected=stock.outputs[path],
            )
    if not calls.unfinished:
        return Message(
            "modify-parts-needed",
            "The task uses the parts of the model, and their shapes. Replace parts inside the "
            "model that you were given, and return it. See docs/own-layers.md.",
        )
    own = [call for call in calls.unfinished if call[0] in change.new_modules]
    path, arguments = (own or calls.unfinished)[-1]
    return Message(
        "modify-called-with",
        "{part} was called with ({arguments}). See docs/own-layers.md.",
        part=_name_part(change.model, path),
        arguments=arguments,
    )


def _name_part(model: nn.Module, path: str) -> str:
    kind = type(model.get_submodule(path)).__name__
    return f"{path} ({kind})" if path else kind


def require_sound_loss(name: str, model: nn.Module, loss: Tensor) -> None:
    """Refuse a loss that is NaN, or that depends on weights which would be lost."""
    if not loss.isfinite():
        raise InputError(
            "modify-non-finite",
            "The first loss of the model of {name} is {loss}.\n  Fix: {fix}",
            name=name,
            loss=loss.item(),
            fix=FIXES["non-finite"],
        )
    if count := count_unregistered_weights(model, loss):
        raise InputError(
            "modify-unlisted-weights",
            "The model of {name} uses {tensors} that parameters() does not list, so they would "
            "be neither trained nor saved. Keep layers in an nn.ModuleList, made in __init__.",
            name=name,
            tensors=counted(count, "weight tensor"),
        )


def find_idle_parts(change: ChangedModel, calls: Calls) -> Message | None:
    """After a backward pass, describe the new weights and modules that played no part."""
    weights = change.new_weights.items()
    names = [name for name, x in weights if x.requires_grad and x.grad is None]
    names += [
        path
        for path, module in change.new_modules.items()
        if path
        and path not in calls.outputs
        and package_of(module) != "torch"
        and next(module.parameters(), None) is None
    ]
    if not names:
        return None
    return Message(
        "modify-idle-parts",
        "In a first batch, these new parts were not called or got no gradient: {names}. If that "
        "is not meant, check the names that you assign to, and any argmax or detach.",
        names=shorten(", ".join(names), 400),
    )
