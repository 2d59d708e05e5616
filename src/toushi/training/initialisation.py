"""A model's first weights."""

import math
from typing import Any

import torch
from torch import nn

from toushi.nn import FeedForward, MultiHeadAttention, Stack, TokenEmbedding
from toushi.runs.folder import Config
from toushi.tasks.base import Task
from toushi.training.randomness import manual_seed


def new_model(task: Task[Any], config: Config) -> nn.Module:
    manual_seed(config.recipe.seed)
    model = task.build_model(config.architecture)
    if config.architecture.norm == "pre":
        favour_the_input(model)
    return model


@torch.no_grad()
def favour_the_input(model: nn.Module) -> None:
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
