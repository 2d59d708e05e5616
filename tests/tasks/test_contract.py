"""What must hold for every task. A new task adds one function to cases.py."""

import json
import shutil

import numpy as np
import pytest
import torch
from samples import LLAMA, TINY, interrupt_at, log_of

import toushi
from toushi.tasks import options_for


def test_it_beats_its_baseline(trained, cli):
    run, case = trained
    result = json.loads(cli("evaluate", run.path, case.test, "--json").out)
    assert result == run.evaluate(case.test)
    metric, ours = next(iter(result["metrics"].items()))
    baseline = next(iter(result["baselines"].values()))[metric]
    assert ours < baseline if run._task.lower_is_better else ours > baseline
    assert metric in cli("evaluate", run.path, case.test).out


@pytest.mark.slow
def test_a_copy_without_checkpoints_predicts_and_scores_the_same(trained, tmp_path, cli):
    run, case = trained
    copy = shutil.copytree(run.path, tmp_path / "copy", ignore=shutil.ignore_patterns("checkpoint"))
    lines = cli("predict", copy, *case.inputs, "--json").out.splitlines()
    assert [json.loads(line)["output"] for line in lines] == run.predict(case.inputs)
    assert toushi.load(copy).evaluate(case.test)["metrics"] == run.evaluate(case.test)["metrics"]


def test_batch_mates_change_no_prediction(trained):
    run, case = trained
    assert run.predict(case.inputs) == [run.predict([text])[0] for text in case.inputs]


@torch.no_grad()
def test_padding_and_batch_mates_change_no_loss(trained):
    run, case = trained
    task = run._task
    examples = task.examples(task.read([case.test], None), training=False)
    rows = np.arange(min(len(examples), 12))
    together = task.loss(run.model, examples.batch(rows, None), 0.1)
    alone = [task.loss(run.model, examples.batch(row[None], None), 0.1) for row in rows]
    assert together.terms == sum(loss.terms for loss in alone)
    assert together.total.item() == pytest.approx(
        sum(loss.total.item() for loss in alone), rel=1e-4
    )


@pytest.mark.slow
def test_it_resumes_exactly(trained, tmp_path, monkeypatch):
    run, case = trained
    settings = TINY | case.settings | {"steps": 20, "dropout": 0.2}
    whole = toushi.train(run.task, case.train, out=tmp_path / "whole", **settings)
    interrupt_at(monkeypatch, 7)
    with pytest.raises(KeyboardInterrupt):
        toushi.train(run.task, case.train, out=tmp_path / "broken", **settings)
    resumed = toushi.resume(tmp_path / "broken")
    assert log_of(resumed.path) == log_of(whole.path)
    torch.testing.assert_close(resumed.model.state_dict(), whole.model.state_dict(), atol=0, rtol=0)


@pytest.mark.parametrize(
    "extra", [LLAMA | {"precision": "bf16"}, {"preset": "paper", "positions": "learned"}]
)
@pytest.mark.slow
def test_it_learns_with_other_settings(trained, tmp_path, extra):
    run, case = trained
    settings = TINY | case.settings | extra | {"warmup_steps": 1, "dropout": 0.0, "average": 0.0}
    losses = {}
    for rate in (0.0, 0.001):
        toushi.train(run.task, case.train, out=tmp_path / str(rate), steps=4, lr=rate, **settings)
        losses[rate] = log_of(tmp_path / str(rate))[-1]["valid_loss"]
    if run.task_class.traits.starts_fitted:  # it is good already, so four steps may not help
        assert 0 < abs(losses[0.001] / losses[0.0] - 1) < 0.1
    else:
        assert losses[0.001] < losses[0.0]


def test_an_empty_file_is_refused(trained, tmp_path):
    run, case = trained
    (empty := tmp_path / case.train.name).touch()
    with pytest.raises(toushi.InputError, match="empty"):
        toushi.train(run.task, empty, out=tmp_path / "run")


def test_another_tasks_flag_is_refused(trained):
    run, case = trained
    own = [option.name for option in options_for(run.task, "predict")]
    foreign = "beam" if "beam" not in own else "top_k"
    with pytest.raises(toushi.InputError, match="does not apply"):
        run.predict(case.inputs, **{foreign: 2})


def test_a_healthy_run_has_no_findings(trained, cli):
    result = cli("doctor", trained[0].path, "--json")
    assert (result.code, json.loads(result.out)["findings"]) == (0, [])


@pytest.mark.slow
def test_fine_tuning_starts_where_the_other_run_ended(trained, tmp_path):
    run, case = trained
    settings = {"steps": 1, "lr": 0.0, "device": "cpu", "precision": "fp32"}
    tuned = toushi.train(run.task, case.train, out=tmp_path, init=run.path, **settings)
    assert tuned.predict(case.inputs) == run.predict(case.inputs)


def test_trace_names_every_attention(trained, cli):
    run, case = trained
    result = cli("trace", run.path, case.inputs[1])
    assert result.code == 0
    assert "layers.0.self_attention.weights" in result.out
