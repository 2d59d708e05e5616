"""All that toushi knows about the run formats of earlier releases."""

from collections.abc import Callable

from toushi.runs.format import FORMAT_VERSION
from toushi.tasks.registry import BUILT_IN, TaskClass, find_own_task, find_task, missing_class

# In an earlier format, a run of one of these names is a run of a user's own task.
_FIRST_FORMATS = {"chat": 2, "classify": 3}


def find_unrecorded_task(name: str, version: int) -> TaskClass:
    """Return the class of a run that recorded only its task's name, as formats 1 to 3 did."""
    if name in BUILT_IN and version >= _FIRST_FORMATS.get(name, 1):
        return find_task(name)
    if (task := find_own_task(name)) is None:
        raise missing_class(f"a program's own task '{name}'")
    return task


def migrate_task_files(
    task: TaskClass, version: int, read: Callable[[str], bytes]
) -> dict[str, bytes]:
    """Return those of the task's files that differ in today's format."""
    return task.migrate(version, read) if version < FORMAT_VERSION else {}
