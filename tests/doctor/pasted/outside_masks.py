"""An encoder-decoder with its attention written out, and its masks made by the caller."""

import math

import torch
from torch import nn

PAD = 1


def make_src_mask(src):
    return (src != PAD).unsqueeze(1).unsqueeze(2)


def make_tgt_mask(tgt):
    earlier = torch.ones(tgt.size(1), tgt.size(1)).tril().bool()
    return (tgt != PAD).unsqueeze(1).unsqueeze(2) & earlier


class Attention(nn.Module):
    def __init__(self, d_model, num_heads):
        super().__init__()
        self.d_model, self.d_k = d_model, d_model // num_heads
        self.q, self.k, self.v, self.o = (nn.Linear(d_model, d_model) for _ in range(4))
        self.norm = nn.LayerNorm(d_model)

    def forward(self, x, memory, mask):
        def heads(y):
            return y.view(len(y), y.size(1), -1, self.d_k).transpose(1, 2)

        q, k, v = heads(self.q(x)), heads(self.k(memory)), heads(self.v(memory))
        scores = torch.matmul(q, k.transpose(-2, -1)) / math.sqrt(self.d_k)
        if mask is not None:
            scores = scores.masked_fill(mask == 0, -1e9)
        mixed = (scores.softmax(-1) @ v).transpose(1, 2).contiguous().view(len(x), -1, self.d_model)
        return self.norm(x + self.o(mixed))


class Transformer(nn.Module):
    def __init__(self, src_vocab_size, tgt_vocab_size, d_model, num_heads, max_len):
        super().__init__()
        self.source = nn.Embedding(src_vocab_size, d_model)
        self.target = nn.Embedding(tgt_vocab_size, d_model)
        self.places = nn.Parameter(torch.randn(max_len, d_model))
        self.reads, self.recalls, self.looks = (Attention(d_model, num_heads) for _ in range(3))
        self.generator = nn.Linear(d_model, tgt_vocab_size)

    def forward(self, src, tgt, src_mask, tgt_mask):
        x = self.source(src) + self.places[: src.size(1)]
        y = self.target(tgt) + self.places[: tgt.size(1)]
        y = self.looks(self.recalls(y, y, tgt_mask), self.reads(x, x, src_mask), src_mask)
        return self.generator(y)
