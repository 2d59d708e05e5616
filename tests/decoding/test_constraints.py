import math

import pytest
import torch
from bigrams import Bigrams

from toushi.decoding.constraints import ExactlyOnce, NotTooShort
from toushi.decoding.search import beam_search, greedy_search

END, SPECIAL = 0, torch.tensor([5, 6, 7])


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("beam", [1, 4])
def test_each_required_token_comes_once_whatever_the_model_likes(seed, beam):
    torch.manual_seed(seed)
    required, limits = torch.rand(20, 3) < 0.5, torch.randint(3, 9, (20,))
    scorer = ExactlyOnce(Bigrams(5 * torch.randn(8, 8)), SPECIAL, required, limits, END)
    start = torch.ones(20, 1, dtype=torch.long)
    if beam == 1:
        found = [[best] for best in greedy_search(scorer, start, limits, END)]
    else:
        found = beam_search(scorer, start, limits, END, beam)
    for hypotheses, wanted in zip(found, required.tolist(), strict=True):
        assert hypotheses
        assert all([h.tokens.count(token) for token in (5, 6, 7)] == wanted for h in hypotheses)


def test_ending_early_costs_as_much_as_that_length_is_unlikely():
    scorer = NotTooShort(Bigrams(torch.zeros(8, 8)), torch.tensor([3.0]), 0.5, END)
    costs = [-math.log(8) - scorer.advance(torch.ones(1, 1).long())[0, END] for _ in range(4)]
    lengths = torch.distributions.Normal(math.log(3), 0.5)
    log_density = lengths.log_prob(torch.tensor([1.0, 2, 3, 3]).log())
    assert costs == pytest.approx((log_density[-1] - log_density).tolist(), abs=1e-5)
