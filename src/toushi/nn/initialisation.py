"""The first weights of a pre-norm model, which is what `toushi train` builds by default.

Each layer starts from Xavier's weights (`module.linear`). Training then calls this.
"""

import math

import torch
from torch import nn

from toushi.nn.attention import MultiHeadAttention
from toushi.nn.embedding import TokenEmbedding
from toushi.nn.layers import FeedForward
from toushi.nn.transformer import Stack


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
