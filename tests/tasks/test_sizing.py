"""The rule of docs/training.md, "How the defaults are chosen", worked out by arithmetic."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import toushi
from toushi.tasks import settings_for
from toushi.tasks.sizing import Budget, choose_batch_tokens, choose_dropout, size_to_fit

# 12 × width² weights a layer: 49,152, then 786,432, then 12,582,912.
LADDER = [
    toushi.Architecture(d_model=width, n_heads=2, d_ff=4 * width, encoder_layers=1)
    for width in (64, 256, 1024)
]


def plan(tokens, budget, **settings):
    data = toushi.Examples(np.full(tokens // 100, 100), None)
    chosen = settings_for("translate", "train", settings)
    return size_to_fit(LADDER, toushi.Architecture.layer_weights, data, budget, chosen)


@pytest.mark.parametrize(
    ("tokens", "epochs", "width"),
    [
        (241_500, 1, 64),  # 1,600 √R reaches 786,432 at R = 241,592
        (241_600, 1, 256),
        (15_700, 1000, 64),  # 50 D reaches it at D = 15,729
        (15_800, 1000, 256),
        (1_000_000, 62, 1024),
        (100, 1, 64),  # the smallest, even if it is too large
    ],
)
def test_the_largest_model_that_the_budget_trains_and_the_data_fills(tokens, epochs, width):
    assert plan(tokens, Budget(epochs=epochs))[0].d_model == width


def test_a_token_costs_six_operations_a_weight_and_minutes_end_at_sixty_passes():
    shape, recipe = plan(1_000_000, Budget(flops=6 * 786_432 * 2_000_000))
    assert (shape.d_model, recipe.expected_epochs) == (256, pytest.approx(2))
    assert plan(10_000, Budget(flops=1e18))[1].expected_epochs == 60


@pytest.mark.parametrize(("epochs", "rate"), [(0.1, 0), (3, 0), (6, 0.07), (24, 0.21), (999, 0.3)])
def test_dropout_grows_with_each_doubling_of_the_passes(epochs, rate):
    assert choose_dropout(epochs) == rate


@pytest.mark.parametrize(
    ("read", "data", "batch"),
    [(1024**2, 10**6, 1024), (1024**2, 4096, 256), (100, 10**6, 128), (1e12, 1e12, 32768)],
)
def test_a_batch_is_the_root_of_the_tokens_read(read, data, batch):
    assert choose_batch_tokens(read, data) == batch


def test_the_rate_falls_with_the_root_of_the_width_and_long_runs_average():
    short, long = (plan(100_000, Budget(epochs=epochs))[1] for epochs in (1, 26))
    assert (short.lr, short.average, short.keep_best) == (0.01, 0, "loss")
    assert (long.lr, long.average, long.keep_best) == (0.01 * math.sqrt(0.5), 0.05, "score")


@pytest.mark.parametrize("settings", [{}, {"accumulate": 4}, {"batch_tokens": 64}])
def test_steps_are_counted_in_the_batch_that_will_be_used(settings):
    _, recipe = plan(1_000_000, Budget(steps=100), **settings)
    step = settings.get("batch_tokens", recipe.batch_tokens) * settings.get("accumulate", 1)
    assert recipe.expected_epochs == pytest.approx(100 * step / 1_000_000)


def test_the_users_settings_win_and_the_other_sizes_follow():
    shape, _ = plan(100_000, Budget(epochs=30), d_model=96, dropout=0.01)
    assert (shape.d_model, shape.d_ff, shape.dropout) == (96, 384, 0.01)
    assert shape.d_model // shape.n_heads % 2 == 0


@given(st.integers(1, 10_000), st.floats(1e8, 1e17), st.floats(1, 100))
def test_more_time_never_gives_a_smaller_model(rows, flops, factor):
    less, more = (plan(100 * rows, Budget(flops=f))[0] for f in (flops, flops * factor))
    assert less.d_model <= more.d_model
