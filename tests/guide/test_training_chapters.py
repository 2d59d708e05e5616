"""The code of chapters 9 to 12 computes what toushi, torch and sacrebleu do."""

import torch
from guide.pages import run_chapter
from torch.testing import assert_close

from toushi import nn
from toushi.tasks.translate.fitting.recipe import translation_loss

PAD, START, END = 0, 1, 2
SOURCE = torch.tensor([[3, 4, 3, 4], [4, 3, PAD, PAD]])
TARGET = torch.tensor([[START, 3, END, PAD, PAD], [START, 4, 4, 3, END]])


def make_model(seed=0):
    torch.manual_seed(seed)
    return nn.Transformer(5, 5, d_model=8, n_layers=2, n_heads=2, d_ff=8, dropout=0.0)


def test_the_loss_is_toushis_sum_over_its_count():
    model, answers = make_model(), TARGET[:, 1:].flatten()
    real = (answers != PAD).nonzero().flatten()
    total, count = translation_loss(model, (SOURCE, TARGET[:, :-1], real, answers[real]), 0.0)
    assert_close(run_chapter(9)["translation_loss"](model, SOURCE, TARGET), total / count)
