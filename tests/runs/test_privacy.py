"""Whoever is sent a run must not get the training data with it."""

import json
import random
import shutil

import pytest
from samples import TINY, write_pairs

import toushi

WORDS = ["red", "fox", "owl", "sea", "sky", "elm", "oak", "tea", "ink", "map", "sun", "bee"]
TEXT_TASKS = ["translate", "classify", "chat"]


def synthetic_rows(task, count, seed):
    generator = random.Random(seed)
    texts = [" ".join(generator.choices(WORDS, k=9)) for _ in range(count)]
    if task != "classify":
        return [(text, " ".join(reversed(text.upper().split()))) for text in texts]
    labels = ["fox" if "fox" in text else "none" for text in texts]
    labels[:8] = ["none" if label == "fox" else "fox" for label in labels[:8]]  # to be doubted
    return list(zip(texts, labels, strict=True))


def train(task, folder, **settings):
    data = write_pairs(folder / "train.tsv", synthetic_rows(task, 300, seed=0))
    return toushi.train(task, data, out=folder / "run", steps=2, **TINY | settings), data


@pytest.mark.parametrize("task", [*TEXT_TASKS, "lm"])
def test_a_run_holds_no_training_text(task, tmp_path):
    valid = write_pairs(tmp_path / "valid.tsv", synthetic_rows(task, 20, seed=1))
    run, _ = train(task, tmp_path, valid=valid)
    toushi.resume(run.path, steps=3)
    held = b"".join(file.read_bytes() for file in run.path.rglob("*") if file.is_file())
    texts = [text for row in synthetic_rows(task, 300, seed=0) for text in row if len(text) > 20]
    assert [text for text in texts if text.encode() in held] == []


@pytest.mark.slow
@pytest.mark.parametrize("task", TEXT_TASKS)
def test_a_baseline_reads_the_data_where_it_was(task, tmp_path, capsys):
    run, data = train(task, tmp_path)
    test = write_pairs(tmp_path / "test.tsv", synthetic_rows(task, 300, seed=0)[20:30])
    name, scores = next(iter(toushi.load(run.path).evaluate(test)["baselines"].items()))
    assert next(iter(scores.values())) > (0.8 if task == "classify" else 80)  # it has seen these

    for spoil in (lambda: data.write_bytes(data.read_bytes() + b"a\tfox\n"), data.unlink):
        spoil()
        capsys.readouterr()
        assert name not in toushi.load(run.path).evaluate(test)["baselines"]
        assert f"{data} has changed or gone" in capsys.readouterr().err


@pytest.mark.slow
def test_a_baseline_never_learns_from_what_was_held_out(tmp_path):
    run, data = train("translate", tmp_path)
    in_training = json.loads((run.path / "summary.json").read_bytes())["baselines"]
    assert in_training["nearest_source"]["chrf"] < 80
    assert 90 < run.evaluate(data)["baselines"]["nearest_source"]["chrf"] < 99.9


def test_a_baseline_that_keeps_no_text_outlives_the_data(tmp_path):
    run, data = train("lm", tmp_path)
    moved = shutil.move(data, tmp_path / "moved.txt")
    assert [*toushi.load(run.path).evaluate(moved)["baselines"]] == ["token_frequencies"]


def test_overwriting_an_older_run_removes_its_copy_of_the_data(tmp_path):
    run, _ = train("translate", tmp_path)
    (notes := run.path / "checkpoint/baseline.json").write_text('[["private", "text"]]')
    train("translate", tmp_path, overwrite=True)
    assert not notes.exists()
