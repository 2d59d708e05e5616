"""The translator's part of the rule in docs/training.md, worked out by arithmetic."""

import math

import numpy as np
import pytest
import torch
from samples import TINY, grammar_pairs, write_pairs

import toushi
from toushi.tasks import settings_for
from toushi.tasks.sizing import Budget
from toushi.tasks.translate.fitting.recipe import plan_training
from toushi.tasks.translate.model import repeat_for_rdrop, translation_loss

# At width 64 and 2 + 2 layers, a token meets 196,608 weights in the layers and 6,400 in the output.
FLOPS_PER_PASS = 6 * 203_008 * 400_000
SHAPE = {"d_model": 64, "encoder_layers": 2, "decoder_layers": 2, "d_ff": 192}


def plan(budget, **settings):
    data = toushi.Examples(np.full((20_000, 2), 20), None)
    return plan_training(data, budget, settings_for("translate", "train", SHAPE | settings), 100)


@pytest.mark.parametrize("settings", [{}, {"batch_tokens": 1000, "lr": 0.01}])
def test_weights_forget_within_a_pass_or_two(settings):
    recipe = plan(Budget(epochs=9), **settings)[1]
    rate, batch = settings.get("lr", recipe.lr), settings.get("batch_tokens", recipe.batch_tokens)
    passes = 1 / (rate * recipe.weight_decay) * batch / 400_000
    assert passes == pytest.approx(math.sqrt(9) / 2.2, rel=0.03)


@pytest.mark.parametrize("settings", [{"init": "run"}, {"optimizer": "adamw"}, {"norm": "post"}])
def test_other_ways_to_train_keep_the_usual_recipe(settings):
    recipe = plan(Budget(flops=100 * FLOPS_PER_PASS), **settings)[1]
    assert (recipe.weight_decay, recipe.embedding_rate, recipe.consistency) == (0.1, 1, 0)


@pytest.mark.parametrize(
    ("passes", "settings", "twice", "expected"),
    [(30, {}, False, 30), (50, {}, True, 25), (50, {"consistency": 0}, False, 50)],
)
def test_spare_minutes_go_to_running_each_batch_twice(passes, settings, twice, expected):
    recipe = plan(Budget(flops=passes * FLOPS_PER_PASS), **settings)[1]
    assert (bool(recipe.consistency), recipe.expected_epochs) == (twice, pytest.approx(expected))


def test_an_order_of_epochs_is_not_made_slower():
    assert not plan(Budget(epochs=100))[1].consistency


def test_without_dropout_the_two_runs_agree_and_consistency_adds_nothing():
    model = toushi.nn.Transformer(9, 9, 16, 1, 2, 16, dropout=0.0)
    real = torch.tensor([0, 1, 2, 4, 5, 8])
    batch = *torch.randint(1, 9, (2, 3, 4)), real, torch.randint(9, (6,))
    once, twice = (
        translation_loss(model, batch, 0.1),
        translation_loss(model, repeat_for_rdrop(batch), 0.1, 5),
    )
    gradients = (
        torch.autograd.grad(x.total / x.terms, [*model.parameters()]) for x in (once, twice)
    )
    torch.testing.assert_close(*gradients)


@pytest.mark.parametrize(
    ("rewriting", "flags", "tied"),
    [(True, {}, True), (False, {}, False), (True, {"tie_embeddings": "target"}, False)],
)
def test_one_embedding_serves_where_much_is_copied(tmp_path, rewriting, flags, tied):
    pairs = [(zh, f"请问{zh}" if rewriting else en) for zh, en in grammar_pairs()[:100]]
    data = write_pairs(tmp_path / "pairs.tsv", pairs)
    model = toushi.train("translate", data, out=tmp_path / "run", steps=1, **TINY | flags).model
    assert (model.encoder.embedding.tokens.weight is model.output.weight) == tied
