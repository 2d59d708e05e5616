"""Why warm up: a deep post-norm encoder at a high learning rate, with and without warm-up."""

from toushi.inspection.words import Words
from toushi.labs.results import Numbers, Results, final_mean, plot_curves
from toushi.labs.toy_task import CHANCE_LOSS, PreviousToken, fit
from toushi.nn import Variant

LAYERS = 10
RATE = 0.012
WARMUP_STEPS = 200


def run(words: Words, seed: int) -> Results:
    losses = {}
    for name, warmup in {"cold": 1, "warm": WARMUP_STEPS}.items():
        model = PreviousToken(LAYERS, Variant(norm="post", positions="rotary"), seed)
        losses[name] = fit(model, model.loss, steps=240, rate=RATE, warmup=warmup)
    numbers = {"layers": LAYERS, "rate": RATE, "warmup": WARMUP_STEPS, "chance": CHANCE_LOSS}
    numbers |= {name: final_mean(curve) for name, curve in losses.items()}
    return numbers, [plot_curves("loss", losses, words)]


def shows_effect(numbers: Numbers) -> bool:
    return numbers["cold"] > max(0.85 * numbers["chance"], 2 * numbers["warm"])
