"""The inspector's page, from recorded passes of the real model."""

import base64
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from toushi.hooks import record
from toushi.inspection.charts import MAX_LINES, Chart, HeatMap
from toushi.inspection.effects import can_try_each_head, head_effects, logit_lens, outputs_by_layer
from toushi.inspection.heads import kind_of
from toushi.inspection.pages import Page, picture_url
from toushi.inspection.words import Words
from toushi.nn import PositionalEncoding
from toushi.nn.positions import RelativePositions, RotaryPositions
from toushi.tasks.explanation import Explanation

Seen = dict[str, Tensor]

MIN_POSITIONS_DRAWN = 64
MAX_OFFSET_DRAWN = 24
QKV = ("query", "key", "value")
_SUBLAYERS = {"self": "self_attention", "cross": "cross_attention", "feed": "feed_forward"}


class Removal(NamedTuple):
    """The heads that the user has taken out."""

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
    passes = explanation.passes
    if not passes and explanation.inputs:
        passes = [explanation]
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
        "attentions": _collect_attentions(seen, list(one.labels), words),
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
    """Name each of a decoder's rows by the token that it writes, not by the one that it reads."""
    read = explanation.labels.get("decoder")
    if not read:
        return explanation.labels
    written = {step.position: step.chosen for step in explanation.steps}
    rows = [written.get(position, f"({token})") for position, token in enumerate(read)]
    return explanation.labels | {"decoder": rows}


def _collect_attentions(seen: Seen, stacks: list[str], words: Words) -> list[dict[str, Any]]:
    """Return the queries, keys and values of each kind of attention, for the page's script.

    The weights grow with the square of the length, so the page computes them again.
    """
    found = []
    for stack in stacks:
        for kind in ("self_attention", "cross_attention"):
            paths = [f"{layer}.{kind}" for layer in _layer_paths(seen, stack)]
            if f"{paths[0]}.query" in seen:
                names = {
                    "title": words[kind].format(stack=words.get(stack, stack)),
                    "kind": kind_of(stack, kind),
                    "queryStack": stack,
                    "keyStack": stack if kind == "self_attention" else stacks[0],
                }
                found.append(names | _pack_attention(seen, paths))
    return found


def _pack_attention(seen: Seen, paths: list[str]) -> dict[str, Any]:
    """`paths` has the same attention in each layer."""
    mask = seen.get(f"{paths[0]}.mask")
    _, heads, queries, d_k = seen[f"{paths[0]}.query"].shape
    layers = [{name: _to_base64(seen[f"{path}.{name}"].float()) for name in QKV} for path in paths]
    for layer, path in zip(layers, paths, strict=True):
        if (bias := seen.get(f"{path}.relative.bias")) is not None:
            layer["bias"] = _to_base64(_list_by_offset(bias).float())
    return {
        "heads": heads,
        "group": heads // seen[f"{paths[0]}.key"].size(1),
        "width": d_k,
        "mask": None if mask is None else _to_base64(mask[0].expand(queries, -1).byte()),
        "layers": layers,
    }


def _list_by_offset(bias: Tensor) -> Tensor:
    """(1, heads, length, length) -> (heads, 2 × length - 1), in the order of the offsets."""
    return torch.cat([bias[0, :, 1:, 0].flip(1), bias[0, :, 0]], dim=1)


def _layer_paths(seen: Seen, stack: str) -> list[str]:
    ending = ".self_attention.query"
    return [n.removesuffix(ending) for n in seen if n.startswith(stack) and n.endswith(ending)]


def _to_base64(x: Tensor) -> str:
    return base64.b64encode(x.numpy().tobytes()).decode()


def _forecast_chart(model: nn.Module, explanation: Explanation, words: Words) -> Chart:
    lines = {
        words["after_layer"].format(n=depth): list(enumerate(output[0, :, 0].tolist(), 1))
        for depth, output in enumerate(outputs_by_layer(model, explanation))
    }
    last_lines = dict(list(lines.items())[-MAX_LINES:])
    return Chart(words["lens"], words["rows_ahead"], words["scaled"], last_lines)


def _position_charts(model: nn.Module, length: int, words: Words) -> tuple[str, list[Any]]:
    """Return the text that explains this model's kind of positions, and its figures."""
    length = max(length, MIN_POSITIONS_DRAWN)
    parts = list(model.modules())
    if added := next((part for part in parts if isinstance(part, PositionalEncoding)), None):
        table = added.table[:length].detach().cpu()
        kind = "learned" if isinstance(added.table, nn.Parameter) else "sinusoidal"
    elif rotary := next((part for part in parts if isinstance(part, RotaryPositions)), None):
        half = rotary.cos.size(1) // 2
        table = torch.cat([rotary.cos[:length, half:], rotary.sin[:length, half:]], dim=1).cpu()
        kind = "rotary"
    elif any(isinstance(part, RelativePositions) for part in parts):
        return words["positions_relative"], _bias_charts(model, words)
    else:
        return words["positions_none"], []
    similarity = F.normalize(table) @ F.normalize(table).T
    by_distance = [(d, similarity.diagonal(d).mean().item()) for d in range(len(table))]
    return words[f"positions_{kind}"], [
        HeatMap(words["position_table"], words["coordinate"], words["position"], table.numpy()),
        Chart(words["similarity"], words["distance"], words["cosine"], {"": by_distance}),
    ]


def _bias_charts(model: nn.Module, words: Words) -> list[Chart]:
    """Plot each stack's bias against the offset. A chart has room for only a few heads."""
    charts = []
    for path, part in model.named_modules():
        stack, first_layer, _ = path.partition(".layers.0.")
        if not (first_layer and isinstance(part, RelativePositions)):
            continue
        by_offset = _list_by_offset(part(MAX_OFFSET_DRAWN + 1, MAX_OFFSET_DRAWN + 1))
        offsets = range(-MAX_OFFSET_DRAWN, 1 if stack == "decoder" else MAX_OFFSET_DRAWN + 1)
        lines = [
            (words["head_n"].format(n=number), [*zip(offsets, biases, strict=False)])
            for number, biases in enumerate(by_offset.tolist(), 1)
        ]
        title = f"{words['position_bias']} · {words.get(stack, stack)}"
        for first in range(0, len(lines), MAX_LINES):
            some = dict(lines[first : first + MAX_LINES])
            charts.append(Chart(title, words["offset"], words["added_to_score"], some))
    return charts


def _stream_chart(seen: Seen, stack: str, words: Words) -> Chart:
    """Plot the size of the residual stream after each sublayer, and of what the sublayer adds."""
    names = ["0"]
    sizes = [_root_mean_square(seen[f"{stack}.input"])]
    added = []
    for number, layer in enumerate(_layer_paths(seen, stack), 1):
        for short, sublayer in _SUBLAYERS.items():
            if f"{layer}.{sublayer}.output" in seen:
                added.append((len(names), _root_mean_square(seen[f"{layer}.{sublayer}.output"])))
                sizes.append(_root_mean_square(seen[f"{layer}.{short}_residual.output"]))
                names.append(f"{number}{short[0].upper()}")
    lines = {words["stream"]: list(enumerate(sizes)), words["added"]: added}
    log_scale = bool(max(sizes) > 30 * np.median([size for _, size in added]))
    title = f"{words['residuals']} · {words.get(stack, stack)}"
    return Chart(title, words["sublayer"], words["size"], lines, log_scale=log_scale, x_names=names)


def _root_mean_square(x: Tensor) -> float:
    return x.float().square().mean().sqrt().item()
