"""A large GPT with a config object, a package that is not installed, and training under a guard."""

from dataclasses import dataclass
from pathlib import Path

import torch
from no_such_plots import plot
from torch import nn


@dataclass(frozen=True)
class GPTConfig:
    vocab_size: int = 200_000
    block_size: int = 100_000
    n_layer: int = 96
    n_head: int = 96
    n_embd: int = 12_288


class SelfAttention(nn.Module):
    def __init__(self, config):
        super().__init__()
        self.n_head, self.qkv = config.n_head, nn.Linear(config.n_embd, 3 * config.n_embd)
        self.register_buffer("seen", torch.ones(config.block_size, config.block_size).tril())

    def forward(self, x):
        length = x.size(1)
        q, k, v = self.qkv(x).unflatten(-1, (3, self.n_head, -1)).permute(2, 0, 3, 1, 4)
        mask = self.seen[:length, :length] == 1
        mixed = nn.functional.scaled_dot_product_attention(q, k, v, mask)
        return x + mixed.transpose(1, 2).flatten(2)


class Network(nn.Module):
    def __init__(self, config):
        super().__init__()
        self.words = nn.Embedding(config.vocab_size, config.n_embd)
        self.layers = nn.Sequential(*(SelfAttention(config) for _ in range(config.n_layer)))
        self.head = nn.Linear(config.n_embd, config.vocab_size)

    def forward(self, ids):
        return self.head(self.layers(self.words(ids)))


def train(model):
    Path(__file__).with_name("trained").touch()
    plot(model)


if __name__ == "__main__":
    config = GPTConfig(vocab_size=77)
    model = Network(config).to("cuda")
    torch.save(model.state_dict(), Path(__file__).with_name("weights.pt"))
    loss = train(model)
