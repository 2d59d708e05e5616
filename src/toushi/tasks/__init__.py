"""One Task for each kind of data. Nothing outside this package asks which one it has."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from toushi.errors import unknown

if TYPE_CHECKING:
    from toushi.tasks.base import Task

# Each is a folder here, loaded when it is asked for.
BUILT_IN = ("translate", "lm", "tag", "forecast", "image", "image-text")
DEFINED: dict[str, "type[Task[Any]]"] = {}  # every subclass of Task that has a name


def find_task(name: str) -> "type[Task[Any]]":
    if name in BUILT_IN:
        import_module(f"toushi.tasks.{name.replace('-', '_')}.task")
    if name not in DEFINED:
        raise unknown("task", name, {*BUILT_IN, *DEFINED})
    return DEFINED[name]
