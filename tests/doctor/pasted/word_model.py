"""A language model on torch's encoder: sequence-first, flat logits, and no padding at all."""

import torch
from torch import nn


def generate_square_subsequent_mask(sz):
    return torch.full((sz, sz), float("-inf")).triu(1)


class WordModel(nn.Module):
    def __init__(self, ntoken, d_model, nhead, d_hid, dropout=0.1):
        super().__init__()
        self.words, self.places = nn.Embedding(ntoken, d_model), nn.Embedding(99, d_model)
        self.layer = nn.TransformerEncoderLayer(d_model, nhead, d_hid, dropout)
        self.scores = nn.Linear(d_model, ntoken)

    def forward(self, src, src_mask=None):
        x = self.words(src) + self.places(torch.arange(len(src)))[:, None]
        return self.scores(self.layer(x, src_mask)).flatten(0, 1)
