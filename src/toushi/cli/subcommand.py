"""A command: its function, and the options that go with it."""

import inspect
import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import pairwise, takewhile
from pathlib import Path
from typing import NamedTuple

from toushi.cli.arguments import Argument
from toushi.cli.help import format_help
from toushi.cli.parsing import HELP_FLAGS, parse_words
from toushi.config.options import Command, Option
from toushi.config.settings import LANG
from toushi.console import show
from toushi.tasks import known_options, options_for, task_names
from toushi.tasks.registry import TaskClass, find_recorded_task, is_built_in


class Subcommand(NamedTuple):
    """Each parameter of `run` is annotated with its help, and those before `*` are positional."""

    run: Callable[..., int | None]  # returns the exit status, if it is not 0
    options: Sequence[Option] = ()  # those that the user gives reach `run` as further keywords
    options_of_task: Command | None = None  # so do the task's options for this command

    @property
    def description(self) -> list[str]:
        """The paragraphs of the command's help. The first is its summary."""
        return self._split_docstring()[0].split("\n\n")

    @property
    def example(self) -> str:
        return self._split_docstring()[1]

    def __call__(self, name: str, words: list[str]) -> int:
        command = self.options_of_task
        task = _find_named_task(words, command) if command else None
        options = options_for(task, command) if command else []
        if any(word in HELP_FLAGS for word in takewhile("--".__ne__, words)):
            show(format_help(name, self.description, self.example, self.list_arguments(options)))
            return 0
        if task and command:
            # Another task's flag is not shown. It is parsed, so that it can be refused as such.
            options = known_options(task, command)
        return self.run(**parse_words(name, self.list_arguments(options), words)) or 0

    def list_arguments(self, task_options: Sequence[Option] = ()) -> list[Argument]:
        parameters = inspect.signature(self.run).parameters.values()
        arguments = [Argument.from_parameter(x) for x in parameters if x.kind is not x.VAR_KEYWORD]
        arguments.append(Argument.from_option(LANG)._replace(group=""))
        options = {x.name: x for x in [*self.options, *task_options] if x is not LANG}
        return [*arguments, *map(Argument.from_option, options.values())]

    def _split_docstring(self) -> list[str]:
        return str(inspect.getdoc(self.run)).split("\n\nExample: ")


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
