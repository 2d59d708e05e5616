"""One folder for each kind of data, and how a task and its flags are found by name.

A folder's `__init__.py` has the task's `FLAGS`, and loads without torch.
"""

from collections.abc import Iterable, Mapping
from functools import cache
from importlib import import_module
from importlib.metadata import entry_points
from typing import TYPE_CHECKING, Any

from toushi.config.options import Command, Option, Settings, flag
from toushi.config.settings import SHARED, check_combination
from toushi.errors import InputError, unknown

if TYPE_CHECKING:
    from toushi.tasks.base import Task

BUILT_IN = ("translate", "lm", "tag", "forecast", "image", "image-text", "chat", "classify")
ENTRY_POINTS = "toushi.tasks"
# Every subclass of Task that has a name: a user's, and toushi's own.
DEFINED: dict[str, "type[Task[Any]]"] = {}
SHIPPED: dict[str, "type[Task[Any]]"] = {}


def task_names() -> list[str]:
    return [*dict.fromkeys([*BUILT_IN, *entry_points(group=ENTRY_POINTS).names, *DEFINED])]


def is_built_in(name: str) -> bool:
    """A user's task keeps its name, even if toushi has since gained a task of that name."""
    return name in BUILT_IN and name not in DEFINED and not _is_installed(name)


def find_task(name: str) -> "type[Task[Any]]":
    if is_built_in(name):
        _built_in(f"{name}.task")
        return SHIPPED[name]
    if name not in DEFINED:
        for entry in entry_points(group=ENTRY_POINTS, name=name):
            if (task := entry.load()).name != name:  # loading it has defined it
                raise InputError(f"The entry point '{name}' loads the task {task.name}.")
    if name not in DEFINED:
        raise unknown("task", name, task_names())
    return DEFINED[name]


def options_for(task: str | None, command: Command) -> list[Option]:
    """Those that apply to `task`; with None, to any built-in one, none of which loads torch."""
    built_in = [own for name in BUILT_IN for own in _built_in(name).FLAGS]
    everyones = [*SHARED, *(own for own in built_in if isinstance(own, Option))]
    flags: Iterable[Option | str] = built_in
    if task is not None:
        flags = _built_in(task).FLAGS if is_built_in(task) else find_task(task).flags
    options = [option for option in everyones if option.general or option.name in flags]
    options += [own for own in flags if isinstance(own, Option)]
    return [*{option.name: option for option in options if option.command == command}.values()]


def known_options(task: str, command: Command) -> list[Option]:
    """Other tasks' too, so that one of theirs is refused as such, and not as a misspelling."""
    return [*options_for(None, command), *options_for(task, command)]


def settings_for(task: str, command: Command, values: Mapping[str, Any]) -> Settings:
    settings = Settings(known_options(task, command), values)
    if command == "train":
        check_combination(settings)
    for name in sorted(settings.given().keys() - {o.name for o in options_for(task, command)}):
        raise InputError(f"{flag(name)} does not apply to the task '{task}'. Leave it out.")
    return settings


def _built_in(module: str) -> Any:
    return import_module(f"{__name__}.{module.replace('-', '_')}")


@cache
def _is_installed(name: str) -> bool:
    return bool(entry_points(group=ENTRY_POINTS, name=name))
