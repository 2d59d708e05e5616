"""Turn a command's function, and the options that go with it, into a command line."""

import inspect
import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import field, make_dataclass
from itertools import chain, pairwise
from pathlib import Path
from types import GenericAlias, NoneType
from typing import Annotated, Any, Literal, NamedTuple, get_args, get_origin

import tyro
from tyro.conf import (
    DisallowNone,
    FlagCreatePairsOff,
    OmitArgPrefixes,
    Positional,
    UseAppendAction,
    arg,
)

from toushi.config.options import Command, Option, flag
from toushi.config.settings import LANG
from toushi.errors import InputError
from toushi.tasks import known_options, options_for, task_names
from toushi.tasks.registry import TaskClass, find_recorded_task, is_built_in

METAVARS: dict[Any, str] = {int: "N", float: "X", str: "TEXT", bool: "True|False", Path: "PATH"}


class Subcommand(NamedTuple):
    """Each parameter of `run` is annotated with its help, and those before `*` are positional."""

    run: Callable[..., int | None]  # returns the exit status, if it is not 0
    options: Sequence[Option] = ()  # those that the user gives reach `run` as further keywords
    options_of_task: Command | None = None  # so do the task's options for this command

    @property
    def summary(self) -> str:
        """The first sentence of the command's help."""
        return str(self.run.__doc__).partition(".")[0] + "."

    def __call__(self, name: str, words: list[str]) -> int:
        options = {option.name: option for option in [*self._list_options(words), LANG]}
        groups = _make_group_classes(options.values())
        fields: list[Any] = list(_make_parameter_fields(self.run))
        fields += [(title, group, field(default_factory=group)) for title, group in groups.items()]
        parsed: Any = tyro.cli(
            make_dataclass(name, fields, kw_only=True),
            args=words,
            prog=f"toushi {name}",
            description=inspect.getdoc(self.run),
            config=(OmitArgPrefixes,),
        )
        keywords = _collect_parameters(self.run, parsed)
        for option in options.values():
            value = getattr(getattr(parsed, option.group), option.name)
            if value not in (None, []):
                keywords[option.name] = _only_value(option, value) if option.kind is str else value
        return self.run(**keywords) or 0

    def _list_options(self, words: list[str]) -> list[Option]:
        command = self.options_of_task
        if command is None:
            return list(self.options)
        task = _find_named_task(words, command)
        if task is None or {"-h", "--help"} & set(words):
            return [*self.options, *options_for(task, command)]
        # Another task's flag is not shown. It is parsed, so that it can be refused as such.
        return [*self.options, *known_options(task, command)]


def take_language(words: Sequence[str]) -> tuple[str | None, list[str]]:
    """Return the value of --lang, and the other words. It is needed before any other message."""
    lang = None
    others = []
    remaining = iter(words)
    for word in remaining:
        name, equals, value = word.partition("=")
        if word == "--":
            others += [word, *remaining]
        elif name == "--lang":
            lang = LANG.check_value(value if equals else next(remaining, ""))
        else:
            others.append(word)
    return lang, others


def list_parameters(run: Callable[..., Any]) -> list[inspect.Parameter]:
    """Return the parameters of a command's function, without its `**options`."""
    parameters = inspect.signature(run).parameters.values()
    return [parameter for parameter in parameters if parameter.kind is not parameter.VAR_KEYWORD]


def _make_group_classes(options: Iterable[Option]) -> dict[str, type]:
    """Return a dataclass for each group of options. tyro gives each a heading in the help."""
    groups = defaultdict(list)
    for option in options:
        groups[option.group].append((option.name, _flag_type(option), _empty_default(option)))
    return {title: make_dataclass(title, fields) for title, fields in groups.items()}


def _collect_parameters(run: Callable[..., Any], parsed: object) -> dict[str, Any]:
    keywords = {}
    for parameter in list_parameters(run):
        value = getattr(parsed, parameter.name)
        if _takes_several_values(parameter):
            value = list(chain.from_iterable(value))
        keywords[parameter.name] = value
    return keywords


def _make_parameter_fields(run: Callable[..., Any]) -> Iterator[tuple[str, Any, Any]]:
    """Yield a dataclass field for each parameter: its name, its type for tyro, and its default."""
    for given in list_parameters(run):
        name = given.name
        kind, help = get_args(given.annotation)
        marks: list[Any] = [FlagCreatePairsOff, arg(help=help, help_behavior_hint="")]
        if _takes_several_values(given):
            # Each use of the flag adds a list, and `_collect_parameters` joins them.
            (item,) = get_args(kind)
            marks += [
                UseAppendAction,
                arg(metavar=f"{describe_value(item)} [{describe_value(item)} ...]"),
            ]
            lists = GenericAlias(list, GenericAlias(list, item))
            yield name, Annotated[lists, *marks], field(default_factory=list)
            continue
        if given.kind is not given.KEYWORD_ONLY:
            marks += [Positional, arg(metavar=name.upper())]
        elif type(None) in get_args(kind):
            marks.append(arg(metavar=describe_value(kind)))
        elif given.default not in (given.empty, (), False):
            marks.append(arg(help_behavior_hint=f"(default: {given.default})"))
        default = field() if given.default is given.empty else given.default
        yield name, Annotated[kind, *marks], default


def _takes_several_values(parameter: inspect.Parameter) -> bool:
    if parameter.kind is not parameter.KEYWORD_ONLY:
        return False
    return get_origin(get_args(parameter.annotation)[0]) in (Sequence, list)


def _only_value(option: Option, values: list[str]) -> str:
    """Refuse a second value: whoever types `--targets a --targets b` expects both to count."""
    if len(set(values)) > 1:
        raise InputError(
            "flag-repeated",
            "{flag} was given {count} times. Give it once.\n  {flag}: {help}",
            flag=flag(option.name),
            count=len(values),
            help=option.help,
        )
    return values[0]


def _flag_type(option: Option) -> Any:
    default = {True: "on", False: "off"}[option.default] if option.is_switch else option.default
    hint = "" if default is None else f"(default: {default})"
    if option.kind in (str, list[str]):
        hint = hint if option.kind is str else "(repeatable)"
        mark = arg(help=option.help, metavar="TEXT", help_behavior_hint=hint)
        return Annotated[list[str], mark, UseAppendAction]
    mark = DisallowNone if option.is_switch else arg(metavar=describe_value(option.kind))
    return Annotated[option.kind | None, arg(help=option.help, help_behavior_hint=hint), mark]


def _empty_default(option: Option) -> Any:
    return field(default_factory=list) if option.kind in (str, list[str]) else None


def describe_value(kind: Any) -> str:
    """Return what stands for a value of this type in the help, such as N or en|zh."""
    if kind in METAVARS:
        return METAVARS[kind]
    if get_origin(kind) is Literal:
        return "|".join(get_args(kind))
    if get_origin(kind) in (Sequence, list):
        return f"{describe_value(get_args(kind)[0])} ..."
    return "|".join(describe_value(one) for one in get_args(kind) if one is not NoneType)


def _find_named_task(words: list[str], command: Command) -> "str | TaskClass | None":
    """Return the task that `train` names, or that made the run which another command names."""
    # A word after a flag comes last: it may be that flag's value.
    for _, word in sorted(pairwise(["", *words]), key=lambda pair: pair[0].startswith("-")):
        if command == "train":
            if word in task_names():
                return word
            continue
        # Whatever is wrong with a run, loading it will say so.
        with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
            files = [*Path(word).glob("config.json"), *Path(word).glob("seed-*/config.json")]
            config = json.loads(files[0].read_bytes())
            maker = config.get("task_class")
            if maker and not is_built_in(maker):
                return find_recorded_task(config["task"], maker)
            if config["task"] in task_names():
                return config["task"]
    return None
