"""The one thing that a search needs from a model: scores for the next token."""

import math
from typing import Protocol

from torch import Tensor, nn

from toushi.nn import Decoder, KeyValueCache


class Scorer(Protocol):
    """Holds one unfinished output per row."""

    def advance(self, tokens: Tensor) -> Tensor:
        """Append (rows, new) tokens. Returns (rows, vocabulary) log-probabilities."""

    def select(self, rows: Tensor, *, same_inputs: bool = False) -> None:
        """Keep these rows, in this order. `same_inputs`: no row changes the input it answers."""


class DecoderScorer:
    """A decoder and its output layer, with a key/value cache."""

    def __init__(
        self,
        decoder: Decoder,
        output: nn.Module,
        memory: Tensor | None = None,
        memory_mask: Tensor | None = None,
    ) -> None:
        self.decoder, self.output = decoder, output
        self.memory, self.memory_mask = memory, memory_mask
        self.cache = KeyValueCache()

    def advance(self, tokens: Tensor) -> Tensor:
        x = self.decoder(tokens, self.memory, memory_mask=self.memory_mask, cache=self.cache)
        return self.output(x[:, -1]).log_softmax(-1)

    def select(self, rows: Tensor, *, same_inputs: bool = False) -> None:
        self.cache.select(rows, same_memory=same_inputs)
        if not same_inputs and self.memory_mask is not None:
            self.memory_mask = self.memory_mask[rows]
        if not self.cache.memory and self.memory is not None:  # once cached, it is not read again
            self.memory = self.memory[rows]


class NeverEmpty:
    """Wraps a scorer so that its outputs have visible text and no `forbidden` tokens.

    An output may start with one blank token, as a word that has no piece of its own does. It may
    neither end at once, nor follow that blank with another or with the end.
    """

    def __init__(self, scorer: Scorer, forbidden: Tensor, blank: Tensor, end: int) -> None:
        self.scorer, self.forbidden, self.end = scorer, forbidden, end
        self.blank = blank  # (vocabulary,), True for each token that shows nothing, and the end
        self.written = 0

    def advance(self, tokens: Tensor) -> Tensor:
        scores = self.scorer.advance(tokens).index_fill_(1, self.forbidden, -math.inf)
        if self.written == 0:
            scores[:, self.end] = -math.inf
        elif self.written == 1:
            scores[self.blank[tokens[:, -1]].nonzero(), self.blank.nonzero().T] = -math.inf
        self.written += 1
        return scores

    def select(self, rows: Tensor, *, same_inputs: bool = False) -> None:
        self.scorer.select(rows, same_inputs=same_inputs)
