"""From the 2017 layers to Llama's, one change at a time, on English text."""

from dataclasses import replace
from itertools import pairwise
from pydoc_data.topics import topics
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from toushi.devices import manual_seed
from toushi.inspection.charts import Chart
from toushi.inspection.words import Words
from toushi.labs.results import Numbers, Results
from toushi.labs.toy_task import fit
from toushi.nn import KeyValueCache, LanguageModel, Variant

WIDTH, LAYERS, HEADS, D_FF = 48, 2, 4, 144
LENGTH = 32
BATCH = 12
STEPS = 400
CHANGES: dict[str, dict[str, Any]] = {
    "original": {},
    "pre_norm": {"norm": "pre"},
    "rotation": {"positions": "rotary"},
    "rms_norm": {"rms_norm": True, "bias": False},
    "gating": {"gated": True, "activation": "silu"},
    "grouping": {"kv_heads": 1},
}


def run(words: Words, seed: int) -> Results:
    train, held_out = _read_windows()
    variant = Variant()
    losses = {}
    caches = {}
    for name, change in CHANGES.items():
        variant = replace(variant, **change)
        model = _train(variant, train, seed)
        losses[name] = _loss(model, held_out).item()
        caches[name] = _cache_size_per_token(model)
    with_another_seed = _loss(_train(Variant(), train, seed + 1), held_out).item()
    chance = abs(with_another_seed - losses["original"])

    numbers: Numbers = losses | {"chance": chance, "steps": STEPS}
    numbers |= {"cache_before": caches["original"], "cache_after": caches["grouping"]}
    for before, name in pairwise(CHANGES):
        numbers[f"{name}_verdict"] = _judge_gain(losses[before] - losses[name], chance, words)
    names = [words[name] for name in CHANGES]
    lines = {"": list(enumerate(losses.values()))}
    return numbers, [Chart(words["held_out_loss"], words["change"], "", lines, x_names=names)]


def _read_windows() -> tuple[Tensor, Tensor]:
    """Return windows of text to train on, and to hold out. Each letter is its ASCII code."""
    # Python's manual is real text that every installation has.
    text = " ".join(" ".join(dict.fromkeys(topics.values())).split()).encode("ascii", "ignore")
    windows = torch.tensor(list(text)).unfold(0, LENGTH + 1, LENGTH + 1)
    is_held_out = torch.arange(len(windows)) % 30 == 0
    return windows[~is_held_out], windows[is_held_out]


def _train(variant: Variant, windows: Tensor, seed: int) -> LanguageModel:
    manual_seed(seed)
    d_ff = D_FF * 2 // 3 if variant.gated else D_FF  # so that the weights stay as many
    model = LanguageModel(128, WIDTH, LAYERS, HEADS, d_ff, LENGTH, dropout=0, variant=variant)
    order = torch.Generator().manual_seed(seed)

    def loss_of_a_batch() -> Tensor:
        return _loss(model, windows[torch.randint(len(windows), (BATCH,), generator=order)])

    fit(model, loss_of_a_batch, STEPS, rate=0.01, warmup=40, decay=True)
    return model.requires_grad_(False)


def _loss(model: LanguageModel, ids: Tensor) -> Tensor:
    return F.cross_entropy(model(ids[:, :-1]).flatten(0, 1), ids[:, 1:].flatten())


def _cache_size_per_token(model: LanguageModel) -> int:
    cache = KeyValueCache()
    model(torch.zeros(1, 1, dtype=torch.long), cache)
    return sum(x.numel() for pair in cache.past.values() for x in pair)


def _judge_gain(gain: float, chance: float, words: Words) -> str:
    if abs(gain) < max(2 * chance, 0.02):
        return words["is_same"]
    return words["is_gain" if gain > 0 else "is_cost"].format(by=abs(gain))
