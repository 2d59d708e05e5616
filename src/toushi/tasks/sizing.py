"""The rule that picks size, batch, rate and dropout from the amount of data and the budget.

docs/training.md states it in words.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from toushi.config.options import Settings
from toushi.config.recipe import Recipe
from toushi.data.batching import Examples
from toushi.models.architecture import Architecture

WEIGHTS_PER_TOKEN_OF_DATA = 50  # with more, a model only memorises
EPOCHS_THAT_MAY_OVERFIT = 25
ENCODERS = [
    Architecture(d_model=64, n_heads=2, d_ff=128, encoder_layers=2),
    Architecture(d_model=128, n_heads=4, d_ff=256, encoder_layers=2),
    Architecture(d_model=256, n_heads=4, d_ff=768, encoder_layers=4),
    Architecture(d_model=384, n_heads=6, d_ff=1152, encoder_layers=6),
]


@dataclass(frozen=True)
class Budget:
    """How much training there will be. Exactly one of the three fields is set."""

    flops: float | None = None  # the arithmetic that this machine can do in the time given
    epochs: int | None = None
    steps: int | None = None

    def count_epochs(self, tokens: int, flops_per_token: float, tokens_per_step: float) -> float:
        """Return how many epochs of `tokens` a model of this cost would finish."""
        if self.flops is not None:
            return self.flops / flops_per_token / tokens
        return self.epochs or (self.steps or 0) * min(tokens_per_step / tokens, 1)


class ScalingRule(NamedTuple):
    weights_per_sqrt_token: float  # with more, a smaller model would have learned more
    max_epochs: int


TEXT = ScalingRule(weights_per_sqrt_token=1600, max_epochs=60)


def size_to_fit(
    ladder: Sequence[Architecture],
    weights_of: Callable[[Architecture], float],
    train: Examples,
    budget: Budget,
    settings: Settings,
    scaling: ScalingRule = TEXT,
) -> tuple[Architecture, Recipe]:
    """Return the largest model of `ladder` that the budget and the data allow, and its recipe.

    `weights_of` counts the weights that one token is multiplied by.
    """
    tokens = train.tokens
    accumulate = settings.accumulate or 1
    asked_tokens = settings.batch_tokens or (settings.batch_size or 0) * tokens / len(train)
    batch_tokens = None
    if budget.steps:  # the batch decides how much is read, so it is chosen first
        usual_step = min(min(2048, tokens / 16) * accumulate, tokens)
        batch_tokens = choose_batch_tokens(budget.steps * usual_step, tokens)
    tokens_per_step = (asked_tokens or batch_tokens or 0) * accumulate

    def count_epochs(architecture: Architecture) -> float:
        # Forward, a weight costs a multiplication and an addition; backward, twice that.
        epochs = budget.count_epochs(tokens, 6 * weights_of(architecture), tokens_per_step)
        return min(epochs, scaling.max_epochs) if budget.flops else epochs

    def fits(architecture: Architecture) -> bool:
        tokens_read = count_epochs(architecture) * tokens
        trainable = scaling.weights_per_sqrt_token * math.sqrt(tokens_read)
        return weights_of(architecture) <= min(trainable, WEIGHTS_PER_TOKEN_OF_DATA * tokens)

    architecture = [ladder[0], *filter(fits, ladder)][-1].adjusted(settings)
    epochs = count_epochs(architecture)
    architecture = settings.override(replace(architecture, dropout=choose_dropout(epochs)))
    recipe = Recipe(
        expected_epochs=epochs,
        most_epochs=scaling.max_epochs,
        batch_tokens=batch_tokens or choose_batch_tokens(epochs * tokens, tokens),
        lr=0.01 * math.sqrt(128 / max(architecture.d_model, 128)),
    )
    if epochs > EPOCHS_THAT_MAY_OVERFIT:
        # Such a run may peak while the rate is high and the weights jitter: hence the average.
        # And overconfidence raises its validation loss long before its answers get worse.
        recipe = replace(recipe, average=0.05, keep_best="score")
    return architecture, recipe


def choose_dropout(epochs: float) -> float:
    """Return more dropout for more epochs. Data seen once or twice cannot be memorised."""
    return round(min(max(0.07 * math.log2(max(epochs, 1) / 3), 0.0), 0.3), 2)


def choose_batch_tokens(tokens_read: float, tokens_in_data: int) -> int:
    """Return larger batches for longer runs, but leave 16 or more batches in an epoch."""
    size = min(math.sqrt(tokens_read), tokens_in_data / 16, 32768)
    return max(128, round(size / 128) * 128)
