"""What must hold for every task. A new task adds one function to CASES."""

import json
import shutil
from collections import namedtuple

import numpy as np
import pytest
import torch
from samples import (
    TINY,
    bar_pictures,
    grammar_pairs,
    interrupt_at,
    log_of,
    readings,
    tagged_sentences,
    write_pairs,
    write_questions,
    write_tagged,
)

import toushi
from toushi.tasks import BUILT_IN

Case = namedtuple("Case", "train test inputs settings")


def translate(folder):
    pairs = grammar_pairs()
    files = write_pairs(folder / "a.tsv", pairs[50:800]), write_pairs(folder / "b.tsv", pairs[:50])
    return Case(
        *files, ["猫", "我有一只猫。", "他们明天会在北京喝咖啡。" * 4], {"batch_tokens": 512}
    )


def lm(folder):
    pairs = grammar_pairs()
    files = write_pairs(folder / "a.txt", pairs[50:800]), write_pairs(folder / "b.txt", pairs[:50])
    return Case(
        *files, ["我", "我有一只猫。\tI have ", "鱻" * 99], {"max_length": 32, "batch_tokens": 256}
    )


def tag(folder):
    train = write_tagged(folder / "a.txt", tagged_sentences(300, seed=0))
    test = write_tagged(folder / "b.txt", tagged_sentences(50, seed=1))
    return Case(train, test, ["may", "we may go", "meet may in Paris " * 20], {})


def forecast(folder):
    paths = [folder / f"{name}.csv" for name in "abc"]
    for seed, (path, rows) in enumerate(zip(paths, (900, 200, 60), strict=True)):
        readings(rows, seed).to_csv(path, index=False)
    return Case(*paths[:2], [str(path) for path in paths], {"context": 48, "horizon": 12})


def image(folder):
    bar_pictures(folder / "a", 200, seed=0)
    inputs = [str(path) for path, _, _ in bar_pictures(folder / "b", 40, seed=1)[:3]]
    return Case(folder / "a", folder / "b", inputs, {})


def image_text(folder):
    train = write_questions(folder / "a.tsv", bar_pictures(folder / "a", 150, seed=0))
    test = write_questions(folder / "b.tsv", drawn := bar_pictures(folder / "b", 30, seed=1))
    questions = ["什么颜色？", "how does it rest?", "鱻 unknown " * 99]
    inputs = [f"{path}\t{q}" for (path, _, _), q in zip(drawn, questions, strict=False)]
    return Case(train, test, inputs, {})


CASES = dict(zip(BUILT_IN, [translate, lm, tag, forecast, image, image_text], strict=True))


@pytest.fixture(scope="module", params=BUILT_IN)
def trained(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    case = CASES[request.param](folder)
    run = toushi.train(
        request.param, case.train, out=folder / "run", steps=200, **TINY | case.settings
    )
    return run, case


def test_it_beats_its_baseline(trained, cli):
    run, case = trained
    result = json.loads(cli("evaluate", run.path, case.test, "--json").out)
    assert result == run.evaluate(case.test)
    metric, ours = next(iter(result["metrics"].items()))
    baseline = next(iter(result["baselines"].values()))[metric]
    assert ours < baseline if run._task.lower_is_better else ours > baseline
    assert metric in cli("evaluate", run.path, case.test).out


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
    "extra", [{"precision": "bf16"}, {"preset": "paper", "positions": "learned"}]
)
def test_it_trains_with_other_settings(trained, tmp_path, extra):
    run, case = trained
    toushi.train(run.task, case.train, out=tmp_path, steps=2, **TINY | case.settings | extra)
    assert log_of(tmp_path)[-1]["valid_loss"] > 0


def test_an_empty_file_is_refused(trained, tmp_path):
    run, case = trained
    (empty := tmp_path / case.train.name).touch()
    with pytest.raises(toushi.InputError, match="empty"):
        toushi.train(run.task, empty, out=tmp_path / "run")


def test_another_tasks_flag_is_refused(trained):
    run, case = trained
    foreign = "beam" if "beam" not in run._task.accepts else "top_k"
    with pytest.raises(toushi.InputError, match="does not apply"):
        run.predict(case.inputs, **{foreign: 2})
