"""What every part of training is given: the job, its data, where it stands and ends."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from toushi.data.batching import Examples
from toushi.data.sampling import MAX_VALIDATION_EXAMPLES
from toushi.errors import InputError
from toushi.runs.folder import RunFolder
from toushi.runs.format import Config
from toushi.tasks.base import Task
from toushi.tasks.protocols import Continuable, sample, split
from toushi.tasks.reading import read_data
from toushi.training.distributed import World
from toushi.training.hardware import Hardware
from toushi.validation import Count, Size


@dataclass(frozen=True)
class Job:
    folder: RunFolder
    config: Config
    task: Task[Any]
    world: World
    hardware: Hardware
    started: float  # `time.monotonic()` when the command began, from which --minutes counts


class Splits(NamedTuple):
    """In the task's own form."""

    train: Any
    valid: Any
    may_overlap: bool


class Encoded(NamedTuple):
    train: Examples
    valid: Examples


def read_splits(task: Task[Any], data: Sequence[Path], valid: Sequence[Path]) -> Splits:
    if not data:
        raise InputError("Name the file or files to train on.")
    if valid and task.settings.group:
        raise InputError("--group says how to hold data out, so it does not go with --valid.")
    columns, task.group_column = task.settings.columns, task.settings.group
    train = read_data(task, data, columns, task.settings.encoding)
    task.group_column = None
    if valid:
        held_out = read_data(task, valid, columns, task.settings.encoding)
    else:
        train, held_out = split(task, train)
    if valid and isinstance(task, Continuable):
        held_out = task.continued(train, held_out)
    may_overlap = bool(valid) or train is held_out
    return Splits(train, sample(task, held_out, MAX_VALIDATION_EXAMPLES), may_overlap)


def read_training_part(task: Task[Any], data: Sequence[Path], has_valid_files: bool) -> Any:
    """Return the same training data as `read_splits` does, without reading validation files."""
    if has_valid_files:
        return read_data(task, data, task.settings.columns, task.settings.encoding)
    return read_splits(task, data, []).train


def encode(task: Task[Any], splits: Splits) -> Encoded:
    train = task.examples(splits.train, training=True)
    return Encoded(train, task.examples(splits.valid, training=False))


@dataclass
class TrainingState:
    """With the trainer's tensors, all that resuming needs: the batches follow from the step."""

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


@dataclass(frozen=True)
class Limits:
    """Training ends at whichever comes first."""

    steps: float = math.inf
    batches: float = math.inf
    seconds: float = math.inf

    def progress(self, now: TrainingState) -> float:
        return max(now.step / self.steps, now.batches / self.batches, now.seconds / self.seconds)


def has_diverged(loss: float, first_loss: float) -> bool:
    """An untrained model sets the scale: far above its loss, there is no way back."""
    return not loss < 3 * max(first_loss, 1) + 2  # true of NaN too
