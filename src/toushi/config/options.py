"""An option is declared once. Its flag, config key, Python keyword, help and checks follow."""

import dataclasses
import math
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, replace
from numbers import Integral, Real
from typing import Annotated, Any, Literal, TypeVar, get_args, get_origin, get_type_hints

import msgspec

from toushi.errors import InputError, unknown

Chosen = TypeVar("Chosen")
Command = Literal["train", "predict", "evaluate"]

MAX_NUMBER = 10**18  # any more overflows somewhere
KINDS: dict[Any, str] = {
    int: "a whole number",
    float: "a number",
    bool: "true or false",
    str: "text",
    list[str]: "text, or a list of texts",
}


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


@dataclass(frozen=True)
class Option:
    name: str
    kind: Any  # bool, int, float, str, a Literal of strings, or list[str] to allow repeats
    help: str
    default: Any = None  # None: "choose for me". A bool with a default is a switch.
    _: KW_ONLY
    range: tuple[float, float] | None = None  # inclusive; without one, a number must be above 0
    command: Command = "train"
    group: str = "task_specific"  # its heading in the help
    general: bool = False  # every task takes it
    fixed: bool = False  # weights fit only one value of it, so --init cannot change it
    saves_memory: bool = False  # when it is lowered
    is_path: bool = False  # of something that is read, and so must not be written over
    check: Callable[[Any], None] | None = None  # raises InputError for a value that is wrong

    @property
    def is_switch(self) -> bool:
        return self.kind is bool and self.default is not None

    def check_value(self, value: Any) -> Any:
        """`value` as a plain Python value of this option's kind."""
        given = value
        try:
            value = msgspec.convert(_plain(value, self.kind), self.kind)
        except (msgspec.ValidationError, OverflowError):
            if self.kind not in KINDS:
                raise unknown(flag(self.name), str(value), get_args(self.kind)) from None
            raise self._must_be(KINDS[self.kind], value) from None
        if self.check:
            self.check(value)
        if self.kind not in (int, float):
            return value
        low, high = self.range or (math.ulp(0), math.inf)
        if high == math.inf and value > MAX_NUMBER:
            raise self._must_be("at most 1e+18", given)
        if not low <= value <= high:
            bounds = f"{low} or more" if high == math.inf else f"from {low} to {high:,}"
            raise self._must_be(bounds if self.range else "above 0", given)
        return value

    def _must_be(self, expected: str, value: Any) -> InputError:
        shown = "one that far out" if isinstance(value, int) and abs(value) > 1e99 else value
        shown = repr(value) if isinstance(value, str) else shown
        return InputError(f"{flag(self.name)} must be {expected}, not {shown}.")


def _plain(value: Any, kind: Any) -> Any:
    """Python callers give paths, lists of columns, and numpy's numbers."""
    if kind is str and isinstance(value, os.PathLike | list | tuple):
        return os.fspath(value) if isinstance(value, os.PathLike) else ",".join(map(str, value))
    if kind == list[str] and isinstance(value, str | os.PathLike | list | tuple):
        return [_plain(one, str) for one in (value if isinstance(value, list | tuple) else [value])]
    if isinstance(value, Real) and not isinstance(value, bool):
        return int(value) if isinstance(value, Integral) else float(value)
    return str.__str__(value) if isinstance(value, str) else value


def settable(help: str = "", *, general: bool = True, **details: Any) -> Option:
    """In the `Annotated` type of a dataclass's field: the user may overrule this field."""
    return Option("", None, help, general=general, **details)


def options_of(owner: Any, group: str) -> list[Option]:
    """One for each `settable` field."""
    options = []
    for name, hint in get_type_hints(owner, include_extras=True).items():
        kind, *notes = get_args(hint) if get_origin(hint) is Annotated else [hint]
        kind = get_args(kind)[0] if type(None) in get_args(kind) else kind
        marks = (note for note in notes if isinstance(note, Option))
        options += [replace(mark, name=name, kind=kind, group=group) for mark in marks]
    return options


class Settings:
    """The checked values of some options, as attributes. One that is left out has its default."""

    def __init__(self, options: Iterable[Option], values: Mapping[str, Any]) -> None:
        self.declared = {option.name: option for option in options}
        self.stated: dict[str, Any] = {}
        for spelling, value in values.items():
            if (name := spelling.replace("-", "_")) not in self.declared:
                raise unknown("setting", name, self.declared)
            if value is not None:
                self.stated[name] = self.declared[name].check_value(value)

    def __getattr__(self, name: str) -> Any:
        if name not in vars(self).get("declared", ()):
            raise AttributeError(f"there is no option {name!r}")
        return self.stated.get(name, self.declared[name].default)

    def given_values(self) -> dict[str, Any]:
        """What was stated, but for the switches that are at their defaults."""
        switches = {name: o.default for name, o in self.declared.items() if o.is_switch}
        return {name: v for name, v in self.stated.items() if v is not switches.get(name)}

    def with_values(self, **values: Any) -> "Settings":
        return Settings(self.declared.values(), self.stated | values)

    def override(self, chosen: Chosen) -> Chosen:
        """A copy of the dataclass `chosen`, with the user's value wherever there is one."""
        mine = {name: value for name, value in self.given_values().items() if hasattr(chosen, name)}
        return dataclasses.replace(chosen, **mine)  # type: ignore[type-var]
