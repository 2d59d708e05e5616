"""Where each file lies in a run folder, and each run in a folder of seeds."""

import os
import re
from pathlib import Path

CONFIG = "config.json"
WEIGHTS = "model.safetensors"
METRICS = "metrics.jsonl"
SUMMARY = "summary.json"
REPORT = "report.html"
EVENTS = "tensorboard"
EVENTS_SUFFIX = ".toushi"  # tells our event files from those that the user writes
CHECKPOINTS = "checkpoint"
BASELINE_NOTES = f"{CHECKPOINTS}/baseline.json"
PROBE = f"{CHECKPOINTS}/probe.safetensors"
EXAMPLE = f"{CHECKPOINTS}/example.json"
LOCK = f"{CHECKPOINTS}/lock"


def staging_folder(version: int) -> str:
    """Return the name of the folder in which a task's files wait during an upgrade."""
    return f".format-{version}"


def find_seed_runs(path: Path) -> dict[int, Path]:
    """Return each seed's run, in order, if `train --seeds` has made this folder."""
    if os.path.lexists(path / CONFIG):
        return {}
    runs = (config.parent for config in path.glob(f"seed-*/{CONFIG}"))
    found = ((re.fullmatch(r"seed-(0|[1-9][0-9]*)", run.name), run) for run in runs)
    return dict(sorted((int(match[1]), run) for match, run in found if match))
