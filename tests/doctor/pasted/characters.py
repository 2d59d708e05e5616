"""A GPT as a notebook exports it: settings in globals, a module for each head, and no guard."""

from pathlib import Path

import torch
from torch import nn
from torch.nn import functional as F

vocab_size, block_size, n_embd, n_head = 50, 32, 32, 4


class Head(nn.Module):
    def __init__(self, size):
        super().__init__()
        self.q, self.k, self.v = (nn.Linear(n_embd, size, bias=False) for _ in range(3))
        self.register_buffer("seen", torch.ones(block_size, block_size).tril())

    def forward(self, x):
        q, length = self.q(x), x.size(1)
        scores = q @ self.k(x).transpose(1, 2) * q.size(-1) ** -0.5
        scores = scores.masked_fill(self.seen[:length, :length] == 0, float("-inf"))
        return F.softmax(scores, dim=-1) @ self.v(x)


class GPT(nn.Module):
    def __init__(self):
        super().__init__()
        self.letters = nn.Embedding(vocab_size, n_embd)
        self.places = nn.Embedding(block_size, n_embd)
        self.heads = nn.ModuleList(Head(n_embd // n_head) for _ in range(n_head))
        self.out = nn.Sequential(nn.Linear(n_embd, 64), nn.ReLU(), nn.Linear(64, vocab_size))

    def forward(self, idx, targets=None):
        x = self.letters(idx) + self.places(torch.arange(idx.size(1)))
        logits = self.out(x + torch.cat([head(x) for head in self.heads], dim=-1))
        return logits, None if targets is None else F.cross_entropy(logits.mT, targets)


model = GPT()
optimizer = torch.optim.AdamW(model.parameters())
for _ in range(10**9):
    batch = torch.randint(vocab_size, (16, 9))
    optimizer.zero_grad()
    model(batch[:, :-1], batch[:, 1:])[1].backward()
    optimizer.step()
torch.save(model.state_dict(), Path(__file__).with_name("weights.pt"))
