"""What every part of training is given: the job, and its data."""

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
from toushi.tasks.protocols import sample, split
from toushi.training.distributed import World
from toushi.training.hardware import Hardware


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
    columns = task.settings.columns
    train = task.read(data, columns)
    train, held_out = (train, task.read(valid, columns)) if valid else split(task, train)
    may_overlap = bool(valid) or train is held_out
    return Splits(train, sample(task, held_out, MAX_VALIDATION_EXAMPLES), may_overlap)


def encode(task: Task[Any], splits: Splits) -> Encoded:
    train = task.examples(splits.train, training=True)
    return Encoded(train, task.examples(splits.valid, training=False))
