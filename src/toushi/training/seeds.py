"""Train the same settings once for each of several seeds, one run after the other."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from toushi.config.options import Settings
from toushi.config.recipe import Recipe
from toushi.config.settings import BUDGET, DEVICE
from toushi.devices import forked_rng
from toushi.errors import InputError
from toushi.messages import say
from toushi.paths import quote_path, user_path
from toushi.runs.folder import RunFolder
from toushi.runs.format import Config
from toushi.runs.layout import WEIGHTS
from toushi.runs.outputs import files_read
from toushi.runs.seeds import SeedsFolder
from toushi.tasks.base import Task
from toushi.training.distributed import distributed_world
from toushi.training.fingerprints import find_changed_file

# `launch.start` or `launch.resume`, with those of its keywords that are the same for every run.
Launch = Callable[..., None]


def start_seeds(
    task: Task[Any],
    data: Sequence[Path],
    valid: Sequence[Path],
    folder: SeedsFolder,
    overwrite: bool,
    start: Launch,
) -> None:
    """Train the first run. The others are made from its config, as they are after a stop."""
    settings = task.settings
    seed = Recipe.seed if settings.seed is None else settings.seed
    settings.with_values(seed=seed + settings.seeds - 1)  # refuses a last seed that is too large
    settings = settings.with_values(seed=seed)
    inputs = [*data, *valid, *files_read(settings)]
    if settings.init:  # the later runs need it too, and may start in another working folder
        settings = settings.with_values(init=user_path(settings.init).resolve())
        inputs.append(Path(settings.init, WEIGHTS))
    with _train_in_turn(folder):
        old_runs = folder.check_free(overwrite, inputs)
        first = folder.place_run(seed, old_runs)
        _announce_run(first, 1, settings.seeds)
        start(type(task)(settings), data, valid, first, overwrite, started=time.monotonic())
        _start_missing_runs(folder, {}, start)


def resume_seeds(folder: SeedsFolder, changes: Settings, start: Launch, resume: Launch) -> None:
    """Finish every run. Only then extend them, so that all have grown from the same plan."""
    machine = {x.name: changes.stated[x.name] for x in DEVICE if x.name in changes.stated}

    def continue_run(run: RunFolder, budget: dict[str, Any]) -> None:
        say("seed-run-resumes", "Continuing {path}.", path=run.path)
        resume(run, Settings([*BUDGET, *DEVICE], machine | budget), started=time.monotonic())

    if folder.list_missing_seeds():
        _require_same_function(folder.list_runs()[0])
    with _train_in_turn(folder):
        for run in folder.list_unfinished_runs():
            continue_run(run, {})
        _start_missing_runs(folder, machine, start)
        budgets = {x: _get_budget(x.read_config().config.settings) for x in folder.list_runs()}
        # The first run is extended first, so it has the budget of an extension that was stopped.
        budget = _get_budget(changes) or next(iter(budgets.values()))
        for run, old_budget in budgets.items():
            if old_budget != budget:
                continue_run(run, budget)


def _start_missing_runs(folder: SeedsFolder, machine: dict[str, Any], start: Launch) -> None:
    config, task_class, _ = folder.list_runs()[0].read_config()
    data = [*map(Path, config.data)]
    valid = [*map(Path, config.valid)]
    for seed in folder.list_missing_seeds():
        _require_same_inputs(config)
        run = folder.place_run(seed)
        _announce_run(run, seed - config.recipe.seed + 1, config.settings.seeds)
        task = task_class(config.settings.with_values(seed=seed, **machine))
        start(task, data, valid, run, False, started=time.monotonic())


def _require_same_function(first: RunFolder) -> None:
    """A new run takes whatever --modify it is given, and must not differ from the first."""
    if first.read_config().config.modified_by:
        with forked_rng():
            first.open()  # which refuses without the function, or with another one
    elif first.modify:
        raise InputError(
            "seeds-without-modify",
            "{path} was trained without --modify, and so must the other seeds be. Leave it out.",
            path=first.path,
        )


def _require_same_inputs(first: Config) -> None:
    changed = find_changed_file(first.fingerprints, first.fingerprints)
    if first.origin and RunFolder(Path(first.origin.path)).as_origin() != first.origin:
        changed = first.origin.path
    if changed:
        raise InputError(
            "data-changed-between-seeds",
            "{path} has changed or gone since the first seed was trained. Put the original back "
            "and resume, or train all the seeds again.",
            path=changed,
        )


def _get_budget(settings: Settings) -> dict[str, Any]:
    return {x.name: settings.stated[x.name] for x in BUDGET if x.name in settings.stated}


def _announce_run(run: RunFolder, number: int, count: int) -> None:
    say(
        "seed-run-starts",
        "Run {number} of {count}: {path}",
        number=number,
        count=count,
        path=run.path,
    )


@contextmanager
def _train_in_turn(folder: SeedsFolder) -> Iterator[None]:
    """Keep one group of processes for all the runs, and say at the end what to do next."""
    path = folder.path
    with distributed_world():
        try:
            yield
        except KeyboardInterrupt:
            if folder.list_runs():
                say(
                    "how-to-finish-seeds",
                    "To finish all the runs: toushi resume {path}",
                    path=quote_path(path),
                )
            raise
        say(
            "seeds-finished",
            "All the runs of {path} are finished. To test them against other settings: "
            "toushi compare {path} OTHER_FOLDER TEST_DATA",
            path=quote_path(path),
        )
