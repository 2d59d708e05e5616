"""Small experiments on the real layers. Each takes one part away, and shows what breaks."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor

from toushi.data.grammar import sentence_pairs
from toushi.devices import forked_rng, manual_seed
from toushi.errors import unknown
from toushi.inspection.charts import Chart, HeatMap
from toushi.inspection.pages import Page
from toushi.inspection.words import Words
from toushi.labs.induction import induction
from toushi.labs.modern import modern
from toushi.labs.toy_task import TOKENS, PreviousToken, Results, end_of, fit
from toushi.nn import LanguageModel, Variant, scaled_dot_product_attention


@dataclass(frozen=True)
class Outcome:
    title: str
    explanation: str
    numbers: dict[str, Any]
    charts: Sequence[Chart | HeatMap]
    words: Words

    @property
    def curves(self) -> list[Chart]:
        return [chart for chart in self.charts if isinstance(chart, Chart)]

    def page(self) -> Page:
        return Page.render("lab.html", words=self.words, outcome=self)


def scaling(words: Words, seed: int) -> Results:
    widths, keys = [4, 16, 64, 256, 1024], 16
    top: dict[str, list[float]] = {"scaled": [], "unscaled": []}
    gradient: dict[str, list[float]] = {"scaled": [], "unscaled": []}
    for d_k in widths:
        query, key = torch.randn(2, 64, keys, d_k, requires_grad=True)
        value = torch.randn(64, keys, 1)
        for name, undo in {"scaled": 1, "unscaled": math.sqrt(d_k)}.items():
            seen: dict[str, Tensor] = {}
            x = scaled_dot_product_attention(query * undo, key, value, observe=seen.setdefault)
            (at_scores,) = torch.autograd.grad(x.sum(), seen["scores"])
            top[name].append(seen["weights"].amax(-1).median().item())
            gradient[name].append(at_scores.norm(dim=-1).median().item())

    def chart(title: str, values: dict[str, list[float]], log: bool) -> Chart:
        lines = {words[name]: list(enumerate(line)) for name, line in values.items()}
        return Chart(words[title], "d_k", "", lines, log, [*map(str, widths)])

    numbers = {f"{name}_top_weight": line[-1] for name, line in top.items()}
    numbers |= {f"{name}_gradient": line[-1] for name, line in gradient.items()}
    charts = [chart("top_weight", top, False), chart("score_gradient", gradient, True)]
    return numbers | {"width": widths[-1], "keys": keys}, charts


def positions(words: Words, seed: int) -> Results:
    kinds: Any = ("none", "sinusoidal", "learned", "rotary")
    curves = {}
    for kind in kinds:
        model = PreviousToken(2, Variant("pre", kind), seed)
        fit(model, model.loss, steps=300, rate=0.01, warmup=20)
        curves[kind] = model.accuracies
    numbers = {kind: end_of(curve) for kind, curve in curves.items()}
    return numbers, [_curves("accuracy", curves, words)]


def residuals(words: Words, seed: int) -> Results:
    layers, gradients, losses = 10, {}, {}
    numbers: dict[str, float] = {"layers": layers, "chance": math.log(TOKENS)}
    for name in ("plain", "post", "pre"):
        variant = Variant("pre" if name == "pre" else "post", "rotary")
        model = PreviousToken(layers, variant, seed, residuals=name != "plain")
        sizes = model.query_gradients()
        gradients[words[name]] = list(enumerate(sizes))
        losses[name] = fit(model, model.loss, steps=200, rate=0.002, warmup=60)
        numbers |= {f"{name}_ratio": sizes[-1] / sizes[0], f"{name}_loss": end_of(losses[name])}
    names = [str(layer + 1) for layer in range(layers)]
    by_depth = Chart(words["layer_gradient"], words["layer"], "", gradients, True, names)
    return numbers, [by_depth, _curves("loss", losses, words)]


def warmup(words: Words, seed: int) -> Results:
    layers, rate, climb, losses = 10, 0.012, 200, {}
    for name, steps in {"cold": 1, "warm": climb}.items():
        model = PreviousToken(layers, Variant("post", "rotary"), seed)
        losses[name] = fit(model, model.loss, steps=240, rate=rate, warmup=steps)
    numbers = {"layers": layers, "rate": rate, "warmup": climb, "chance": math.log(TOKENS)}
    numbers |= {name: end_of(curve) for name, curve in losses.items()}
    return numbers, [_curves("loss", losses, words)]


def masking(words: Words, seed: int) -> Results:
    grammar = {english for _, english in sentence_pairs()}
    sentences = [sentence.split() for sentence in sorted(grammar)]
    vocabulary = ["", *sorted({word for sentence in sentences for word in sentence})]
    length = max(map(len, sentences)) + 1  # the blank word starts a sentence, and fills its end
    rows = [["", *sentence, *[""] * (length - len(sentence))] for sentence in sentences]
    ids = torch.tensor([[vocabulary.index(word) for word in row] for row in rows])
    numbers: dict[str, Any] = {}
    losses = {}
    for name in ("open", "masked"):
        manual_seed(seed)
        variant = Variant("pre", "rotary")
        model = LanguageModel(len(vocabulary), 48, 2, 4, 96, 16, 0, variant=variant)

        def logits(given: Tensor, model: LanguageModel = model, name: str = name) -> Tensor:
            everything = torch.ones(1, 1, given.size(1), dtype=torch.bool)
            return model.output(model.decoder(given, mask=everything if name == "open" else None))

        def loss() -> Tensor:
            batch = ids[torch.randint(len(ids), (48,))]
            return torch.nn.functional.cross_entropy(logits(batch[:, :-1]).mT, batch[:, 1:])

        losses[name] = fit(model, loss, steps=300, rate=0.006, warmup=20, decay=True)
        written = torch.zeros(200, 1, dtype=torch.long)
        for _ in range(length):
            probabilities = logits(written)[:, -1].detach().softmax(-1)
            written = torch.cat([written, torch.multinomial(probabilities, 1)], dim=1)
        texts = [" ".join(vocabulary[word] for word in row if word) for row in written.tolist()]
        numbers[f"{name}_loss"] = end_of(losses[name])
        numbers[f"{name}_valid"] = sum(text in grammar for text in texts) / len(texts)
        numbers[f"{name}_sample"] = " | ".join(text or words["nothing"] for text in texts[:3])
    return numbers, [_curves("loss", losses, words)]


class Lab(NamedTuple):
    run: Callable[[Words, int], Results]
    shows_effect: Callable[[dict[str, Any]], bool]  # whether the numbers bear its explanation out


LABS = {
    "scaling": Lab(scaling, lambda n: n["scaled_gradient"] > 10 * n["unscaled_gradient"]),
    "positions": Lab(
        positions, lambda n: min(n["sinusoidal"], n["learned"], n["rotary"]) > 0.7 > 0.4 > n["none"]
    ),
    "residuals": Lab(residuals, lambda n: n["plain_loss"] > 2 * max(n["pre_loss"], n["post_loss"])),
    "warmup": Lab(warmup, lambda n: n["cold"] > max(0.85 * n["chance"], 2 * n["warm"])),
    "masking": Lab(
        masking,
        lambda n: 2 * n["open_loss"] < n["masked_loss"] and 2 * n["open_valid"] < n["masked_valid"],
    ),
    "induction": Lab(
        induction, lambda n: n["score"] > 0.5 and n["accuracy"] > 3 * n["without_alike"]
    ),
    "modern": Lab(modern, lambda n: True),  # each of its verdicts follows its own numbers
}


def run_lab(name: str, seed: int = 1, lang: str | None = None) -> Outcome:
    if name not in LABS:
        raise unknown("lab", name, LABS)
    words = Words("lab", lang)
    with forked_rng():
        manual_seed(seed)
        numbers, charts = LABS[name].run(words, seed)
    method, _, conclusion = words[f"{name}_text"].partition("\n")
    if not LABS[name].shows_effect(numbers):
        conclusion = words.get(f"{name}_unclear", words["unclear"])
    return Outcome(words[name], f"{method}\n{conclusion}".format(**numbers), numbers, charts, words)


def _curves(title: str, curves: dict[str, list[float]], words: Words) -> Chart:
    """Each point is the mean of five steps."""
    lines = {
        words[name]: [(end, sum(curve[end - 5 : end]) / 5) for end in range(5, len(curve) + 1, 5)]
        for name, curve in curves.items()
    }
    return Chart(words[title].capitalize(), words["step"], "", lines)
