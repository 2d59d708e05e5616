"""Steer a search towards the tokens of a rough draft, so that each of them comes out once."""

import torch
from torch import Tensor

from toushi.decoding.scorer import Scorer

# Changes to the log-probability, for a token of weight 1.
MISSING_BONUS = 1.25  # for writing a token of the draft that the output still lacks
REPEAT_PENALTY = 1.5  # for writing a token again, and more often than the draft has it
END_PENALTY = 2.0  # for ending, for each token that the output still lacks
MAX_END_PENALTY = 5.0
LONGEST = 1.2  # times the expected length: there the penalty for ending has faded
FADING = 0.3  # the share of the expected length over which it fades


class Coverage:
    def __init__(
        self, scorer: Scorer, drafts: Tensor, weights: Tensor, expected: Tensor, end: int
    ) -> None:
        """`drafts` is (rows, length), and `expected` has the length that each output should have.

        `weights` is (vocabulary,), and 0 for the padding.
        """
        self.scorer = scorer
        self.drafts = drafts
        self.weights = weights
        self.expected = expected
        self.end = end
        is_same = drafts[:, :, None] == drafts[:, None, :]
        # A token's second place in the draft stays missing until the output has it twice.
        self.missing = is_same.tril().sum(2)  # (rows, length): above 0 while it is missing
        self.written = drafts[:, :0]

    def advance(self, tokens: Tensor) -> Tensor:
        scores = self.scorer.advance(tokens)
        self.written = torch.cat([self.written, tokens], dim=1)
        self.missing = self.missing - (self.drafts == tokens[:, -1:]).long()
        missing_weights = self.weights[self.drafts] * (self.missing > 0)

        with_bonus = scores.gather(1, self.drafts) + MISSING_BONUS * missing_weights
        with_penalty = scores.gather(1, self.written) - REPEAT_PENALTY * self.weights[self.written]
        scores.scatter_(1, self.written, with_penalty)
        with_bonus.masked_fill_(self.missing <= 0, -torch.inf)
        scores.scatter_reduce_(1, self.drafts, with_bonus, "amax")
        # Some words will never fit. The penalty must fade, or the output would ramble on.
        room = (LONGEST - self.written.size(1) / self.expected) / FADING
        end_penalty = (END_PENALTY * missing_weights.sum(1)).clamp(max=MAX_END_PENALTY)
        scores[:, self.end] -= end_penalty * room.clamp(0, 1)
        return scores.log_softmax(1)

    def select(self, rows: Tensor, inputs: Tensor) -> None:
        self.drafts = self.drafts[rows]
        self.expected = self.expected[rows]
        self.missing = self.missing[rows]
        self.written = self.written[rows]
        self.scorer.select(rows, inputs)
