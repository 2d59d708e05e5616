import torch

from toushi.decoding.coverage import Coverage
from toushi.decoding.search import beam_search, greedy_search

PAD, START, END = 0, 2, 3


class Fixed:
    """Gives the same scores at every step."""

    def __init__(self, logits):
        self.logits = torch.tensor(logits)

    def advance(self, tokens):
        return self.logits.log_softmax(0).repeat(len(tokens), 1)

    def select(self, rows, inputs):
        pass


LOGITS = [-20.0, -20.0, -20.0, 0.0, -0.3, -0.6, -0.2]
WEIGHTS = torch.tensor([0.0, 0, 0, 0, 1, 1, 1])


def test_each_token_of_the_draft_comes_out_as_often_as_the_draft_has_it():
    drafts = torch.tensor([[4, 5, 4], [5, PAD, PAD], [PAD, PAD, PAD]])
    start = torch.full((3, 1), START)
    scorer = Coverage(Fixed(LOGITS), drafts, WEIGHTS, torch.tensor([4, 2, 1]), END)
    found = greedy_search(scorer, start, torch.full((3,), 9), END)
    assert [sorted(one.tokens) for one in found] == [[4, 4, 5], [5], []]


def test_each_beam_has_its_own_count_and_scores_stay_probabilities():
    scorer = Coverage(Fixed(LOGITS), torch.tensor([[4, 5]]), 3 * WEIGHTS, torch.tensor([3]), END)
    (found,) = beam_search(scorer, torch.tensor([[START]]), torch.tensor([9]), END, 3, n_best=2)
    assert {(one.tokens.count(4), one.tokens.count(5)) for one in found[:2]} == {(1, 1)}
    assert all(log_prob <= 0 for one in found for log_prob in one.log_probs)


def test_a_token_that_the_model_refuses_does_not_keep_the_output_going():
    logits = [-20.0, -20.0, -20.0, 0.0, -50.0, -0.6, -0.2]
    weights = torch.tensor([0.0, 0, 0, 0, 5, 0, 0])
    scorer = Coverage(Fixed(logits), torch.tensor([[4, 4]]), weights, torch.tensor([5]), END)
    (found,) = greedy_search(scorer, torch.tensor([[START]]), torch.tensor([50]), END)
    assert found.ended and 3 < len(found.tokens) < 8
