"""Greedy search and beam search, over a batch of inputs at once.

Each input has its own length limit and stops on its own, so its output does not depend on its
batch mates. Finished inputs leave the batch.

The model's scores are tensors. The few numbers that a search keeps are NumPy arrays, since an
operation on those starts several times as fast.
"""

import math
from bisect import insort
from collections.abc import Callable, Container, Sequence
from typing import NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor

from toushi.config.options import Settings
from toushi.data.tokenizers.bpe import Tokenizer
from toushi.decoding.constraints import NeverEmpty
from toushi.decoding.scorer import Scorer
from toushi.errors import InputError

DEFAULT_BEAM = 4
_MIN_SCORES_FOR_BLOCKS = 2**15  # with fewer, the extra operations cost more than they save


class Hypothesis(NamedTuple):
    tokens: list[int]  # without the end token
    # Log-probability per token. The plain sum falls with every token, and so prefers outputs
    # that stop too soon.
    score: float
    ended: bool  # False if the length limit cut it off
    log_probs: Sequence[float] = ()  # of each token, and of the end


class Vocabulary(Protocol):
    """What a search must know of the tokens that it chooses from."""

    tokenizer: Tokenizer
    never_written: list[int]
    blank: Tensor  # (vocabulary,), True for each token that shows nothing


class Search(NamedTuple):
    """The user's choice of search. A beam of 1 is greedy search."""

    beam: int
    n_best: int | None = None

    @classmethod
    def from_options(cls, options: Settings) -> "Search":
        n_best = options.stated.get("n_best")  # `evaluate` has no such option
        beam = options.beam or max(DEFAULT_BEAM, n_best or 0)
        if (n_best or 0) > beam:
            raise InputError(
                "beam-under-n-best",
                "--n-best {n_best} needs a --beam at least as large.",
                n_best=n_best,
            )
        return cls(beam, n_best)

    def find_hypotheses(
        self,
        scorer: Scorer,
        vocabulary: Vocabulary,
        limits: Tensor,  # (inputs,): the most tokens of each output
        prompts: Tensor | None = None,  # (inputs, length), each ending with the start token
        constrain: Callable[[Scorer], Scorer] | None = None,
        allowed: Container[int] = (),  # tokens that the vocabulary never writes, but this may
    ) -> list[list[Hypothesis]]:
        """Return the outputs of each input, best first. None of them is blank."""
        end = vocabulary.tokenizer.end
        tokens = [token for token in vocabulary.never_written if token not in allowed]
        forbidden = torch.tensor(tokens, device=limits.device)
        scorer = NeverEmpty(scorer, forbidden, vocabulary.blank.to(limits.device), end)
        if constrain is not None:
            scorer = constrain(scorer)
        if prompts is None:
            prompts = torch.full_like(limits, vocabulary.tokenizer.start)[:, None]
        if self.beam == 1:
            return [[best] for best in greedy_search(scorer, prompts, limits, end)]
        return beam_search(scorer, prompts, limits, end, self.beam, self.n_best or 1)


def greedy_search(scorer: Scorer, start: Tensor, limits: Tensor, end: int) -> list[Hypothesis]:
    """Always take the likeliest token. `start` is (inputs, length) and `limits` is (inputs,)."""
    finished: dict[int, Hypothesis] = {}
    max_lengths = limits.numpy(force=True)
    inputs = np.arange(len(start))  # which input each row answers
    written = np.zeros((len(start), 0), np.int64)  # (rows, length)
    sums = np.zeros((len(start), 1), np.float32)  # the total so far, after each token
    new = start
    while len(inputs):
        scores, tokens = top_tokens(scorer.advance(new), 1)  # each (rows, 1)
        written = np.concatenate([written, tokens], axis=1)
        sums = np.concatenate([sums, sums[:, -1:] + scores], axis=1)
        done = (tokens[:, 0] == end) | (max_lengths[inputs] <= written.shape[1])
        if done.any():
            for row in done.nonzero()[0]:
                finished[inputs[row]] = _build_hypothesis(written[row], sums[row], end)
            rows = (~done).nonzero()[0]
            inputs, written, sums, tokens = (x[rows] for x in (inputs, written, sums, tokens))
            scorer.select(_to_tensor(rows, start), _to_tensor(rows, start))
        new = _to_tensor(tokens, start)
    return [finished[index] for index in range(len(start))]


def beam_search(
    scorer: Scorer, start: Tensor, limits: Tensor, end: int, beam: int, n_best: int = 1
) -> list[list[Hypothesis]]:
    """Follow the `beam` likeliest beginnings of each input. Return its outputs, best first.

    An input is done when `n_best` outputs score better than its best unfinished beginning would,
    were it to end next at no cost.
    """
    finished: list[list[Hypothesis]] = [[] for _ in range(len(start))]
    max_lengths = limits.numpy(force=True)
    inputs = np.arange(len(start))  # those that are still searching
    written = np.zeros((len(start), 0), np.int64)  # (rows, length); an input's rows lie together
    sums = np.zeros((len(start), 1), np.float32)  # each row's total so far, after each token
    score_to_beat = np.full(len(start), -math.inf)  # that of each input's `n_best`-th output
    new = start
    while len(inputs):
        scores = scorer.advance(new)
        # Each row has one way to end, so among 2 × beam candidates at least `beam` go on.
        totals, parents, tokens = _find_best_candidates(scores, sums[:, -1], len(inputs), 2 * beam)
        length = written.shape[1] + 1
        is_end = tokens == end
        at_limit = max_lengths[inputs] <= length

        stops = (is_end | at_limit[:, None]) & np.isfinite(totals)
        # A candidate must have earned a place in the beam.
        for place in zip(*stops[:, :beam].nonzero(), strict=True):
            index = inputs[place[0]]
            ids = np.append(written[parents[place]], tokens[place])
            own_sums = np.append(sums[parents[place]], totals[place])
            found = finished[index]
            insort(found, _build_hypothesis(ids, own_sums, end), key=lambda one: -one.score)
            if len(found) >= n_best:
                score_to_beat[index] = found[n_best - 1].score

        totals[is_end] = -math.inf
        ranks = (-totals).argsort(kind="stable")[:, :beam]
        can_improve = totals.max(1) / (length + 1) > score_to_beat[inputs]
        going = (can_improve & ~at_limit).nonzero()[0]
        if not len(going):
            break

        kept = going[:, None], ranks[going]
        inputs = inputs[going]
        rows = parents[kept].ravel()
        written = np.concatenate([written[rows], tokens[kept].reshape(-1, 1)], axis=1)
        sums = np.concatenate([sums[rows], totals[kept].reshape(-1, 1)], axis=1)
        new = _to_tensor(written[:, -1:], start)
        scorer.select(_to_tensor(rows, start), _to_tensor(going, start))
    return finished


def top_tokens(scores: Tensor, count: int, block: int = 128) -> tuple[np.ndarray, np.ndarray]:
    """`scores.topk(count)` for (rows, vocabulary), as arrays, and several times as fast on a CPU.

    The best `count` tokens lie in the `count` blocks with the highest maxima, and a maximum is
    far cheaper than a ranking.
    """
    rows, size = scores.shape
    if rows == 1 and scores.is_cpu:
        return _take_maxima(scores.float().numpy(force=True)[0].copy(), min(count, size))
    if not scores.is_cpu or size < 2 * count * block or rows * size < _MIN_SCORES_FOR_BLOCKS:
        best, tokens = scores.topk(min(count, size))
    else:
        whole = size // block * block
        blocks = scores[:, :whole].unflatten(1, (-1, block)).amax(2).topk(count).indices
        in_blocks = (blocks[..., None] * block + torch.arange(block)).flatten(1)
        tokens = torch.cat([in_blocks, torch.arange(whole, size).expand(rows, -1)], dim=1)
        best, places = scores.gather(1, tokens).topk(count)
        tokens = tokens.gather(1, places)
    return best.float().numpy(force=True), tokens.numpy(force=True)


def _take_maxima(scores: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """`top_tokens` for a single row, which it overwrites."""
    best = []
    tokens = []
    for _ in range(count):
        token = scores.argmax()
        tokens.append(token)
        best.append(scores[token])
        scores[token] = -math.inf
    return np.array([best]), np.array([tokens])


def _find_best_candidates(
    scores: Tensor, totals: np.ndarray, inputs: int, count: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the totals, rows and tokens of each input's best candidates, (inputs, count).

    It adds the `totals` of the rows to `scores` in place, to save a large copy.
    """
    extended = scores.float().add_(_to_tensor(totals[:, None], scores))
    best, places = top_tokens(extended.reshape(inputs, -1), count)
    rows, tokens = np.divmod(places, scores.size(1))
    first_rows = np.arange(0, len(totals), len(totals) // inputs)
    return best, first_rows[:, None] + rows, tokens


def _build_hypothesis(written: np.ndarray, sums: np.ndarray, end: int) -> Hypothesis:
    ids = written.tolist()
    ended = ids[-1] == end
    tokens = ids[:-1] if ended else ids
    with np.errstate(invalid="ignore"):  # if every token is forbidden, the sums are -inf
        log_probs = sums[1:] - sums[:-1]
    return Hypothesis(tokens, float(sums[-1]) / len(ids), ended, log_probs.tolist())


def _to_tensor(array: np.ndarray, like: Tensor) -> Tensor:
    tensor = torch.from_numpy(array)
    return tensor if like.is_cpu else tensor.to(like.device)
