"""Read again what a run has learned from. A run holds the files' names, and never their text."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, TypeVar, cast

from toushi.data.sampling import MAX_VALIDATION_EXAMPLES
from toushi.errors import InputError
from toushi.messages import Message, muted, warn
from toushi.runs.format import Config, CorrectionFiles
from toushi.tasks.abilities import Correctable, History
from toushi.tasks.base import Task
from toushi.tasks.reading import read_data
from toushi.training.fingerprints import find_changed_file
from toushi.training.splits import read_training_data

Data = TypeVar("Data")


def read_history(config: Config, task: Task[Any]) -> History:
    """Leave out, with a notice, each file that has changed or gone."""
    training, held_out = read_training_files(config, task)
    corrections = [_read_corrections_again(files, task) for files in config.corrections]
    found = [data for data in corrections if data is not None]
    # A run that was imported or fine-tuned knows more than its own files.
    is_complete = training is not None and not config.init and len(found) == len(corrections)
    valid = _read_valid_files(config, task) if config.valid else held_out
    sample = None if valid is None else task.sample(valid, MAX_VALIDATION_EXAMPLES)
    return History(training, found, sample, is_complete)


def read_validation_data(config: Config, task: Task[Any]) -> Any:
    """Return None if it has changed or gone."""
    if config.valid:
        return _read_valid_files(config, task)
    _, held_out = read_training_files(config, task)
    return held_out


def _warn_going_on(cause: str) -> None:
    warn("going-on-without-file", "{cause} Going on without it.", cause=cause)


def read_training_files(
    config: Config, task: Task[Any], on_failure: Callable[[str], None] = _warn_going_on
) -> tuple[Any, Any]:
    """Return the training data and what was held out of it, or None for each."""
    if not config.data:  # an imported model
        return None, None
    read = partial(read_training_data, task, [*map(Path, config.data)], bool(config.valid))
    return _read_again(config.fingerprints, config.data, read, on_failure) or (None, None)


def _read_valid_files(config: Config, task: Task[Any]) -> Any:
    paths = [*map(Path, config.valid)]
    settings = config.settings
    read = partial(read_data, task, paths, settings.columns, settings.encoding, training=False)
    return _read_again(config.fingerprints, config.valid, read)


def _read_corrections_again(files: CorrectionFiles, task: Task[Any]) -> Any:
    if not files.paths:
        return None
    paths = [*map(Path, files.paths)]
    read = partial(cast(Correctable, task).read_corrections, paths, files.columns, files.encoding)
    return _read_again(files.fingerprints, files.paths, read)


def _read_again(
    fingerprints: Mapping[str, str],
    names: Iterable[str],
    read: Callable[[], Data],
    on_failure: Callable[[str], None] = _warn_going_on,
) -> Data | None:
    if changed := find_changed_file(fingerprints, names):
        cause: str = Message("data-changed-or-gone", "{path} has changed or gone.", path=changed)
    else:
        try:
            with muted():  # all that there is to say about these files was said the first time
                return read()
        except InputError as error:
            cause = error.message
    on_failure(cause)
    return None
