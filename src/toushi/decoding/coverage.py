"""Steer a search towards the words of a rough draft, so that each comes out once, and whole."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from toushi.decoding.scorer import Scorer

# Changes to the log-probability. All but the second are multiplied by the token's weight.
START_BONUS = 1.2  # for starting a word of the draft that the output still lacks
INNER_BONUS = 1.6  # for going on with such a word
REPEAT_PENALTY = 1.5  # for writing a token again, and more often than the draft has it
END_PENALTY = 2.0  # for ending, for each token that the output still lacks
MAX_END_PENALTY = 5.0
LONGEST = 1.2  # times the expected length: there the penalty for ending has faded
FADING = 0.3  # the share of the expected length over which it fades


class Drafts(NamedTuple):
    tokens: np.ndarray  # (rows, length)
    starts: np.ndarray  # (rows, length): True where a word starts
    weights: np.ndarray  # (vocabulary,): how much each token matters; 0 for the padding
    expected: np.ndarray  # (rows,): the length that each output should have


class Coverage:
    """Its own numbers are in NumPy, which is faster than torch for so few."""

    def __init__(self, scorer: Scorer, drafts: Drafts, strength: float, end: int) -> None:
        self.scorer = scorer
        self.strength = strength
        self.end = end
        self.tokens, self.starts, self.weights, self.expected = drafts
        is_same = self.tokens[:, :, None] == self.tokens[:, None, :]
        # A token's second place in the draft stays missing until the output has it twice.
        self.missing = np.tril(is_same).sum(2)  # (rows, length): above 0 while it is missing
        self.is_next = np.zeros_like(self.starts)  # the output has just written what comes before
        self.written = self.tokens[:, :0]

    def advance(self, tokens: Tensor) -> Tensor:
        scores = self.scorer.advance(tokens)
        self._record(tokens[:, -1:].cpu().numpy())
        changes = np.zeros(scores.shape, np.float32)
        every_row = np.arange(len(changes))[:, None]
        changes[every_row, self.written] = -REPEAT_PENALTY * self.weights[self.written]

        rows, places = np.nonzero(self.missing > 0)
        missing = self.tokens[rows, places]
        start_bonuses = START_BONUS * self.weights[missing]
        inner_bonuses = INNER_BONUS * self.is_next[rows, places]
        bonuses = np.where(self.starts[rows, places], start_bonuses, inner_bonuses)
        np.maximum.at(changes, (rows, missing), bonuses.astype(np.float32))

        lacking = np.bincount(rows, self.weights[missing], len(changes))
        # Some words will never fit. The penalty must fade, or the output would ramble on.
        room = np.clip((LONGEST - self.written.shape[1] / self.expected) / FADING, 0, 1)
        limit = MAX_END_PENALTY / max(self.strength, 1)  # or strong steering would write too much
        changes[:, self.end] = -room * np.minimum(END_PENALTY * lacking, limit)
        scores.add_(torch.from_numpy(changes).to(scores), alpha=self.strength)
        return scores.log_softmax(1)

    def select(self, rows: Tensor, inputs: Tensor) -> None:
        kept = rows.cpu().numpy()
        self.tokens = self.tokens[kept]
        self.starts = self.starts[kept]
        self.expected = self.expected[kept]
        self.missing = self.missing[kept]
        self.is_next = self.is_next[kept]
        self.written = self.written[kept]
        self.scorer.select(rows, inputs)

    def _record(self, last: np.ndarray) -> None:
        """`last` is (rows, 1): the token that each row has just written."""
        is_match = self.tokens == last
        follows_the_draft = is_match & (self.starts | self.is_next)
        self.is_next = np.zeros_like(self.is_next)
        self.is_next[:, 1:] = follows_the_draft[:, :-1]
        self.missing = self.missing - is_match
        self.written = np.concatenate([self.written, last], axis=1)
