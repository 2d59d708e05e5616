import errno
import math
import os
import time
from pathlib import Path

import pytest
import torch
from samples import TINY, interrupt_at, log_of, snapshot

import toushi
from toushi.runs.folder import RunFolder
from toushi.tasks.translate.task import Translate
from toushi.training.evaluation import Validation, record_validation
from toushi.training.hardware import Hardware
from toushi.training.job import TrainingState
from toushi.training.loop import Loop
from toushi.training.trainer import Trainer


@pytest.fixture
def train(pairs_file, tmp_path):
    def run(name="run", **settings):
        toushi.train("translate", pairs_file, out=tmp_path / name, **TINY | settings)
        return tmp_path / name

    return run


def weights(folder):
    return (folder / "model.safetensors").read_bytes()


def test_the_seed_decides_the_weights(train):
    first, again, other = (
        train(name, steps=5, seed=seed) for name, seed in zip("abc", (1, 1, 2), strict=True)
    )
    assert weights(first) == weights(again) != weights(other)


def test_training_leaves_the_callers_random_state_alone(train):
    before = torch.get_rng_state()
    train(steps=2)
    assert torch.equal(before, torch.get_rng_state())


@pytest.mark.slow
def test_loss_and_gradient_do_not_depend_on_how_a_step_is_cut_up(train, pairs_file):
    common = {"steps": 1, "dropout": 0.0, "valid": pairs_file}
    whole = log_of(train("whole", batch_size=200, **common))[0]
    parts = log_of(train("parts", batch_size=30, accumulate=7, **common))[0]
    for name in ("loss", "grad_norm", "valid_loss"):
        assert parts[name] == pytest.approx(whole[name], rel=1e-4)


@pytest.mark.slow
def test_epochs_are_whole_passes(train, pairs_file):
    last = log_of(train(epochs=3, batch_size=50, accumulate=5, valid=pairs_file))[-1]
    assert (last["step"], last["epoch"]) == (3, 3)  # 12 batches, as 5 + 5 + 2


def test_minutes_end_the_run_by_the_clock(train, monkeypatch):
    now, update = [0.0], Trainer.update
    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    monkeypatch.setattr(Trainer, "update", lambda *a: now.__setitem__(0, now[0] + 2) or update(*a))
    train(minutes=1)
    assert 50 < now[0] <= 60


def test_the_paper_preset_follows_the_papers_rate_from_step_one(train):
    folder = train(preset="paper", steps=10, encoder_layers=1, decoder_layers=1)
    for row in log_of(folder):
        assert row["lr"] == pytest.approx(48**-0.5 * row["step"] * 4000**-1.5)
    model = toushi.load(folder).model
    assert model.output.weight is model.encoder.embedding.tokens.weight


def test_the_best_weights_are_kept_and_nan_is_never_best(train, monkeypatch):
    losses, seen = iter([3.0, 2.0, math.nan, 2.5, 2.1]), []

    def mean_loss(self, batches):
        seen.append(self.result.output.weight.detach().clone())
        return next(losses)

    monkeypatch.setattr(Trainer, "mean_loss", mean_loss)
    folder = train(steps=100, patience=3, batch_size=32)
    assert log_of(folder)[-1]["step"] == 50
    assert torch.equal(toushi.load(folder, device="cpu").model.output.weight, seen[1])


def test_of_equal_scores_the_latest_is_the_best():
    state = TrainingState()
    for state.step, score in [(10, 100.0), (20, 100.0), (30, 99.0)]:
        record_validation(state, Validation(loss=1.0, score=score))
    assert state.best_step == 20


def test_divergence_is_exit_one_and_leaves_finite_weights(cli, pairs_file, tmp_path):
    result = cli(
        "train", "translate", pairs_file, "--out", tmp_path / "run", "--steps", 50, "--lr", 1e30
    )
    assert result.code == 1
    assert "--lr" in result.err
    assert all(p.isfinite().all() for p in toushi.load(tmp_path / "run").model.parameters())


@pytest.mark.slow
@pytest.mark.parametrize("precision", ["bf16", "fp16"])
def test_mixed_precision_follows_float32(train, precision):
    full, mixed = (
        log_of(train(p, steps=12, precision=p, dropout=0.0)) for p in ("fp32", precision)
    )
    assert mixed[-1]["valid_loss"] == pytest.approx(full[-1]["valid_loss"], rel=0.05)


@pytest.mark.parametrize("damaged", [False, True])
def test_a_resumed_run_equals_an_unbroken_one(train, tmp_path, monkeypatch, capsys, damaged):
    settings = {"steps": 20, "dropout": 0.2, "batch_size": 16, "save_every": 5, "average": 0.2}
    unbroken = train("unbroken", **settings)
    interrupt_at(monkeypatch, 7)
    with pytest.raises(KeyboardInterrupt):
        train("broken", **settings)
    broken = tmp_path / "broken"
    if damaged:
        newest = max(broken.glob("checkpoint/step-*"))
        os.truncate(newest, newest.stat().st_size // 2)
    toushi.resume(broken)
    assert f"Resuming after step {5 if damaged else 7}" in capsys.readouterr().err
    assert weights(broken) == weights(unbroken)
    assert log_of(broken) == log_of(unbroken)


def test_a_full_disk_costs_no_checkpoint(train, tmp_path, monkeypatch):
    write = RunFolder.write_tensors

    def fail(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    def write_once(self, name, *content):
        write(self, name, *content)
        if name.startswith("checkpoint"):
            monkeypatch.setattr(os, "fsync", fail)

    monkeypatch.setattr(RunFolder, "write_tensors", write_once)
    with pytest.raises(toushi.TrainingError, match="No space left"):
        train(steps=8, save_every=3)
    monkeypatch.undo()
    assert weights(toushi.resume(tmp_path / "run").path) == weights(train("unbroken", steps=8))


def test_resume_says_when_it_cannot_or_need_not(cli, train, pairs_file, tmp_path, monkeypatch):
    assert "already finished" in cli("resume", train("finished", steps=2)).err
    interrupt_at(monkeypatch, 2)
    assert (
        cli("train", "translate", pairs_file, "--out", tmp_path / "run", "--steps", 9).code == 130
    )
    pairs_file.write_text("a\tb\n")
    result = cli("resume", tmp_path / "run")
    assert result.code == 2
    assert "pairs.tsv has changed" in result.err


def test_a_missing_valid_file_is_refused_before_any_data_is_read(train, monkeypatch):
    monkeypatch.setattr(Translate, "read", lambda *_, **__: pytest.fail("the data was read"))
    with pytest.raises(toushi.InputError, match=r"absent\.tsv: no such file"):
        train(steps=1, valid="absent.tsv")


@pytest.mark.slow
def test_a_larger_budget_extends_a_finished_run(cli, train):
    folder = train(steps=20)
    before = log_of(folder)
    assert "spent that budget" in cli("resume", folder, "--steps", 10).err
    assert "learning rate goes from" in cli("resume", folder, "--steps", 60).err
    after = log_of(folder)
    assert after[: len(before)] == before
    assert after[-1]["step"] == 60
    assert after[-1]["valid_loss"] < before[-1]["valid_loss"]


@pytest.mark.slow
@pytest.mark.parametrize("damage", [Path.unlink, lambda path: os.truncate(path, 99)])
@pytest.mark.parametrize("budget", [[], ["--steps", 50]])
def test_with_no_readable_checkpoint_resume_changes_nothing(cli, train, damage, budget):
    folder = train(steps=4, save_every=2)
    for path in folder.glob("checkpoint/step-*"):
        damage(path)
    for name in ["summary.json", "metrics.jsonl"] if budget else []:  # as after a power cut
        os.truncate(folder / name, 0)
    before, result = snapshot(folder), cli("resume", folder, *budget)
    assert (result.code, f"--init {folder}" in result.err, snapshot(folder)) == (2, True, before)


@pytest.mark.slow
def test_an_older_checkpoint_never_costs_the_best_weights(train, monkeypatch):
    monkeypatch.setattr(Loop, "is_save_due", lambda self, validating: self.state.step == 5)
    folder = train(steps=40, batch_size=32)
    best = weights(folder)
    max(folder.glob("checkpoint/step-*")).unlink()
    for _ in range(2):  # the first time cuts the log back too
        with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
            interrupt_at(patch, log_of(folder)[-1]["step"] % 40 + 12)
            toushi.resume(folder)
        assert weights(folder) == best


def test_a_failed_write_leaves_the_budget_as_it_was(cli, train, monkeypatch):
    folder, write = train(steps=4), RunFolder.write_tensors

    def full(self, name, *content):
        if name.startswith("checkpoint/step"):
            raise OSError(errno.ENOSPC, "No space left on device")
        write(self, name, *content)

    before = snapshot(folder)
    monkeypatch.setattr(RunFolder, "write_tensors", full)
    assert "No space left" in cli("resume", folder, "--steps", 8).err
    assert snapshot(folder) == before


def out_of_memory_above(monkeypatch, rows):
    loss = Translate.loss

    def limited(self, model, batch, smoothing):
        if torch.is_grad_enabled() and len(batch[0]) > rows:
            raise torch.OutOfMemoryError
        return loss(self, model, batch, smoothing)

    monkeypatch.setattr(Translate, "loss", limited)


def test_out_of_memory_cuts_the_batch_and_keeps_the_update(train, monkeypatch, capsys):
    settings = {"steps": 10, "batch_size": 32, "dropout": 0.0}
    whole = log_of(train("whole", **settings))
    out_of_memory_above(monkeypatch, 10)
    cut = log_of(train("cut", **settings))
    assert "4 parts" in capsys.readouterr().err
    assert cut[-1] == pytest.approx(whole[-1], rel=1e-3)


def test_when_one_example_does_not_fit_the_settings_are_named(train, monkeypatch):
    out_of_memory_above(monkeypatch, 0)
    with pytest.raises(toushi.TrainingError, match="--max-length, --d-model"):
        train(steps=2)


def test_a_model_larger_than_memory_is_refused_before_it_is_built(train, tmp_path):
    with pytest.raises(toushi.InputError, match=r"GB is free\. Lower --d-model.*layers\.$"):
        train(steps=1, d_model=16384, d_ff=65536, encoder_layers=256)
    assert not (tmp_path / "run").exists()


def test_a_smaller_batch_is_advised_if_the_weights_alone_fit(train, monkeypatch):
    monkeypatch.setattr(Hardware, "free_bytes", lambda self: 2_000_000)
    with pytest.raises(toushi.InputError, match=r"GB is free\. Lower --max-length or the batch"):
        train(steps=1, batch_tokens=100_000)
