"""Fine-tuning a pretrained translator: its baseline, and the recipe that it chooses."""

import json

import numpy as np
import pytest
import torch
from pretrained.test_t5 import PREFIX, saved
from samples import grammar_pairs, interrupt_at, write_pairs

import toushi
from toushi.data.batching import Examples
from toushi.models.architecture import Architecture
from toushi.models.outputs import Scores
from toushi.tasks import settings_for
from toushi.tasks.sizing import Budget
from toushi.tasks.translate.task import Translate
from toushi.training import pretrained_recipe
from toushi.training.evaluation import Evaluator
from toushi.training.pretrained_recipe import ModelSize, PretrainedPlanner

QUICK = {"device": "cpu", "precision": "fp32", "max_length": 40}


@pytest.fixture(scope="module")
def start(tmp_path_factory):
    folder = tmp_path_factory.mktemp("t5")
    saved(folder / "theirs")
    return toushi.import_model(folder / "theirs", out=folder / "run", prefix=PREFIX)


@pytest.fixture
def tune(start, tmp_path):
    pairs = [pair[::-1] for pair in grammar_pairs()[:18]]
    data = write_pairs(tmp_path / "a.tsv", pairs[2:])
    valid = write_pairs(tmp_path / "valid.tsv", pairs[:2])

    def train(**settings):
        settings = QUICK | {"valid": valid, "init": start.path, "steps": 2} | settings
        return toushi.train("translate", data, out=tmp_path / "run", **settings)

    return train


def read_json(run, name):
    return json.loads((run.path / name).read_bytes())


def is_untouched(run, start):
    theirs = start.model.state_dict()
    ours = run.model.state_dict()
    return all(torch.equal(ours[name][: len(x)], x) for name, x in theirs.items())


def test_a_better_step_is_kept_and_the_untouched_model_is_a_baseline(start, tune, tmp_path):
    run = tune()
    assert not is_untouched(run, start)
    assert not read_json(run, "summary.json")["kept_start"]
    untouched = start.evaluate(tmp_path / "valid.tsv")["metrics"]
    assert run.evaluate(tmp_path / "valid.tsv")["baselines"]["starting_model"] == untouched
    assert read_json(run, "summary.json")["baselines"]["starting_model"] == untouched


def test_steps_that_raise_the_loss_are_not_kept(start, tune, capsys):
    run = tune(lr=5.0, steps=1)
    assert is_untouched(run, start)
    assert "keeps the untouched weights" in "".join(capsys.readouterr())
    assert "Untouched, since" in (run.path / "report.html").read_text(encoding="utf-8")


@pytest.mark.slow
def test_a_lower_final_score_puts_the_weights_back_until_a_later_step_wins(
    start, tune, monkeypatch
):
    monkeypatch.setattr(Evaluator, "final_scores", lambda *_: Scores(2, {"bleu": -1.0}))
    run = tune()
    assert is_untouched(run, start)
    assert read_json(run, "summary.json")["kept_start"]
    monkeypatch.undo()
    assert not is_untouched(toushi.resume(run.path, steps=3), start)


def plan(free_gb, budget=None, **settings):
    """For the shape of NLLB-600M, with 100,000 tokens."""
    shape = Architecture(d_model=1024, n_heads=16, d_ff=4096, encoder_layers=12, decoder_layers=12)
    table = 100_000 * 1024
    total = shape.layer_weights(cross_attention=True) + table
    size = ModelSize(total, table, {"table": table}, new_rows={}, typical_weight=0.05)
    train = Examples(np.full((5000, 2), 25), None)
    chosen = settings_for(Translate, "train", settings | {"init": "start"})
    planner = PretrainedPlanner(chosen, shape, size, train, torch.float32, free_gb * 1e9)
    return planner.plan(budget or Budget(epochs=3))[1]


def test_less_memory_gives_smaller_batches_then_frozen_embeddings_then_lora():
    recipes = [plan(free_gb) for free_gb in (16, 8.1, 7, 5.5, 4)]
    assert [(x.frozen_weights, x.lora, x.accumulate) for x in recipes] == [
        (None, None, 1),
        (None, None, 2),
        (("table",), None, 2),
        (None, 8, 1),
        (None, 8, 8),
    ]
    assert len({x.batch_tokens * x.accumulate for x in recipes}) == 1
    with pytest.raises(toushi.InputError, match=r"about 3.8 GB .* Free 1.0 GB more"):
        plan(3)


def test_a_short_time_freezes_the_embeddings_and_scores_fewer_pairs():
    short, long = (plan(16, Budget(flops=flops)) for flops in (1e14, 1e16))
    assert (short.frozen_weights, long.frozen_weights) == (("table",), None)
    assert short.valid_examples == 40 < long.valid_examples


def test_the_users_flags_win():
    recipe = plan(16, lora=4, lr=0.5, batch_tokens=100)
    assert (recipe.lora, recipe.lr, recipe.batch_tokens, recipe.accumulate) == (4, 0.5, 100, 1)
    with pytest.raises(toushi.InputError, match="any batch that you gave"):
        plan(5, batch_tokens=8000)


@pytest.mark.slow
def test_a_resumed_run_keeps_the_lora_that_memory_forced(
    start, tune, tmp_path, monkeypatch, capsys
):
    estimate = PretrainedPlanner.estimate_bytes

    def only_lora_fits(planner, recipe):
        return estimate(planner, recipe) if recipe.lora else 1e18

    monkeypatch.setattr(PretrainedPlanner, "estimate_bytes", only_lora_fits)
    monkeypatch.setattr(pretrained_recipe, "MIN_SCORED_EXAMPLES", 1)
    interrupt_at(monkeypatch, 1)  # which also undoes those two
    with pytest.raises(KeyboardInterrupt):
        tune(batch_size=2)
    assert "about 25% of the training data. To read it all once, give --steps 8" in "".join(
        capsys.readouterr()
    )
    run = toushi.resume(tmp_path / "run")
    name = "encoder.layers.0.feed_forward.expand.weight"
    change = run.model.get_parameter(name) - start.model.get_parameter(name)
    assert 0 < torch.linalg.matrix_rank(change, atol=1e-5) <= 8
    assert read_json(run, "summary.json")["count"] == 1


@pytest.mark.slow
def test_of_frozen_embeddings_only_the_new_rows_learn_also_after_resuming(
    start, tmp_path, monkeypatch
):
    pairs = [(english, f"{chinese}鱻") for chinese, english in grammar_pairs()[:16]]
    data = write_pairs(tmp_path / "a.tsv", pairs)
    estimate = PretrainedPlanner.estimate_bytes

    def train(out):
        def only_frozen_fits(planner, recipe):
            return estimate(planner, recipe) if recipe.frozen_weights else 1e18

        monkeypatch.setattr(PretrainedPlanner, "estimate_bytes", only_frozen_fits)
        settings = QUICK | {"init": start.path, "steps": 60, "lr": 0.01}
        return toushi.train("translate", data, out=tmp_path / out, **settings)

    run = train("whole")
    assert run.predict([pairs[0][0]])[0].endswith("鱻")
    old = start.model.output.weight
    assert torch.equal(run.model.output.weight[: len(old)], old)
    interrupt_at(monkeypatch, 30)
    with pytest.raises(KeyboardInterrupt):
        train("halves")
    resumed = toushi.resume(tmp_path / "halves")
    torch.testing.assert_close(resumed.model.state_dict(), run.model.state_dict())
