import numpy as np
import torch

from toushi.decoding.coverage import Coverage, Drafts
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
WEIGHTS = [0, 0, 0, 0, 1, 1, 1]


def cover(tokens, expected, logits=LOGITS, weights=WEIGHTS, starts=None, strength=1):
    starts = np.ones(np.shape(tokens), bool) if starts is None else np.array(starts)
    drafts = Drafts(np.array(tokens), starts, np.float32(weights), np.array(expected))
    return Coverage(Fixed(logits), drafts, strength, END)


def search(scorer, rows=1):
    return greedy_search(scorer, torch.full((rows, 1), START), torch.full((rows,), 50), END)


def test_each_token_of_the_draft_comes_out_as_often_as_the_draft_has_it():
    found = search(cover([[4, 5, 4], [5, PAD, PAD], [PAD, PAD, PAD]], [4, 2, 1]), rows=3)
    assert [sorted(one.tokens) for one in found] == [[4, 4, 5], [5], []]


def test_the_pieces_of_a_word_stay_together_and_in_order():
    (found,) = search(cover([[5, 4, 6]], [4], starts=[[True, False, False]]))
    assert found.tokens == [5, 4, 6]  # alone, the model prefers 6, and then 4


def test_each_beam_has_its_own_count_and_scores_stay_probabilities():
    scorer = cover([[4, 5]], [3], strength=3)
    (found,) = beam_search(scorer, torch.tensor([[START]]), torch.tensor([9]), END, 3, n_best=2)
    assert {(one.tokens.count(4), one.tokens.count(5)) for one in found[:2]} == {(1, 1)}
    assert all(log_prob <= 0 for one in found for log_prob in one.log_probs)


def test_a_token_that_the_model_refuses_does_not_keep_the_output_going():
    logits = [-20.0, -20.0, -20.0, 0.0, -50.0, -0.6, -0.2]
    (found,) = search(cover([[4, 4]], [5], logits, weights=[0, 0, 0, 0, 5, 0, 0]))
    assert found.ended
    assert 3 < len(found.tokens) < 8
