"""A user's task: installed under an entry point, or written against the first release."""

import dataclasses
import json
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from samples import grammar_pairs, write_pairs

import toushi
from toushi.tasks import DEFINED
from toushi.tasks.saved import from_files, to_files
from toushi.training.optimizers import Muon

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
    (info / "entry_points.txt").write_text("[toushi.tasks]\npets = pets:Pets\n")
    monkeypatch.syspath_prepend(tmp_path)

    def forget():
        sys.modules.pop("pets", None)
        DEFINED.pop("pets", None)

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


def test_a_released_task_keeps_its_defaults_its_flags_and_its_optimizers(data, monkeypatch):
    released = runpy.run_path(str(ROOT / "tests/released/sentence_classifier.py"))["Classify"]

    class Older(released):
        name = "older"
        accepts = released.accepts | {"context", "beam"}

        def build_model(self, architecture):
            model = super().build_model(architecture)
            model.stem = torch.nn.Sequential(torch.nn.Conv2d(3, 5, 1), torch.nn.Conv2d(5, 7, 1))
            return model

        def evaluate(self, model, data, options):
            assert dataclasses.replace(self.settings, lr=0.5).given()["lr"] == 0.5
            return super().evaluate(model, data, dataclasses.replace(options, beam=1))

        def baselines(self, notes, data, options):  # and no `baseline_notes`
            accuracy = self.settings.context / 100 + (options.beam or 0)
            return super().baselines(notes, data, options) | {"fixed": {"accuracy": accuracy}}

    shapes, step = set(), Muon.step
    monkeypatch.setattr(
        Muon,
        "step",
        lambda m: shapes.update(g["params"][0].shape for g in m.param_groups) or step(m),
    )
    run = toushi.train(Older, data, out="run", steps=2, context=25)
    assert run.evaluate(data, beam=2)["baselines"] == {"fixed": {"accuracy": 2.25}}
    assert ((7, 5, 1, 1) in shapes, (5, 3, 1, 1) in shapes) == (True, False)
    assert toushi.train(Older, data, out="tuned", init="run", steps=1, context=25).predict(["猫"])


def test_a_users_task_keeps_a_name_that_toushi_has_too(data):
    class Mine(runpy.run_path(str(ROOT / "examples/sentence_classifier.py"))["Classify"]):
        name = "chat"

    toushi.train("chat", data, out="run", steps=1, pieces=500)
    assert toushi.load("run").predict(["猫"])[0] in ("pet", "other")


def test_saved_values_come_back_as_they_were():
    class Keeper:
        names: toushi.Saved[dict[int, str]]
        mean: toushi.Saved[float]

    before, after = Keeper(), Keeper()
    before.names, before.mean = {1: "猫"}, np.float32(0.5)
    from_files(after, to_files(before).__getitem__)
    assert vars(after) == {"names": {1: "猫"}, "mean": 0.5}
