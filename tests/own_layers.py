"""Functions for --modify, right and wrong, as students write them."""

import random
import runpy
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.nn import functional as F

from toushi.nn import DecoderLayer, EncoderLayer, Stack, merge_heads, split_heads

EXAMPLES = Path(__file__).parents[1] / "examples"


def example(name):
    return runpy.run_path(str(EXAMPLES / f"{name}.py"))[name]


def layers_of(model):
    return [x for x in model.modules() if isinstance(x, EncoderLayer | DecoderLayer)]


def replacing(part, make):
    """Return a function that puts `make(width)` in the place of that part of every layer."""

    def modify(model):
        for layer in layers_of(model):
            setattr(layer, part, make(layer.feed_forward.expand.in_features))
        return model

    return modify


class Attention(nn.Module):
    """It takes the cache, and does not use it."""

    def __init__(self, width, masks=True, scales=True):
        super().__init__()
        self.qkv, self.masks, self.scales = nn.Linear(width, 3 * width), masks, scales

    def forward(self, x, mask=None, cache=None):
        q, k, v = (split_heads(part, 2) for part in self.qkv(x).chunk(3, -1))
        scores = q @ k.mT / (q.size(-1) ** 0.5 if self.scales else 1)
        if self.masks and mask is not None:
            scores = scores.masked_fill(~mask[:, None], -torch.inf)
        return merge_heads(scores.softmax(-1) @ v)


class GatedMean(nn.Module):
    """Its leak shows only once the gate has moved from zero."""

    def __init__(self, width, dim=1):
        super().__init__()
        self.gate, self.dim = nn.Parameter(torch.zeros(())), dim

    def forward(self, x):
        return x + self.gate * x.mean(self.dim, keepdim=True)


class BatchNorm(nn.BatchNorm1d):
    def forward(self, x):
        return super().forward(x.mT).mT


class RoutedDropout(nn.Module):
    """How many numbers it draws for a token depends on the later tokens, which is no leak."""

    def forward(self, x):
        output = x.clone()
        for chosen in (x[..., 0] > 0, x[..., 0] <= 0):
            output[chosen] = F.dropout(x[chosen], 0.3, self.training)
        return output


class Noisy(nn.Module):
    """It draws from all three generators, and has a random matrix that is not saved."""

    def __init__(self, width):
        super().__init__()
        self.fixed = torch.randn(width, width) * random.random() * np.random.rand() / width
        self.stacked = nn.Parameter(0.1 * torch.randn(2, width, width))

    def forward(self, x):
        if self.training:
            x = x + torch.randn_like(x) * random.random() * np.random.rand()
        return x @ self.fixed + (x @ self.stacked[0]).relu() @ self.stacked[1]


class Recurrent(nn.Module):
    """A whole model, with no part of toushi."""

    def __init__(self, sources, targets):
        super().__init__()
        self.source, self.target = nn.Embedding(sources, 16, 0), nn.Embedding(targets, 16)
        self.cell, self.head = nn.GRU(16, 16, batch_first=True), nn.Linear(16, targets)

    def forward(self, src, tgt):
        return self.head(self.cell(self.target(tgt), self.source(src).sum(1)[None])[0])


def unchanged(model):
    return model


def noisy(model):
    return replacing("feed_forward", Noisy)(model)


def uncached(model):
    return replacing("self_attention", Attention)(model)


def recurrent(model):
    return Recurrent(model.encoder.embedding.tokens.num_embeddings, model.output.out_features)


def wrapped_by_closure(model):
    """A copy of this model would still call the original's feed-forward."""
    for layer in layers_of(model):
        layer.feed_forward.forward = lambda x, old=layer.feed_forward.forward: 2 * old(x)
    return model


def with_matrix_after_the_layers(model):
    for stack in (part for part in list(model.modules()) if isinstance(part, Stack)):
        width = len(stack.norm.weight)
        stack.norm = nn.Sequential(stack.norm, nn.Linear(width, width))
    return model
