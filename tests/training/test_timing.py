import time

import pytest
import torch
from cases import CASES
from samples import TINY, log_of

import toushi
from toushi.runs.folder import RunFolder
from toushi.training.hardware import Hardware
from toushi.training.trainer import Trainer


class Machine:
    """Its matrix products promise `flops`, and its clock moves only in training steps."""

    def __init__(self):
        self.flops = 1e12
        self.step_seconds = 0.3
        self.now = 0.0
        self.steps = 0


@pytest.fixture
def machine(monkeypatch):
    machine, update = Machine(), Trainer.update

    def slow_update(trainer, *arguments):
        machine.now += machine.step_seconds * (2 if trainer.recipe.consistency else 1)
        machine.steps += 1
        return update(trainer, *arguments)

    monkeypatch.setattr(time, "monotonic", lambda: machine.now)
    monkeypatch.setattr(Trainer, "update", slow_update)
    monkeypatch.setattr(Hardware, "training_flops", lambda _: machine.flops)
    return machine


@pytest.fixture
def plan(monkeypatch, tmp_path):
    """Makes a run's folder without training it, and returns its recipe."""

    def plan(task, data, name="run", **settings):
        with monkeypatch.context() as patch:
            patch.setattr("toushi.training.launch._train", lambda *_: None)
            toushi.train(task, data, out=tmp_path / name, **settings)
        with torch.random.fork_rng([]):  # opening builds a model
            return RunFolder(tmp_path / name).open()[0].recipe

    return plan


def test_a_slow_run_is_planned_for_the_epochs_that_it_gets_through(machine, pairs_file, tmp_path):
    toushi.train("translate", pairs_file, out=tmp_path / "run", minutes=0.4, batch_size=20, **TINY)
    recipe = RunFolder(tmp_path / "run").open()[0].recipe
    assert not recipe.consistency
    assert recipe.expected_epochs == pytest.approx(log_of(tmp_path / "run")[-1]["epoch"], rel=0.2)


def test_steps_that_are_faster_than_promised_get_more_epochs(machine, plan, pairs_file):
    machine.flops, machine.step_seconds = 2e8, 0.001
    recipe = plan("translate", pairs_file, minutes=1, **TINY)
    assert recipe.expected_epochs == recipe.most_epochs


@pytest.mark.slow
@pytest.mark.parametrize("task", CASES)
def test_every_task_plans_half_the_epochs_for_steps_twice_as_slow(machine, plan, task, tmp_path):
    case = CASES[task](tmp_path)
    settings = TINY | case.settings | {"minutes": 1, "batch_tokens": None, "batch_size": 4}
    machine.step_seconds = 0.2
    fast = plan(task, case.train, "fast", **settings)
    machine.step_seconds = 0.4
    slow = plan(task, case.train, "slow", **settings)
    assert slow.expected_epochs == pytest.approx(fast.expected_epochs / 2, rel=0.15)


def test_timing_changes_neither_the_first_weights_nor_the_random_state(
    machine, plan, pairs_file, tmp_path
):
    before = torch.get_rng_state()
    plan("translate", pairs_file, "counted", epochs=3, **TINY)
    assert machine.steps == 0
    plan("translate", pairs_file, "timed", minutes=1, **TINY)
    assert 0 < machine.now < 3
    assert torch.equal(before, torch.get_rng_state())
    counted, timed = (tmp_path / name / "model.safetensors" for name in ("counted", "timed"))
    assert counted.read_bytes() == timed.read_bytes()


@pytest.mark.parametrize("lora", [None, 2])
def test_fine_tuning_is_timed_unless_one_step_would_take_long(
    machine, plan, pairs_file, tmp_path, lora
):
    plan("translate", pairs_file, "base", steps=1, **TINY)
    settings = {"init": tmp_path / "base", "lora": lora, "minutes": 1, "batch_size": 4}
    assert plan("translate", pairs_file, "timed", **settings).expected_epochs < 5
    machine.flops, machine.steps = 1e6, 0
    plan("translate", pairs_file, "large", **settings)
    assert machine.steps == 0
