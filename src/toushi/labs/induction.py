"""Grow an induction head (Olsson et al., 2022), find it by its attention, and take it out."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from toushi.hooks import record
from toushi.inspection.charts import Chart, HeatMap
from toushi.inspection.heads import Head, heads_of, without_heads
from toushi.inspection.words import Words
from toushi.labs.results import Numbers, Results
from toushi.labs.toy_task import fit
from toushi.nn import LanguageModel, Variant

TOKENS = 32
LENGTH = 20
PERIODS = (4, 14)  # from the first, to below the second
BATCH = 32
LAYERS, HEADS, WIDTH = 2, 2, 48
STEPS = 300
MEASURE_EVERY = 12


def draw_repeating_rows(rows: int) -> tuple[Tensor, Tensor]:
    """Each row repeats some distinct tokens. Its period varies, so no fixed distance will do."""
    periods = torch.randint(*PERIODS, (rows, 1))
    tokens = torch.rand(rows, TOKENS).argsort(1)
    return tokens.gather(1, torch.arange(LENGTH + 1) % periods), periods


def predict_repeats(model: nn.Module, ids: Tensor, periods: Tensor) -> tuple[Tensor, Tensor]:
    """Return the logits and the next tokens, wherever the token just read has come before."""
    again = torch.arange(LENGTH) >= periods
    return model(ids[:, :-1])[again], ids[:, 1:][again]


def attention_back(weights: Tensor, distances: Tensor | int, periods: Tensor) -> float:
    """Return the mean weight that repeated tokens give to the one `distances` before them."""
    queries = torch.arange(LENGTH).expand(len(periods), -1)
    keys = (queries - distances).clamp(min=0)
    # Later on, there are several earlier copies to choose from.
    second_time = (queries >= periods) & (queries < 2 * periods)
    return weights.gather(2, keys[..., None])[..., 0][second_time].mean().item()


def run(words: Words, seed: int) -> Results:
    variant = Variant(norm="pre", positions="rotary")
    model = LanguageModel(
        TOKENS, WIDTH, LAYERS, HEADS, d_ff=WIDTH, max_len=LENGTH, dropout=0, variant=variant
    )
    ids, periods = draw_repeating_rows(200)
    heads = heads_of(model)
    first_layer = heads[:HEADS]
    last_layer = heads[HEADS:]

    @torch.no_grad()
    def measure(*removed: Head) -> tuple[float, dict[Head, Tensor]]:
        """Return the accuracy without these heads, and each head's attention weights."""
        with without_heads(model, removed), record(model, only=(".weights",)) as seen:
            logits, targets = predict_repeats(model, ids, periods)
        weights = {head: seen[f"{head.attention}.weights"][:, head.number] for head in heads}
        return (logits.argmax(-1) == targets).float().mean().item(), weights

    def induction_score(weights: Tensor) -> float:
        return attention_back(weights, periods - 1, periods)

    accuracy_curve = []
    score_curve = []
    steps = iter(range(STEPS))

    def loss_of_a_batch() -> Tensor:
        step = next(steps)
        if step % MEASURE_EVERY == 0:
            accuracy, weights = measure()
            accuracy_curve.append((step, accuracy))
            score_curve.append((step, max(induction_score(weights[head]) for head in last_layer)))
        return F.cross_entropy(*predict_repeats(model, *draw_repeating_rows(BATCH)))

    fit(model, loss_of_a_batch, STEPS, rate=0.006, warmup=20, decay=True)
    accuracy, weights = measure()
    scores = {head: induction_score(weights[head]) for head in last_layer}
    best = max(last_layer, key=scores.__getitem__)
    alike = [head for head in last_layer if scores[head] > scores[best] / 2]
    feeder = max(first_layer, key=lambda head: attention_back(weights[head], 1, periods))
    numbers: Numbers = {
        "chance": 1 / TOKENS,
        "accuracy": accuracy,
        "head": best.name,
        "score": scores[best],
        "without_it": measure(best)[0],
        "alike": " ".join(head.name for head in alike),
        "without_alike": measure(*alike)[0],
        "feeder": feeder.name,
        "feeder_score": attention_back(weights[feeder], 1, periods),
        "score_without_first": induction_score(measure(*first_layer)[1][best]),
    }
    lines = {words["right"]: accuracy_curve, words["score"]: score_curve}
    row = int((periods - LENGTH // 2).abs().argmin())
    title = words["pattern"].format(head=best.name, period=int(periods[row]))
    return numbers, [
        Chart(words["appears"], words["step"], "", lines),
        HeatMap(title, words["key"], words["query"], weights[best][row].numpy()),
    ]


def shows_effect(numbers: Numbers) -> bool:
    return numbers["score"] > 0.5 and numbers["accuracy"] > 3 * numbers["without_alike"]
