"""From files and settings, or from a run that was stopped, to the training loop."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from toushi.config.options import Settings
from toushi.config.settings import BUDGET, check_combination
from toushi.data.readers.text import require_file
from toushi.devices import forked_rng, using_threads
from toushi.errors import InputError, TrainingError, writing_to
from toushi.kernels.linear import fast_products
from toushi.messages import counted, say
from toushi.paths import user_path
from toushi.runs.folder import CHECKPOINTS, SUMMARY, WEIGHTS, RunFolder
from toushi.runs.format import Config
from toushi.runs.migrations import mark_muon_convolutions
from toushi.runs.upgrade import upgrade_run
from toushi.tasks.abilities import require_whole_abilities
from toushi.tasks.base import Task
from toushi.tasks.registry import class_name
from toushi.training import checkpoints, planning
from toushi.training.distributed import World, distributed_world
from toushi.training.evidence import evidence_files
from toushi.training.finetuning import InitialRun, frozen_features, unmerged, with_lora
from toushi.training.fingerprints import find_changed_file, fingerprint
from toushi.training.hardware import Hardware
from toushi.training.job import (
    Encoded,
    Job,
    Splits,
    TrainingState,
    add_validation_data,
    encode,
    read_training_data,
)
from toushi.training.loop import Loop
from toushi.training.reporter import Publisher, Reporter
from toushi.training.trainer import Trainer


def start(
    task: Task[Any],
    data: Sequence[Path],
    valid: Sequence[Path],
    folder: RunFolder,
    overwrite: bool,
    publish: Publisher,
    started: float,
) -> None:
    """Check everything, and only then create the folder and train."""
    settings = task.settings
    for path in valid:  # these are read only after `fit`, which may take minutes
        if not path.is_dir():
            require_file(path)
    with _resources(settings) as (world, hardware), ExitStack() as lock:
        base = [user_path(settings.init) / WEIGHTS] if settings.lora else []
        world.broadcast(lambda: folder.check_free(overwrite, [*data, *valid, *base]))
        size, initial = world.world_size, InitialRun(task) if settings.init else None
        train, held_out = read_training_data(task, data, bool(valid))
        budget = world.broadcast(lambda: planning.budget_for(settings, hardware, size))
        (initial or task).fit(train, budget)
        splits = add_validation_data(task, train, held_out, valid)
        examples = encode(task, splits)
        architecture, recipe = (initial or task).plan(examples.train, budget)
        hardware = hardware.for_width(architecture.d_model, settings)
        recipe = planning.complete(recipe, architecture, settings, examples.train, size)
        require_whole_abilities(task, recipe)
        if not settings.freeze:
            planning.require_memory(architecture, recipe, examples.train, hardware, settings)
        names, held = ([str(path.resolve()) for path in paths] for paths in (data, valid))
        sums = {str(path.resolve()): fingerprint(path) for path in [*data, *valid]}
        config = Config(
            task=task.name,
            task_class=class_name(type(task)),
            settings=settings,
            architecture=architecture,
            recipe=recipe,
            data=names,
            valid=held,
            fingerprints=sums,
            init=settings.init,
        )
        model, old_rows = planning.new_model(task, config), {}
        if initial:
            config = replace(config, origin=initial.folder.as_origin())
            old_rows = initial.copy_weights(model)

        def create() -> None:
            evidence = evidence_files(task, splits, examples)
            lock.enter_context(folder.lock())
            folder.check_free(overwrite)  # again, now that no other run can start here
            folder.create(config, task, model, evidence)

        world.broadcast(create)
        job = Job(folder, config, task, world, hardware, started)
        trainer = Trainer(job, with_lora(model, config, old_rows))
        lock.callback(trainer.disconnect)
        _train(job, trainer, TrainingState(), splits, examples, publish)


def resume(folder: RunFolder, changes: Settings, publish: Publisher, started: float) -> None:
    """A budget in `changes` replaces the run's own, and counts what is already spent."""
    config, task, model = folder.open()
    if not (folder.path / CHECKPOINTS).is_dir():
        raise checkpoints.no_checkpoint(folder, task.name)
    budget = {option.name: getattr(changes, option.name) for option in BUDGET}
    if extending := any(budget.values()):
        # The rate is about to rise again, and validation will be worse for a while: no early stop.
        recipe = replace(config.recipe, patience=config.settings.patience or 0)
        config = replace(config, settings=config.settings.with_values(**budget), recipe=recipe)
        check_combination(config.settings)
    this_time = config.settings.with_values(**changes.given_values())
    with _resources(this_time) as (world, hardware), ExitStack() as lock:
        world.broadcast(lambda: lock.enter_context(folder.lock()))
        hardware = hardware.for_width(config.architecture.d_model, this_time)
        job = Job(folder, config, task, world, hardware, started)
        model = unmerged(model, folder, config) if config.settings.lora else model
        # A fine-tuned run has its first weights until it has a checkpoint.
        model = model if config.init else planning.new_model(task, config)
        mark_muon_convolutions(model, checkpoints.read_checkpoint_shapes(folder))
        trainer = Trainer(job, model)
        lock.callback(trainer.disconnect)
        state, summary = checkpoints.load_checkpoint(job, trainer), folder.read_summary()
        if state.finished and summary and summary.metrics and not extending:
            say(f"{folder.path} is already finished, after {counted(state.step, 'step')}.")
            say(f"To extend it: toushi resume {folder.path} --steps {2 * state.step}")
            return
        if changed := find_changed_file(config, config.fingerprints):
            raise InputError(
                f"{changed} has changed or gone since the run began. Put the original back to "
                "resume, or train a new run on the new data."
            )
        train, held_out = read_training_data(task, [*map(Path, config.data)], bool(config.valid))
        splits = add_validation_data(task, train, held_out, [*map(Path, config.valid)])
        examples = encode(task, splits)

        def renew() -> None:  # it all follows from the data, so damage to it costs nothing
            for name, content in evidence_files(task, splits, examples).items():
                if name != SUMMARY or summary is None:
                    folder.write(name, content)

        with writing_to(folder.path):
            world.broadcast(lambda: upgrade_run(folder))
            world.broadcast(renew)
        _train(job, trainer, state, splits, examples, publish, resuming=True, extending=extending)


def _train(
    job: Job,
    trainer: Trainer,
    state: TrainingState,
    splits: Splits,
    examples: Encoded,
    publish: Publisher,
    resuming: bool = False,
    extending: bool = False,
) -> None:
    folder, world, reporter = job.folder, job.world, Reporter(job, splits, publish)
    if job.config.settings.freeze:
        examples = Encoded(*(frozen_features(job, trainer.model, part) for part in examples))
    order = planning.batch_order(job.config.recipe, examples.train)
    best = world.broadcast(lambda: checkpoints.recall_best(folder, state))
    if extending or best != (state.best_rank, state.best_step):
        state.best_rank, state.best_step = best
        if extending:
            planning.extend(job, state, order, planning.limits_for(job, order, examples.valid))
        world.broadcast(lambda: checkpoints.save_with_config(job, trainer, state))
    if resuming:
        say(f"Resuming after step {state.step:,}.")
    try:
        scoring = world.broadcast(reporter.begin)
        limits = planning.limits_for(job, order, examples.valid, scoring)
        reporter.announce(trainer.model, limits)
        try:
            Loop(job, trainer, state, limits, order, examples.valid, reporter).run()
        except (TrainingError, KeyboardInterrupt) as stop:
            if world.is_main:
                reporter.save(over=isinstance(stop, TrainingError))
            raise
        trainer.release()
        world.broadcast(lambda: reporter.end(state.best_step))
    except OSError as error:
        raise TrainingError(
            f"{folder.path} cannot be written: {error.strerror}. The last checkpoint is intact. "
            f"Mend that, then: toushi resume {folder.path}"
        ) from None


@contextmanager
def _resources(settings: Settings) -> Iterator[tuple[World, Hardware]]:
    """Afterwards, the calling program gets its random state and its thread count back."""
    with distributed_world() as world:
        hardware = Hardware.choose(settings, world)
        threads = using_threads(settings.threads)
        with forked_rng(hardware.device), threads, torch.enable_grad(), fast_products():
            yield world, hardware
