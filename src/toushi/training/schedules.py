"""How the learning rate moves during a run."""

import math

from torch.optim import Optimizer
from torch.optim.lr_scheduler import LambdaLR

from toushi.config.recipe import Recipe

DECAY_SHARE = 0.7  # the linear schedule falls to zero over this last part of the budget


def paper_rate(step: int, d_model: int, warmup_steps: int) -> float:
    """d_model^-0.5 · min(step^-0.5, step · warmup_steps^-1.5), for steps from 1."""
    return d_model**-0.5 * min(step**-0.5, step * warmup_steps**-1.5)


def learning_rate(recipe: Recipe, step: int, progress: float) -> float:
    """Return the rate for `step`, counted from 1, with `progress` of the budget spent before it.

    Early gradients are large and point nowhere useful, so the rate climbs from near zero.
    """
    warmup = max(recipe.warmup_steps, 1)
    after_warmup = {
        "linear": (1 - progress) / DECAY_SHARE,
        "inverse-sqrt": math.sqrt(warmup / step),
        "constant": 1.0,
    }[recipe.schedule]
    return recipe.lr * min(step / warmup, 1.0, after_warmup)


class WarmupScheduler(LambdaLR):
    """The 2017 schedule, for a loop of your own. Call `step()` after each `optimizer.step()`.

    It replaces the optimizer's rate at once, so the very first update is a scheduled one.
    """

    def __init__(self, optimizer: Optimizer, d_model: int = 512, warmup_steps: int = 4000) -> None:
        for group in optimizer.param_groups:
            group["initial_lr"] = 1.0
        super().__init__(optimizer, lambda done: paper_rate(done + 1, d_model, warmup_steps))
