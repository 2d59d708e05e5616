"""Models in the styles that learners write them. Each is sound unless it is given a fault."""

import math

import torch
from torch import nn
from torch.nn import functional as F

VOCABULARY, WIDTH = 50, 32


class ByHand(nn.Module):
    """A GPT with its attention written out."""

    def __init__(self, fault=None):
        super().__init__()
        self.fault = fault
        self.words, self.places = nn.Embedding(VOCABULARY, WIDTH), nn.Embedding(32, WIDTH)
        shapes = {"qkv": (WIDTH, 3 * WIDTH), "up": (WIDTH, 64), "down": (64, WIDTH)}
        blocks = [
            nn.ModuleDict(
                {n: nn.Linear(*s) for n, s in shapes.items()} | {"ln": nn.LayerNorm(WIDTH)}
            )
            for _ in range(2)
        ]
        self.blocks = blocks if fault == "plain list" else nn.ModuleList(blocks)
        self.head = nn.Linear(WIDTH, VOCABULARY)
        if fault == "spare layer":
            self.spare = nn.Linear(WIDTH, WIDTH)
        if fault == "tied unit normals":
            self.head.weight = self.words.weight
        if fault == "large weights":
            for block in blocks:
                nn.init.normal_(block.up.weight, std=2)
                nn.init.normal_(block.down.weight, std=2)

    def forward(self, ids):
        rows, length = ids.shape
        x = self.words(ids) + self.places(torch.arange(length))
        if self.fault == "mean over time":
            x = x + 0.01 * x.mean(1, keepdim=True)
        for number, block in enumerate(self.blocks):
            q, k, v = block.qkv(block.ln(x)).view(rows, length, 3, 4, -1).permute(2, 0, 3, 1, 4)
            scores = q @ k.mT / math.sqrt(q.size(-1))
            diagonal = {"mask off by one": 1, "mask hides self": -1}.get(self.fault, 0)
            allowed = torch.ones(length, length).tril(diagonal).bool()
            if self.fault == "mask by multiplying":
                scores = scores * allowed
            elif not (self.fault == "one layer unmasked" and number == 1):
                scores = scores.masked_fill(~allowed, -math.inf)
            mixed = scores.softmax(-2 if self.fault == "softmax over queries" else -1) @ v
            mixed = mixed.detach() if self.fault == "detached" else mixed
            x = x + mixed.transpose(1, 2).reshape(rows, length, WIDTH)
            x = x + block.down(F.relu(block.up(block.ln(x))))
        logits = self.head(x)
        return {"softmax output": logits.softmax(-1), "transposed": logits.mT}.get(
            self.fault, logits
        )


class OnTorchAttention(nn.Module):
    """An encoder on torch.nn.MultiheadAttention, which returns a tuple."""

    def __init__(self, fault=None):
        super().__init__()
        self.fault = fault
        self.words = nn.Embedding(VOCABULARY, WIDTH, padding_idx=0)
        angles = torch.arange(64)[:, None] / 10000 ** (torch.arange(0, WIDTH, 2) / WIDTH)
        self.register_buffer("waves", torch.cat([angles.sin(), angles.cos()], dim=1))
        self.attention = nn.MultiheadAttention(WIDTH, 4, 0.1, batch_first=fault != "length first")
        self.norm = nn.BatchNorm1d(WIDTH) if fault == "batch norm" else nn.LayerNorm(WIDTH)
        self.feed = nn.Sequential(nn.Linear(WIDTH, 64), nn.GELU(), nn.Linear(64, WIDTH))
        self.head = nn.Linear(WIDTH + (fault == "wrong width"), VOCABULARY)

    def forward(self, ids):
        x = self.words(ids)
        if self.fault == "positions by row":
            x = x + self.waves[: x.size(0), None]
        elif self.fault != "no positions":
            x = x + self.waves[: x.size(1)]
        padding = None if self.fault in ("no padding mask", "length first") else ids == 0
        mixed, weights = self.attention(x, x, x, key_padding_mask=padding)
        x = self.norm((x + mixed).flatten(0, 1)).view_as(x)
        x = x + self.feed(x.log() if self.fault == "logarithm" else x)
        return self.head(x), weights


class OnTorchTransformer(nn.Module):
    def __init__(self, fault=None):
        super().__init__()
        self.fault = fault
        self.source, self.target, self.places = (nn.Embedding(VOCABULARY, WIDTH) for _ in range(3))
        self.core = nn.Transformer(WIDTH, 4, 1, 1, 64, batch_first=True)
        self.head = nn.Linear(WIDTH, VOCABULARY)

    def forward(self, src, tgt):
        x, y = (
            e(ids) + self.places.weight[: ids.size(1)]
            for e, ids in [(self.source, src), (self.target, tgt)]
        )
        future = torch.ones(tgt.size(1), tgt.size(1)).triu(1).bool()
        masks = {
            "tgt_mask": None if self.fault == "no target mask" else future,
            "src_key_padding_mask": src == 0,
            "tgt_key_padding_mask": tgt == 0,
            "memory_key_padding_mask": None if self.fault == "no memory mask" else src == 0,
        }
        return self.head(self.core(0 * x if self.fault == "source zeroed" else x, y, **masks))


class Classifier(nn.Module):
    """One label for a whole row, with the fused attention."""

    def __init__(self, fault=None):
        super().__init__()
        self.fault, self.words = fault, nn.Embedding(VOCABULARY, WIDTH)
        self.places = nn.Parameter(torch.zeros(40, WIDTH))
        self.q, self.k, self.v = (nn.Linear(WIDTH, WIDTH) for _ in range(3))
        self.head = nn.Linear(WIDTH, 3)

    def forward(self, ids):
        x, real = self.words(ids) + self.places[: ids.size(1)], (ids != 0)[..., None]
        x = x + F.scaled_dot_product_attention(self.q(x), self.k(x), self.v(x), real.mT)
        pooled = x.mean(1) if self.fault == "mean of padding" else (x * real).sum(1) / real.sum(1)
        return {"logits": self.head(pooled)}


def leaky():
    print("building")
    return ByHand("mask off by one")
