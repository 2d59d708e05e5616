"""Wrappers of a scorer that hold a search to what must be true of its output."""

import math

import torch
from torch import Tensor

from toushi.decoding.scorer import Scorer

# A model that would end too soon writes a missing token instead, at this cost in log-probability.
# So a candidate that has it in its proper place wins, and none rambles on for want of an end.
LATE_TOKEN_PENALTY = 3.0


class NeverEmpty:
    """Wraps a scorer so that its outputs have visible text and no `forbidden` tokens.

    An output may start with one blank token, as a word that has no piece of its own does. It may
    neither end at once, nor follow that blank with another or with the end.
    """

    def __init__(self, scorer: Scorer, forbidden: Tensor, blank: Tensor, end: int) -> None:
        self.scorer = scorer
        self.forbidden = forbidden
        self.end = end
        self.blank = blank  # (vocabulary,), True for each token that shows nothing, and the end
        self.written = 0

    def advance(self, tokens: Tensor) -> Tensor:
        scores = self.scorer.advance(tokens).index_fill_(1, self.forbidden, -math.inf)
        if self.written == 0:
            scores[:, self.end] = -math.inf
        elif self.written == 1:
            rows_after_blank = self.blank[tokens[:, -1]].nonzero()
            scores[rows_after_blank, self.blank.nonzero().T] = -math.inf
        self.written += 1
        return scores

    def select(self, rows: Tensor, inputs: Tensor) -> None:
        self.scorer.select(rows, inputs)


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
        self.is_needed = bool(required.any())  # most inputs require nothing

    def advance(self, tokens: Tensor) -> Tensor:
        scores = self.scorer.advance(tokens)
        if not self.is_needed:
            return scores.index_fill_(1, self.tokens, -math.inf)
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
        if self.is_needed:
            self.pending = self.pending[rows]
            self.room = self.room[rows]
        self.scorer.select(rows, inputs)


class NotTooShort:
    """Ending before the `expected` length has a cost: lengths are taken to be log-normal."""

    def __init__(self, scorer: Scorer, expected: Tensor, spread: float, end: int) -> None:
        self.scorer = scorer
        self.end = end
        self.written = 0
        lengths = torch.arange(1, math.ceil(expected.max()), device=expected.device)
        shortfalls = (expected.log()[:, None] - lengths.log()).clamp(min=0) / spread
        self.costs = shortfalls.square() / 2  # (rows, lengths); later ends are free

    def advance(self, tokens: Tensor) -> Tensor:
        scores = self.scorer.advance(tokens)
        if self.written < self.costs.size(1):
            scores.select(1, self.end).sub_(self.costs.select(1, self.written))
        self.written += 1
        return scores

    def select(self, rows: Tensor, inputs: Tensor) -> None:
        if self.written < self.costs.size(1):
            self.costs = self.costs.index_select(0, rows)
        self.scorer.select(rows, inputs)
