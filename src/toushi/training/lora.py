"""LoRA (Hu et al., 2021): keep each matrix W as it is, and learn a thin correction to it.

    x Wᵀ + scale · x downᵀ upᵀ        down: (rank, inputs)    up: (outputs, rank)

W then needs no gradient and no optimizer state, which are three quarters of what training keeps.
And W + scale · up down is an ordinary matrix again, so a finished run holds no trace of this file.
"""

from collections.abc import Container, Mapping
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from toushi.nn import Decoder, Transformer
from toushi.runs.format import weights_of
from toushi.training.optimizers import list_layers

ALPHA = 32  # scale = ALPHA / rank, so that one learning rate suits every rank
MIN_LARGE_TABLE = 2**26  # weights; a translator of many languages has more in its embeddings


def attach(model: nn.Module, rank: int, seed: int, old_rows: Mapping[str, int]) -> None:
    """Freeze the model, and give each linear map of its layers a correction.

    Besides the corrections, only new tokens, new layers and a head for labels or numbers learn.
    `old_rows` has, for each tensor that has grown, how many rows it had.
    """
    model.requires_grad_(False)
    if has_a_head(model):
        model.get_submodule("output").requires_grad_(True)
    for name, rows in old_rows.items():
        table = model.get_parameter(name)
        is_large = table.dim() == 2 and table.numel() >= MIN_LARGE_TABLE
        if rows and is_large and isinstance(model, Transformer):
            _attach_new_rows(model, table, len(table) - rows)
            continue
        table.requires_grad_(True)
        if rows:
            table.register_hook(partial(_zero_old_rows, rows))
    generator = torch.Generator().manual_seed(seed)
    for part in [part for layer in list_layers(model) for part in layer.modules()]:
        if isinstance(part, nn.Linear) and not part.weight.requires_grad:
            down = 2 * torch.rand(rank, part.in_features, generator=generator) - 1
            part.lora_down = nn.Parameter(down / part.in_features**0.5)
            part.lora_up = nn.Parameter(torch.zeros(part.out_features, rank))  # no change at first
            part.register_forward_hook(_add_correction)


def freeze_tables(model: nn.Module, names: Container[str], new_rows: Mapping[str, int]) -> None:
    """Freeze those embeddings, except for the last rows of each that has gained tokens."""
    for name, table in list(model.named_parameters()):
        if name in names:
            table.requires_grad_(False)
            if name in new_rows:
                _attach_new_rows(model, table, new_rows[name])


def has_a_head(model: nn.Module) -> bool:
    """Tell whether the model ends in a head for labels or numbers.

    A decoder's output layer does not count: it is as large as an embedding, and often the same.
    """
    return hasattr(model, "output") and not any(isinstance(x, Decoder) for x in model.modules())


@torch.no_grad()
def merge_weights(model: nn.Module) -> dict[str, Tensor]:
    """Return the weights of a model without LoRA that computes the same."""
    weights = weights_of(model)
    prefixes = [name.removesuffix("lora_up") for name in weights if name.endswith("lora_up")]
    for prefix in prefixes:
        up = weights.pop(f"{prefix}lora_up")
        down = weights.pop(f"{prefix}lora_down")
        name = f"{prefix}weight"
        weights[name] = weights[name].addmm(up, down, alpha=ALPHA / len(down))
    for name in [name for name in weights if name.endswith("lora_rows")]:
        change = weights.pop(name)
        table = name.replace("lora_rows", "weight")
        weights[table] = weights[table].clone()
        weights[table][-len(change) :] += change
    return weights


def _attach_new_rows(model: nn.Module, table: Tensor, count: int) -> None:
    """Learn a correction to the last `count` rows. The rest need no gradient and no averages."""
    change = nn.Parameter(torch.zeros(count, table.size(1)))
    for part in model.modules():
        if getattr(part, "weight", None) is table and not hasattr(part, "lora_rows"):
            part.lora_rows = change
            is_lookup = isinstance(part, nn.Embedding)
            part.register_forward_hook(_correct_vectors if is_lookup else _correct_logits)


def _correct_vectors(layer: Any, inputs: tuple[Tensor], output: Tensor) -> Tensor:
    rows = inputs[0] - (len(layer.weight) - len(layer.lora_rows))  # negative for an old token
    return output + F.embedding(rows.clamp(min=0), layer.lora_rows) * (rows >= 0)[..., None]


def _correct_logits(layer: Any, inputs: tuple[Tensor], output: Tensor) -> Tensor:
    output[..., -len(layer.lora_rows) :] += F.linear(inputs[0], layer.lora_rows)
    return output


def _add_correction(layer: Any, inputs: tuple[Tensor], output: Tensor) -> Tensor:
    thin = F.linear(inputs[0], layer.lora_down) * (ALPHA / len(layer.lora_down))
    return output + F.linear(thin, layer.lora_up)


def _zero_old_rows(old_rows: int, gradient: Tensor) -> Tensor:
    return torch.cat([torch.zeros_like(gradient[:old_rows]), gradient[old_rows:]])
