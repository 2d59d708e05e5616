"""Call a model's constructor with the file's own arguments, and small ones for the rest."""

import inspect
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

from torch import Tensor, nn
from torch.nn.modules.module import register_module_parameter_registration_hook

from toushi.doctor.candidates import find_part_class
from toushi.doctor.sizes import CONFIG_NAME, UNKNOWN, BlankConfig, Sizes, is_config
from toushi.doctor.statements import makes_config


class TooLarge(BaseException):
    """No `except Exception` of the user's can hold it back."""


class UnknownArgument(Exception):
    """Its arguments are the name of the function, and that of the parameter."""


@contextmanager
def limiting_weights(limit: float) -> Iterator[None]:
    """Layers register their weights before they fill them, so this stops before memory is used."""
    count = 0

    def add(module: nn.Module, name: str, weights: Tensor) -> None:
        nonlocal count
        count += 0 if isinstance(weights, nn.UninitializedParameter) else weights.numel()
        if count > limit:
            raise TooLarge

    with register_module_parameter_registration_hook(add):
        yield


def count_weights(module: nn.Module) -> int:
    return sum(
        x.numel() for x in module.parameters() if not isinstance(x, nn.UninitializedParameter)
    )


class Builder:
    """`names` are the variables in which a missing argument is looked for."""

    def __init__(self, names: Mapping[str, Any], sizes: Sizes) -> None:
        self.names = names
        self.sizes = sizes

    def call(self, function: Any, args: Sequence[Any] = (), /, **keywords: Any) -> Any:
        """An argument that is UNKNOWN counts as missing."""
        signature = inspect.signature(function)
        bound = signature.bind_partial(*args, **keywords)
        bound.arguments = {name: x for name, x in bound.arguments.items() if x is not UNKNOWN}
        bound.apply_defaults()
        config = None
        for name, parameter in signature.parameters.items():
            if parameter.kind is parameter.VAR_KEYWORD:
                known = {k: x for k, x in bound.arguments[name].items() if x is not UNKNOWN}
                bound.arguments[name] = {k: self.sizes.adapt(k, x) for k, x in known.items()}
            elif bound.arguments.get(name) is None and config is None and _takes_config(parameter):
                config = parameter
            else:
                value = bound.arguments.get(name, UNKNOWN)
                value = self._find_value(function, parameter) if value is UNKNOWN else value
                bound.arguments[name] = self.sizes.adapt(name, value)
        if config is None:
            return _call_with_keywords(function, bound)
        return self._call_with_each_config(function, bound, config)

    def _find_value(self, function: Any, parameter: inspect.Parameter) -> Any:
        name = parameter.name
        spellings = [name, *(key for key in self.names if key.lower() == name.lower())]
        for value in (self.names[key] for key in spellings if key in self.names):
            if isinstance(value, nn.Module) or not (callable(value) or inspect.ismodule(value)):
                return value
        if part := find_part_class(parameter, self.names):
            return self.call(part)
        if (value := self.sizes.guess(name)) is UNKNOWN:
            raise UnknownArgument(getattr(function, "__name__", function), name)
        return value

    def _call_with_each_config(
        self, function: Any, bound: inspect.BoundArguments, parameter: inspect.Parameter
    ) -> Any:
        failures = []
        for make_config in self._list_config_makers(function, parameter):
            guessed = self.sizes.guessed.copy()
            try:
                bound.arguments[parameter.name] = self.sizes.adapt("config", make_config())
                return _call_with_keywords(function, bound)
            except (Exception, SystemExit) as error:
                failures.append(error)
                self.sizes.guessed = guessed
        raise failures[0]

    def _list_config_makers(self, function: Any, parameter: inspect.Parameter) -> Iterator[Any]:
        """The file's own config is first, then its defaults, and last one that is all guesses."""
        own = {k: x for k, x in self.names.items() if is_config(k, x) and not isinstance(x, type)}
        for name in sorted(own, key=lambda name: name != parameter.name):
            yield partial(own.get, name)
        annotated = self.names.get(str(parameter.annotation), parameter.annotation)
        makers = [annotated, getattr(function, "config_class", None)]
        makers += [getattr(function, x) for x in dir(function) if makes_config(x)]
        makers += [x for name, x in self.names.items() if makes_config(name)][::-1]
        for maker in makers:
            if callable(maker) and maker not in (parameter.empty, dict, Any):
                yield partial(self.call, maker)
        if parameter.default is None:
            yield lambda: None
        yield partial(BlankConfig, self.sizes)


def _call_with_keywords(function: Any, bound: inspect.BoundArguments) -> Any:
    """Some configs take nothing by position, whatever their signature says."""
    keywords: dict[str, Any] = {}
    for name, parameter in bound.signature.parameters.items():
        value = bound.arguments[name]
        if parameter.kind is parameter.VAR_KEYWORD:
            keywords |= value
        elif parameter.kind in (parameter.POSITIONAL_ONLY, parameter.VAR_POSITIONAL):
            if parameter.kind is parameter.POSITIONAL_ONLY or value:
                return function(*bound.args, **bound.kwargs)
        elif value is not parameter.default:
            keywords[name] = value
    return function(**keywords)


def _takes_config(parameter: inspect.Parameter) -> bool:
    annotation = getattr(parameter.annotation, "__name__", str(parameter.annotation))
    return bool(CONFIG_NAME.fullmatch(parameter.name) or makes_config(annotation)) or (
        parameter.default is parameter.empty and bool(CONFIG_NAME.search(parameter.name))
    )
