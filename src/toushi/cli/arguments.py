"""One argument of a command, whether its function declares it or an `Option` does."""

from collections.abc import Sequence
from inspect import Parameter
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, NamedTuple, Union, get_args, get_origin

from toushi.config.options import Option, flag

METAVARS: dict[Any, str] = {int: "N", float: "X", str: "TEXT", bool: "True|False", Path: "PATH"}

# A switch takes no value. A flag that is "repeated" takes one value each time, and keeps them all.
Arity = Literal["switch", "one", "repeated", "several"]


class Argument(NamedTuple):
    name: str
    kinds: tuple[Any, ...]  # the types that one value may have
    help: str
    arity: Arity
    default: Any = None  # for the help only
    is_positional: bool = False
    is_required: bool = False
    is_option: bool = False
    group: str = ""  # its heading in the help

    @classmethod
    def from_parameter(cls, parameter: Parameter) -> "Argument":
        kind, help = get_args(parameter.annotation)
        arity: Arity = "switch" if kind is bool else "one"
        if get_origin(kind) in (Sequence, list):
            arity = "several"
            (kind,) = get_args(kind)
        kinds = get_args(kind) if get_origin(kind) in (Union, UnionType) else (kind,)
        is_required = parameter.default is parameter.empty
        default = None if is_required else parameter.default or None
        is_positional = parameter.kind is not parameter.KEYWORD_ONLY
        return cls(parameter.name, kinds, help, arity, default, is_positional, is_required)

    @classmethod
    def from_option(cls, option: Option) -> "Argument":
        arity: Arity = "switch" if option.is_switch else "one"
        kinds = (str,) if option.kind in (str, list[str]) else (option.kind, NoneType)
        if option.kind == list[str]:
            arity = "repeated"
        name, help, default = option.name, option.help, option.default
        return cls(name, kinds, help, arity, default, is_option=True, group=option.group)

    @property
    def spellings(self) -> list[str]:
        """How the help writes it: FOLDER, --json, or both --cache and --no-cache."""
        if self.is_positional:
            return [self.name.upper()]
        if self.is_option and self.arity == "switch":
            return [flag(self.name), flag(f"no_{self.name}")]
        return [flag(self.name)]

    @property
    def metavar(self) -> str:
        """What stands for its value in the help, such as N or en|zh."""
        if self.arity == "switch":
            return ""
        kinds = (kind for kind in self.kinds if kind is not NoneType)
        one = "|".join(METAVARS.get(kind) or "|".join(get_args(kind)) for kind in kinds)
        return f"{one} ..." if self.arity == "several" else one
