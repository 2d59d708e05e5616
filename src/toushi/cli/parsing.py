"""Turn a command's dataclass, and the options that go with it, into a command line."""

import json
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import field, make_dataclass
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, get_args

import tyro
from tyro.conf import DisallowNone, OmitArgPrefixes, arg

from toushi.config.options import Command, Option
from toushi.tasks import known_options, options_for, task_names

METAVARS = {int: "N", float: "X", str: "TEXT", bool: "True|False"}
OptionalPath = Annotated[Path | None, arg(metavar="PATH", help_behavior_hint="")]
OptionalText = Annotated[str | None, arg(metavar="TEXT", help_behavior_hint="")]
Language = Annotated[Literal["en", "zh"] | None, arg(metavar="en|zh", help_behavior_hint="")]


class Subcommand:
    """A dataclass of arguments. Heavy imports wait until it runs."""

    options: ClassVar[Sequence[Option]] = ()
    options_of_task: ClassVar[Command | None] = None  # it takes the task's for that command, too

    def run(self, options: dict[str, Any]) -> int | None:
        """Gets the options that were typed. Returns the exit status, if it is not 0."""
        raise NotImplementedError


def parse(kind: type[Subcommand], name: str, words: list[str]) -> tuple[Subcommand, dict[str, Any]]:
    options = list(kind.options)
    if command := kind.options_of_task:
        task = _task_named(words, command)
        # Another task's flag is not shown. It is parsed, so that it can be refused as such.
        shown_only = task is None or {"-h", "--help"} & set(words)
        options += options_for(task, command) if shown_only else known_options(str(task), command)
    groups: dict[str, dict[str, Any]] = defaultdict(dict)
    for option in options:
        groups[option.group][option.name] = option.name, _annotation(option), None
    parts = [(title, make_dataclass(title, fields.values())) for title, fields in groups.items()]
    fields = [(title, part, field(default_factory=part)) for title, part in parts]
    namespace = {"__doc__": kind.__doc__}
    whole = make_dataclass(name, fields, bases=(kind,), kw_only=True, namespace=namespace)
    parsed: Any = tyro.cli(whole, prog=f"toushi {name}", args=words, config=(OmitArgPrefixes,))
    values = (item for title in groups for item in vars(getattr(parsed, title)).items())
    return parsed, {name: value for name, value in values if value is not None}


def _annotation(option: Option) -> Any:
    if option.is_switch:
        hint = f"(default: {'on' if option.default else 'off'})"
        return Annotated[bool | None, DisallowNone, arg(help=option.help, help_behavior_hint=hint)]
    hint = "" if option.default is None else f"(default: {option.default})"
    metavar = METAVARS.get(option.kind) or "|".join(get_args(option.kind))
    return Annotated[
        option.kind | None, arg(help=option.help, metavar=metavar, help_behavior_hint=hint)
    ]


def _task_named(words: list[str], command: Command) -> str | None:
    """The task that the first plain word names: itself, or as its run folder's."""
    for before, word in pairwise(["", *words]):
        if not word.startswith("-") and not (before.startswith("-") and "=" not in before):
            with suppress(OSError, ValueError, LookupError, TypeError):  # loading will say why
                if command != "train":
                    word = json.loads(Path(word, "config.json").read_bytes())["task"]
            return word if word in task_names() else None
    return None
