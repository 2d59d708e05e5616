"""What the inspector's script needs to draw each attention.

The weights grow with the square of the length, so the page gets the queries, keys and values, and
computes the weights again. It gets the weights only of an attention that has another formula.
"""

import base64
import math
from collections import defaultdict
from typing import Any

import torch
from torch import Tensor

from toushi.inspection.heads import kind_of, locate_attentions
from toushi.inspection.words import Words
from toushi.nn.attention import masked_softmax, repeat_heads
from toushi.nn.masks import broadcast_mask

Seen = dict[str, Tensor]

QKV = ("query", "key", "value")


def collect_attentions(
    seen: Seen, labels: dict[str, list[str]], paths: dict[str, str], words: Words
) -> list[dict[str, Any]]:
    """Return each kind of attention, with its layers. `paths` has the path of each stack.

    An attention is left out unless it names `weights` for the positions that have labels.
    """
    named = [name for name, x in seen.items() if name.endswith(".weights") and x.dim() == 4]
    sites = locate_attentions(name.removesuffix(".weights") for name in named)
    stacks = {path: stack for stack, path in paths.items()}
    # Layers are drawn together if they have as many heads.
    kinds = defaultdict[tuple[str, str, str, int], dict[int, str]](dict)
    for site, path in sites.items():
        if stack := stacks.get(site.stack):
            key_stack = stack if site.attention == "self_attention" else next(iter(labels))
            _, heads, *lengths = seen[f"{path}.weights"].shape
            if lengths == [len(labels[stack]), len(labels[key_stack])]:
                kinds[stack, key_stack, site.attention, heads][site.layer] = path
    return [
        {
            "title": words[attention].format(stack=words.get(stack, stack)),
            "kind": kind_of(paths[stack], attention),
            "queryStack": stack,
            "keyStack": key_stack,
            "heads": heads,
            **_pack_layers(seen, layers),
        }
        for (stack, key_stack, attention, heads), layers in kinds.items()
    ]


def _pack_layers(seen: Seen, paths: dict[int, str]) -> dict[str, Any]:
    layers = []
    masks: dict[str, int] = {}  # layers that have the same mask share it
    for number, path in paths.items():
        weights = seen[f"{path}.weights"]
        if not _follows_the_formula(seen, path):
            layers.append({"number": number + 1, "weights": _to_base64(weights[0].float())})
            continue
        layer: dict[str, Any] = {name: _to_base64(seen[f"{path}.{name}"].float()) for name in QKV}
        _, kv_heads, _, d_k = seen[f"{path}.key"].shape
        layer |= {"number": number + 1, "width": d_k, "group": weights.size(1) // kv_heads}
        if (mask := seen.get(f"{path}.mask")) is not None:
            packed = _to_base64(mask[0].expand(weights.size(2), -1).byte())
            layer["mask"] = masks.setdefault(packed, len(masks))
        if (bias := seen.get(f"{path}.relative.bias")) is not None:
            layer["bias"] = _to_base64(list_by_offset(bias).float())
        layers.append(layer)
    return {"layers": layers, "masks": list(masks)}


def _follows_the_formula(seen: Seen, path: str) -> bool:
    """Return whether the page would compute the weights that were recorded."""
    try:
        q, k, v = (seen[f"{path}.{name}"].float() for name in QKV)
        scores = q @ repeat_heads(k, q.size(1)).mT / math.sqrt(q.size(-1))
        scores = scores + seen.get(f"{path}.relative.bias", 0)
        weights = masked_softmax(scores, broadcast_mask(seen.get(f"{path}.mask"), q, k))
        agrees = torch.allclose(weights, seen[f"{path}.weights"].float(), atol=1e-4, equal_nan=True)
    except (KeyError, IndexError, RuntimeError, ValueError):  # it has other values or shapes
        return False
    return agrees and k.dim() == 4 and k.shape == v.shape


def list_by_offset(bias: Tensor) -> Tensor:
    """(1, heads, length, length) -> (heads, 2 × length - 1), in the order of the offsets."""
    return torch.cat([bias[0, :, 1:, 0].flip(1), bias[0, :, 0]], dim=1)


def _to_base64(x: Tensor) -> str:
    return base64.b64encode(x.numpy().tobytes()).decode()
