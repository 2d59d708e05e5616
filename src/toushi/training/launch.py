"""From files and settings, or from a run that was stopped, to a job that is ready to train."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from toushi.config.options import Settings
from toushi.config.settings import BUDGET
from toushi.console import counted, say
from toushi.data.image_dataset import visible_files
from toushi.data.sampling import MAX_VALIDATION_EXAMPLES
from toushi.errors import InputError, writing_to
from toushi.progress import progress
from toushi.runs.folder import RunFolder
from toushi.runs.format import CHECKPOINTS, CONFIG, SUMMARY, Config
from toushi.runs.writer import whole_file
from toushi.tasks.base import Task
from toushi.tasks.protocols import FineTunable, sample, split
from toushi.training.checkpoints import (
    TrainingState,
    load_checkpoint,
    no_checkpoint,
    recall_best,
    save_checkpoint,
)
from toushi.training.distributed import World, distributed_world
from toushi.training.evidence import first_summary, sample_files
from toushi.training.finetuning import InitialRun, freeze, frozen_features
from toushi.training.hardware import Hardware, using_threads
from toushi.training.planning import budget_for, complete, new_model, require_memory
from toushi.training.randomness import forked_rng
from toushi.training.reporter import Job, Watcher
from toushi.training.schedules import learning_rate
from toushi.training.trainer import Trainer


def start(
    task: Task[Any],
    data: Sequence[Path],
    valid: Sequence[Path],
    folder: RunFolder,
    overwrite: bool,
    watch: Watcher,
    began: float,
) -> None:
    """Check everything, and only then create the folder and train. `began` starts the budget."""
    settings = task.settings
    with _session(settings) as (world, hardware), ExitStack() as lock:
        world.broadcast(lambda: folder.check_free(overwrite, [*data, *valid]))
        initial = InitialRun(task) if settings.init else None
        train_data, valid_data, overlap_is_possible = _read(task, data, valid)
        budget = world.broadcast(lambda: budget_for(settings, hardware, world.world_size))
        new_head = initial is not None and isinstance(task, FineTunable) and task.refit(train_data)
        if initial is None:
            task.fit(train_data, budget)
        train = task.examples(train_data, training=True)
        held_out = task.examples(valid_data, training=False)
        architecture, recipe = (initial or task).plan(train, budget)
        recipe = complete(recipe, architecture, settings, train, world.world_size)
        if not settings.freeze:
            require_memory(architecture, recipe, train, hardware)
        config = Config(
            task.name,
            settings,
            architecture,
            recipe,
            data=[str(path.resolve()) for path in data],
            valid=[str(path.resolve()) for path in valid],
            fingerprints={str(path.resolve()): fingerprint(path) for path in [*data, *valid]},
            init=settings.init,
        )
        model = new_model(task, config)
        if initial:
            initial.copy_weights(model, new_head)

        def create() -> None:
            summary = first_summary(task, train, train_data, valid_data, overlap_is_possible)
            samples = sample_files(task, train_data, held_out) | {SUMMARY: summary.to_bytes()}
            lock.enter_context(folder.locked())
            folder.check_free(overwrite)  # again, now that no other run can start here
            folder.create(config, task, model, samples)

        world.broadcast(create)
        if settings.freeze:
            train, held_out = (frozen_features(task, model, x, hardware) for x in (train, held_out))
        trainer = Trainer(task, model, recipe, hardware, world)
        Job(folder, config, trainer, train, held_out, valid_data, watch, began).run(TrainingState())


def resume(
    folder: RunFolder,
    changes: Settings,
    watch: Watcher,
    began: float,
) -> None:
    """`budget`, if it has a value, replaces the run's own, and counts what is already spent.

    `machine` holds for this time only.
    """
    config, task, model = folder.open()
    budget = Settings(BUDGET, {o.name: getattr(changes, o.name) for o in BUDGET})
    if not (folder.path / CHECKPOINTS).is_dir():
        raise no_checkpoint(folder, task.name)
    with (
        _session(config.settings.replaced(**changes.given())) as (world, hardware),
        ExitStack() as lock,
    ):
        world.broadcast(lambda: lock.enter_context(folder.locked()))
        if budget.given():
            config = _with_budget(config, budget)
        if not config.init:  # a fine-tuned run has its first weights until it has a checkpoint
            model = new_model(task, config)
        if config.settings.freeze:
            freeze(model)
        trainer = Trainer(task, model, config.recipe, hardware, world)
        state = load_checkpoint(folder, trainer)
        summary = folder.summary()
        if state.finished and summary and summary.metrics and not budget.given():
            say(f"{folder.path} is already finished, after {counted(state.step, 'step')}.")
            say(f"To extend it: toushi resume {folder.path} --steps {2 * state.step}")
            return
        for name, before in config.fingerprints.items():
            if not Path(name).exists() or fingerprint(Path(name)) != before:
                raise InputError(
                    f"{name} has changed or gone since the run began. Put the original back to "
                    "resume, or train a new run on the new data."
                )
        paths = [*map(Path, config.data)], [*map(Path, config.valid)]
        train_data, valid_data, overlap_is_possible = _read(task, *paths)
        train = task.examples(train_data, training=True)
        held_out = task.examples(valid_data, training=False)

        def renew() -> None:  # all this follows from the data, so damage to it costs nothing
            samples = sample_files(task, train_data, held_out)
            with writing_to(folder.path):
                for name, content in samples.items():
                    folder.write(name, content)
                if summary is None:
                    given = task, train, train_data, valid_data, overlap_is_possible
                    folder.write_summary(first_summary(*given))

        world.broadcast(renew)
        if config.settings.freeze:
            train, held_out = (frozen_features(task, model, x, hardware) for x in (train, held_out))
        job = Job(folder, config, trainer, train, held_out, valid_data, watch, began)
        best = world.broadcast(lambda: recall_best(folder, state))
        behind = best != (state.best_rank, state.best_step)
        state.best_rank, state.best_step = best
        if budget.given():
            _extend(job, state)

        def keep() -> None:  # the config follows the checkpoint, or neither changes
            with writing_to(folder.path), whole_file(folder.inside(CONFIG)) as file:
                file.write(config.to_bytes())
                file.flush()
                save_checkpoint(folder, trainer, state)

        if behind or budget.given():
            world.broadcast(keep)
        say(f"Resuming after step {state.step:,}.")
        job.run(state)


def fingerprint(path: Path) -> str:
    """Of a file's bytes, or of the names and sizes of the files in a folder."""
    if path.is_dir():
        files = [
            (file.relative_to(path).parts, file.stat().st_size) for file in visible_files(path)
        ]
        return hashlib.sha256(ascii(files).encode()).hexdigest()
    digest, size = hashlib.sha256(), path.stat().st_size
    with path.open("rb") as file, progress(f"Taking the checksum of {path}") as report:
        while block := file.read(2**20):
            digest.update(block)
            report(file.tell() / max(size, 1))
    return digest.hexdigest()


def _with_budget(config: Config, budget: Settings) -> Config:
    # The rate is about to rise again, and validation will be worse for a while: no early stop.
    recipe = replace(config.recipe, patience=config.settings.patience or 0)
    return replace(
        config,
        settings=config.settings.replaced(**{o.name: getattr(budget, o.name) for o in BUDGET}),
        recipe=recipe,
    )


def _extend(job: Job, state: TrainingState) -> None:
    recipe, share = job.config.recipe, job.limits().progress(state)
    if share >= 1:
        raise InputError(
            f"{job.folder.path} has spent that budget already: {counted(state.step, 'step')}, "
            f"{state.batches / job.order.per_epoch:.1f} epochs, {state.seconds / 60:.1f} minutes. Give "
            f"a larger total. A budget in minutes ends at {recipe.most_epochs:.0f} epochs."
        )
    before, after = (
        learning_rate(recipe, state.step + 1, min(p, 1)) for p in (state.progress, share)
    )
    say(
        f"The run is {share:.0%} through its new budget. The learning rate goes from "
        f"{before:.3g} to {after:.3g}, and follows the {recipe.schedule} schedule to the new end, "
        "with no new warm-up. The best weights so far stay until they are beaten."
    )
    state.progress = state.validated_progress = share
    state.finished, state.stale_validations = False, 0


def _read(task: Task[Any], data: Sequence[Path], valid: Sequence[Path]) -> tuple[Any, Any, bool]:
    """The training and validation data, and whether they might have examples in common."""
    if not data:
        raise InputError("Name the file or files to train on.")
    train = task.read(data, task.settings.columns)
    train, held_out = (
        (train, task.read(valid, task.settings.columns)) if valid else split(task, train)
    )
    return train, sample(task, held_out, MAX_VALIDATION_EXAMPLES), bool(valid) or train is held_out


@contextmanager
def _session(settings: Settings) -> Iterator[tuple[World, Hardware]]:
    """Afterwards, the calling program gets its random state and its thread count back."""
    with distributed_world() as world:
        hardware = Hardware.choose(settings, world)
        with forked_rng(hardware.device), using_threads(settings.threads), torch.enable_grad():
            yield world, hardware
