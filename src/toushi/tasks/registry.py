"""Find a task's class, by its name or by what a run has recorded. This loads no torch."""

from collections.abc import Iterator
from importlib import import_module
from importlib.metadata import entry_points
from typing import TYPE_CHECKING, Any, TypeAlias

from toushi.errors import InputError, unknown
from toushi.messages import Message

if TYPE_CHECKING:
    from toushi.tasks.base import Task

TaskClass: TypeAlias = "type[Task[Any]]"

BUILT_IN = ("translate", "lm", "tag", "forecast", "image", "image-text", "chat", "classify")
ENTRY_POINTS = "toushi.tasks"

# Every subclass of Task that has a name, the newest last. `Task.__init_subclass__` adds to it.
DEFINED: list[TaskClass] = []


def class_name(task: TaskClass) -> str:
    """Return the name by which a run records the class that made it."""
    return f"{task.__module__}.{task.__name__}"


def is_built_in(full_class_name: str) -> bool:
    return full_class_name.startswith("toushi.")


def import_built_in(module: str) -> Any:
    """Import a built-in task's package, such as "image-text", or one of its modules."""
    return import_module(f"toushi.tasks.{module.replace('-', '_')}")


def task_names() -> list[str]:
    installed = entry_points(group=ENTRY_POINTS).names
    return [*dict.fromkeys([*BUILT_IN, *installed, *(task.name for task in DEFINED)])]


def find_task(name: str) -> TaskClass:
    """Return the task of this name. A built-in name always means the built-in task."""
    if name in BUILT_IN:
        import_built_in(f"{name}.task")
        return next(x for x in DEFINED if x.name == name and is_built_in(class_name(x)))
    task = find_own_task(name)
    if task is None:
        raise unknown(Message("kind-task", "task"), name, task_names())
    return task


def find_own_task(name: str) -> "TaskClass | None":
    """Return the user's class that declares this name, or that is installed under it."""
    for task in _own_classes():
        if vars(task).get("name") == name:
            return task
    return next((entry.load() for entry in entry_points(group=ENTRY_POINTS, name=name)), None)


def find_recorded_task(name: str, full_class_name: str) -> TaskClass:
    """Return the class that made a run, and never another one.

    Its module may differ: a script's class is in `__main__` until the script is imported.
    """
    if is_built_in(full_class_name):
        return find_task(name)
    short_name = full_class_name.rpartition(".")[2]
    for entry in entry_points(group=ENTRY_POINTS):
        if entry.name == name or entry.attr == short_name:
            entry.load()  # which defines its class
    found = [task for task in _own_classes() if (task.name, task.__name__) == (name, short_name)]
    if not found:
        raise missing_class(Message("task-class", "the class {name}", name=full_class_name))
    return next((task for task in found if class_name(task) == full_class_name), found[0])


def missing_class(maker: str) -> InputError:
    return InputError(
        "task-class-missing",
        "This run was made by {maker}, which this program does not have. In Python, give the "
        "class: toushi.load(RUN, task=CLASS). For the commands, install it as an entry point in "
        "the group '{group}'.",
        maker=maker,
        group=ENTRY_POINTS,
    )


def _own_classes() -> Iterator[TaskClass]:
    """Yield the user's classes, the newest first: a notebook may define one many times."""
    return (task for task in reversed(DEFINED) if not is_built_in(class_name(task)))
