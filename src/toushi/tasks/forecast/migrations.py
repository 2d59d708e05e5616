"""What the forecaster knows of the run formats of earlier releases."""

import json
from collections.abc import Callable
from typing import Any

from toushi.tasks.saved import TASK_FILE
from toushi.validation import parse


def migrate_files(version: int, read: Callable[[str], bytes]) -> dict[str, bytes]:
    """Formats 1 and 2 had no long tables, no floor at zero, and no ridge regression."""
    if version >= 3:
        return {}
    added: dict[str, Any] = {"series_columns": [], "never_negative": [], "calibration": None}
    spec = added | parse(read(TASK_FILE), dict[str, Any])
    return {TASK_FILE: json.dumps(spec).encode()}
