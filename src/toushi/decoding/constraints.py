"""Wrappers of a scorer that hold a search to what must be true of its output."""

import math

from torch import Tensor

from toushi.decoding.scorer import Scorer

# A model that would end too soon writes a missing token instead, at this cost in log-probability.
# So a candidate that has it in its proper place wins, and none rambles on for want of an end.
AFTERTHOUGHT = 3.0


class ExactlyOnce:
    """Of some special `tokens`, each output has just those that its input requires, once each."""

    def __init__(
        self, scorer: Scorer, tokens: Tensor, required: Tensor, limits: Tensor, end: int
    ) -> None:
        self.scorer, self.tokens, self.end = scorer, tokens, end
        self.pending = required  # (rows, tokens), boolean
        self.room = limits  # (rows,): how many more tokens fit

    def advance(self, tokens: Tensor) -> Tensor:
        scores = self.scorer.advance(tokens)
        self.pending = self.pending & (tokens[:, -1:] != self.tokens)
        rows = self.pending.any(1).nonzero()[:, 0]
        special = scores[rows[:, None], self.tokens]
        scores.index_fill_(1, self.tokens, -math.inf)
        if len(rows):
            pending = self.pending[rows]
            # The wish for any of these tokens, or for the end, goes to those that are pending.
            wish = special.logsumexp(1).logaddexp(scores[rows, self.end] - AFTERTHOUGHT)
            shares = special.masked_fill(~pending, -math.inf).log_softmax(1)
            scores[rows, self.end] = -math.inf
            scores[rows[self.room[rows] <= pending.sum(1)]] = -math.inf
            scores[rows[:, None], self.tokens] = wish[:, None] + shares
        self.room = self.room - 1
        return scores

    def select(self, rows: Tensor, inputs: Tensor) -> None:
        self.pending, self.room = self.pending[rows], self.room[rows]
        self.scorer.select(rows, inputs)


class NotTooShort:
    """Ending before the `expected` length has a cost: lengths are taken to be log-normal."""

    def __init__(self, scorer: Scorer, expected: Tensor, spread: float, end: int) -> None:
        self.scorer, self.spread, self.end = scorer, spread, end
        self.log_expected, self.length = expected.log(), 0

    def advance(self, tokens: Tensor) -> Tensor:
        scores = self.scorer.advance(tokens)
        self.length += 1
        shortfall = (self.log_expected - math.log(self.length)).clamp(min=0) / self.spread
        scores[:, self.end] -= shortfall.square() / 2
        return scores

    def select(self, rows: Tensor, inputs: Tensor) -> None:
        self.log_expected = self.log_expected[rows]
        self.scorer.select(rows, inputs)
