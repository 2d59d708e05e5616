"""Read the data for training and for validation, and encode both."""

import gc
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from toushi.data.batching import Examples
from toushi.data.sampling import MAX_VALIDATION_EXAMPLES
from toushi.errors import InputError
from toushi.messages import muted, say
from toushi.tasks.base import Task
from toushi.tasks.reading import read_data
from toushi.training.job import Job


class Splits(NamedTuple):
    """In the task's own form."""

    train: Any
    valid: Any
    may_overlap: bool


class Encoded(NamedTuple):
    train: Examples
    valid: Examples


@contextmanager
def collecting_garbage_rarely() -> Iterator[None]:
    """Preparing data makes millions of small objects, and each full collection walks all torch."""
    usual = gc.get_threshold()
    gc.set_threshold(100_000)
    try:
        yield
    finally:
        gc.set_threshold(*usual)


@collecting_garbage_rarely()
def read_training_data(
    task: Task[Any], data: Sequence[Path], has_valid_files: bool
) -> tuple[Any, Any]:
    """Return the training part, and the part that is held out if there are no --valid files."""
    settings = task.settings
    if not data:
        raise InputError("no-training-files", "Name the file or files to train on.")
    if has_valid_files and settings.group:
        raise InputError(
            "group-with-valid", "--group says how to hold data out, so it does not go with --valid."
        )
    train = read_data(
        task, data, settings.columns, settings.encoding, training=True, group=settings.group
    )
    return (train, None) if has_valid_files else task.split(train)


def add_validation_data(
    task: Task[Any], train: Any, held_out: Any, valid: Sequence[Path]
) -> Splits:
    """Read the --valid files, if there are any. The task must be fitted first."""
    if valid:
        settings = task.settings
        given = read_data(task, valid, settings.columns, settings.encoding, training=False)
        held_out = task.continued(train, given)
    may_overlap = bool(valid) or train is held_out
    return Splits(train, task.sample(held_out, MAX_VALIDATION_EXAMPLES), may_overlap)


@collecting_garbage_rarely()
def encode_splits(task: Task[Any], splits: Splits) -> Encoded:
    train = task.examples(splits.train, training=True)
    return Encoded(train, task.examples(splits.valid, training=False))


def limit_validation_data(job: Job, splits: Splits, examples: Encoded) -> tuple[Splits, Encoded]:
    """Keep as many validation examples as the recipe has time for."""
    size = job.config.recipe.valid_examples
    if size is None or size >= len(examples.valid):
        return splits, examples
    say(
        "validation-limited",
        "To leave the budget for training, validation uses {size:,} of its {count:,} examples.",
        size=size,
        count=len(examples.valid),
    )
    valid = job.task.sample(splits.valid, size)
    with muted():
        encoded = job.task.examples(valid, training=False)
    return splits._replace(valid=valid), examples._replace(valid=encoded)
