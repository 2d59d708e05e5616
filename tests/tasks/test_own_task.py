"""A user's task: given as a class, or installed under an entry point."""

import json
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
from samples import TINY, grammar_pairs, write_pairs

import toushi
from toushi.tasks.registry import DEFINED
from toushi.tasks.saved import from_files, to_files
from toushi.tasks.translate.task import Translate

ROOT = Path(__file__).parents[2]
PLUGIN = f"""
import runpy, toushi
class Pets(runpy.run_path({str(ROOT / "examples/sentence_classifier.py")!r})["Classify"]):
    name = "pets"
    flags = (
        toushi.Option("pieces", int, "How many pieces.", 4000, range=(400, 9000)),
        toushi.Option("shout", bool, "Answer in capitals.", False, command="predict"),
    )
    def predict(self, model, inputs, options):
        found = super().predict(model, inputs, options)
        shout = options.stated.get("shout")
        return [toushi.Prediction(p.output, p.text.upper() if shout else p.text) for p in found]

from toushi.tasks.translate.task import Translate
class Loud(Translate):
    flags = (*Translate.flags, toushi.Option("mark", str, "To add.", "!", command="predict"))
    def predict(self, model, inputs, options):
        mark = options.stated.get("mark", "!")
        return [toushi.Prediction(mark, mark) for _ in inputs]
"""


@pytest.fixture
def data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    labelled = [(zh, "pet" if "cat" in en else "other") for zh, en in grammar_pairs()[:60]]
    return write_pairs(Path("labelled.tsv"), [("text", "label"), *labelled])


@pytest.fixture
def installed(tmp_path, monkeypatch):
    (tmp_path / "pets.py").write_text(PLUGIN)
    (info := tmp_path / "pets-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: pets\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[toushi.tasks]\npets = pets:Pets\nloud = pets:Loud\n")
    monkeypatch.syspath_prepend(tmp_path)

    def forget():
        sys.modules.pop("pets", None)
        DEFINED[:] = [task for task in DEFINED if task.__module__ != "pets"]

    yield forget
    forget()


def test_an_installed_task_has_its_own_flags_on_the_command_line(cli, data, installed):
    shown = cli("train", "pets", "--help").out
    assert ("How many pieces." in shown, "--horizon" in shown) == (True, False)
    train = ["train", "pets", data, "--steps", 1, "--out", "run"]
    assert "--pieces must be from 400 to 9,000" in cli(*train, "--pieces", 3).err
    assert "does not apply to the task 'pets'" in cli(*train, "--horizon", 3).err
    assert cli(*train, "--pieces", 500).code == 0
    assert json.loads(Path("run/config.json").read_text())["settings"]["pieces"] == 500
    installed()
    assert cli("predict", "run", "猫", "--shout").out in ("PET\n", "OTHER\n")
    assert cli("predict", "--json", "run", "猫", "--shout").code == 0
    assert cli("resume", "run", "--steps", 2).code == 0
    assert "cannot be inspected" in cli("inspect", "run", "猫", "--output", "a.html").err


def test_the_commands_find_an_installed_subclass_of_a_built_in_task(cli, pairs_file, installed):
    run = pairs_file.with_name("run")
    assert (
        cli("train", "loud", pairs_file, "--steps", 1, "--preset", "tiny", "--out", run).code == 0
    )
    installed()
    assert cli("predict", run, "猫", "--mark", "?", "--beam", 2).out == "?\n"


def test_a_run_is_never_opened_by_another_class_than_made_it(pairs_file, tmp_path, cli):
    class Parrot(Translate):
        def predict(self, model, inputs, options):
            return [toushi.Prediction(answers[text], answers[text]) for text in inputs]

    answers, out = dict(grammar_pairs()), tmp_path / "run"
    run = toushi.train(Parrot, pairs_file, out=out, steps=1, **TINY)
    assert json.loads((out / "summary.json").read_bytes())["metrics"]["chrf"] == 100
    assert (
        run.predict("我有一只猫。") == toushi.load(out).predict("我有一只猫。") == ["I have a cat."]
    )

    DEFINED.remove(Parrot)  # as in another program
    for command in (["predict", out, "猫"], ["resume", out, "--steps", 2], ["doctor", out]):
        result = cli(*command)
        assert (result.code, "Parrot" in result.err) == (2, True)
    assert toushi.load(out, task=Parrot).predict("我有一只猫。") == ["I have a cat."]
    assert toushi.resume(out, task=Parrot, steps=2).predict("我有一只猫。") == ["I have a cat."]


def test_a_users_task_does_not_take_the_place_of_a_built_in_one(data, monkeypatch):
    class Mine(runpy.run_path(str(ROOT / "examples/sentence_classifier.py"))["Classify"]):
        name = "classify"

    toushi.train(Mine, data, out="mine", steps=1, pieces=500)
    assert toushi.load("mine").task_class is Mine
    assert toushi.train("classify", data, out="stock", steps=1).task_class is not Mine
    DEFINED.remove(Mine)


def test_saved_values_come_back_as_they_were():
    class Keeper:
        names: toushi.Saved[dict[int, str]]
        mean: toushi.Saved[float]

    before, after = Keeper(), Keeper()
    before.names, before.mean = {1: "猫"}, np.float32(0.5)
    from_files(after, to_files(before).__getitem__)
    assert vars(after) == {"names": {1: "猫"}, "mean": 0.5}


def example_task():
    return runpy.run_path(str(ROOT / "examples/sentence_classifier.py"))["Classify"]


def test_a_split_of_its_own_is_used_without_a_sample(data):
    class FirstSeven(example_task()):
        def split(self, rows):
            return list(rows)[7:], list(rows)[:7]

    toushi.train(FirstSeven, data, out="run", steps=1, pieces=400)
    assert json.loads(Path("run/summary.json").read_text("utf-8"))["count"] == 7


def test_half_an_ability_is_an_error(data):
    class OnlyNotes(example_task()):
        def baseline_notes(self, train):
            return len(train)

    class NoRows(example_task()):
        def split(self, rows):
            return rows, object()

    for task, missing in ((OnlyNotes, "`baselines`"), (NoRows, "`sample`")):
        with pytest.raises(toushi.InputError, match=missing):
            toushi.train(task, data, out="run", steps=1, pieces=400)
    assert not Path("run").exists()


def test_every_public_name_loads():
    assert [name for name in toushi.__all__ if not hasattr(toushi, name)] == []
