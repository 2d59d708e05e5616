"""Generation adds one token at a time, and the causal mask means that a new token changes
nothing before it. So the keys and values of earlier tokens can be kept and used again.
"""

from collections.abc import Callable

import torch
from torch import Tensor, nn

KeysAndValues = tuple[Tensor, Tensor]  # each (batch, heads, length, d_k)


class KeyValueCache:
    """Give one to a `Decoder` on every call, with only the tokens that it has not seen yet."""

    def __init__(self) -> None:
        self.ids: Tensor | None = None  # (batch, length): every token so far
        self.past: dict[nn.Module, KeysAndValues] = {}  # self-attention: grows with each token
        self.memory: dict[nn.Module, KeysAndValues] = {}  # cross-attention: computed once

    def add_ids(self, ids: Tensor) -> Tensor:
        """Add the new ids, and return all the ids so far."""
        self.ids = ids if self.ids is None else torch.cat([self.ids, ids], dim=1)
        return self.ids

    def length(self, attention: nn.Module) -> int:
        """Return how many earlier tokens `attention` has stored."""
        return self.past[attention][0].size(2) if attention in self.past else 0

    def fetch(
        self, attention: nn.Module, project: Callable[[], KeysAndValues], *, grows: bool
    ) -> KeysAndValues:
        """Return all the keys and values that `attention` may look at. `project` makes new ones."""
        if grows:  # self-attention: the new tokens join the earlier ones
            key, value = project()
            return self.add(attention, key, value)
        if attention not in self.memory:  # cross-attention: the source is the same at every step
            self.memory[attention] = project()
        return self.memory[attention]

    def add(self, attention: nn.Module, key: Tensor, value: Tensor) -> KeysAndValues:
        """Append new keys and values to those that `attention` has stored, and return them all."""
        if attention in self.past:
            past_key, past_value = self.past[attention]
            key = torch.cat([past_key, key], dim=2)
            value = torch.cat([past_value, value], dim=2)
        self.past[attention] = key, value
        return key, value

    def select(self, rows: Tensor) -> None:
        """Keep these rows, in this order, as a search drops some candidates and copies others."""
        if self.ids is not None:
            self.ids = self.ids[rows]
        self.past = _select_rows(self.past, rows)

    def select_sources(self, sources: Tensor) -> None:
        """Keep the memory of these sources, as a search finishes with the others."""
        self.memory = _select_rows(self.memory, sources)


def _select_rows(
    store: dict[nn.Module, KeysAndValues], rows: Tensor
) -> dict[nn.Module, KeysAndValues]:
    return {
        attention: (key.index_select(0, rows), value.index_select(0, rows))
        for attention, (key, value) in store.items()
    }
