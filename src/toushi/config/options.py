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
from toushi.messages import Message

Chosen = TypeVar("Chosen")
Command = Literal["train", "predict", "evaluate"]

MAX_NUMBER = 10**18  # any more overflows somewhere
KINDS: dict[Any, Message] = {
    int: Message("kind-whole-number", "a whole number"),
    float: Message("kind-number", "a number"),
    bool: Message("kind-boolean", "true or false"),
    str: Message("kind-text", "text"),
    list[str]: Message("kind-texts", "text, or a list of texts"),
}


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


@dataclass(frozen=True)
class Option:
    """One setting: a flag of a command, a key of a config file, and a Python keyword."""

    name: str
    kind: Any  # bool, int, float, str, a Literal of strings, or list[str] to allow repeats
    help: str
    default: Any = None  # None: "choose for me". A bool with a default is a switch.
    _: KW_ONLY
    range: tuple[float, float] | None = None  # inclusive; without one, a number must be above 0
    command: Command = "train"
    group: str = "task"  # its heading in the help
    general: bool = False  # every task takes it
    fixed: bool = False  # weights fit only one value of it, so --init cannot change it
    saves_memory: bool = False  # when it is lowered
    is_path: bool = False  # of something that is read, and so must not be written over
    check: Callable[[Any], None] | None = None  # raises InputError for a value that is wrong

    @property
    def is_switch(self) -> bool:
        """Whether it is a flag without a value, such as --cache and --no-cache."""
        return self.kind is bool and self.default is not None

    def check_value(self, given: Any) -> Any:
        """Return `given` as a plain Python value of this option's kind, or refuse it."""
        try:
            value = msgspec.convert(_to_plain_value(given, self.kind), self.kind)
        except (msgspec.ValidationError, OverflowError):
            if self.kind not in KINDS:
                raise unknown(flag(self.name), str(given), get_args(self.kind)) from None
            raise wrong_value_error(self.name, KINDS[self.kind], given) from None
        if self.check:
            self.check(value)
        if self.kind in (int, float) and (expected := self._find_broken_limit(value)):
            raise wrong_value_error(self.name, expected, given)
        return value

    def _find_broken_limit(self, number: float) -> Message | None:
        low, high = self.range or (math.ulp(0), math.inf)
        if high == math.inf and number > MAX_NUMBER:
            return Message("limit-largest-number", "at most 1e+18")
        if low <= number <= high:
            return None
        if self.range is None:
            return Message("limit-above-zero", "above 0")
        if high == math.inf:
            return Message("limit-at-least", "{low} or more", low=low)
        return Message("limit-between", "from {low} to {high:,}", low=low, high=high)


def wrong_value_error(name: str, expected: Message, value: Any) -> InputError:
    if isinstance(value, str):
        value = repr(value)
    elif isinstance(value, int) and abs(value) > 1e99:  # too long to print
        value = Message("number-too-long", "one that far out")
    return InputError(
        "wrong-option-value",
        "{flag} must be {expected}, not {value}.",
        flag=flag(name),
        expected=expected,
        value=value,
    )


def _to_plain_value(value: Any, kind: Any) -> Any:
    """Convert what Python callers give: paths, lists of columns, and numpy's numbers."""
    if kind is str and isinstance(value, os.PathLike):
        return os.fspath(value)
    if kind is str and isinstance(value, list | tuple):
        return ",".join(map(str, value))
    if kind == list[str] and isinstance(value, str | os.PathLike):
        return [_to_plain_value(value, str)]
    if kind == list[str] and isinstance(value, list | tuple):
        return [_to_plain_value(one, str) for one in value]
    if isinstance(value, Real) and not isinstance(value, bool):
        return int(value) if isinstance(value, Integral) else float(value)
    if isinstance(value, str):
        return str.__str__(value)  # a subclass, such as numpy's, becomes a plain string
    return value


def settable(help: str, *, general: bool = True, **details: Any) -> Option:
    """Mark a dataclass's field, in its `Annotated` type, as one that the user may set."""
    return Option("", None, help, general=general, **details)


def options_of(owner: Any, group: str) -> list[Option]:
    """Return an option for each `settable` field."""
    options = []
    for name, hint in get_type_hints(owner, include_extras=True).items():
        if get_origin(hint) is not Annotated:
            continue
        kind, *notes = get_args(hint)
        if type(None) in get_args(kind):  # `int | None` takes an int
            kind = get_args(kind)[0]
        marks = (note for note in notes if isinstance(note, Option))
        options += [replace(mark, name=name, kind=kind, group=group) for mark in marks]
    return options


class Settings:
    """The checked values of some options, as attributes. One that is left out has its default."""

    def __init__(self, options: Iterable[Option], values: Mapping[str, Any]) -> None:
        self.declared = {option.name: option for option in options}
        self.stated: dict[str, Any] = {}
        for spelling, value in values.items():
            name = spelling.replace("-", "_")
            if name not in self.declared:
                raise unknown(Message("kind-setting", "setting"), name, self.declared)
            if value is not None:
                self.stated[name] = self.declared[name].check_value(value)

    def __getattr__(self, name: str) -> Any:
        if name not in vars(self).get("declared", ()):
            raise AttributeError(f"there is no option {name!r}")
        return self.stated.get(name, self.declared[name].default)

    def given_values(self) -> dict[str, Any]:
        """Return what was stated, except the switches that are at their defaults."""
        switches = {name: o.default for name, o in self.declared.items() if o.is_switch}
        return {name: v for name, v in self.stated.items() if v is not switches.get(name)}

    def with_values(self, **values: Any) -> "Settings":
        return Settings(self.declared.values(), self.stated | values)

    def override(self, chosen: Chosen) -> Chosen:
        """Return a copy of the dataclass `chosen`, with the user's value wherever there is one."""
        mine = {name: value for name, value in self.given_values().items() if hasattr(chosen, name)}
        return dataclasses.replace(chosen, **mine)  # type: ignore[type-var]
