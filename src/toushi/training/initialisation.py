"""Initial weights from which a pre-norm model learns faster than from the paper's."""

import math

import torch
from torch import nn

from toushi.nn import FeedForward, MultiHeadAttention, Stack, TokenEmbedding


@torch.no_grad()
def favour_the_input(model: nn.Module) -> None:
    """Make the residual stream start as mostly the embeddings, with little noise from the layers.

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
