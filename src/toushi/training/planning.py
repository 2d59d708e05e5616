"""Complete a task's recipe with the user's settings, and with what follows from them."""

import math
from dataclasses import replace

from toushi.data.batching import BatchOrder, Examples
from toushi.settings import Settings
from toushi.tasks.plan import Architecture, Budget, Recipe
from toushi.training.hardware import Hardware
from toushi.training.loop import Limits
from toushi.training.schedules import paper_rate

DEFAULT_MINUTES = 10
WARMUP_SHARE = 0.08
PATIENCE = 6


def seconds_allowed(settings: Settings) -> float:
    if settings.epochs or settings.steps:
        return math.inf
    return 60 * (settings.minutes or DEFAULT_MINUTES)


def budget_for(settings: Settings, hardware: Hardware) -> Budget:
    if (seconds := seconds_allowed(settings)) == math.inf:
        return Budget(epochs=settings.epochs, steps=settings.steps)
    # Starting up and scoring at the end take some of the time.
    return Budget(flops=max(0.97 * seconds - 6, seconds / 4) * hardware.training_flops())


def complete(
    recipe: Recipe, architecture: Architecture, settings: Settings, train: Examples
) -> Recipe:
    recipe = settings.override(recipe)
    if settings.batch_tokens or settings.batch_size:
        recipe = replace(recipe, batch_tokens=settings.batch_tokens, batch_size=settings.batch_size)
    steps = settings.steps or (
        recipe.expected_epochs * batch_order(recipe, train).per_epoch / recipe.accumulate
    )
    warmup = min(max(round(WARMUP_SHARE * steps), 1), 2000)
    # A number of steps or epochs is an order. Minutes are an allowance that need not be used up.
    patience = 0 if settings.steps or settings.epochs else PATIENCE
    recipe = settings.override(replace(recipe, warmup_steps=warmup, patience=patience))

    rate = recipe.lr
    if recipe.schedule == "inverse-sqrt" and settings.warmup_steps:
        rate = paper_rate(recipe.warmup_steps, architecture.d_model, recipe.warmup_steps)
    elif recipe.optimizer != "muon" or architecture.norm == "post":
        rate = min(rate, 0.25 / architecture.d_model, 0.003)  # neither is stable at Muon's rates
    return settings.override(replace(recipe, lr=rate))


def batch_order(recipe: Recipe, train: Examples) -> BatchOrder:
    return BatchOrder(train, recipe.batch_tokens, recipe.batch_size, recipe.seed)


def limits_for(settings: Settings, recipe: Recipe, order: BatchOrder, seconds: float) -> Limits:
    if settings.steps:
        return Limits(settings.steps * recipe.accumulate)
    epochs = settings.epochs or recipe.most_epochs
    return Limits(math.ceil(epochs * order.per_epoch), seconds)
