"""A mixture of experts (Shazeer et al., 2017): each token goes to two of four feed-forwards.

toushi train lm text.txt --modify examples/experts.py:experts --out runs/experts
"""

import torch

from toushi.nn import DecoderLayer, EncoderLayer, FeedForward


class Experts(torch.nn.Module):
    def __init__(self, width, d_ff, count=4):
        super().__init__()
        self.router = torch.nn.Linear(width, count)
        self.experts = torch.nn.ModuleList(FeedForward(width, d_ff) for _ in range(count))

    def forward(self, x):  # (batch, length, width) -> the same
        tokens = x.flatten(0, 1)
        scores, chosen = self.router(tokens).topk(2)  # each (tokens, 2)
        shares = scores.softmax(-1)
        output = torch.zeros_like(tokens)
        for number, expert in enumerate(self.experts):
            rows, rank = torch.where(chosen == number)
            part = shares[rows, rank, None] * expert(tokens[rows])
            output = output.index_add(0, rows, part.to(output.dtype))
        return output.view_as(x)


def experts(model):
    for layer in list(model.modules()):
        if isinstance(layer, EncoderLayer | DecoderLayer):
            d_ff, width = layer.feed_forward.expand.weight.shape
            layer.feed_forward = Experts(width, d_ff // 2)  # two halves cost as much as the old one
    return model
