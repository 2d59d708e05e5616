"""Wrappers of a scorer that hold a search to what must be true of its output."""

import math

from torch import Tensor

from toushi.decoding.scorer import Scorer

# A model that would end too soon writes a missing token instead, at this cost in log-probability.
# So a candidate that has it in its proper place wins, and none rambles on for want of an end.
LATE_TOKEN_PENALTY = 3.0


class ExactlyOnce:
    """Makes each output hold the special `tokens` that its input requires, once, and no others."""

    def __init__(
        self, scorer: Scorer, tokens: Tensor, required: Tensor, limits: Tensor, end: int
    ) -> None:
        self.scorer = scorer
        self.tokens = tokens
        self.end = end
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
            # The probability of these tokens, and of the end, goes to those that are pending.
            total = special.logsumexp(1).logaddexp(scores[rows, self.end] - LATE_TOKEN_PENALTY)
            shares = special.masked_fill(~pending, -math.inf).log_softmax(1)
            scores[rows, self.end] = -math.inf
            has_no_spare_room = self.room[rows] <= pending.sum(1)
            scores[rows[has_no_spare_room]] = -math.inf
            scores[rows[:, None], self.tokens] = total[:, None] + shares
        self.room = self.room - 1
        return scores

    def select(self, rows: Tensor, inputs: Tensor) -> None:
        self.pending = self.pending[rows]
        self.room = self.room[rows]
        self.scorer.select(rows, inputs)


class NotTooShort:
    """Ending before the `expected` length has a cost: lengths are taken to be log-normal."""

    def __init__(self, scorer: Scorer, expected: Tensor, spread: float, end: int) -> None:
        self.scorer = scorer
        self.spread = spread
        self.end = end
        self.log_expected = expected.log()
        self.length = 0

    def advance(self, tokens: Tensor) -> Tensor:
        scores = self.scorer.advance(tokens)
        self.length += 1
        shortfall = (self.log_expected - math.log(self.length)).clamp(min=0) / self.spread
        scores[:, self.end] -= shortfall.square() / 2
        return scores

    def select(self, rows: Tensor, inputs: Tensor) -> None:
        self.log_expected = self.log_expected[rows]
        self.scorer.select(rows, inputs)
