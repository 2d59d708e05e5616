"""A sliding window (Beltagy et al., 2020): each position looks only at its neighbours.

toushi train lm text.txt --modify examples/sliding_window.py:sliding_window --out runs/window
"""

import torch

from toushi.nn import DecoderLayer, EncoderLayer


class SlidingWindow(torch.nn.Module):
    def __init__(self, attention, size):
        super().__init__()
        self.attention = attention
        self.size = size

    def forward(self, x, mask=None, cache=None):  # x is (batch, new positions, width)
        past = 0 if cache is None else cache.length(self.attention)
        keys = torch.arange(past + x.size(1), device=x.device)
        near = (keys[None, past:, None] - keys).abs() < self.size  # (1, queries, keys)
        return self.attention(x, mask=near if mask is None else mask & near, cache=cache)


def sliding_window(model, size=8):
    for layer in list(model.modules()):
        if isinstance(layer, EncoderLayer | DecoderLayer):
            layer.self_attention = SlidingWindow(layer.self_attention, size)
    return model
