from itertools import islice

import pytest
import torch

from toushi.decoding.sampling import Sampler
from toushi.decoding.scorer import DecoderScorer
from toushi.nn import LanguageModel


@pytest.mark.parametrize("temperature", [0, 1])
@torch.no_grad()
def test_prompts_continued_together_come_out_as_they_do_alone(temperature):
    model, sampler = LanguageModel(9, 16, 1, 2, 16).eval(), Sampler(temperature)
    prompts, limits = [[1], [2, 3, 4, 5], [6, 7], [8] * 9], [9, 1, 20, 5]
    choices = torch.arange(9) != 0
    found = [
        *sampler.continue_prompts(DecoderScorer(model), prompts, limits, {3}, torch.tensor([0]))
    ]
    for row, (prompt, limit) in enumerate(zip(prompts, limits, strict=True)):
        endless = sampler.continue_prompt(
            DecoderScorer(model), torch.tensor([prompt]), choices, choices
        )
        alone = [*islice(endless, limit)]
        alone = alone[: alone.index(3) + 1] if 3 in alone else alone
        assert [token for owner, token in found if owner == row] == alone
