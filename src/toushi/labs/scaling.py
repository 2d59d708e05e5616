"""Why divide by √d_k: attention on random vectors, with and without the division."""

import math

import torch
from torch import Tensor

from toushi.inspection.charts import Chart
from toushi.inspection.words import Words
from toushi.labs.results import Numbers, Results
from toushi.nn import scaled_dot_product_attention

WIDTHS = [4, 16, 64, 256, 1024]
KEYS = 16


def run(words: Words, seed: int) -> Results:
    top_weights: dict[str, list[float]] = {"scaled": [], "unscaled": []}
    gradients: dict[str, list[float]] = {"scaled": [], "unscaled": []}
    for d_k in WIDTHS:
        query, key = torch.randn(2, 64, KEYS, d_k, requires_grad=True)
        value = torch.randn(64, KEYS, 1)
        # A query that is √d_k times as large undoes the division.
        for name, factor in {"scaled": 1, "unscaled": math.sqrt(d_k)}.items():
            seen: dict[str, Tensor] = {}
            x = scaled_dot_product_attention(query * factor, key, value, observe=seen.setdefault)
            (at_scores,) = torch.autograd.grad(x.sum(), seen["scores"])
            top_weights[name].append(seen["weights"].amax(-1).median().item())
            gradients[name].append(at_scores.norm(dim=-1).median().item())

    def plot(title: str, values: dict[str, list[float]], log_scale: bool = False) -> Chart:
        lines = {words[name]: list(enumerate(line)) for name, line in values.items()}
        names = [str(width) for width in WIDTHS]
        return Chart(words[title], "d_k", "", lines, log_scale=log_scale, x_names=names)

    numbers = {f"{name}_top_weight": line[-1] for name, line in top_weights.items()}
    numbers |= {f"{name}_gradient": line[-1] for name, line in gradients.items()}
    numbers |= {"width": WIDTHS[-1], "keys": KEYS}
    charts = [plot("top_weight", top_weights), plot("score_gradient", gradients, log_scale=True)]
    return numbers, charts


def shows_effect(numbers: Numbers) -> bool:
    return numbers["scaled_gradient"] > 10 * numbers["unscaled_gradient"]
