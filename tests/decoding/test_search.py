import itertools
import math

import pytest
import torch
from hypothesis import example, given
from hypothesis import strategies as st

from toushi.decoding.constraints import NeverEmpty
from toushi.decoding.scorer import DecoderScorer
from toushi.decoding.search import beam_search, greedy_search, top_tokens
from toushi.nn import Transformer

START, END = 2, 3
pytestmark = pytest.mark.usefixtures("no_gradients")


@pytest.fixture(scope="module")
def no_gradients():
    with torch.no_grad():
        yield


def random_model(seed, vocabulary=5):
    torch.manual_seed(seed)
    return Transformer(9, vocabulary, 16, 1, 2, 16).eval()


def search(method, model, src, limits, *beam):
    mask = model.encoder.mask_for(src)
    scorer = DecoderScorer(model, model.encoder(src, mask), mask)
    return method(scorer, torch.full((len(src), 1), START), torch.tensor(limits), END, *beam)


class Chain:
    """Next-token probabilities that depend on the last token alone."""

    def __init__(self, rows):
        self.table = torch.tensor(rows).log()

    def advance(self, tokens):
        return self.table[tokens[:, -1]]

    def select(self, rows, inputs):
        pass


@pytest.mark.parametrize("seed", range(6))
def test_a_wide_beam_equals_exhaustive_search(seed):
    model, src = random_model(seed), torch.tensor([[4, 5, 6]])
    scores = {}
    for length in (1, 2, 3):
        for ids in itertools.product(range(5), repeat=length):
            if END not in ids[:-1] and (ids[-1] == END or length == 3):
                probabilities = model(src, torch.tensor([[START, *ids[:-1]]]))[0].log_softmax(-1)
                scores[tuple(i for i in ids if i != END)] = (
                    probabilities[range(length), ids].mean().item()
                )
    found = search(beam_search, model, src, [3], 125, 125)[0]
    assert {tuple(h.tokens): h.score for h in found} == pytest.approx(scores, abs=1e-5)
    assert tuple(found[0].tokens) == max(scores, key=scores.get)


@pytest.mark.parametrize("seed", range(4))
def test_greedy_search_equals_a_plain_loop(seed):
    model, src = random_model(seed, 8), torch.randint(1, 9, (5, 4))
    for row, found in zip(src, search(greedy_search, model, src, [6] * 5), strict=True):
        ids = [START]
        while ids[-1] != END and len(ids) <= 6:
            ids.append(model(row[None], torch.tensor([ids]))[0, -1].argmax().item())
        assert found.tokens + [END] * found.ended == ids[1:]


@pytest.mark.parametrize("seed", range(6))
def test_batch_mates_change_nothing(seed):
    model, src = random_model(seed, 8), torch.randint(1, 9, (3, 40))
    src[1, 2:] = 0
    alone = search(beam_search, model, src[1:2, :2], [7], 4)[0]
    beside = search(beam_search, model, src, [30, 7, 3], 4)[1]
    assert [h.tokens for h in alone] == [h.tokens for h in beside]


def test_scores_are_per_token_so_ending_at_once_does_not_win():
    # Ending at once has probability 0.5; the output 0 1 has 0.405, but 0.74 a token.
    chain = Chain([[0, 0.9, 0, 0.1], [0.1, 0, 0, 0.9], [0.5, 0, 0, 0.5], [0, 0, 0, 1]])
    best = beam_search(chain, torch.tensor([[START]]), torch.tensor([9]), END, 2)[0][0]
    assert best.tokens == [0, 1]
    assert best.score == pytest.approx(math.log(0.405) / 3)


def test_a_model_that_likes_to_end_still_writes_something_visible():
    blank = torch.tensor([True, False, True, True])
    scorer = NeverEmpty(Chain([[0.09, 0.01, 0.1, 0.8]] * 4), torch.tensor([START]), blank, END)
    assert greedy_search(scorer, torch.tensor([[START]]), torch.tensor([9]), END)[0].tokens == [
        0,
        1,
    ]


@given(st.sampled_from([1, 3, 20]), st.integers(1, 4000), st.integers(1, 10))
@example(20, 3379, 8)  # enough for the blocks
def test_top_tokens_equals_topk(rows, vocabulary, count):
    scores = torch.stack([torch.randperm(vocabulary) for _ in range(rows)]).float()
    found = tuple(map(torch.from_numpy, top_tokens(scores, count)))
    torch.testing.assert_close(found, tuple(scores.topk(min(count, vocabulary))))
