"""Draw each next token at random, as a language model does when it writes."""

import math
from collections.abc import Iterator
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

    def tokens(
        self, scorer: Scorer, prompt: Tensor, first_choices: Tensor, choices: Tensor
    ) -> Iterator[int]:
        """Continue a (1, length) prompt without end. The choices are boolean, (vocabulary,)."""
        generator = torch.Generator().manual_seed(self.seed)
        new, forbidden, later_forbidden = prompt, ~first_choices, ~choices
        while True:
            scores = scorer.advance(new)[0].cpu().masked_fill(forbidden, -math.inf)
            if self.temperature == 0:
                token = scores.argmax()
            else:
                token = torch.multinomial(self.probabilities(scores), 1, generator=generator)
            yield int(token)
            new, forbidden = token.view(1, 1).to(prompt.device), later_forbidden
