"""The homework as its instructions suggest. The tests plant their slips in this file's text."""

import math

import torch
from torch import nn
from torch.nn import functional as F

PAD, START, END = 0, 1, 2


def attention(query, key, value, mask=None):
    scores = query @ key.transpose(-2, -1) / math.sqrt(query.size(-1))
    if mask is not None:
        scores = scores.masked_fill(~mask, float("-inf"))
    weights = scores.softmax(dim=-1)
    return weights @ value


def causal_mask(length):
    return torch.ones(length, length, dtype=torch.bool).tril()


def split_heads(x, n_heads):
    batch, length, _ = x.shape
    return x.reshape(batch, length, n_heads, -1).transpose(1, 2)


def layer_norm(x, weight, bias, eps=1e-5):
    mean = x.mean(-1, keepdim=True)
    variance = x.var(-1, keepdim=True, unbiased=False)
    return (x - mean) / torch.sqrt(variance + eps) * weight + bias


class LayerNorm(nn.Module):
    def __init__(self, d_model):
        super().__init__()
        self.weight = nn.Parameter(torch.ones(d_model))
        self.bias = nn.Parameter(torch.zeros(d_model))

    def forward(self, x):
        return layer_norm(x, self.weight, self.bias)


def padding_mask(ids):
    return (ids != PAD).unsqueeze(1)


def positional_encoding(length, d_model):
    positions = torch.arange(length).unsqueeze(1)
    angles = positions / 10000 ** (torch.arange(0, d_model, 2) / d_model)
    table = torch.zeros(length, d_model)
    table[:, 0::2], table[:, 1::2] = angles.sin(), angles.cos()
    return table


class MultiHeadAttention(nn.Module):
    def __init__(self, d_model, n_heads):
        super().__init__()
        self.n_heads = n_heads
        self.w_q = nn.Linear(d_model, d_model)
        self.w_k = nn.Linear(d_model, d_model)
        self.w_v = nn.Linear(d_model, d_model)
        self.w_o = nn.Linear(d_model, d_model)

    def forward(self, query, key, value, mask=None):
        q = split_heads(self.w_q(query), self.n_heads)
        k = split_heads(self.w_k(key), self.n_heads)
        v = split_heads(self.w_v(value), self.n_heads)
        if mask is not None:
            mask = mask.unsqueeze(1)
        heads = attention(q, k, v, mask)
        return self.w_o(heads.transpose(1, 2).reshape(query.shape))


class FeedForward(nn.Module):
    def __init__(self, d_model, d_ff):
        super().__init__()
        self.up = nn.Linear(d_model, d_ff)
        self.down = nn.Linear(d_ff, d_model)

    def forward(self, x):
        return self.down(F.relu(self.up(x)))


class EncoderLayer(nn.Module):
    def __init__(self, d_model, n_heads, d_ff):
        super().__init__()
        self.attend = MultiHeadAttention(d_model, n_heads)
        self.feed = FeedForward(d_model, d_ff)
        self.norm1 = LayerNorm(d_model)
        self.norm2 = LayerNorm(d_model)

    def forward(self, x, mask):
        h = self.norm1(x + self.attend(x, x, x, mask))
        return self.norm2(h + self.feed(h))


class DecoderLayer(nn.Module):
    def __init__(self, d_model, n_heads, d_ff):
        super().__init__()
        self.attend = MultiHeadAttention(d_model, n_heads)
        self.cross = MultiHeadAttention(d_model, n_heads)
        self.feed = FeedForward(d_model, d_ff)
        self.norm1 = LayerNorm(d_model)
        self.norm2 = LayerNorm(d_model)
        self.norm3 = LayerNorm(d_model)

    def forward(self, x, memory, mask, memory_mask):
        h = self.norm1(x + self.attend(x, x, x, mask))
        h = self.norm2(h + self.cross(h, memory, memory, memory_mask))
        return self.norm3(h + self.feed(h))


class Transformer(nn.Module):
    def __init__(self, source_vocab, target_vocab, d_model, n_heads, d_ff, n_layers):
        super().__init__()
        sizes = d_model, n_heads, d_ff
        self.d_model = d_model
        self.source_embedding = nn.Embedding(source_vocab, d_model)
        self.target_embedding = nn.Embedding(target_vocab, d_model)
        self.encoder = nn.ModuleList([EncoderLayer(*sizes) for _ in range(n_layers)])
        self.decoder = nn.ModuleList([DecoderLayer(*sizes) for _ in range(n_layers)])
        self.output = nn.Linear(d_model, target_vocab)

    def forward(self, source, target):
        source_mask = padding_mask(source)
        target_mask = causal_mask(target.size(1)).unsqueeze(0)
        memory = self.source_embedding(source) + positional_encoding(source.size(1), self.d_model)
        for layer in self.encoder:
            memory = layer(memory, source_mask)
        x = self.target_embedding(target) + positional_encoding(target.size(1), self.d_model)
        for layer in self.decoder:
            x = layer(x, memory, target_mask, source_mask)
        return self.output(x)


def translation_loss(model, source, target):
    read, answers = target[:, :-1], target[:, 1:]
    logits = model(source, read)
    return F.cross_entropy(logits.flatten(0, 1), answers.flatten(), ignore_index=PAD)


def greedy_decode(model, source, max_length):
    ids = [START]
    for _ in range(max_length):
        chosen = model(source, torch.tensor([ids]))[0, -1].argmax().item()
        if chosen == END:
            break
        ids.append(chosen)
    return ids[1:]
