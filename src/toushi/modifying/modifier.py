"""Apply a user's function to a model, in the same way at each training and each opening."""

import inspect
import os
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from typing import Any, NamedTuple, TypeAlias

from torch import nn

from toushi.devices import forked_rng, manual_seed
from toushi.errors import InputError
from toushi.messages import Message, say, warn
from toushi.modifying.checksum import Sources, file_of
from toushi.modifying.loading import describe_error, load_function, refuse_while_importing
from toushi.modifying.whole_model import build_frame, has_other_forward, writes_text
from toushi.own_parts import Modified
from toushi.paths import PathLike
from toushi.runs.format import Config

Function: TypeAlias = Callable[[Any], nn.Module] | PathLike  # or its FILE.py:FUNCTION

_SEED_OFFSET = 2**31  # so that the new weights do not repeat the first ones of the model
_NOT_MATRICES = (nn.Embedding, nn.EmbeddingBag, nn.modules.conv._ConvNd)


class ChangedModel(NamedTuple):
    model: nn.Module
    new_modules: dict[str, nn.Module]  # by path
    new_weights: dict[str, nn.Parameter]
    checksum: str


def load_modifier(function: "Function | Modifier | None") -> "Modifier | None":
    if function is None or isinstance(function, Modifier):
        return function
    refuse_while_importing()
    if isinstance(function, str | os.PathLike):
        return Modifier(*load_function(os.fspath(function)))
    if isinstance(function, nn.Module) or not callable(function):
        raise InputError(
            "modify-not-a-function",
            "`modify` must be a function that takes toushi's model and returns the one to use, or "
            "its FILE.py:FUNCTION. It got a {kind}.",
            kind=type(function).__name__,
        )
    name = getattr(function, "__name__", f"<{type(function).__name__}>")
    path = file_of(inspect.unwrap(function))
    return Modifier(function, f"{path.name}:{name}" if path else name)


class Modifier:
    """The function of --modify. A command builds its model several times, and says things once."""

    def __init__(self, function: Callable[..., Any], name: str, target: str | None = None) -> None:
        self.function = function
        self.name = name
        self.target = target  # by which another process can load it, if it was loaded so
        self._sources = Sources()
        self._sources.checksum([function])  # which reads its file, before that can be edited
        self._told: set[str] = set()

    def __call__(self, model: nn.Module, config: Config) -> nn.Module:
        """Return the model of a run that was trained with this function."""
        recorded = config.modified_by
        assert recorded is not None
        self._require_same_function(recorded.name)
        change = self.apply(model, config.recipe.seed)
        is_same = change.checksum == recorded.checksum
        if not is_same:
            changed = Message(
                "modify-code-changed",
                "The code of {name} has changed since the run began. If a layer now works in "
                "another way, its weights may give wrong results. To be safe, generation goes "
                "without a cache.",
                name=self.name,
            )
            self.tell(warn, changed)
        elif not recorded.keeps_cache:
            no_cache = Message(
                "modify-no-cache",
                "The model of {name} gives other scores with a key/value cache than without, so "
                "generation goes without one, and is slower. See docs/own-layers.md.",
                name=self.name,
            )
            self.tell(say, no_cache)
        set_cache_use(change.model, is_same and recorded.keeps_cache)
        return change.model

    def apply(self, model: nn.Module, seed: int) -> ChangedModel:
        """Call the function. The same seed gives it the same random numbers."""
        old = {id(x): x for x in (*model.modules(), *model.parameters())}  # keeps the ids in use
        stock_class = type(model)
        parts = [name for name, _ in model.named_children()] if writes_text(model) else []
        choices = getattr(getattr(model, "output", None), "out_features", None)
        with forked_rng():
            manual_seed(seed + _SEED_OFFSET)
            model = self._call_function(model)
        if parts and has_other_forward(model, stock_class):
            model = build_frame(stock_class, parts, model)

        modules = {path: x for path, x in model.named_modules() if id(x) not in old}
        weights = {name: x for name, x in model.named_parameters() if id(x) not in old}
        matrices = [name for name in weights if _suits_muon(model, name, choices)]
        vars(model)["modified"] = Modified(keeps_cache=False, new_matrices=tuple(matrices))
        checksum = self._sources.checksum([self.function, *map(type, modules.values())])
        return ChangedModel(model, modules, weights, checksum)

    def tell(self, log: Callable[[str], None], message: Message) -> None:
        if message.code not in self._told:
            self._told.add(message.code)
            log(message)

    def _call_function(self, model: nn.Module) -> nn.Module:
        try:
            with redirect_stdout(sys.stderr):  # what it prints is not a command's result
                returned = self.function(model)
        except Exception as error:
            raise InputError(
                "modify-function-fails",
                "{name} fails when it is given the model, a {model} with the parts {parts}. "
                "{cause}",
                name=self.name,
                model=type(model).__name__,
                parts=", ".join(name for name, _ in model.named_children()),
                cause=describe_error(error),
            ) from error
        if not isinstance(returned, nn.Module):
            raise InputError(
                "modify-returns-no-model",
                "{name} returned {kind}, and not a torch.nn.Module. End it with: return model",
                name=self.name,
                kind="None" if returned is None else type(returned).__name__,
            )
        if any(map(nn.parameter.is_lazy, returned.parameters())):
            raise InputError(
                "modify-lazy-module",
                "{name} uses a lazy module, whose weights cannot be loaded before its first call. "
                "Give it its sizes, as in nn.Linear(width, width).",
                name=self.name,
            )
        return returned

    def _require_same_function(self, recorded: str) -> None:
        """Another function may fit the same weights. A file may be renamed, and a lambda named."""
        names = {name.rpartition(":")[2] for name in (recorded, self.name)}
        if len(names) > 1 and all(map(str.isidentifier, names)):
            raise InputError(
                "modify-other-function",
                "The run was trained with {recorded}, and not with {name}. Give that function.",
                recorded=recorded,
                name=self.name,
            )


def require_sendable(model: nn.Module, target: str | None) -> None:
    """Refuse a modified model that another process could not build, or send back by pickle."""
    has_local_class = any("<locals>" in type(part).__qualname__ for part in model.modules())
    if target is None or has_local_class:
        raise InputError(
            "corrections-with-modify",
            "Corrections are learned in another process, which must import your layers. Give the "
            "function as FILE.py:FUNCTION, and define their classes at the top level of a file.",
        )


def set_cache_use(model: nn.Module, keeps_cache: bool) -> None:
    vars(model)["modified"] = vars(model)["modified"]._replace(keeps_cache=keeps_cache)


def _suits_muon(model: nn.Module, name: str, choices: int | None) -> bool:
    """A matrix does, or a stack of them. A table of vectors, or a row for each choice, does not."""
    weight = model.get_parameter(name)
    if isinstance(model.get_submodule(name.rpartition(".")[0]), _NOT_MATRICES):
        return False
    return weight.dim() in (2, 3) and min(weight.shape[-2:]) > 1 and len(weight) != choices
