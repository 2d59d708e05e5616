"""Write the run's log, metrics.jsonl, and bring it into line with a checkpoint."""

import json
import math
from collections.abc import Mapping
from typing import Any

from toushi.runs.folder import RunFolder
from toushi.runs.layout import METRICS
from toushi.training.evaluation import Validation
from toushi.training.job import TrainingState


def find_best_in_log(folder: RunFolder, state: TrainingState) -> tuple[float, int]:
    """Return the rank and step of the kept weights, which may be later than the checkpoint."""
    best = state.best_rank, state.best_step
    for row in folder.read_log():
        loss = row.get("valid_loss")
        score = row.get("valid_score")
        if row["step"] > state.step and loss is not None:
            rank = Validation(loss, score).rank
            best = (rank, row["step"]) if rank <= best[0] else best
    return best


def rewind_log(folder: RunFolder, state: TrainingState) -> None:
    """Drop the rows of steps that will be run again."""
    kept = (row for row in folder.read_log() if row["step"] <= state.step)
    folder.write(METRICS, b"".join(map(_encode_row, kept)))


def append_to_log(folder: RunFolder, row: dict[str, Any]) -> None:
    row = {name: value if math.isfinite(value) else None for name, value in row.items()}
    with (folder.path / METRICS).open("ab") as log:
        log.write(_encode_row(row))


def _encode_row(row: Mapping[str, Any]) -> bytes:
    return json.dumps(row).encode() + b"\n"
