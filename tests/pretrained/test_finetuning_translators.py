"""Fine-tuning a pretrained translator: its baseline, and the recipe that it chooses."""

import json

import pytest
import torch
from pretrained.test_t5 import PREFIX, saved
from samples import grammar_pairs, write_pairs

import toushi
from toushi.models.outputs import Scores
from toushi.training.evaluation import Evaluator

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


def test_a_lower_final_score_puts_the_weights_back_until_a_later_step_wins(
    start, tune, monkeypatch
):
    monkeypatch.setattr(Evaluator, "final_scores", lambda *_: Scores(2, {"bleu": -1.0}))
    run = tune()
    assert is_untouched(run, start)
    assert read_json(run, "summary.json")["kept_start"]
    monkeypatch.undo()
    assert not is_untouched(toushi.resume(run.path, steps=3), start)
