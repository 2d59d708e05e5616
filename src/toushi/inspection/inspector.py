"""The inspector's page, from recorded passes of the real model."""

import base64
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from toushi.hooks import record
from toushi.inspection.charts import Chart, HeatMap
from toushi.inspection.effects import can_try_each_head, head_effects, logit_lens, outputs_by_layer
from toushi.inspection.heads import kind_of
from toushi.inspection.pages import Page, picture_url
from toushi.inspection.words import Words
from toushi.nn import PositionalEncoding
from toushi.nn.positions import RotaryPositions
from toushi.tasks.explanation import Explanation

Seen = dict[str, Tensor]

MIN_POSITIONS_DRAWN = 64
QKV = ("query", "key", "value")
_SUBLAYERS = {"self": "self_attention", "cross": "cross_attention", "feed": "feed_forward"}


class Removal(NamedTuple):
    heads: list[str]
    before: str  # the output with them


class PassView(NamedTuple):
    """What the page shows of one pass."""

    title: str
    data: dict[str, Any]  # for the page's script
    forecasts: Chart | None
    streams: list[Chart]


def record_pass(model: nn.Module, explanation: Explanation) -> Seen:
    with torch.no_grad(), record(model) as seen:
        model(*explanation.inputs)
    return {name: value.cpu() for name, value in seen.items()}


@torch.no_grad()
def inspector_page(
    model: nn.Module,
    text: str,
    explanation: Explanation,
    lang: str | None,
    removal: Removal | None = None,
) -> Page:
    words = Words("inspector", lang)
    passes = explanation.passes or ([explanation] if explanation.inputs else [])
    tries_heads = can_try_each_head(model, passes)
    views = [_view_pass(model, one, words, tries_heads) for one in passes]
    data = {
        "words": words,
        "removed": removal.heads if removal else [],
        "sampled": explanation.sampler is not None,
        "passes": [view.data for view in views],
    }
    return Page.render(
        "inspector.html",
        words=words,
        text=text,
        removal=removal,
        explanation=explanation,
        views=views,
        data=data,
        positions=_position_charts(model, explanation.length, words),
    )


def _view_pass(model: nn.Module, one: Explanation, words: Words, tries_heads: bool) -> PassView:
    seen = record_pass(model, one)
    overlay = one.overlay
    data = {
        "labels": one.labels,
        "rows": _row_names(one),
        "attentions": _attentions(seen, list(one.labels), words),
        "steps": [step._asdict() for step in one.steps],
        "averagesPositions": one.averages_positions,
        "effects": head_effects(model, one) if tries_heads else None,
        "lens": logit_lens(model, one) if one.steps else [],
        "overlay": overlay and overlay._asdict() | {"pixels": picture_url(overlay.pixels)},
        "timeline": one.timeline and one.timeline._asdict(),
    }
    forecasts = _forecast_chart(model, one, words) if one.timeline else None
    streams = [_stream_chart(seen, stack, words) for stack in one.labels]
    return PassView(one.title, data, forecasts, streams)


def _row_names(explanation: Explanation) -> dict[str, list[str]]:
    """A decoder's position reads one token, and looks about in order to write the next."""
    if not (read := explanation.labels.get("decoder")):
        return explanation.labels
    written = {step.position: step.chosen for step in explanation.steps}
    rows = [written.get(position, f"({token})") for position, token in enumerate(read)]
    return explanation.labels | {"decoder": rows}


def _attentions(seen: Seen, stacks: list[str], words: Words) -> list[dict[str, Any]]:
    """Queries, keys and values. Weights grow with the square of the length, so the page works
    them out again, by the arithmetic that it shows.
    """
    found = []
    for stack in stacks:
        for kind in ("self_attention", "cross_attention"):
            paths = [f"{layer}.{kind}" for layer in _layers(seen, stack)]
            if f"{paths[0]}.query" not in seen:
                continue
            mask = seen.get(f"{paths[0]}.mask")
            _, heads, queries, d_k = seen[f"{paths[0]}.query"].shape
            found.append(
                {
                    "title": words[kind].format(stack=words.get(stack, stack)),
                    "kind": kind_of(stack, kind),
                    "queryStack": stack,
                    "keyStack": stack if kind == "self_attention" else stacks[0],
                    "heads": heads,
                    "group": heads // seen[f"{paths[0]}.key"].size(1),
                    "width": d_k,
                    "mask": None if mask is None else _packed(mask[0].expand(queries, -1).byte()),
                    "layers": [{n: _packed(seen[f"{p}.{n}"].float()) for n in QKV} for p in paths],
                }
            )
    return found


def _layers(seen: Seen, stack: str) -> list[str]:
    ending = ".self_attention.query"
    return [n.removesuffix(ending) for n in seen if n.startswith(stack) and n.endswith(ending)]


def _packed(x: Tensor) -> str:
    return base64.b64encode(x.numpy().tobytes()).decode()


def _forecast_chart(model: nn.Module, explanation: Explanation, words: Words) -> Chart:
    lines = {
        words["after_layer"].format(n=depth): [*enumerate(output[0, :, 0].tolist(), 1)]
        for depth, output in enumerate(outputs_by_layer(model, explanation))
    }
    return Chart(words["lens"], words["rows_ahead"], words["scaled"], dict([*lines.items()][-4:]))


def _position_charts(model: nn.Module, length: int, words: Words) -> tuple[str, list[Any]]:
    """The explanation that fits this model's kind of positions, and its two figures."""
    length = max(length, MIN_POSITIONS_DRAWN)
    parts = list(model.modules())
    if added := next((part for part in parts if isinstance(part, PositionalEncoding)), None):
        table = added.table[:length].detach().cpu()
        kind = "learned" if isinstance(added.table, nn.Parameter) else "sinusoidal"
    elif rotary := next((part for part in parts if isinstance(part, RotaryPositions)), None):
        half = rotary.cos.size(1) // 2
        table = torch.cat([rotary.cos[:length, half:], rotary.sin[:length, half:]], dim=1).cpu()
        kind = "rotary"
    else:
        return words["positions_none"], []
    similarity = F.normalize(table) @ F.normalize(table).T
    by_distance = [(d, similarity.diagonal(d).mean().item()) for d in range(len(table))]
    return words[f"positions_{kind}"], [
        HeatMap(words["position_table"], words["coordinate"], words["position"], table.numpy()),
        Chart(words["similarity"], words["distance"], words["cosine"], {"": by_distance}),
    ]


def _stream_chart(seen: Seen, stack: str, words: Words) -> Chart:
    names, sizes, added = ["0"], [_size(seen[f"{stack}.input"])], []
    for number, layer in enumerate(_layers(seen, stack), 1):
        for short, sublayer in _SUBLAYERS.items():
            if f"{layer}.{sublayer}.output" in seen:
                added.append((len(names), _size(seen[f"{layer}.{sublayer}.output"])))
                sizes.append(_size(seen[f"{layer}.{short}_residual.output"]))
                names.append(f"{number}{short[0].upper()}")
    lines = {words["stream"]: list(enumerate(sizes)), words["added"]: added}
    log = max(sizes) > 30 * np.median([size for _, size in added])
    title = f"{words['residuals']} · {words.get(stack, stack)}"
    return Chart(title, words["sublayer"], words["size"], lines, log, names)


def _size(x: Tensor) -> float:
    return x.float().square().mean().sqrt().item()
