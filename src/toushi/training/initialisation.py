"""Build a model with the weights from which training starts.

Each layer has Xavier's weights at first (`linear` in nn/module.py). A pre-norm model, which is what
`toushi train` builds by default, then gets others.
"""

import math
from typing import Any

import torch
from torch import nn

from toushi.devices import manual_seed
from toushi.nn import FeedForward, MultiHeadAttention, Stack, TokenEmbedding
from toushi.runs.format import Config, Modify
from toushi.tasks.base import Task


def new_model(task: Task[Any], config: Config, modify: Modify | None) -> nn.Module:
    manual_seed(config.recipe.seed)
    model = task.build_model(config.architecture)
    if config.architecture.norm == "pre":
        init_pre_norm(model)
    return modify(model, config) if modify and config.modified_by else model


@torch.no_grad()
def init_pre_norm(model: nn.Module) -> None:
    """Make the residual stream start as mostly the embeddings, with little noise from the layers.

    A pre-norm model learns faster from this than from the paper's weights.
    Embeddings get unit variance once scaled. Each sublayer's last matrix shrinks so that all of
    a stack's sublayers together add as much as one would have (as in GPT-2).
    """
    for part in model.modules():
        if isinstance(part, TokenEmbedding):
            part.tokens.weight.normal_(std=1 / part.scale)
        elif isinstance(part, Stack):
            last = [m.output for m in part.modules() if isinstance(m, MultiHeadAttention)]
            last += [m.contract for m in part.modules() if isinstance(m, FeedForward)]
            for layer in last:
                layer.weight /= math.sqrt(len(last))
