"""Dataclasses of options that check their own values."""

import dataclasses
import math
import os
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, Literal, Self, TypeVar, get_args, get_origin, get_type_hints

from toushi.errors import InputError, unknown

Chosen = TypeVar("Chosen")

# Inclusive. A number that is not listed must be above 0.
_LARGEST = 10**18  # any more overflows somewhere
_RANGES: dict[str, tuple[float, float]] = {
    "dropout": (0, 0.99),
    "label_smoothing": (0, 0.99),
    "average": (0, 1),
    "warmup_steps": (0, math.inf),
    "weight_decay": (0, 1_000_000),
    "clip": (0, math.inf),
    "patience": (0, math.inf),
    "lr": (0, 1e30),
    "accumulate": (1, 2**20),
    "seed": (0, 2**32 - 1),
    "vocab_size": (8, 250_000),
    "max_length": (2, 16_384),
    "horizon": (1, 4096),
    "context": (2, 4096),
    "image_size": (8, 1024),
    "d_model": (2, 16_384),
    "d_ff": (1, 65_536),
    "encoder_layers": (1, 256),
    "decoder_layers": (1, 256),
    "threads": (1, 1024),
    "beam": (1, 1024),
    "n_best": (1, 1024),
    "max_new_tokens": (0, 1_000_000),
    "temperature": (0, math.inf),
    "top_k": (0, math.inf),
    "top_p": (0, 1),
}


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


@dataclass(frozen=True)
class Options:
    """Checks the type and range of each field of its subclasses."""

    def __post_init__(self) -> None:
        hints = get_type_hints(type(self))
        for name, value in self.given().items():
            kind = bool if hints[name] is bool else get_args(hints[name])[0]
            object.__setattr__(self, name, _checked(name, value, kind))

    @classmethod
    def from_mapping(cls, values: Mapping[str, Any]) -> Self:
        known = [field.name for field in dataclasses.fields(cls)]
        values = {name.replace("-", "_"): value for name, value in values.items()}
        for name in values:
            if name not in known:
                raise unknown("setting", name, known)
        return cls(**values)

    def given(self) -> dict[str, Any]:
        defaults = {field.name: field.default for field in dataclasses.fields(self)}
        return {k: v for k, v in vars(self).items() if v is not None and v is not defaults[k]}

    def task_specific(self) -> set[str]:
        """The given fields that a task refuses unless it lists them in `Task.accepts`."""
        return set(self.given())

    def override(self, chosen: Chosen) -> Chosen:
        """A copy of the dataclass `chosen`, with the user's value wherever there is one."""
        mine = {name: value for name, value in self.given().items() if hasattr(chosen, name)}
        return dataclasses.replace(chosen, **mine)  # type: ignore[type-var]


def _checked(name: str, value: Any, kind: Any) -> Any:
    """`value` as a plain Python value of the field's kind."""
    if kind is str and isinstance(value, os.PathLike):
        return os.fspath(value)
    if kind is str and isinstance(value, list | tuple):
        return ",".join(map(str, value))
    if get_origin(kind) is Literal:
        if value not in get_args(kind):
            raise unknown(flag(name), str(value), get_args(kind))
        return value
    accepted = {int: Integral, float: Real}.get(kind, kind)
    if not isinstance(value, accepted) or (isinstance(value, bool) and kind is not bool):
        wanted = {int: "a whole number", float: "a number", bool: "true or false", str: "text"}
        raise InputError(f"{flag(name)} must be {wanted[kind]}, not {value!r}.")
    if kind in (int, float):
        number: Any = value
        low, high = _RANGES.get(name, (math.ulp(0), math.inf))
        shown = "a number that far out" if abs(number) > 10**100 else value
        if high == math.inf and number > _LARGEST:
            raise InputError(f"{flag(name)} must be at most 1e+18, not {shown}.")
        if not low <= number <= high:
            bounds = f"{low} or more" if high == math.inf else f"from {low} to {high:,}"
            bounds = bounds if name in _RANGES else "above 0"
            raise InputError(f"{flag(name)} must be {bounds}, not {shown}.")
    return kind(value)
