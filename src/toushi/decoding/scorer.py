"""The one thing that a search needs from a model: scores for the next token."""

import copy
from typing import Any, Protocol, cast

import torch
from torch import Tensor, nn

from toushi.kernels.linear import fast_products
from toushi.nn import Decoder, DecoderLayer, KeyValueCache, LanguageModel, MultiHeadAttention
from toushi.own_parts import modification_of


class Scorer(Protocol):
    """Holds one unfinished output per row: equally many for each input, lying together."""

    def advance(self, tokens: Tensor) -> Tensor:
        """Append (rows, new) tokens. Return (rows, vocabulary) log-probabilities."""

    def select(self, rows: Tensor, inputs: Tensor) -> None:
        """Keep these rows, in this order, and these of the inputs, in their old order."""


class SharedSource(nn.Module):
    """Cross-attention for several rows of each source, as a beam search has.

    Queries do not affect one another, so those rows can stand side by side, and the source need
    not be copied for each.
    """

    def __init__(self, attention: nn.Module) -> None:
        super().__init__()
        self.attention = attention

    def forward(self, x: Tensor, key: Tensor, **context: Any) -> Tensor:
        return self.attention(x.reshape(len(key), -1, x.size(-1)), key, **context).view_as(x)


def can_share_sources(decoder: nn.Module) -> bool:
    """A user's own layer or cross-attention may count on a source for each row."""

    def is_stock(layer: nn.Module) -> bool:
        if type(layer) is not DecoderLayer or "forward" in vars(layer):
            return False
        return not layer.reads_memory or type(layer.cross_attention) is MultiHeadAttention

    return isinstance(decoder, Decoder) and all(map(is_stock, decoder.layers))


def share_sources(decoder: Decoder) -> Decoder:
    """Return a view of `decoder`, with `SharedSource` around each cross-attention."""

    def with_parts(module: Any, **parts: nn.Module) -> Any:
        view = copy.copy(module)
        view._modules = module._modules | parts
        return view

    layers = [
        with_parts(layer, cross_attention=SharedSource(layer.cross_attention))
        if layer.reads_memory
        else layer
        for layer in cast(list[DecoderLayer], decoder.layers)
    ]
    return with_parts(decoder, layers=nn.ModuleList(layers))


class DecoderScorer:
    """A model's `decoder` and its `output` layer, with a key/value cache.

    If a user's layer cannot work with the cache, the decoder reads all the tokens at every step.
    """

    def __init__(
        self, model: Any, memory: Tensor | None = None, memory_mask: Tensor | None = None
    ) -> None:
        modified = modification_of(model)
        self.model = model
        self.cached = modified is None or modified.keeps_cache
        self.shares = self.cached and memory is not None and can_share_sources(model.decoder)
        self.decoder = share_sources(model.decoder) if self.shares else model.decoder
        self.memory = memory
        self.memory_mask = memory_mask
        self.cache = KeyValueCache()

    def advance(self, tokens: Tensor) -> Tensor:
        cache = self.cache if self.cached else None
        if cache is None:
            tokens = self.cache.add_ids(tokens)
        with fast_products():
            x = self.decoder(tokens, self.memory, memory_mask=self.memory_mask, cache=cache)
            logits = self.model.observe("logits", self.model.output(x[:, -1])[:, None])
            return logits[:, 0].log_softmax(-1)

    def select(self, rows: Tensor, inputs: Tensor) -> None:
        self.cache.select(rows)
        if self.memory is None or (self.shares and len(inputs) == len(self.memory)):
            return
        sources = inputs if self.shares else rows
        self.cache.select_sources(sources)
        self.memory = self.memory[sources]
        self.memory_mask = None if self.memory_mask is None else self.memory_mask[sources]


class WindowScorer:
    """A language model that goes on past its context: when that is full, it forgets the start.

    Forgetting one token changes what all the others saw, and so spoils the cache. Forgetting a
    quarter at once makes that rare. `cached=False` gives the same scores, the slow way.
    """

    def __init__(self, model: LanguageModel, context: int, cached: bool) -> None:
        self.inner = DecoderScorer(model)
        self.context = context
        self.cached = cached

    def advance(self, tokens: Tensor) -> Tensor:
        past = self.inner.cache.ids
        window = tokens if past is None else torch.cat([past, tokens], dim=1)
        is_full = window.size(1) > self.context
        if is_full:
            window = window[:, -window_length(window.size(1), self.context) :]
        if is_full or not self.cached:
            self.inner.cache = KeyValueCache()
            tokens = window
        return self.inner.advance(tokens)

    def select(self, rows: Tensor, inputs: Tensor) -> None:
        self.inner.select(rows, inputs)


def window_length(tokens: int, context: int) -> int:
    """Return how many of the last tokens a `WindowScorer` reads."""
    return tokens if tokens <= context else context - context // 4
