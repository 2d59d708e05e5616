"""Save where training stands, and find it again."""

import json
import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import Any

import safetensors.torch

from toushi.console import say
from toushi.storage import CHECKPOINTS, DAMAGE, METRICS, RunFolder
from toushi.training.learner import Learner
from toushi.validation import Count, Size, parse


@dataclass
class Position:
    """With the learner's tensors, all that resuming needs: the batches follow from the step."""

    step: Count = 0
    batches: Count = 0  # taken so far, by all processes
    parts: Size = 1  # into which each batch is cut to fit in memory
    progress: float = 0.0  # the share of the budget that is spent
    seconds: float = 0.0  # spent on training steps and validation
    first_loss: float = 0.0
    best_rank: float = math.inf  # the validation loss, or minus the validation score
    lowest_loss: float = math.inf
    best_step: int = 0
    stale_validations: int = 0  # since the best one
    validated_step: int = 0
    validated_progress: float = 0.0
    unlogged_loss: float = 0.0  # summed since the last row of the log
    unlogged_terms: int = 0
    finished: bool = False


def save_checkpoint(folder: RunFolder, learner: Learner, position: Position) -> None:
    content = safetensors.torch.save(learner.state(), {"position": json.dumps(asdict(position))})
    name = f"step-{position.step:09d}.safetensors"
    folder.write(f"{CHECKPOINTS}/{name}", content)
    earlier = [path for path in folder.checkpoints() if path.name < name]
    for old in earlier[1:]:  # one is kept, in case the newest is damaged later
        with suppress(PermissionError):  # on Windows, while it is open; a later save takes it
            old.unlink()


def load_checkpoint(folder: RunFolder, learner: Learner) -> Position | None:
    """Restore the newest checkpoint that is whole."""
    for path in folder.checkpoints():
        try:
            with safetensors.safe_open(folder.inside(f"{CHECKPOINTS}/{path.name}"), "pt") as file:
                position = parse((file.metadata() or {}).get("position", ""), Position)
            learner.restore(safetensors.torch.load(path.read_bytes()))
        except DAMAGE as error:
            say(f"{path} is damaged ({error}), so an earlier state is used.")
        else:
            return position
    return None


def rewind_log(folder: RunFolder, position: Position) -> None:
    """Drop the rows of steps that will be run again."""
    kept = (row for row in folder.log() if row["step"] <= position.step)
    folder.write(METRICS, b"".join(map(_log_line, kept)))


def append_to_log(folder: RunFolder, row: dict[str, Any]) -> None:
    row = {name: value if math.isfinite(value) else None for name, value in row.items()}
    with (folder.path / METRICS).open("ab") as log:
        log.write(_log_line(row))


def _log_line(row: Mapping[str, Any]) -> bytes:
    return json.dumps(row).encode() + b"\n"
