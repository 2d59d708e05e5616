"""One folder for each kind of data.

A folder's `__init__.py` has the task's `FLAGS`, and loads without torch.
"""

from toushi.tasks.flags import known_options, options_for, settings_for
from toushi.tasks.registry import BUILT_IN, find_task, task_names

__all__ = ["BUILT_IN", "find_task", "known_options", "options_for", "settings_for", "task_names"]
