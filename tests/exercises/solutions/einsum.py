"""The homework with einsum, raw and fused parameters, -1e9, pre-norm, GELU and tied embeddings.

No class uses the first pieces: each writes out what it needs.
"""

import torch
from torch import nn


def attention(q, k, v, allowed=None):
    s = torch.einsum("bhqd,bhkd->bhqk", q * q.shape[3] ** -0.5, k)
    s = s if allowed is None else s + (1 - allowed.float()) * -1e9
    e = torch.exp(s - s.amax(3, keepdim=True).detach())
    return torch.einsum("bhqk,bhkd->bhqd", e / e.sum(3, keepdim=True), v)


def causal_mask(n):
    return torch.arange(n)[:, None] >= torch.arange(n)


def split_heads(x, h):
    return x.unflatten(2, (h, -1)).permute(0, 2, 1, 3)


def layer_norm(x, g, b, eps=1e-5):
    centred = x - x.mean(2, keepdim=True)
    return b + g * centred * torch.rsqrt(centred.square().mean(2, keepdim=True) + eps)


def padding_mask(ids):
    return ids.bool()[:, None, :]


def positional_encoding(n, d):
    angles = torch.outer(torch.arange(n), torch.logspace(0, -4, d // 2 + 1)[:-1])
    return torch.stack([angles.sin(), angles.cos()], -1).flatten(1)


class MultiHeadAttention(nn.Module):
    def __init__(self, d, h):
        super().__init__()
        self.fused = nn.Parameter(torch.randn(h, 3, d, d // h))
        self.shift = nn.Parameter(torch.randn(3, h, 1, d // h))
        self.out = nn.Parameter(torch.randn(h, d // h, d))

    def forward(self, a, b, c, allowed=None):
        q, k, v = (
            torch.einsum("bld,hde->bhle", x, self.fused[:, i]) + self.shift[i]
            for i, x in enumerate((a, b, c))
        )
        s = torch.einsum("bhqe,bhke->bhqk", q, k) / q.shape[-1] ** 0.5
        if allowed is not None:
            s = torch.where(allowed.unsqueeze(-3), s, -1e9)
        return torch.einsum("bhqk,bhke,hed->bqd", torch.softmax(s, 3), v, self.out)


class FeedForward(nn.Module):
    def __init__(self, d, wide):
        super().__init__()
        self.a = nn.Parameter(torch.randn(d, wide))
        self.b = nn.Parameter(torch.zeros(wide, d))

    def forward(self, x):
        return nn.functional.gelu(x @ self.a) @ self.b


def normalise(x, gain):
    return gain * (x - x.mean(2, keepdim=True)) / (x.std(2, keepdim=True, correction=0) + 1e-6)


class EncoderLayer(nn.Module):
    def __init__(self, d, h, wide):
        super().__init__()
        self.h = h
        self.gains = nn.Parameter(torch.ones(2, d))
        self.mlp = nn.Sequential(nn.Linear(d, wide), nn.ReLU(inplace=True), nn.Linear(wide, d))
        self.qkv = nn.Linear(d, 3 * d)
        self.mix = nn.Linear(d, d, bias=False)

    def forward(self, x, allowed):
        parts = self.qkv(normalise(x, self.gains[0])).chunk(3, -1)
        q, k, v = (part.reshape(*x.shape[:2], self.h, -1).transpose(1, 2) for part in parts)
        s = (q @ k.mT / q.shape[-1] ** 0.5).masked_fill(allowed[:, None] == 0, -1e9)
        x = x + self.mix((s.softmax(3) @ v).transpose(1, 2).reshape(x.shape))
        return x + self.mlp(normalise(x, self.gains[1]))


class DecoderLayer(nn.Module):
    def __init__(self, d, h, wide):
        super().__init__()
        self.mlp = FeedForward(d, wide)
        self.looks = nn.ModuleList(MultiHeadAttention(d, h) for _ in range(2))
        self.gains = nn.ParameterList(torch.ones(1, 1, d) for _ in range(3))

    def forward(self, x, encoded, own, other):
        y = normalise(x, self.gains[0])
        x = x + self.looks[0](y, y, y, own)
        x = x + self.looks[1](normalise(x, self.gains[1]), encoded, encoded, other)
        return x + self.mlp(normalise(x, self.gains[2]))


class Transformer(nn.Module):
    def __init__(self, n_source, n_target, d, h, wide, depth):
        super().__init__()
        self.tables = nn.ParameterList(torch.randn(n, d) for n in (n_source, n_target))
        self.places = nn.Parameter(torch.randn(64, d))
        self.lower = nn.ModuleList(EncoderLayer(d, h, wide) for _ in range(depth))
        self.upper = nn.ModuleList(DecoderLayer(d, h, wide) for _ in range(depth))

    def forward(self, src, tgt):
        x, y = (
            self.tables[i][ids] + self.places[: ids.shape[1]] for i, ids in enumerate((src, tgt))
        )
        real = src[:, None] > 0
        past = torch.ones(tgt.shape[1], tgt.shape[1]).triu(1) == 0
        for block in self.lower:
            x = block.forward(x, real)
        for block in self.upper:
            y = block.forward(y, normalise(x, 1), past, real)
        return normalise(y, 1) @ self.tables[1].T


def translation_loss(net, src, tgt):
    chosen = net(src, tgt)[:, :-1].log_softmax(2).gather(2, tgt[:, 1:, None])[..., 0]
    return -chosen[tgt[:, 1:] > 0].mean()


def greedy_decode(net, src, limit):
    tgt = torch.ones(1, 1, dtype=torch.long)
    while tgt.shape[1] <= limit and (word := net(src, tgt)[:, -1:].argmax(2)) != 2:
        tgt = torch.cat([tgt, word], 1)
    return tgt[0, 1:]
