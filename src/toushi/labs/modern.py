"""From the 2017 layers to Llama's, one change at a time, on English text."""

from dataclasses import replace
from pydoc_data.topics import topics
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from toushi.devices import manual_seed
from toushi.inspection.charts import Chart
from toushi.inspection.words import Words
from toushi.labs.toy_task import Results, fit
from toushi.nn import KeyValueCache, LanguageModel, Variant

WIDTH, LAYERS, HEADS, D_FF, LENGTH, BATCH, STEPS = 48, 2, 4, 144, 32, 12, 400
CHANGES: dict[str, dict[str, Any]] = {
    "original": {},
    "pre_norm": {"norm": "pre"},
    "rotation": {"positions": "rotary"},
    "rms_norm": {"rms_norm": True, "bias": False},
    "gating": {"gated": True, "activation": "silu"},
    "grouping": {"kv_heads": 1},
}


def modern(words: Words, seed: int) -> Results:
    # Python's manual is real text that every installation has.
    text = " ".join(" ".join(dict.fromkeys(topics.values())).split()).encode("ascii", "ignore")
    windows = torch.tensor([*text]).unfold(0, LENGTH + 1, LENGTH + 1)
    held_out = torch.arange(len(windows)) % 30 == 0

    def trained(variant: Variant, seed: int) -> tuple[LanguageModel, float]:
        manual_seed(seed)
        d_ff = D_FF * 2 // 3 if variant.gated else D_FF  # so that the weights stay as many
        model = LanguageModel(128, WIDTH, LAYERS, HEADS, d_ff, LENGTH, 0, variant=variant)
        train, order = windows[~held_out], torch.Generator().manual_seed(seed)

        def loss(ids: Tensor) -> Tensor:
            return F.cross_entropy(model(ids[:, :-1]).flatten(0, 1), ids[:, 1:].flatten())

        def batch() -> Tensor:
            return train[torch.randint(len(train), (BATCH,), generator=order)]

        fit(model, lambda: loss(batch()), STEPS, rate=0.01, warmup=40, decay=True)
        with torch.no_grad():
            return model, loss(windows[held_out]).item()

    variant, losses, caches = Variant(), {}, {}
    for name, change in CHANGES.items():
        model, losses[name] = trained(variant := replace(variant, **change), seed)
        model(windows[:1, :1], cache := KeyValueCache())
        caches[name] = sum(x.numel() for pair in cache.past.values() for x in pair)
    chance = abs(trained(Variant(), seed + 1)[1] - losses["original"])

    numbers: dict[str, Any] = losses | {"chance": chance, "steps": STEPS}
    numbers |= {"cache_before": caches["original"], "cache_after": caches["grouping"]}
    for before, name in zip(CHANGES, [*CHANGES][1:], strict=False):
        gain = losses[before] - losses[name]
        verdict = "same" if abs(gain) < max(2 * chance, 0.02) else "gain" if gain > 0 else "cost"
        numbers[f"{name}_verdict"] = words[f"is_{verdict}"].format(by=abs(gain))
    names, line = [words[name] for name in CHANGES], [*enumerate(losses.values())]
    return numbers, [Chart(words["held_out_loss"], words["change"], "", {"": line}, False, names)]
