"""The homework as many tutorials would write it: a module for each head, dropout everywhere, the
attention weights beside each result, keyword arguments, and torch's own layers where they fit.
"""

import math

import torch
from torch import nn
from torch.nn import functional as F

device = torch.device("cuda" if torch.cuda.is_available() else "cpu")


def attention(query, key, value, mask=None, dropout=None):
    scores = torch.matmul(query, key.transpose(-1, -2)) / math.sqrt(key.shape[-1])
    if mask is not None:
        scores.masked_fill_(mask == 0, -1e4)
    weights = F.softmax(scores, dim=-1)
    if dropout is not None:
        weights = dropout(weights)
    return torch.matmul(weights, value), weights


def causal_mask(length):
    return torch.tensor([[j <= i for j in range(length)] for i in range(length)], device=device)


def split_heads(x, n_heads):
    return torch.stack(torch.split(x, x.size(2) // n_heads, dim=2), dim=1)


def layer_norm(x, weight, bias, eps=1e-5):
    return F.layer_norm(x, weight.shape, weight, bias, eps)


def padding_mask(ids, pad=0):
    return ids.ne(pad).view(ids.size(0), 1, ids.size(1))


def positional_encoding(length, d_model):
    table = torch.empty(length, d_model)
    for p in range(length):
        for i in range(0, d_model, 2):
            table[p, i] = math.sin(p / 10000 ** (i / d_model))
            table[p, i + 1] = math.cos(p / 10000 ** (i / d_model))
    return table


class Head(nn.Module):
    def __init__(self, d_model, size, dropout):
        super().__init__()
        self.query, self.key, self.value = (nn.Linear(d_model, size) for _ in range(3))
        self.dropout = nn.Dropout(dropout)

    def forward(self, q, k, v, mask):
        return attention(self.query(q), self.key(k), self.value(v), mask, dropout=self.dropout)


class MultiHeadAttention(nn.Module):
    def __init__(self, d_model, n_heads, dropout=0.1):
        super().__init__()
        size = d_model // n_heads
        self.heads = nn.ModuleList([Head(d_model, size, dropout) for _ in range(n_heads)])
        self.fc = nn.Linear(d_model, d_model)

    def forward(self, query, key, value, mask=None):
        outputs, weights = zip(*[head(query, key, value, mask) for head in self.heads], strict=True)
        return self.fc(torch.cat(outputs, dim=-1)), weights


class FeedForward(nn.Sequential):
    def __init__(self, d_model, d_ff, dropout=0.1):
        layers = nn.Linear(d_model, d_ff), nn.ReLU(), nn.Dropout(dropout), nn.Linear(d_ff, d_model)
        super().__init__(*layers)


class EncoderLayer(nn.Module):
    def __init__(self, d_model, n_heads, d_ff):
        super().__init__()
        self.layer = nn.TransformerEncoderLayer(d_model, n_heads, d_ff)

    def forward(self, x, mask):
        return self.layer(x.transpose(0, 1), src_key_padding_mask=~mask.squeeze(1)).transpose(0, 1)


class DecoderLayer(nn.Module):
    def __init__(self, d_model, n_heads, d_ff, dropout=0.1):
        super().__init__()
        self.self_attn = MultiHeadAttention(d_model=d_model, n_heads=n_heads, dropout=dropout)
        self.enc_attn = MultiHeadAttention(d_model=d_model, n_heads=n_heads, dropout=dropout)
        self.ffn = FeedForward(d_model, d_ff, dropout)
        self.norms = nn.ModuleList([nn.LayerNorm(d_model, eps=1e-6) for _ in range(3)])
        self.dropout = nn.Dropout(dropout)

    def forward(self, x, memory, mask=None, memory_mask=None):
        out, _ = self.self_attn(x, x, x, mask=mask)
        x = self.norms[0](self.dropout(out) + x)
        out, self.alignment = self.enc_attn(query=x, key=memory, value=memory, mask=memory_mask)
        x = self.norms[1](self.dropout(out) + x)
        return self.norms[2](self.dropout(self.ffn(x)) + x)


class Embedding(nn.Module):
    def __init__(self, vocab, d_model):
        super().__init__()
        self.words = nn.Embedding(vocab, d_model, padding_idx=0)
        self.register_buffer("pe", positional_encoding(100, d_model).unsqueeze(0))
        self.dropout = nn.Dropout(0.1)

    def forward(self, ids):
        x = self.words(ids) * math.sqrt(self.words.embedding_dim)
        return self.dropout(x + self.pe[:, : ids.size(1)])


class Transformer(nn.Module):
    def __init__(self, source_vocab, target_vocab, d_model, n_heads, d_ff, n_layers):
        super().__init__()
        self.src_emb = Embedding(source_vocab, d_model)
        self.tgt_emb = Embedding(target_vocab, d_model)
        self.encoders = nn.ModuleList(EncoderLayer(d_model, n_heads, d_ff) for _ in range(n_layers))
        self.decoders = nn.ModuleList(DecoderLayer(d_model, n_heads, d_ff) for _ in range(n_layers))
        self.generator = nn.Linear(d_model, target_vocab)

    def forward(self, source, target):
        src_mask = padding_mask(source, pad=0)
        tgt_mask = padding_mask(target) & causal_mask(target.size(1))
        memory, x = self.src_emb(source), self.tgt_emb(target)
        for encoder in self.encoders:
            memory = encoder(memory, mask=src_mask)
        for decoder in self.decoders:
            x = decoder(x, memory, memory_mask=src_mask, mask=tgt_mask)
        return F.log_softmax(self.generator(x), dim=-1)


def translation_loss(model, source, target):
    criterion = nn.CrossEntropyLoss(ignore_index=0)
    return criterion(model(source, target[:, :-1]).transpose(1, 2), target[:, 1:])


@torch.no_grad()
def greedy_decode(model, source, max_length):
    model.eval()
    ys = torch.full((1, 1), 1, device=next(model.parameters()).device)
    words = []
    while len(words) < max_length:
        _, word = torch.max(model(source, ys)[:, -1], dim=1)
        if word.item() == 2:
            break
        words.append(word[0])
        ys = torch.cat([ys, word.unsqueeze(0)], dim=1)
    return words
