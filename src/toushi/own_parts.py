"""Tell a user's own parts of a model from toushi's, so that no shortcut goes around them."""

from typing import NamedTuple

from torch import nn


class Modified(NamedTuple):
    """What a model that --modify has changed holds as its attribute `modified`."""

    keeps_cache: bool  # whether generation gives the same scores with a cache as without
    new_matrices: tuple[str, ...]  # the names of those that suit Muon


def modification_of(model: nn.Module) -> Modified | None:
    return vars(model).get("modified")


def package_of(module: nn.Module) -> str:
    return type(module).__module__.partition(".")[0]


def is_own(module: nn.Module) -> bool:
    """Return whether the module's class is neither toushi's nor torch's."""
    return package_of(module) not in ("toushi", "torch")


def is_copyable(model: nn.Module) -> bool:
    """In a copy of the model, a hook or a closure may still call the parts of the original."""

    def has_closure(part: nn.Module) -> bool:
        has_hook = part._forward_hooks or part._forward_pre_hooks
        return bool(has_hook) or any(getattr(x, "__closure__", None) for x in vars(part).values())

    return not any("forward" in vars(part) or has_closure(part) for part in model.modules())
