"""One step of a search through a decoder, on a CPU. `nn/` has the formulas.

The weights are gathered once for each search, and one product makes queries, keys and values.

The candidates of one input stand side by side, as the tokens of one text do. They share one list of
keys and values, and a mask shows each candidate its own. So a beam that drops some candidates and
copies others changes only the mask. Now and then, the keys that no candidate sees are dropped.
"""

from typing import Any

import numpy as np
from torch import Tensor

from toushi.kernels.arrays import attend, bind_activation, bind_linear, bind_norm, to_array

_SPARE_KEYS = 48  # after so many new keys, the unseen ones are dropped


class DecoderStep:
    """A decoder with cross-attention, and its cache, for one search of one batch."""

    def __init__(self, decoder: Any, memory: Tensor, memory_mask: Tensor) -> None:
        embedding = decoder.embedding
        self.embeddings = to_array(embedding.tokens.weight)
        self.scale = embedding.scale
        self.table = None if embedding.positions is None else to_array(embedding.positions.table)
        self.embedding_norm = bind_norm(embedding.norm)
        self.layers = [_Layer(layer, to_array(memory)) for layer in decoder.layers]
        self.norm = bind_norm(decoder.norm)
        relative = decoder.layers[0].self_attention.relative  # all the layers share its table
        self.relative = None if relative is None else _Relative(relative)
        self.position = 0
        self.memory_mask = _to_penalty(to_array(memory_mask)[:, None])  # (inputs, 1, 1, source)
        self.mask = np.zeros((len(memory), 0), np.float32)  # (rows, keys)
        self.new_keys_mask = self.mask  # (rows, rows per input)
        self.max_keys = _SPARE_KEYS

    def advance(self, tokens: np.ndarray) -> np.ndarray:
        """Take each row's new token, which is not padding. (rows,) -> (rows, width)."""
        inputs = len(self.memory_mask)
        rows_per_input = len(tokens) // inputs
        if self.new_keys_mask.shape != (len(tokens), rows_per_input):
            places = np.arange(len(tokens)) % rows_per_input
            self.new_keys_mask = _to_penalty(places[:, None] == np.arange(rows_per_input))
        self.mask = np.concatenate([self.mask, self.new_keys_mask], axis=1)
        mask = self.mask.reshape(inputs, 1, rows_per_input, -1)
        if self.relative is not None:
            mask = self.relative.add_bias(mask, self.position)

        x = self.embeddings.take(tokens, axis=0) * self.scale
        if self.table is not None:
            x += self.table[self.position]
        x = self.embedding_norm(x)
        for layer in self.layers:
            x = layer.advance(x, self.position, mask, self.memory_mask)
        self.position += 1
        return self.norm(x)

    def select(self, rows: np.ndarray, inputs: np.ndarray) -> None:
        """Keep these rows, in this order, and these of the inputs."""
        self.mask = self.mask.take(rows, axis=0)
        if len(inputs) < len(self.memory_mask):
            self.memory_mask = self.memory_mask[inputs]
            for layer in self.layers:
                layer.past = layer.past[inputs]
                layer.memory = layer.memory[inputs]
        if len(rows) > len(inputs) and self.mask.shape[1] > self.max_keys:
            self._drop_unseen_keys()

    def _drop_unseen_keys(self) -> None:
        """Keep for each input the keys that it sees, and enough others to fill a rectangle."""
        inputs = len(self.memory_mask)
        mask = self.mask.reshape(inputs, -1, self.mask.shape[1])
        is_seen = (mask == 0).any(1)  # (inputs, keys)
        count = is_seen.sum(1).max()
        kept = (~is_seen).argsort(kind="stable")[:, :count]
        self.mask = np.take_along_axis(mask, kept[:, None], axis=2).reshape(-1, count)
        for layer in self.layers:
            layer.past = layer.past[np.arange(inputs)[:, None], :, kept].swapaxes(1, 2)
        self.max_keys = count + _SPARE_KEYS


class _Layer:
    def __init__(self, layer: Any, memory: np.ndarray) -> None:
        inputs, length, width = memory.shape
        own = layer.self_attention
        self.n_heads = own.n_heads
        self.kv_heads = own.kv_heads
        self.d_k = own.query.out_features // own.n_heads
        self.rotary = None if own.rotary is None else _Rotary(own.rotary)
        self.norm_first = layer.self_residual.norm_first
        self.self_norm = bind_norm(layer.self_residual.norm)
        self.query_key_value = bind_linear(own.query, own.key, own.value)
        self.self_output = bind_linear(own.output)
        # The heads of the keys come first, and then those of the values.
        self.past = np.zeros((inputs, 2 * self.kv_heads, 0, self.d_k), np.float32)

        cross = layer.cross_attention
        self.cross_norm = bind_norm(layer.cross_residual.norm)
        self.cross_query = bind_linear(cross.query)
        self.cross_output = bind_linear(cross.output)
        keys_and_values = bind_linear(cross.key, cross.value)(memory.reshape(-1, width))
        self.memory = keys_and_values.reshape(inputs, length, -1, self.d_k).swapaxes(1, 2)

        feed = layer.feed_forward
        self.feed_norm = bind_norm(layer.feed_residual.norm)
        self.expand = bind_linear(feed.expand)
        self.gate = None if feed.gate is None else bind_linear(feed.gate)
        self.activation = bind_activation(feed.activation)
        self.contract = bind_linear(feed.contract)

    def advance(
        self, x: np.ndarray, position: int, mask: np.ndarray, memory_mask: np.ndarray
    ) -> np.ndarray:
        if self.norm_first:
            x = x + self._attend_to_past(self.self_norm(x), position, mask)
            x = x + self._attend_to_memory(self.cross_norm(x), memory_mask)
            return x + self._feed_forward(self.feed_norm(x))
        x = self.self_norm(x + self._attend_to_past(x, position, mask))
        x = self.cross_norm(x + self._attend_to_memory(x, memory_mask))
        return self.feed_norm(x + self._feed_forward(x))

    def _attend_to_past(self, x: np.ndarray, position: int, mask: np.ndarray) -> np.ndarray:
        projected = self.query_key_value(x)
        if self.rotary is not None:
            self.rotary.rotate(projected[:, : -self.kv_heads * self.d_k], position)
        heads = self._split_heads(projected)
        self.past = np.concatenate([self.past, heads[:, self.n_heads :]], axis=2)
        return self.self_output(_attend(heads[:, : self.n_heads], self.past, mask))

    def _attend_to_memory(self, x: np.ndarray, mask: np.ndarray) -> np.ndarray:
        query = self._split_heads(self.cross_query(x))
        return self.cross_output(_attend(query, self.memory, mask))

    def _feed_forward(self, x: np.ndarray) -> np.ndarray:
        if self.gate is None:
            return self.contract(self.activation(self.expand(x)))
        return self.contract(self.activation(self.gate(x)) * self.expand(x))

    def _split_heads(self, x: np.ndarray) -> np.ndarray:
        """(rows, heads × d_k) -> (inputs, heads, rows per input, d_k)."""
        return x.reshape(len(self.past), -1, x.shape[1] // self.d_k, self.d_k).swapaxes(1, 2)


class _Rotary:
    def __init__(self, rotary: Any) -> None:
        self.tabulate = rotary.tabulate
        self._keep_tables(rotary.cos, rotary.sin)

    def rotate(self, x: np.ndarray, position: int) -> None:
        """Turn (rows, heads × d_k) in place."""
        if position >= min(len(self.cos), len(self.sin)):
            self._keep_tables(*self.tabulate(2 * position))
        halves = x.reshape(len(x), -1, *self.cos.shape[1:])  # (rows, heads, 2, d_k / 2)
        crossed = halves[:, :, ::-1] * self.sin[position]
        np.add(halves * self.cos[position], crossed, out=halves)

    def _keep_tables(self, cos: Tensor, sin: Tensor) -> None:
        self.cos = to_array(cos).reshape(len(cos), 2, -1)
        self.sin = to_array(sin).reshape(len(sin), 2, -1)


class _Relative:
    def __init__(self, relative: Any) -> None:
        farthest = len(relative.buckets) // 2
        self.by_distance = to_array(relative(1, farthest + 1)[0, :, 0].flip(1))  # (heads, distance)

    def add_bias(self, mask: np.ndarray, position: int) -> np.ndarray:
        """(inputs, 1, rows per input, keys) -> the same, with a mask for each head."""
        # A row sees one key of each position, in their order.
        distances = position + 1 - (mask[:, 0] == 0).cumsum(-1)
        bias = self.by_distance.take(distances, axis=1, mode="clip")
        return np.add(bias.swapaxes(0, 1), mask, order="C")


def _attend(query: np.ndarray, keys_and_values: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Attend, and merge the heads into (rows, width)."""
    kv_heads = keys_and_values.shape[1] // 2
    heads = attend(query, keys_and_values[:, :kv_heads], keys_and_values[:, kv_heads:], mask)
    return heads.swapaxes(1, 2).reshape(-1, query.shape[1] * query.shape[3])


def _to_penalty(is_allowed: np.ndarray) -> np.ndarray:
    return np.where(is_allowed, np.float32(0), np.float32(-np.inf))
