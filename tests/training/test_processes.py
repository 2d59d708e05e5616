"""Real processes, really killed."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import time

import psutil
import pytest
import torch
from forked import Command
from samples import TINY, grammar_pairs, log_of, write_pairs

import toushi

pytestmark = pytest.mark.slow
posix = pytest.mark.skipif(sys.platform == "win32", reason="Windows sends no SIGTERM or SIGHUP")
SETTINGS = TINY | {"threads": 1, "batch_size": 8}


def flags(**settings):
    return [f"--{name.replace('_', '-')}={value}" for name, value in settings.items()]


@pytest.fixture
def launch(tmp_path):
    started = []

    def command(*arguments, env=None, **settings):
        log = tmp_path / f"{len(started)}.log"
        started.append(Command([*map(str, arguments), *flags(**settings)], env or {}, log))
        return started[-1]

    yield command
    for one in started:
        one.process.kill()


def wait_for_step(command, folder, step):
    log = folder / "metrics.jsonl"
    while not (log.exists() and f'"step": {step},' in log.read_text()):
        assert command.process.is_alive(), command.said()
        time.sleep(0.002)


@pytest.mark.parametrize(
    ("stop", "step", "every"),
    [("kill", 1, 1000), ("kill", 20, 1), pytest.param("terminate", 10, 1000, marks=posix)],
)
def test_a_killed_run_resumes_to_the_same_end(
    launch, cli, once, pairs_file, tmp_path, stop, step, every
):
    settings, folder = SETTINGS | {"steps": 50, "dropout": 0.2}, tmp_path / "broken"
    process = launch("train", "translate", pairs_file, out=folder, save_every=every, **settings)
    wait_for_step(process, folder, step)
    (child := psutil.Process(process.process.pid)).suspend()
    assert "Another process is training" in cli("resume", folder).err
    if stop == "kill":
        child.kill()
        assert process.wait() not in (0, 130, None)
    else:
        child.terminate()
        child.resume()
        assert process.wait() == 130
    assert log_of(folder)[-1]["step"] < 50

    resumed = toushi.resume(folder)
    whole = once(
        "unbroken", lambda out: toushi.train("translate", pairs_file, out=out, **settings).path
    )
    for name in ("model.safetensors", "metrics.jsonl"):
        assert (resumed.path / name).read_bytes() == (whole / name).read_bytes()


@posix
def test_a_closed_terminal_saves(pairs_file, tmp_path):
    import pty

    folder, (window, terminal) = tmp_path / "run", pty.openpty()
    command = [sys.executable, "-m", "toushi", "train", "translate", pairs_file, "--out", folder]
    process = subprocess.Popen([*command, "--steps=9999", "--threads=1"], stderr=terminal)
    os.close(terminal)
    while b"loss" not in os.read(window, 4096):
        pass
    os.close(window)
    process.send_signal(signal.SIGHUP)
    assert process.wait(60) == 130
    assert int(max(folder.glob("checkpoint/step-*")).stem[5:]) >= log_of(folder)[-1]["step"]


@pytest.mark.skipif(sys.platform == "win32", reason="torchrun needs libuv, which this torch lacks")
def test_two_processes_equal_one_with_the_same_total_batch(tmp_path):
    """Three batches an epoch, so that one process has none at the end; five to validate."""
    data = write_pairs(tmp_path / "train.tsv", grammar_pairs()[:12])
    valid = write_pairs(tmp_path / "valid.tsv", grammar_pairs()[12:17])
    settings = SETTINGS | {"valid": valid, "batch_size": 4, "epochs": 3, "dropout": 0.0}
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    torchrun += ["--master-addr=127.0.0.1", f"--master-port={free_port()}", "-m", "toushi"]
    command = [*torchrun, "train", "translate", data, *flags(out=tmp_path / "two", **settings)]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120)
    assert (done.returncode, done.stderr.count("Saved ")) == (0, 1), done.stderr
    assert "FutureWarning" not in done.stderr
    one = toushi.train("translate", data, out=tmp_path / "one", accumulate=2, **settings)
    for ours, theirs in zip(log_of(one.path), log_of(tmp_path / "two"), strict=True):
        assert theirs == pytest.approx(ours, rel=1e-4)
    two = toushi.load(tmp_path / "two")
    torch.testing.assert_close(two.model.state_dict(), one.model.state_dict(), atol=1e-4, rtol=0)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def two_by_hand(launch, *arguments, **settings):
    """Without torchrun, which would itself stop the one that is left."""
    shared = {"WORLD_SIZE": "2", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free_port())}
    return [launch(*arguments, env=shared | {"RANK": rank}, **settings) for rank in "01"]


def test_two_processes_time_their_steps_and_agree_on_one_plan(launch, tmp_path):
    data = write_pairs(tmp_path / "train.tsv", grammar_pairs()[:16])
    settings = SETTINGS | {"minutes": 0.05, "out": tmp_path / "run"}
    both = two_by_hand(launch, "train", "translate", data, **settings)
    assert [process.wait() for process in both] == [0, 0], both[0].said()


def test_when_one_process_dies_the_other_ends_and_both_can_resume(launch, tmp_path):
    data, folder = write_pairs(tmp_path / "train.tsv", grammar_pairs()[:16]), tmp_path / "run"
    valid = write_pairs(
        tmp_path / "valid.tsv", [(s, "unlike any") for s, _ in grammar_pairs()[16:21]]
    )
    settings = SETTINGS | {"valid": valid, "steps": 240, "patience": 2, "keep_best": "loss"}
    first, second = two_by_hand(
        launch, "train", "translate", data, out=folder, save_every=5, **settings
    )
    wait_for_step(first, folder, 10)
    second.process.kill()
    assert "Another training process has stopped" in first.said()
    assert first.wait() == 1

    both = two_by_hand(launch, "resume", folder)
    assert "Stopping early" in both[0].said()
    assert [process.wait() for process in both] == [0, 0]


def test_two_processes_train_each_seed_together(launch, tmp_path):
    data = write_pairs(tmp_path / "train.tsv", grammar_pairs()[:16])
    settings = SETTINGS | {"steps": 2, "seeds": 2, "out": tmp_path / "runs"}
    both = two_by_hand(launch, "train", "translate", data, "--tensorboard", **settings)
    assert [process.wait() for process in both] == [0, 0], both[0].said()
    assert both[0].said().count("2 processes") == 2
    events = tmp_path.glob("runs/*/tensorboard/*")
    assert sorted(file.parents[1].name for file in events) == ["seed-1", "seed-2"]


def test_processes_that_find_different_checkpoints_stop(launch, pairs_file, tmp_path):
    settings = SETTINGS | {"steps": 4, "save_every": 2}
    ours = toushi.train("translate", pairs_file, out=tmp_path / "ours", **settings).path
    stale = shutil.copytree(ours, tmp_path / "stale")
    max(stale.glob("checkpoint/step-*")).unlink()
    shared = {"WORLD_SIZE": "2", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free_port())}
    both = [
        launch("resume", folder, env=shared | {"RANK": str(rank)}, steps=8)
        for rank, folder in enumerate([ours, stale])
    ]
    for process in both:
        assert "different checkpoints" in process.said()
        assert process.wait() == 2
