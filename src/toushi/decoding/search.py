"""Greedy search and beam search, over a batch of inputs at once.

Each input has its own length limit and stops on its own, so its output does not depend on its
batch mates. Finished inputs leave the batch.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

import torch
from torch import Tensor

from toushi.config.options import Settings
from toushi.data.tokenizers.bpe import Tokenizer
from toushi.decoding.scorer import NeverEmpty, Scorer
from toushi.errors import InputError

DEFAULT_BEAM = 4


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
    ) -> list[list[Hypothesis]]:
        """Return the outputs of each input, best first. None of them is blank."""
        end = vocabulary.tokenizer.end
        forbidden = torch.tensor(vocabulary.never_written, device=limits.device)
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
    inputs = torch.arange(len(start), device=start.device)  # which input each row answers
    written = start[:, :0]  # (rows, length)
    tokens = start
    sums = torch.zeros(len(start), 1, device=start.device)  # the total so far, after each token
    while len(inputs):
        scores, tokens = top_tokens(scorer.advance(tokens), 1)  # each (rows, 1)
        written = torch.cat([written, tokens], dim=1)
        sums = torch.cat([sums, sums[:, -1:] + scores], dim=1)
        done = (tokens[:, 0] == end) | (limits[inputs] <= written.size(1))
        if done.any():
            finished.update(_build_hypotheses(inputs[done], written[done], sums[done], end))
            rows = (~done).nonzero()[:, 0]
            inputs, written, sums, tokens = (x[rows] for x in (inputs, written, sums, tokens))
            scorer.select(rows, rows)
    return [finished[index] for index in range(len(start))]


def beam_search(
    scorer: Scorer, start: Tensor, limits: Tensor, end: int, beam: int, n_best: int = 1
) -> list[list[Hypothesis]]:
    """Follow the `beam` likeliest beginnings of each input. Return its outputs, best first.

    An input is done when `n_best` outputs score better than its best unfinished beginning would,
    were it to end next at no cost.
    """
    finished: list[list[Hypothesis]] = [[] for _ in start]
    inputs = torch.arange(len(start), device=start.device)  # those that are still searching
    written = start[:, :0]  # (rows, length); the rows of one input lie together
    totals = torch.zeros(len(start), 1, device=start.device)  # (inputs, rows per input)
    sums = totals  # each row's total after each of its tokens
    tokens = start
    while len(inputs):
        # Each row has one way to end, so among 2 × beam candidates at least `beam` go on.
        totals, parents, tokens = _find_best_candidates(scorer.advance(tokens), totals, 2 * beam)
        candidates = torch.cat([written[parents], tokens[..., None]], dim=2)
        length = candidates.size(2)

        at_limit = limits[inputs] <= length
        stops = ((tokens == end) | at_limit[:, None]) & totals.isfinite()
        stops[:, beam:] = False  # a candidate must have earned a place in the beam
        owners = inputs[stops.nonzero()[:, 0]]
        ended_sums = torch.cat([sums[parents[stops]], totals[stops][:, None]], dim=1)
        for index, hypothesis in _build_hypotheses(owners, candidates[stops], ended_sums, end):
            finished[index].append(hypothesis)

        totals = totals.masked_fill(tokens == end, -math.inf)
        totals, places = totals.topk(min(beam, totals.size(1)))
        leaders = zip(inputs.tolist(), (totals[:, 0] / (length + 1)).tolist(), strict=True)
        settled = [_is_settled(finished[index], leader, n_best) for index, leader in leaders]
        going = ~(at_limit | torch.tensor(settled, device=start.device))

        inputs = inputs[going]
        totals = totals[going]
        rows = parents.gather(1, places)[going].flatten()
        tokens = tokens.gather(1, places)[going].view(-1, 1)
        written = torch.cat([written[rows], tokens], dim=1)
        sums = torch.cat([sums[rows], totals.view(-1, 1)], dim=1)
        scorer.select(rows, going.nonzero()[:, 0])
    return [sorted(found, key=lambda h: h.score, reverse=True) for found in finished]


def top_tokens(scores: Tensor, count: int, block: int = 64) -> tuple[Tensor, Tensor]:
    """`scores.topk(count)` for (rows, vocabulary), several times as fast on a CPU.

    The best `count` tokens lie in the `count` blocks with the highest maxima, and a maximum is
    far cheaper than a ranking.
    """
    size = scores.size(1)
    if not scores.is_cpu or size < 2 * count * block:
        return scores.topk(min(count, size))
    whole = size // block * block
    blocks = scores[:, :whole].unflatten(1, (-1, block)).amax(2).topk(count).indices
    in_blocks = (blocks[..., None] * block + torch.arange(block)).flatten(1)
    tokens = torch.cat([in_blocks, torch.arange(whole, size).expand(len(scores), -1)], dim=1)
    best, places = scores.gather(1, tokens).topk(count)
    return best, tokens.gather(1, places)


def _find_best_candidates(
    scores: Tensor, totals: Tensor, count: int
) -> tuple[Tensor, Tensor, Tensor]:
    """Return the totals, rows and tokens of each input's best candidates, (inputs, count)."""
    inputs, rows_per_input = totals.shape
    scores, tokens = top_tokens(scores, count)
    extended = (totals.view(-1, 1) + scores).view(inputs, -1)
    best, places = extended.topk(min(count, extended.size(1)))
    first_rows = torch.arange(inputs, device=scores.device)[:, None] * rows_per_input
    rows = first_rows + places // scores.size(1)
    return best, rows, tokens.view(inputs, -1).gather(1, places)


def _is_settled(found: list[Hypothesis], leader: float, n_best: int) -> bool:
    return leader == -math.inf or sum(hypothesis.score >= leader for hypothesis in found) >= n_best


def _build_hypotheses(
    inputs: Tensor, written: Tensor, sums: Tensor, end: int
) -> list[tuple[int, Hypothesis]]:
    """Return each finished row as a hypothesis, with the index of its input."""
    found = []
    totals = sums[:, -1].tolist()
    rows = zip(inputs.tolist(), written.tolist(), totals, sums.diff().tolist(), strict=True)
    for index, ids, total, log_probs in rows:
        ended = ids[-1] == end
        tokens = ids[:-1] if ended else ids
        found.append((index, Hypothesis(tokens, total / len(ids), ended, log_probs)))
    return found
