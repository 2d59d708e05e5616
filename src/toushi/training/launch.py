"""From files and settings, or from a run that was stopped, to the training loop."""

import time
from collections.abc import Callable, Iterator, Sequence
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
from toushi.messages import counted, duration, say
from toushi.paths import quote_path
from toushi.runs.folder import RunFolder
from toushi.runs.format import Config
from toushi.runs.layout import CHECKPOINTS, SUMMARY, WEIGHTS
from toushi.runs.migrations import mark_muon_convolutions
from toushi.runs.outputs import files_read
from toushi.runs.upgrade import upgrade_run
from toushi.tasks.abilities import require_whole_abilities, starts_pretrained
from toushi.tasks.base import Task
from toushi.tasks.registry import class_name
from toushi.tasks.sizing import Budget
from toushi.training import checkpoints, finetuning, planning
from toushi.training.callbacks import CallbackFailed, import_event_writer
from toushi.training.distributed import World, distributed_world
from toushi.training.evaluation import Evaluator
from toushi.training.fingerprints import find_changed_file, fingerprint
from toushi.training.forgetting import report_forgetting
from toushi.training.hardware import Hardware
from toushi.training.initialisation import new_model
from toushi.training.job import Callback, Job, TrainingState
from toushi.training.kept_data import make_kept_files
from toushi.training.log import find_best_in_log
from toushi.training.loop import Loop
from toushi.training.pretrained_recipe import build_planner
from toushi.training.reporter import Publisher, Reporter
from toushi.training.splits import (
    Encoded,
    Splits,
    add_validation_data,
    collecting_garbage_rarely,
    encode_splits,
    limit_validation_data,
    read_training_data,
)
from toushi.training.starting_model import is_below_start, restore_start
from toushi.training.timing import Plan, plan_by_timing
from toushi.training.trainer import Trainer

# Checks a model that --modify changes, and returns the job with that on record.
Examiner = Callable[[Job, Splits, Encoded], Job]


def start(
    task: Task[Any],
    data: Sequence[Path],
    valid: Sequence[Path],
    folder: RunFolder,
    overwrite: bool,
    publish: Publisher,
    started: float,
    callback: Callback | None = None,
    examine: Examiner | None = None,
) -> None:
    """Check everything, and only then create the folder and train."""
    settings = task.settings
    other_files = [*valid, *files_read(settings)]
    for path in other_files:  # these are read only after the training data, which may take minutes
        if not path.is_dir():
            require_file(path)
    with _use_resources(settings) as (world, hardware), ExitStack() as lock:
        world.broadcast(lambda: folder.check_free(overwrite, [*data, *other_files]))
        initial = (
            finetuning.inherit_from_initial_run(task, folder.modify) if settings.init else None
        )
        if initial and (settings.lora or starts_pretrained(task)):  # these read it again later
            world.broadcast(lambda: folder.check_free(overwrite, [initial.folder.path / WEIGHTS]))
        train, held_out = read_training_data(task, data, bool(valid))
        budget = world.broadcast(lambda: planning.budget_for(settings, hardware, world.world_size))
        new_head = False
        with collecting_garbage_rarely():
            if initial:
                new_head = task.refit(train)
            else:
                task.fit(train, budget)
        splits = add_validation_data(task, train, held_out, valid)
        examples = encode_splits(task, splits)
        fingerprints = {str(path.resolve()): fingerprint(path) for path in [*data, *other_files]}
        origin = initial.folder.as_origin() if initial else None
        planner = None
        if initial and starts_pretrained(task):
            planner = build_planner(task, initial, examples.train, hardware, world)

        def plan(budget: Budget) -> Plan:
            if planner:
                return planner.plan(budget)
            if not initial:
                return task.plan(examples.train, budget)
            return finetuning.plan_finetuning(
                task, initial.config, examples.train, budget, new_head
            )

        def make_job(planned: Plan) -> Job:
            architecture, recipe = planned
            chosen = hardware.for_width(architecture.d_model, settings)
            recipe = planning.complete_recipe(
                recipe, architecture, settings, examples.train, world.world_size
            )
            require_whole_abilities(task, recipe)
            if not (settings.freeze or planner):
                planning.require_memory(architecture, recipe, examples.train, chosen, settings)
            config = Config(
                task=task.name,
                task_class=class_name(type(task)),
                settings=settings,
                architecture=architecture,
                recipe=recipe,
                data=[str(path.resolve()) for path in data],
                valid=[str(path.resolve()) for path in valid],
                fingerprints=fingerprints,
                init=settings.init,
                origin=origin,
            )
            job = Job(folder, config, task, world, chosen, started, callback)
            return examine(job, splits, examples) if examine else job

        job = plan_by_timing(plan, make_job, budget, examples)
        config = job.config
        if planner:
            planner.announce(config.recipe, world.world_size)
        if initial:
            model, old_rows = finetuning.build_initial_model(job, initial, new_head)
        else:
            model, old_rows = new_model(task, config, folder.modify), {}

        def create() -> None:
            kept_files = make_kept_files(task, splits, examples)
            lock.enter_context(folder.lock())
            folder.check_free(overwrite)  # again, now that no other run can start here
            folder.create(config, task, model, kept_files)

        world.broadcast(create)
        trainer = Trainer(job, finetuning.add_lora(model, config, old_rows))
        lock.callback(trainer.disconnect)
        _train(job, trainer, TrainingState(), splits, examples, publish)


def resume(
    folder: RunFolder,
    changes: Settings,
    publish: Publisher,
    started: float,
    callback: Callback | None = None,
    examine: Examiner | None = None,
) -> None:
    """A budget in `changes` replaces the run's own, and counts what is already spent."""
    config, task, model = folder.open()
    if config.corrections or not (folder.path / CHECKPOINTS).is_dir():
        raise checkpoints.no_checkpoint_error(folder, task.name)
    budget = {option.name: getattr(changes, option.name) for option in BUDGET}
    extending = any(budget.values())
    if extending:
        # The rate is about to rise again, and validation will be worse for a while: no early stop.
        recipe = replace(config.recipe, patience=config.settings.patience or 0)
        config = replace(config, settings=config.settings.with_values(**budget), recipe=recipe)
        check_combination(config.settings)
    this_time = config.settings.with_values(**changes.given_values())
    with _use_resources(this_time) as (world, hardware), ExitStack() as lock:
        world.broadcast(lambda: lock.enter_context(folder.lock()))
        hardware = hardware.for_width(config.architecture.d_model, this_time)
        job = Job(folder, config, task, world, hardware, started, callback)
        if config.lora:
            model = finetuning.rebuild_lora(model, job)
        if not config.init:  # a fine-tuned run has its first weights until it has a checkpoint
            model = new_model(task, config, folder.modify)
        mark_muon_convolutions(model, checkpoints.read_checkpoint_shapes(folder))
        trainer = Trainer(job, model)
        lock.callback(trainer.disconnect)
        state = checkpoints.load_checkpoint(job, trainer)
        summary = folder.read_summary()
        if state.finished and summary and summary.metrics and not extending:
            _say_already_finished(folder, state.step)
            return
        if changed := find_changed_file(config.fingerprints, config.fingerprints):
            raise InputError(
                "data-changed-since-start",
                "{path} has changed or gone since the run began. Put the original back to "
                "resume, or train a new run on the new data.",
                path=changed,
            )
        train, held_out = read_training_data(task, [*map(Path, config.data)], bool(config.valid))
        splits = add_validation_data(task, train, held_out, [*map(Path, config.valid)])
        examples = encode_splits(task, splits)
        if examine and config.modified_by:  # its file may have changed
            examine(job, splits, examples)

        def renew_kept_files() -> None:  # it follows from the data, so damage to it costs nothing
            for name, content in make_kept_files(task, splits, examples).items():
                if name != SUMMARY or summary is None:
                    folder.write(name, content)

        with writing_to(folder.path):
            world.broadcast(lambda: upgrade_run(folder))
            world.broadcast(renew_kept_files)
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
    folder = job.folder
    world = job.world
    splits, examples = limit_validation_data(job, splits, examples)
    evaluator = Evaluator(job, splits)
    reporter = Reporter(job, splits, publish)
    if job.config.settings.freeze:
        train = finetuning.compute_frozen_features(job, trainer.model, examples.train)
        valid = finetuning.compute_frozen_features(job, trainer.model, examples.valid)
        examples = Encoded(train, valid)
    order = planning.batch_order(job.config.recipe, examples.train)
    best = world.broadcast(lambda: find_best_in_log(folder, state))
    if world.broadcast(lambda: reporter.summary.kept_start):  # it may have lost on the final score
        best = state.start_rank, 0
    if extending or best != (state.best_rank, state.best_step):
        state.best_rank, state.best_step = best
        if extending:
            new_limits = planning.limits_for(job, order, examples.valid)
            planning.extend_budget(job, state, order, new_limits)
        world.broadcast(lambda: checkpoints.save_with_config(job, trainer, state))
    if resuming:
        say("resuming", "Resuming after step {step:,}.", step=state.step)
    try:
        scoring_seconds = world.broadcast(lambda: _begin_run(evaluator, reporter))
        limits = planning.limits_for(job, order, examples.valid, scoring_seconds)
        reporter.announce_plan(trainer.model, limits)
        try:
            Loop(job, trainer, state, limits, order, examples.valid, evaluator, reporter).run()
        except (TrainingError, KeyboardInterrupt, CallbackFailed) as stop:
            if world.is_main:
                reporter.save(over=isinstance(stop, TrainingError))
            raise
        trainer.release_memory()
        world.broadcast(lambda: _finish_run(job, evaluator, reporter, state.best_step))
    except CallbackFailed as failure:
        raise failure.error from failure.error.__cause__
    except OSError as error:
        raise TrainingError(
            "run-not-writable",
            "{path} cannot be written: {cause}. The last checkpoint is intact. "
            "Fix that, then: toushi resume {path}",
            path=quote_path(folder.path),
            cause=error,
        ) from None


def _begin_run(evaluator: Evaluator, reporter: Reporter) -> float:
    """Score the baselines now, so that the end waits only for the model. Return the seconds."""
    began = time.monotonic()
    baselines = evaluator.score_baselines()
    seconds = time.monotonic() - began
    reporter.begin_summary(baselines)
    return seconds


def _finish_run(job: Job, evaluator: Evaluator, reporter: Reporter, best_step: int) -> None:
    model = evaluator.load_best_model()
    evaluator.calibrate(model)
    scores = evaluator.final_scores(model)
    if best_step and is_below_start(job, scores.metrics, reporter.summary.baselines):
        del model
        best_step = 0 if restore_start(job) else best_step
        model = evaluator.load_best_model()
        evaluator.calibrate(model)
        scores = evaluator.final_scores(model)
    reporter.complete_summary(model, best_step, scores)
    reporter.announce_result(best_step)
    report_forgetting(job.folder, job.task, model)
    del model  # the doctor loads its own
    reporter.save(over=True)
    spent = duration(time.monotonic() - job.started)
    say("run-saved", "Saved {path} after {time}.", path=job.folder.path, time=spent)


def _say_already_finished(folder: RunFolder, steps: int) -> None:
    say(
        "run-already-finished",
        "{path} is already finished, after {steps}.",
        path=folder.path,
        steps=counted(steps, "step"),
    )
    say(
        "how-to-extend",
        "To extend it: toushi resume {path} --steps {steps}",
        path=quote_path(folder.path),
        steps=2 * steps,
    )


@contextmanager
def _use_resources(settings: Settings) -> Iterator[tuple[World, Hardware]]:
    """Afterwards, the calling program gets its random state and its thread count back."""
    if settings.tensorboard:
        import_event_writer()  # if it is missing, that is said before any work
    with distributed_world() as world:
        hardware = Hardware.choose(settings, world)
        threads = using_threads(settings.threads)
        with forked_rng(hardware.device), threads, torch.enable_grad(), fast_products():
            yield world, hardware
