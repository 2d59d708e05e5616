"""Save where training stands, and find it again."""

import hashlib
import json
import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict
from typing import Any

import safetensors.torch

from toushi.errors import InputError, writing_to
from toushi.messages import say
from toushi.runs.damage import DAMAGE, cause_of
from toushi.runs.folder import CHECKPOINTS, CONFIG, METRICS, RunFolder
from toushi.runs.weights import StoredWeights
from toushi.runs.writer import whole_file
from toushi.training.job import Job, TrainingState
from toushi.training.trainer import Trainer
from toushi.validation import parse


def save_checkpoint(folder: RunFolder, trainer: Trainer, state: TrainingState) -> None:
    metadata = {"position": json.dumps(asdict(state))}
    name = f"step-{state.step:09d}.safetensors"
    folder.write_tensors(f"{CHECKPOINTS}/{name}", trainer.state(), metadata)
    earlier = [path for path in folder.list_checkpoints() if path.name < name]
    for old in earlier[1:]:  # one is kept, in case the newest is damaged later
        with suppress(PermissionError):  # on Windows, while it is open; a later save takes it
            old.unlink()


def save_with_config(job: Job, trainer: Trainer, state: TrainingState) -> None:
    """The config changes once the checkpoint is whole, or neither does."""
    with writing_to(job.folder.path), whole_file(job.folder.inside(CONFIG)) as file:
        file.write(job.config.to_bytes())
        file.flush()
        save_checkpoint(job.folder, trainer, state)


def load_checkpoint(job: Job, trainer: Trainer) -> TrainingState:
    """Restore the newest checkpoint that is whole. Every process must find the same one."""
    folder, state, digest = job.folder, None, ""
    for path in folder.list_checkpoints():
        try:
            with safetensors.safe_open(folder.inside(f"{CHECKPOINTS}/{path.name}"), "pt") as file:
                found = parse((file.metadata() or {}).get("position", ""), TrainingState)
            trainer.restore(safetensors.torch.load(content := path.read_bytes()))
        except DAMAGE as error:
            say(f"{path} is damaged ({cause_of(error)}).")
        else:
            state, digest = found, hashlib.sha256(content).hexdigest()
            break
    everyones = job.world.all_gather((state.step if state else 0, digest))
    if len(set(everyones)) > 1:
        raise InputError(
            f"The processes found different checkpoints in {folder.path}, of steps "
            f"{', '.join(str(step) for step, _ in everyones)}. Copy the first machine's run folder "
            "to the others, and resume again."
        )
    if state is None and not job.world.broadcast(lambda: _is_untrained(folder)):
        raise no_checkpoint(folder, job.task.name)
    return state or TrainingState()


def read_checkpoint_shapes(folder: RunFolder) -> dict[str, list[int]]:
    """Return the shape of each tensor in the newest checkpoint that can be read."""
    for path in folder.list_checkpoints():
        with suppress(*DAMAGE):  # `load_checkpoint` reports it
            return StoredWeights(folder.inside(f"{CHECKPOINTS}/{path.name}")).shapes
    return {}


def no_checkpoint(folder: RunFolder, task: str) -> InputError:
    return InputError(
        f"{folder.path} has no readable checkpoint, so it can predict but not resume. To go on "
        f"from its best weights: toushi train {task} DATA --init {folder.path} --out NEW_RUN"
    )


def _is_untrained(folder: RunFolder) -> bool:
    """A run that was killed before its first validation can start again, and loses nothing."""
    log, summary = folder.path / METRICS, folder.read_summary()
    if folder.list_checkpoints() or not log.is_file() or summary is None or summary.metrics:
        return False
    return not summary.samples and b"valid_loss" not in log.read_bytes()


def recall_best(folder: RunFolder, state: TrainingState) -> tuple[float, int]:
    """The rank and step of the kept weights, which may be later than the checkpoint, and better."""
    best = state.best_rank, state.best_step
    for row in folder.read_log():
        loss, score = row.get("valid_loss"), row.get("valid_score")
        if row["step"] > state.step and loss is not None:
            rank = loss if score is None else -score
            best = (rank, row["step"]) if rank <= best[0] else best
    return best


def rewind_log(folder: RunFolder, state: TrainingState) -> None:
    """Drop the rows of steps that will be run again."""
    kept = (row for row in folder.read_log() if row["step"] <= state.step)
    folder.write(METRICS, b"".join(map(_log_line, kept)))


def append_to_log(folder: RunFolder, row: dict[str, Any]) -> None:
    row = {name: value if math.isfinite(value) else None for name, value in row.items()}
    with (folder.path / METRICS).open("ab") as log:
        log.write(_log_line(row))


def _log_line(row: Mapping[str, Any]) -> bytes:
    return json.dumps(row).encode() + b"\n"
