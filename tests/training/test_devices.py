"""What GPUs and Macs do differently, staged on a CPU."""

import copy
import math
import warnings

import pytest
import torch
from samples import TINY, log_of
from torch.utils._python_dispatch import TorchDispatchMode

import toushi
from toushi.devices import choose_device
from toushi.kernels.attention import attention_kernels
from toushi.tasks.translate.task import Translate
from toushi.training.optimizers import Muon
from toushi.training.trainer import Trainer

MPS_IS_FULL = RuntimeError("MPS backend out of memory (MPS allocated: 9.01 GB)")


@pytest.fixture
def train(pairs_file, tmp_path):
    def run(name="run", **settings):
        return toushi.train("translate", pairs_file, out=tmp_path / name, **TINY | settings)

    return run


class NoFloat64(TorchDispatchMode):
    def __torch_dispatch__(self, operation, types, arguments=(), keywords=None):
        result = operation(*arguments, **keywords or {})
        assert getattr(result, "dtype", None) != torch.float64, operation
        return result


@pytest.mark.slow
def test_a_step_needs_neither_foreach_kernels_nor_float64(trained, tmp_path, monkeypatch):
    (run, case), update = trained, Trainer.update

    def as_on_a_mac(*arguments):
        with NoFloat64():
            return update(*arguments)

    for check in ("_has_foreach_support", "_device_has_foreach_support"):
        monkeypatch.setattr(f"torch.nn.utils.clip_grad.{check}", lambda *_: False)
    monkeypatch.setattr(Trainer, "update", as_on_a_mac)
    toushi.train(run.task, case.train, out=tmp_path, steps=2, **TINY | case.settings)
    assert log_of(tmp_path)[-1]["grad_norm"] > 0


def test_the_doctor_needs_no_foreach_kernels(monkeypatch):
    for check in ("_has_foreach_support", "_device_has_foreach_support"):
        monkeypatch.setattr(f"torch.nn.utils.clip_grad.{check}", lambda *_: False)
    model = toushi.nn.LanguageModel(20, 16, 1, 2, 32)
    assert toushi.diagnose(model, kind="causal", vocab_size=20)["findings"] == []


@pytest.mark.parametrize("name", ["output.weight", "encoder.layers.0.feed_forward.expand.weight"])
def test_an_overflow_in_float16_skips_the_whole_step(train, monkeypatch, name):
    """The first weight is Adam's and the second Muon's. An old card picks float16 unasked."""
    update, unchanged = Trainer.update, []

    def overflowing_once(self, batches, rate, step):
        before, scale = copy.deepcopy(self.model.state_dict()), self.scaler.get_scale()
        with self.model.get_parameter(name).register_hook(
            lambda g: g * math.inf if step == 1 else g
        ):
            result = update(self, batches, rate, step)
        same = all(torch.equal(x, before[key]) for key, x in self.model.state_dict().items())
        unchanged.append((same, self.scaler.get_scale() / scale))
        return result

    monkeypatch.setattr("toushi.training.hardware.fastest_dtype", lambda _: torch.float16)
    monkeypatch.setattr(Trainer, "update", overflowing_once)
    run = train(steps=3, precision="auto")
    assert unchanged == [(True, 0.5), (False, 1), (False, 1)]
    assert "exploding-gradients" not in str(run.diagnose())


def test_an_apple_gpu_that_runs_out_of_memory_cuts_the_batch(train, monkeypatch, capsys):
    loss = Translate.loss

    def limited(self, model, batch, smoothing):
        if torch.is_grad_enabled() and len(batch[0]) > 16:
            raise MPS_IS_FULL
        return loss(self, model, batch, smoothing)

    monkeypatch.setattr(Translate, "loss", limited)
    train(steps=2, batch_size=32)
    assert "2 parts" in capsys.readouterr().err


@pytest.mark.slow
@pytest.mark.parametrize("error", [torch.OutOfMemoryError(), MPS_IS_FULL])
def test_out_of_memory_in_an_optimizer_never_repeats_a_step(train, tmp_path, monkeypatch, error):
    calls, step = [], Muon.step

    def failing_once(self, workers):
        calls.append(self)
        if len(calls) == 4:
            raise error
        step(self, workers)

    whole = train("whole", steps=6, save_every=2)
    monkeypatch.setattr(Muon, "step", failing_once)
    with pytest.raises(toushi.TrainingError, match="Out of memory while updating"):
        train(steps=6, save_every=2)
    resumed = toushi.resume(tmp_path / "run")
    torch.testing.assert_close(resumed.model.state_dict(), whole.model.state_dict(), atol=0, rtol=0)


def test_a_card_that_cannot_be_used_gives_way_to_the_cpu(monkeypatch, capsys):
    def too_old(*sizes, device):
        warnings.warn("The NVIDIA driver on your system\nis too old", stacklevel=1)
        raise RuntimeError("CUDA error")

    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch, "ones", too_old)
    assert choose_device(None).type == "cpu"
    assert "driver on your system is too old" in capsys.readouterr().err
    with pytest.raises(toushi.InputError, match=r"too old\. Try --device cpu"):
        choose_device("cuda")


@pytest.mark.parametrize("command", ["demo --out new", "import some/model --out new", "resume run"])
def test_every_command_that_makes_a_model_takes_a_device(cli, train, monkeypatch, command):
    monkeypatch.chdir(train(steps=1).path.parent)
    assert "--device tpu is not available" in cli(*command.split(), "--device", "tpu").err


def test_a_run_from_a_gpu_resumes_on_a_cpu(cli, train):
    config = train(steps=2).path / "config.json"
    config.write_text(config.read_text().replace('"cpu"', '"cuda:7"'))
    result = cli("resume", config.parent, "--steps", 4, "--device", "cpu", "--threads", 2)
    assert (result.code, "on cpu, threads 2" in result.err) == (0, True)


def test_work_on_the_cpu_seeds_no_gpu(train, monkeypatch):
    seeded = []
    monkeypatch.setattr(torch.cuda, "manual_seed_all", seeded.append)
    run = train(steps=25, lr=1e-8)
    run.diagnose()
    toushi.diagnose(toushi.nn.LanguageModel(20, 16, 1, 2, 32), kind="causal", vocab_size=20)
    assert seeded == []


def test_attention_on_a_card_leaves_out_cudnn():
    with attention_kernels(type("OnACard", (), {"is_cuda": True})()):
        assert not torch.backends.cuda.cudnn_sdp_enabled()
        assert torch.backends.cuda.flash_sdp_enabled()
    assert torch.backends.cuda.cudnn_sdp_enabled()


def test_the_moving_average_takes_in_buffers(train, monkeypatch):
    build, loss = Translate.build_model, Translate.loss

    def with_buffers(self, architecture):
        model = build(self, architecture)
        model.register_buffer("level", torch.zeros(()))
        model.register_buffer("calls", torch.tensor(0))
        return model

    def counting(self, model, batch, smoothing):
        model.level += model.training
        model.calls += model.training
        return loss(self, model, batch, smoothing)

    monkeypatch.setattr(Translate, "build_model", with_buffers)
    monkeypatch.setattr(Translate, "loss", counting)
    model = train(steps=4, average=1.0).model
    assert (model.level.item(), model.calls.item()) == (2.5, 4)  # the mean of 1, 2, 3 and 4
