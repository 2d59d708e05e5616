"""Hold a search to the start of an output, which may end in the middle of a word."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from toushi.decoding.scorer import Scorer

# For each state, the tokens that may come next, and how many states each leads ahead. A search
# starts in state 0, and is free once it has reached the state `len(prefix)`.
Prefix = list[dict[int, int]]

MAX_OPEN_BYTES = 12  # at the end of a prefix, which a search may cut into other tokens
# A search ranks outputs by their mean score, so it would ramble on to make up for a poor start.
MIN_FORCED_SCORE = -1.0
_FORBIDDEN_SCORE = -50.0  # of a token that the prefix needs, and another constraint forbids
_LOST = -1  # the state of a row that only fills the beam


class Spellings:
    """The bytes of each token. A token that stands for something else, as a slot does, has none."""

    def __init__(self, spellings: Sequence[bytes]) -> None:
        self.in_order = sorted((text, token) for token, text in enumerate(spellings) if text)

    def find_tokens(self, text: bytes, *, may_go_on: bool) -> list[int]:
        """Return the tokens that spell `text`, and with `may_go_on`, those that start with it."""
        limit = text + (b"\xff" if may_go_on else b"\0")  # UTF-8 has no byte 0xFF
        first, last = (bisect_left(self.in_order, (bound,)) for bound in (text, limit))
        return [token for _, token in self.in_order[first:last]]

    def spell_text(self, text: bytes) -> list[int]:
        """Return tokens for `text`, each as long as it can be, or none if it cannot be spelt."""
        for end in range(len(text), 0, -1):
            if first := self.find_tokens(text[:end], may_go_on=False)[-1:]:
                others = self.spell_text(text[end:])
                return first + others if others or end == len(text) else []
        return []


class Piece(NamedTuple):
    text: bytes  # empty if only its own token may write it
    tokens: list[int]


def build_prefix(pieces: Sequence[Piece], spellings: Spellings) -> Prefix:
    """Force the pieces, but allow any spelling of the last word, since it may not be whole.

    "tra" is cut into "t" and "ra", after which a model would never go on to write "train".
    """
    count = len(pieces)  # of those that are forced
    word = b""
    for place, (text, _) in reversed([*enumerate(pieces)]):
        if not text or word.startswith(b" ") or len(word) >= MAX_OPEN_BYTES:
            break
        word = text + word
        count = place

    # Each byte of the word has a state. One from which no token leads on must not be entered.
    steps: Prefix = [{} for _ in word]
    for start in reversed(range(len(word))):
        for end in range(start + 1, len(word) + 1):
            if end == len(word) or steps[end]:
                found = spellings.find_tokens(word[start:end], may_go_on=end == len(word))
                steps[start] |= dict.fromkeys(found, end - start)
    while steps and not steps[0]:  # the word has a character that cannot be written
        del steps[: len(pieces[count].text)]
        count += 1
    return [{token: 1} for piece in pieces[:count] for token in piece.tokens] + steps


class StartsWith:
    """Makes each output start as `prefix` allows."""

    def __init__(self, scorer: Scorer, prefix: Prefix) -> None:
        self.scorer = scorer
        self.prefix = prefix
        self.states: list[int] = []  # one for each row, once the search has begun

    def advance(self, tokens: Tensor) -> Tensor:
        scores = self.scorer.advance(tokens)
        written = tokens[:, -1].tolist()
        self.states = [*map(self._follow_token, self.states, written)] or [0] * len(written)
        rows = [row for row, state in enumerate(self.states) if self._is_bound(state)]
        for row in rows:
            allowed = torch.tensor([*self.prefix[self.states[row]]], device=scores.device)
            kept = scores[row, allowed].clamp(min=_FORBIDDEN_SCORE)
            scores[row] = -math.inf
            scores[row, allowed] = kept
        if rows and len(self.prefix) not in self.states:  # the same for all, to keep their order
            scores += max(MIN_FORCED_SCORE - float(scores[rows].max()), 0)
        return scores

    def select(self, rows: Tensor, inputs: Tensor) -> None:
        self.states = [self.states[row] for row in rows.tolist()]
        self.scorer.select(rows, inputs)

    def _follow_token(self, state: int, token: int) -> int:
        if not self._is_bound(state):
            return state
        return state + self.prefix[state][token] if token in self.prefix[state] else _LOST

    def _is_bound(self, state: int) -> bool:
        return 0 <= state < len(self.prefix)
