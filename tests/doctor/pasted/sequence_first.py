"""torch's own Transformer with its default layout, (length, batch), and its many masks."""

import torch
from torch import nn

UNK_IDX, PAD_IDX = 0, 2


def create_mask(src, tgt):
    nothing = torch.zeros(len(src), len(src), dtype=torch.bool)
    later = torch.ones(len(tgt), len(tgt), dtype=torch.bool).triu(1)
    return nothing, later, (src == PAD_IDX).T, (tgt == PAD_IDX).T


class Translator(nn.Module):
    def __init__(self, vocab_size, emb_size, nhead):
        super().__init__()
        self.words = nn.Embedding(vocab_size, emb_size)
        self.places = nn.Parameter(torch.randn(40, 1, emb_size))
        self.core = nn.Transformer(emb_size, nhead, 1, 1, 64)
        self.scores = nn.Linear(emb_size, vocab_size)

    def forward(self, src, trg, src_mask, tgt_mask, src_padding, tgt_padding, memory_padding):
        x, y = (self.words(ids) + self.places[: len(ids)] for ids in (src, trg))
        masks = src_mask, tgt_mask, None, src_padding, tgt_padding, memory_padding
        return self.scores(self.core(x, y, *masks))
