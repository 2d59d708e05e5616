"""Correct a budget in minutes by the time that real steps take.

The first plan rests on the speed of one matrix product. A real step also makes its batch and runs
the optimizer, and other programs may take a part of the processor.
"""

import bisect
import math
import time
from collections.abc import Callable
from dataclasses import replace

from toushi.config.recipe import Recipe
from toushi.data.batching import BatchOrder
from toushi.devices import forked_rng
from toushi.errors import is_out_of_memory
from toushi.models.architecture import Architecture
from toushi.tasks.sizing import Budget
from toushi.training import finetuning, planning
from toushi.training.initialisation import new_model
from toushi.training.job import Job
from toushi.training.splits import Encoded
from toushi.training.trainer import Trainer

Plan = tuple[Architecture, Recipe]

MIN_TIMING_SECONDS = 1.0
TIMING_SHARE = 0.0025  # of a long run's time, since its steps are longer too
MAX_TIMED_STEPS = 8
MAX_TIMINGS = 2
SECONDS_TO_BUILD_A_WEIGHT = 2e-8
STEPS_SHARE = 0.95  # of the loop's time; validating and saving take the rest


def plan_by_timing(
    plan: Callable[[Budget], Plan],
    make_job: Callable[[Plan], Job],
    budget: Budget,
    examples: Encoded,
) -> Job:
    """Return the job for `budget`. If that is a time, measure the job's speed and plan again."""
    job = make_job(plan(budget))
    settings = job.config.settings
    if budget.flops is None or settings.freeze:  # a head's recipe does not depend on the speed
        return job
    flops = budget.flops
    for _ in range(MAX_TIMINGS):
        needed = _find_needed_flops(plan, flops)
        epochs = _measure_epochs(job, examples, share_of_time=needed / flops)
        if epochs is None:
            break
        timed = job
        flops = needed * epochs / timed.config.recipe.expected_epochs
        job = make_job(plan(Budget(flops=flops)))
        if _describe_work(job) == _describe_work(timed):
            break
    return job


def _describe_work(job: Job) -> tuple[int, float]:
    """Return what decides the time that a token takes."""
    return job.config.architecture.layer_weights(), job.config.recipe.consistency


def _find_needed_flops(plan: Callable[[Budget], Plan], flops: float) -> float:
    """Return how much of `flops` the plan uses. One that stops at its most epochs uses less."""
    architecture, recipe = plan(Budget(flops=flops))
    if recipe.expected_epochs < recipe.most_epochs:
        return flops

    def is_enough(smaller: float) -> bool:
        other, its_recipe = plan(Budget(flops=smaller))
        reaches_end = its_recipe.expected_epochs >= recipe.expected_epochs
        return reaches_end and (other, its_recipe.consistency) == (architecture, recipe.consistency)

    candidates = [flops * 0.97**power for power in reversed(range(512))]
    return candidates[bisect.bisect_left(candidates, True, key=is_enough)]


def _measure_epochs(job: Job, examples: Encoded, share_of_time: float) -> float | None:
    """Return how many epochs fit in the time that is left, or None if a timing costs too much.

    By the estimate so far, the job's epochs take `share_of_time` of the time limit.
    """
    recipe = job.config.recipe
    order = planning.batch_order(recipe, examples.train)
    limit = planning.time_limit_in_seconds(job.config.settings)
    allowed = max(MIN_TIMING_SECONDS, TIMING_SHARE * limit)
    steps = recipe.expected_epochs * order.per_epoch / recipe.accumulate / job.world.world_size
    building = SECONDS_TO_BUILD_A_WEIGHT * job.config.architecture.layer_weights()
    # Such a step is mostly large matrix products, for which the estimate is good.
    if building + share_of_time * limit / steps > allowed:
        return None
    try:
        tokens_per_second = _measure_speed(job, order, allowed)
    except RuntimeError as error:
        if not is_out_of_memory(error):
            raise
        job.world.require_one_process_to_retry()
        return None  # the loop will cut the batches into parts
    seconds = STEPS_SHARE * planning.count_seconds_left(job, examples.valid)
    epochs = seconds * tokens_per_second / examples.train.tokens
    return epochs if math.isfinite(epochs) else None


def _measure_speed(job: Job, order: BatchOrder, allowed: float) -> float:
    """Return the tokens per second of a model that is built for this timing alone."""
    settings = job.config.settings.with_values(compile=False)  # compiling would take minutes
    job = replace(job, config=replace(job.config, settings=settings))
    with forked_rng(job.hardware.device):
        model = new_model(job.task, job.config, job.folder.modify)
        model = finetuning.add_lora(model, job.config, {})
        trainer = Trainer(job, model)
        try:
            with trainer.on_workers(planning.max_workers(job, model, order)):
                return _time_steps(trainer, order, allowed)
        finally:
            trainer.disconnect()


def _time_steps(trainer: Trainer, order: BatchOrder, allowed: float) -> float:
    """Take steps for about `allowed` seconds, and return the tokens per second of all processes."""
    world = trainer.world
    batches_per_step = trainer.recipe.accumulate * world.world_size

    def time_step(numbers: range) -> float:
        began = time.monotonic()
        mine = numbers[world.rank :: world.world_size]
        batches = [part for number in mine for part in order.parts(number, trainer.workers.count)]
        _, norm = trainer.update(batches, 0.0, 1)
        norm.item()  # waits for a GPU
        (seconds,) = world.all_reduce_max(time.monotonic() - began)
        return seconds

    tokens = 0
    timed = 0.0
    warming = 0.0
    for step in range(MAX_TIMED_STEPS):
        numbers = range(step * batches_per_step, (step + 1) * batches_per_step)
        # The first step of each shape takes memory and compiles kernels, which later ones reuse.
        warming += time_step(numbers)
        timed += time_step(numbers)
        for number in numbers:
            rows = order.rows(number)
            tokens += replace(order.examples, lengths=order.examples.lengths[rows], copies=1).tokens
        if warming + timed >= allowed:
            break
    return tokens / timed if timed else math.inf  # a coarse clock may not have moved
