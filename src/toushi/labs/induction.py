"""Grow an induction head (Olsson et al., 2022), find it by its attention, and take it out."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from toushi.hooks import record
from toushi.inspection.charts import Chart, HeatMap
from toushi.inspection.heads import Head, heads_of, without_heads
from toushi.inspection.words import Words
from toushi.labs.toy_task import Results, fit
from toushi.nn import LanguageModel, Variant

TOKENS, LENGTH, PERIODS, BATCH = 32, 20, (4, 14), 32
LAYERS, HEADS, WIDTH = 2, 2, 48
STEPS, MEASURE_EVERY = 300, 12


def repeats(rows: int) -> tuple[Tensor, Tensor]:
    """Each row repeats some distinct tokens. Its period varies, so no fixed distance will do."""
    periods = torch.randint(*PERIODS, (rows, 1))
    tokens = torch.rand(rows, TOKENS).argsort(1)
    return tokens.gather(1, torch.arange(LENGTH + 1) % periods), periods


def predictions(model: nn.Module, ids: Tensor, periods: Tensor) -> tuple[Tensor, Tensor]:
    """The logits and the next tokens, wherever the token just read has come before."""
    again = torch.arange(LENGTH) >= periods
    return model(ids[:, :-1])[again], ids[:, 1:][again]


def attention_back(weights: Tensor, distances: Tensor | int, periods: Tensor) -> float:
    """The mean weight that repeated tokens give to the one `distances` before them."""
    queries = torch.arange(LENGTH).expand(len(periods), -1)
    keys = (queries - distances).clamp(min=0)
    # Later on, there are several earlier copies to choose from.
    second_time = (queries >= periods) & (queries < 2 * periods)
    return weights.gather(2, keys[..., None])[..., 0][second_time].mean().item()


def induction(words: Words, seed: int) -> Results:
    variant = Variant("pre", "rotary")
    model = LanguageModel(TOKENS, WIDTH, LAYERS, HEADS, WIDTH, LENGTH, 0, variant=variant)
    (ids, periods), heads = repeats(200), heads_of(model)
    first, last = heads[:HEADS], heads[HEADS:]

    @torch.no_grad()
    def measured(*removed: Head) -> tuple[float, dict[Head, Tensor]]:
        with without_heads(model, removed), record(model, only=(".weights",)) as seen:
            logits, targets = predictions(model, ids, periods)
        weights = {head: seen[f"{head.attention}.weights"][:, head.number] for head in heads}
        return (logits.argmax(-1) == targets).float().mean().item(), weights

    def induction_score(weights: Tensor) -> float:
        return attention_back(weights, periods - 1, periods)

    history, steps = [], iter(range(STEPS))

    def loss() -> Tensor:
        if (step := next(steps)) % MEASURE_EVERY == 0:
            accuracy, weights = measured()
            history.append((step, accuracy, max(induction_score(weights[head]) for head in last)))
        return F.cross_entropy(*predictions(model, *repeats(BATCH)))

    fit(model, loss, STEPS, rate=0.006, warmup=20, decay=True)
    accuracy, weights = measured()
    scores = {head: induction_score(weights[head]) for head in last}
    best = max(last, key=scores.__getitem__)
    alike = [head for head in last if scores[head] > scores[best] / 2]
    feeder = max(first, key=lambda head: attention_back(weights[head], 1, periods))
    numbers: dict[str, Any] = {
        "chance": 1 / TOKENS,
        "accuracy": accuracy,
        "head": best.name,
        "score": scores[best],
        "without_it": measured(best)[0],
        "alike": " ".join(head.name for head in alike),
        "without_alike": measured(*alike)[0],
        "feeder": feeder.name,
        "feeder_score": attention_back(weights[feeder], 1, periods),
        "score_without_first": induction_score(measured(*first)[1][best]),
    }
    lines = {words["right"]: [x[:2] for x in history], words["score"]: [x[::2] for x in history]}
    row = int((periods - LENGTH // 2).abs().argmin())
    title = words["pattern"].format(head=best.name, period=int(periods[row]))
    return numbers, [
        Chart(words["appears"], words["step"], "", lines),
        HeatMap(title, words["key"], words["query"], weights[best][row].numpy()),
    ]
