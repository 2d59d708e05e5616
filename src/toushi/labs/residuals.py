"""Why residual connections: a deep encoder without them, and with them in both arrangements."""

from toushi.inspection.charts import Chart
from toushi.inspection.words import Words
from toushi.labs.results import Numbers, Results, final_mean, plot_curves
from toushi.labs.toy_task import CHANCE_LOSS, PreviousToken, fit
from toushi.nn import Variant

LAYERS = 10


def run(words: Words, seed: int) -> Results:
    numbers: Numbers = {"layers": LAYERS, "chance": CHANCE_LOSS}
    gradients = {}
    losses = {}
    for name in ("plain", "post", "pre"):
        variant = Variant(norm="pre" if name == "pre" else "post", positions="rotary")
        model = PreviousToken(LAYERS, variant, seed, residuals=name != "plain")
        sizes = model.query_gradients()
        gradients[words[name]] = list(enumerate(sizes))
        losses[name] = fit(model, model.loss, steps=200, rate=0.002, warmup=60)
        numbers[f"{name}_ratio"] = sizes[-1] / sizes[0]
        numbers[f"{name}_loss"] = final_mean(losses[name])
    names = [str(layer + 1) for layer in range(LAYERS)]
    by_depth = Chart(
        words["layer_gradient"], words["layer"], "", gradients, log_scale=True, x_names=names
    )
    return numbers, [by_depth, plot_curves("loss", losses, words)]


def shows_effect(numbers: Numbers) -> bool:
    return numbers["plain_loss"] > 2 * max(numbers["pre_loss"], numbers["post_loss"])
