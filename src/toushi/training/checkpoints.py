"""Save where training stands, and find it again."""

import hashlib
import json
from contextlib import suppress
from dataclasses import asdict

import safetensors.torch

from toushi.errors import InputError, writing_to
from toushi.messages import warn
from toushi.paths import quote_path
from toushi.runs.damage import DAMAGE, cause_of
from toushi.runs.folder import RunFolder
from toushi.runs.layout import CHECKPOINTS, CONFIG, METRICS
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
    folder = job.folder
    state, digest = _restore_newest(folder, trainer)
    everyones = job.world.all_gather((state.step if state else 0, digest))
    if len(set(everyones)) > 1:
        raise InputError(
            "checkpoints-differ",
            "The processes found different checkpoints in {path}, of steps {steps}. Copy the first "
            "machine's run folder to the others, and resume again.",
            path=folder.path,
            steps=", ".join(str(step) for step, _ in everyones),
        )
    if state is None and not job.world.broadcast(lambda: _is_untrained(folder)):
        raise no_checkpoint_error(folder, job.task.name)
    return state or TrainingState()


def _restore_newest(folder: RunFolder, trainer: Trainer) -> tuple[TrainingState | None, str]:
    """Return the checkpoint's state and its checksum, or None if every checkpoint is damaged."""
    for path in folder.list_checkpoints():
        try:
            with safetensors.safe_open(folder.inside(f"{CHECKPOINTS}/{path.name}"), "pt") as file:
                state = parse((file.metadata() or {}).get("position", ""), TrainingState)
            content = path.read_bytes()
            trainer.restore(safetensors.torch.load(content))
        except DAMAGE as error:
            cause = cause_of(error)
            warn("checkpoint-damaged", "{path} is damaged ({cause}).", path=path, cause=cause)
        else:
            return state, hashlib.sha256(content).hexdigest()
    return None, ""


def read_checkpoint_shapes(folder: RunFolder) -> dict[str, list[int]]:
    """Return the shape of each tensor in the newest checkpoint that can be read."""
    for path in folder.list_checkpoints():
        with suppress(*DAMAGE):  # `load_checkpoint` reports it
            return StoredWeights(folder.inside(f"{CHECKPOINTS}/{path.name}")).shapes
    return {}


def no_checkpoint_error(folder: RunFolder, task: str) -> InputError:
    return InputError(
        "no-checkpoint",
        "{path} has no readable checkpoint, so it can predict but not resume. To go on from its "
        "best weights: toushi train {task} DATA --init {path} --out NEW_RUN",
        path=quote_path(folder.path),
        task=task,
    )


def _is_untrained(folder: RunFolder) -> bool:
    """A run that was killed before its first validation can start again, and loses nothing."""
    log = folder.path / METRICS
    summary = folder.read_summary()
    if folder.list_checkpoints() or not log.is_file() or summary is None or summary.metrics:
        return False
    return not summary.samples and b"valid_loss" not in log.read_bytes()
