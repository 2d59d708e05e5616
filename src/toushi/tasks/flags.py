"""Which options a task takes, in each command. For a built-in task, this loads no torch."""

from collections.abc import Iterable, Mapping
from typing import Any

from toushi.config.options import Command, Option, Settings, flag
from toushi.config.settings import SHARED, check_combination
from toushi.errors import InputError
from toushi.tasks.registry import BUILT_IN, TaskClass, find_task, import_built_in


def options_for(task: "str | TaskClass | None", command: Command) -> list[Option]:
    """Return the options that apply to `task`; with None, to any built-in task."""
    built_in = [own for name in BUILT_IN for own in import_built_in(name).FLAGS]
    declared = [*SHARED, *(own for own in built_in if isinstance(own, Option))]
    flags = built_in if task is None else _flags_of(task)
    names = {own for own in flags if isinstance(own, str)}
    options = [option for option in declared if option.general or option.name in names]
    options += [own for own in flags if isinstance(own, Option)]
    return [*{option.name: option for option in options if option.command == command}.values()]


def known_options(task: "str | TaskClass", command: Command) -> list[Option]:
    """Include other tasks' options, so that one is refused as such, and not as a misspelling."""
    return [*options_for(None, command), *options_for(task, command)]


def settings_for(task: "str | TaskClass", command: Command, values: Mapping[str, Any]) -> Settings:
    """Check `values` against the task's options for this command."""
    settings = Settings(known_options(task, command), values)
    if command == "train":
        check_combination(settings)
    accepted = {option.name for option in options_for(task, command)}
    foreign = sorted(settings.given_values().keys() - accepted)
    if foreign:
        name = task if isinstance(task, str) else task.name
        raise InputError(
            "flag-of-another-task",
            "{flag} does not apply to the task '{task}'. Leave it out.",
            flag=flag(foreign[0]),
            task=name,
        )
    return settings


def _flags_of(task: "str | TaskClass") -> Iterable[Option | str]:
    if not isinstance(task, str):
        return task.flags
    return import_built_in(task).FLAGS if task in BUILT_IN else find_task(task).flags
