"""Turn a command's function, and the options that go with it, into a command line."""

import inspect
import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import field, make_dataclass
from itertools import chain, pairwise
from pathlib import Path
from types import GenericAlias
from typing import Annotated, Any, NamedTuple, get_args, get_origin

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
from toushi.errors import InputError
from toushi.tasks import known_options, options_for, task_names
from toushi.tasks.registry import TaskClass, find_recorded_task, is_built_in

METAVARS: dict[Any, str] = {int: "N", float: "X", str: "TEXT", bool: "True|False", Path: "PATH"}


class Subcommand(NamedTuple):
    """Each parameter of `run` is annotated with its help, and those before `*` are positional."""

    run: Callable[..., int | None]  # returns the exit status, if it is not 0
    options: Sequence[Option] = ()  # those that are typed reach it as further keywords,
    options_of_task: Command | None = None  # and so do the task's options for this command

    def __call__(self, name: str, words: list[str]) -> int:
        groups: dict[str, dict[str, Any]] = defaultdict(dict)
        options = {option.name: option for option in self._options(words)}
        for option in options.values():
            groups[option.group][option.name] = option.name, _flag_type(option), _unset(option)
        fields: list[Any] = [*_parameters(self.run)]
        for title, members in groups.items():
            group = make_dataclass(title, members.values())
            fields.append((title, group, field(default_factory=group)))
        whole = make_dataclass(name, fields, kw_only=True)
        about: Any = {"prog": f"toushi {name}", "description": inspect.getdoc(self.run)}
        values = dict(vars(tyro.cli(whole, args=words, config=(OmitArgPrefixes,), **about)))
        typed = [item for title in groups for item in vars(values.pop(title)).items()]
        for key, parameter in inspect.signature(self.run).parameters.items():
            if _takes_several_values(parameter):
                values[key] = list(chain.from_iterable(values[key]))
        for key, value in typed:
            if value not in (None, []):
                values[key] = (
                    _only_value(options[key], value) if options[key].kind is str else value
                )
        return self.run(**values) or 0

    def _options(self, words: list[str]) -> list[Option]:
        if (command := self.options_of_task) is None:
            return [*self.options]
        # Another task's flag is not shown. It is parsed, so that it can be refused as such.
        if (task := _task_named(words, command)) is None or {"-h", "--help"} & set(words):
            return [*self.options, *options_for(task, command)]
        return [*self.options, *known_options(task, command)]


def _parameters(run: Callable[..., Any]) -> Iterator[tuple[str, Any, Any]]:
    for name, given in inspect.signature(run).parameters.items():
        if given.kind is given.VAR_KEYWORD:
            continue
        kind, help = get_args(given.annotation)
        marks: list[Any] = [FlagCreatePairsOff, arg(help=help, help_behavior_hint="")]
        if _takes_several_values(given):
            # Each use of the flag adds a list, and `Subcommand` joins them.
            (item,) = get_args(kind)
            marks += [UseAppendAction, arg(metavar=f"{_metavar(item)} [{_metavar(item)} ...]")]
            lists = GenericAlias(list, GenericAlias(list, item))
            yield name, Annotated[lists, *marks], field(default_factory=list)
            continue
        if given.kind is not given.KEYWORD_ONLY:
            marks += [Positional, arg(metavar=name.upper())]
        elif type(None) in get_args(kind):
            marks.append(arg(metavar=_metavar(get_args(kind)[0])))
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
            f"{flag(option.name)} was given {len(values)} times. Give it once.\n"
            f"  {flag(option.name)}: {option.help}"
        )
    return values[0]


def _flag_type(option: Option) -> Any:
    default = {True: "on", False: "off"}[option.default] if option.is_switch else option.default
    hint = "" if default is None else f"(default: {default})"
    if option.kind in (str, list[str]):
        hint = hint if option.kind is str else "(repeatable)"
        mark = arg(help=option.help, metavar="TEXT", help_behavior_hint=hint)
        return Annotated[list[str], mark, UseAppendAction]
    mark = DisallowNone if option.is_switch else arg(metavar=_metavar(option.kind))
    return Annotated[option.kind | None, arg(help=option.help, help_behavior_hint=hint), mark]


def _unset(option: Option) -> Any:
    return field(default_factory=list) if option.kind in (str, list[str]) else None


def _metavar(kind: Any) -> str:
    return METAVARS.get(kind) or "|".join(get_args(kind))


def _task_named(words: list[str], command: Command) -> "str | TaskClass | None":
    """Return the task that `train` names, or that made the run which another command names."""
    # A word after a flag comes last: it may be that flag's value.
    for _, word in sorted(pairwise(["", *words]), key=lambda pair: pair[0].startswith("-")):
        if command == "train":
            if word in task_names():
                return word
            continue
        # Whatever is wrong with a run, loading it will say so.
        with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
            config = json.loads(Path(word, "config.json").read_bytes())
            if (maker := config.get("task_class")) and not is_built_in(maker):
                return find_recorded_task(config["task"], maker)
            if config["task"] in task_names():
                return config["task"]
    return None
