"""Draw each next token at random, as a language model does when it writes."""

import math
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from toushi.decoding.scorer import Scorer


@dataclass(frozen=True)
class Sampler:
    temperature: float = 0.8  # under 1, likely tokens get likelier; 0 always takes the likeliest
    top_k: int = 0  # draw from this many of the likeliest tokens; 0 is all
    top_p: float = 1.0  # draw from the fewest tokens that together have this probability
    seed: int = 1

    def probabilities(self, scores: Tensor) -> Tensor:
        """Log-probabilities, (vocabulary,) -> the probabilities that are drawn from."""
        ranked, tokens = scores.double().sort(descending=True, stable=True)
        ranked = (ranked - ranked[0]) / self.temperature
        if self.top_k:
            ranked[self.top_k :] = -math.inf
        probabilities = ranked.softmax(0)
        probabilities[1:][probabilities.cumsum(0)[:-1] >= self.top_p] = 0
        return torch.empty_like(ranked).scatter_(0, tokens, probabilities / probabilities.sum())

    def draw(self, scores: Tensor, generator: torch.Generator) -> int:
        if self.temperature == 0:
            return int(scores.argmax())
        return int(torch.multinomial(self.probabilities(scores), 1, generator=generator))

    def continue_prompt(
        self, scorer: Scorer, prompt: Tensor, first_choices: Tensor, choices: Tensor
    ) -> Iterator[int]:
        """Continue a (1, length) prompt without end. The choices are boolean, (vocabulary,)."""
        generator = torch.Generator().manual_seed(self.seed)
        new = prompt
        forbidden = ~first_choices
        while True:
            scores = scorer.advance(new)[0].cpu().masked_fill(forbidden, -math.inf)
            token = self.draw(scores, generator)
            yield token
            new = prompt.new_tensor([[token]])
            forbidden = ~choices

    def continue_prompts(
        self,
        scorer: Scorer,
        prompts: Sequence[Sequence[int]],
        limits: Sequence[int],  # each at least 1
        ends: Container[int],
        forbidden: Tensor,  # ids, on the model's device
    ) -> Iterator[tuple[int, int]]:
        """Continue several prompts, each to an end or its limit. Yield a row and its next token.

        All rows stand at one position, so none needs padding: while the short prompts are being
        continued, the long ones are still being read.
        """
        rows = list(range(len(prompts)))
        position = min(map(len, prompts))
        generators = [torch.Generator().manual_seed(self.seed) for _ in rows]
        new = [prompt[:position] for prompt in prompts]
        while rows:
            scores = scorer.advance(forbidden.new_tensor(new)).index_fill(1, forbidden, -math.inf)
            new = []
            kept = []
            for place, (row, row_scores) in enumerate(zip(rows, scores.cpu(), strict=True)):
                written = position - len(prompts[row])
                if written < 0:  # this row's prompt is still being read
                    token = prompts[row][position]
                else:
                    token = self.draw(row_scores, generators[row])
                    yield row, token
                    if token in ends or written + 1 == limits[row]:
                        continue
                new.append([token])
                kept.append(place)
            if len(kept) < len(rows):
                scorer.select(forbidden.new_tensor(kept), forbidden.new_tensor(kept))
            rows = [rows[place] for place in kept]
            position += 1
