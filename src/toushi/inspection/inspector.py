"""The inspector's page, from recorded passes of the real model."""

from itertools import count
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from toushi.hooks import find_plain_modules, record
from toushi.inspection.attentions import Seen, collect_attentions, list_by_offset
from toushi.inspection.charts import MAX_LINES, Chart, HeatMap
from toushi.inspection.effects import can_try_each_head, head_effects, logit_lens, outputs_by_layer
from toushi.inspection.heads import heads_of, locate_stack
from toushi.inspection.pages import Page, picture_url
from toushi.inspection.words import Words
from toushi.nn import PositionalEncoding
from toushi.nn.positions import RelativePositions, RotaryPositions
from toushi.own_parts import is_own, modification_of
from toushi.tasks.explanation import Explanation

MIN_POSITIONS_DRAWN = 64
MAX_OFFSET_DRAWN = 24
MAX_OUTPUTS_LISTED = 1000
_SUBLAYERS = {"self": "self_attention", "cross": "cross_attention", "feed": "feed_forward"}


class Removal(NamedTuple):
    """The heads that the user has taken out."""

    heads: list[str]
    before: str  # the output with them


class ModuleOutput(NamedTuple):
    name: str
    kind: str  # the module's class
    shape: tuple[int, ...]
    figures: list[float]  # its mean, standard deviation, least and greatest value


class PassView(NamedTuple):
    """What the page shows of one pass."""

    title: str
    data: dict[str, Any]  # for the page's script
    forecasts: Chart | None
    streams: list[Chart]
    own_outputs: list[ModuleOutput]


def record_pass(model: nn.Module, explanation: Explanation) -> Seen:
    with torch.no_grad(), record(model) as seen:
        model(*explanation.inputs)
    return {name: value.cpu() for name, value in seen.items()}


@torch.no_grad()
def inspector_page(
    model: nn.Module,
    text: str,
    explanation: Explanation,
    removal: Removal | None = None,
) -> Page:
    words = Words("inspector")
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


def _has_own_parts(model: nn.Module) -> bool:
    return modification_of(model) is not None or any(map(is_own, model.modules()))


def _view_pass(model: nn.Module, one: Explanation, words: Words, tries_heads: bool) -> PassView:
    seen = record_pass(model, one)
    overlay = one.overlay
    paths = {stack: locate_stack(model, stack) for stack in one.labels}
    attentions = collect_attentions(seen, one.labels, paths, words)
    heads = {head.name for head in heads_of(model) if f"{head.attention}.heads" in seen}
    has_heads = bool(attentions and heads)
    effects = head_effects(model, one) if tries_heads and has_heads else None
    if effects:  # a user's attention may never name the heads that its base class lists
        effects["without"] = {name: x for name, x in effects["without"].items() if name in heads}
    data = {
        "labels": one.labels,
        "rows": _row_names(one),
        "lastStack": list(one.labels)[-1],
        "attentions": attentions,
        "hasHeads": has_heads,
        "steps": [step._asdict() for step in one.steps],
        "averagesPositions": one.averages_positions,
        "effects": effects,
        "lens": logit_lens(model, one) if one.steps else [],
        "overlay": overlay and overlay._asdict() | {"pixels": picture_url(overlay.pixels)},
        "timeline": one.timeline and one.timeline._asdict(),
    }
    forecasts = _forecast_chart(model, one, words) if one.timeline else None
    charts = (_stream_chart(seen, path, stack, words) for stack, path in paths.items())
    own_outputs = _list_own_outputs(model, seen) if _has_own_parts(model) else []
    return PassView(one.title, data, forecasts, [*filter(None, charts)], own_outputs)


def _row_names(explanation: Explanation) -> dict[str, list[str]]:
    """Name each of a decoder's rows by the token that it writes, not by the one that it reads."""
    read = explanation.labels.get("decoder")
    if not read:
        return explanation.labels
    written = {step.position: step.chosen for step in explanation.steps}
    rows = [written.get(position, f"({token})") for position, token in enumerate(read)]
    return explanation.labels | {"decoder": rows}


def _forecast_chart(model: nn.Module, explanation: Explanation, words: Words) -> Chart | None:
    lines = {
        words["after_layer"].format(n=depth): list(enumerate(output[0, :, 0].tolist(), 1))
        for depth, output in enumerate(outputs_by_layer(model, explanation))
    }
    last_lines = dict(list(lines.items())[-MAX_LINES:])
    return Chart(words["lens"], words["rows_ahead"], words["scaled"], last_lines) if lines else None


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
    else:  # a user's layer may have positions of another kind
        return "" if _has_own_parts(model) else words["positions_none"], []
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
        by_offset = list_by_offset(part(MAX_OFFSET_DRAWN + 1, MAX_OFFSET_DRAWN + 1))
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


def _stream_chart(seen: Seen, path: str, stack: str, words: Words) -> Chart | None:
    """Plot the size of the residual stream after each sublayer, and of what the sublayer adds.

    A user's layer without toushi's sublayers is one step.
    """
    if (stream := seen.get(f"{path}.input")) is None:
        return None
    names = ["0"]
    sizes = [_root_mean_square(stream)]
    added = []
    for number in count(1):
        layer = f"{path}.layers.{number - 1}"
        if (output := seen.get(f"{layer}.output")) is None or output.shape != stream.shape:
            break
        steps = {
            short[0].upper(): (seen[change], seen[result])
            for short, sublayer in _SUBLAYERS.items()
            if (change := f"{layer}.{sublayer}.output") in seen
            and (result := f"{layer}.{short}_residual.output") in seen
        }
        for letter, (addition, after) in (steps or {"": (output - stream, output)}).items():
            added.append((len(names), _root_mean_square(addition)))
            sizes.append(_root_mean_square(after))
            names.append(f"{number}{letter}")
        stream = output
    if not added:
        return None
    lines = {words["stream"]: list(enumerate(sizes)), words["added"]: added}
    log_scale = bool(max(sizes) > 30 * np.median([size for _, size in added]))
    title = f"{words['residuals']} · {words.get(stack, stack)}"
    return Chart(title, words["sublayer"], words["size"], lines, log_scale=log_scale, x_names=names)


def _list_own_outputs(model: nn.Module, seen: Seen) -> list[ModuleOutput]:
    """Describe what each part that is not toushi's returned, in the order of the calls."""
    modules = {f"{path}.output".lstrip("."): x for path, x in find_plain_modules(model).items()}
    rows = []
    for name, value in seen.items():
        if name in modules and value.numel():
            x = value.float()
            figures = [x.mean().item(), x.std(correction=0).item(), x.min().item(), x.max().item()]
            rows.append(ModuleOutput(name, type(modules[name]).__name__, tuple(x.shape), figures))
    return rows[:MAX_OUTPUTS_LISTED]


def _root_mean_square(x: Tensor) -> float:
    return x.float().square().mean().sqrt().item()
