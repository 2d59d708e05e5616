"""Complete a task's recipe with the user's settings, and with what follows from them."""

import math
import time
from dataclasses import replace

import torch
from torch import nn

from toushi.config.options import Settings
from toushi.config.recipe import Recipe
from toushi.data.batching import BatchOrder, Examples
from toushi.errors import InputError
from toushi.messages import Message, counted, say
from toushi.models.architecture import Architecture
from toushi.tasks.abilities import starts_pretrained
from toushi.tasks.sizing import Budget
from toushi.training.hardware import Hardware
from toushi.training.job import Job, Limits, TrainingState
from toushi.training.schedules import learning_rate, paper_rate

DEFAULT_MINUTES = 10
WARMUP_SHARE = 0.08
PATIENCE = 6
# Each worker has its own gradients. And a large model's operations are long enough to share.
MAX_WEIGHTS_FOR_WORKERS = 30_000_000
MIN_TOKENS_PER_WORKER = 128


def time_limit_in_seconds(settings: Settings) -> float:
    if settings.epochs or settings.steps:
        return math.inf
    return 60 * (settings.minutes or DEFAULT_MINUTES)


def budget_for(settings: Settings, hardware: Hardware, processes: int) -> Budget:
    if (seconds := time_limit_in_seconds(settings)) == math.inf:
        return Budget(epochs=settings.epochs, steps=settings.steps and settings.steps * processes)
    # Starting up and scoring at the end take some of the time.
    seconds = max(0.97 * seconds - 6, seconds / 4)
    return Budget(flops=seconds * hardware.training_flops() * processes)


def complete_recipe(
    recipe: Recipe, architecture: Architecture, settings: Settings, train: Examples, processes: int
) -> Recipe:
    recipe = settings.override(recipe)
    if settings.batch_tokens or settings.batch_size:
        recipe = replace(recipe, batch_tokens=settings.batch_tokens, batch_size=settings.batch_size)
    steps = settings.steps or (
        recipe.expected_epochs
        * batch_order(recipe, train).per_epoch
        / recipe.accumulate
        / processes
    )
    warmup = min(max(round(WARMUP_SHARE * steps), 1), 2000)
    # A number of steps or epochs is an order. Minutes are an allowance that need not be used up.
    patience = 0 if settings.steps or settings.epochs else PATIENCE
    recipe = settings.override(replace(recipe, warmup_steps=warmup, patience=patience))

    if settings.init:  # its rate is already chosen for these weights
        return recipe
    rate = recipe.lr
    if recipe.schedule == "inverse-sqrt" and settings.warmup_steps:
        rate = paper_rate(recipe.warmup_steps, architecture.d_model, recipe.warmup_steps)
    elif recipe.optimizer != "muon" or architecture.norm == "post":
        rate = min(rate, 0.25 / architecture.d_model, 0.003)  # neither is stable at Muon's rates
    return settings.override(replace(recipe, lr=rate))


def require_memory(
    model: Architecture, recipe: Recipe, data: Examples, hardware: Hardware, settings: Settings
) -> None:
    """Refuse what cannot fit, before the system starts swapping. Both estimates are low."""
    weights = model.layer_weights(cross_attention=model.encoder_layers > 0)
    # In float32, with a gradient and two running averages, or with a merged copy.
    needed = for_weights = (8 if settings.lora else 16) * weights
    if hardware.device.type != "cuda":  # a GPU that runs out says so, and the batch is cut then
        rows = (recipe.batch_size or 0) * data.tokens // len(data)
        tokens = min(max(rows or recipe.batch_tokens or 0, int(data.lengths.max())), data.tokens)
        layers = model.encoder_layers + model.decoder_layers
        needed += hardware.dtype.itemsize * tokens * layers * (8 * model.d_model + model.d_ff)
    free = hardware.free_bytes()
    if needed > free:
        raise InputError(
            "no-memory-to-train",
            "Training this model ({weights:,} weights in its layers) needs over {needed:,.1f} GB "
            "of memory, and {free:,.1f} GB is free. {remedy}",
            weights=weights,
            needed=needed / 1e9,
            free=free / 1e9,
            remedy=_advise_on_weights(settings) if for_weights > free else _advise_on_batch(),
        )


def _advise_on_weights(settings: Settings) -> Message:
    if not settings.init:
        return Message("lower-model-size", "Lower --d-model, --d-ff or the number of layers.")
    if not settings.lora:
        return Message("try-lora", "Give --lora 8, or start from a smaller model.")
    return Message("start-from-smaller-model", "Start from a smaller model.")


def _advise_on_batch() -> Message:
    return Message(
        "lower-max-length",
        "Lower --max-length or the batch; --accumulate makes up for a smaller batch.",
    )


def batch_order(recipe: Recipe, train: Examples) -> BatchOrder:
    return BatchOrder(train, recipe.batch_tokens, recipe.batch_size, recipe.seed, recipe.round_rows)


def max_workers(job: Job, model: nn.Module, order: BatchOrder) -> int:
    """Return into how many parts a batch is worth cutting, for threads to take one each."""
    settings = job.config.settings
    hardware = job.hardware
    plain = job.world.world_size == 1 and not settings.compile and hardware.dtype != torch.float16
    small = sum(parameter.numel() for parameter in model.parameters()) <= MAX_WEIGHTS_FOR_WORKERS
    # A user's layer may keep state, or draw from a generator that the threads would share.
    thread_safe = job.task.thread_safe and not job.config.modified_by
    if not (thread_safe and hardware.device.type == "cpu" and plain and small):
        return 1
    return min(order.max_rows, order.examples.tokens // order.per_epoch // MIN_TOKENS_PER_WORKER)


def limits_for(job: Job, order: BatchOrder, valid: Examples, scoring: float = 0) -> Limits:
    """`scoring` is the seconds that the baselines took, among which may be the starting model."""
    settings = job.config.settings
    if settings.steps:
        return Limits(steps=settings.steps)
    epochs = settings.epochs or job.config.recipe.most_epochs
    seconds = count_seconds_left(job, valid, scoring)
    return Limits(batches=math.ceil(epochs * order.per_epoch), seconds=seconds)


def count_seconds_left(job: Job, valid: Examples, scoring: float = 0) -> float:
    """Return the time that the loop may take from now on."""
    world = job.world
    allowed = time_limit_in_seconds(job.config.settings)
    if allowed == math.inf:
        return allowed
    # Closing takes the last validation, the last save and the scores.
    per_weight = (
        5
        * job.task.traits.scoring_cost
        * valid.tokens
        / world.broadcast(job.hardware.training_flops)
        + 1e-7
    )
    if scoring and starts_pretrained(job.task):
        # The starting model has shown what scoring takes. Calibration takes as long again.
        scoring, per_weight = 2 * scoring, 1e-7
    closing = max(3, scoring) + 0.005 * allowed
    closing += job.config.architecture.layer_weights() * per_weight
    (spent,) = world.all_reduce_max(time.monotonic() - job.started)
    return max(allowed - spent - min(closing, allowed / 4), min(allowed / 10, 5))


def extend_budget(job: Job, state: TrainingState, order: BatchOrder, limits: Limits) -> None:
    """Put `state` where it stands in a new budget."""
    recipe = job.config.recipe
    share = limits.progress(state)
    if share >= 1:
        raise InputError(
            "budget-already-spent",
            "{path} has spent that budget already: {steps}, {epochs:.1f} epochs, {minutes:.1f} "
            "minutes. Give a larger total. A budget in minutes ends at {max_epochs:.0f} epochs.",
            path=job.folder.path,
            steps=counted(state.step, "step"),
            epochs=state.batches / order.per_epoch,
            minutes=state.seconds / 60,
            max_epochs=recipe.most_epochs,
        )
    say(
        "budget-extended",
        "The run is {share:.0%} through its new budget. The learning rate goes from {old:.3g} to "
        "{new:.3g}, and follows the {schedule} schedule to the new end, with no new warm-up. The "
        "best weights so far stay until they are beaten.",
        share=share,
        old=learning_rate(recipe, state.step + 1, min(state.progress, 1)),
        new=learning_rate(recipe, state.step + 1, share),
        schedule=recipe.schedule,
    )
    state.progress = state.validated_progress = share
    state.finished = False
    state.stale_validations = 0
