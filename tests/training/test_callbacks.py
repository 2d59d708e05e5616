import logging
import sys
from types import SimpleNamespace

import pytest
from samples import TINY, log_of, reviews, write_pairs
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import toushi
from toushi import progress
from toushi.training.callbacks import TENSORBOARD_TAGS


@pytest.fixture
def train(tmp_path):
    data = write_pairs(tmp_path / "reviews.tsv", reviews(60, 0))

    def run(name="run", steps=20, **keywords):
        return toushi.train("classify", data, out=tmp_path / name, steps=steps, **TINY, **keywords)

    return run


def read_events(run):
    events = EventAccumulator(str(run / "tensorboard")).Reload()
    return {tag: {x.step: x.value for x in events.Scalars(tag)} for tag in events.Tags()["scalars"]}


def read_event_steps(run):
    return [
        x.step for x in EventAccumulator(str(run / "tensorboard")).Reload().Scalars("train/loss")
    ]


def test_a_callback_and_tensorboard_get_each_row_of_the_log(train):
    rows = []
    run = train(seed=7, tensorboard=True, callback=rows.append).path
    log = log_of(run)
    assert [{key: row[key] for key in logged} for row, logged in zip(rows, log, strict=True)] == log
    assert [(row["progress"], row["seed"]) for row in rows] == [(0.05, 7), (0.5, 7), (1, 7)]
    assert rows[0]["best_step"] == 0 < rows[-1]["best_step"]
    events = read_events(run)
    assert {"train/loss", "valid/loss"} <= events.keys()
    for key, tag in TENSORBOARD_TAGS.items():
        logged = {row["step"]: row[key] for row in log if key in row}
        assert events.get(tag, {}) == pytest.approx(logged)

    train(steps=1, overwrite=True)
    assert read_events(run) == {}


@pytest.mark.slow
def test_a_callbacks_error_arrives_unchanged_and_loses_no_step(train, tmp_path):
    def stop(row):
        if row["step"] == 10:
            raise ConnectionError("the dashboard is down")

    with pytest.raises(ConnectionError, match="dashboard"):
        train(callback=stop, tensorboard=True)
    run = tmp_path / "run"
    rows = []
    toushi.resume(run, callback=rows.append)
    assert [row["step"] for row in rows] == [20]
    assert log_of(run) == log_of(train("whole").path)

    # As if it had been killed after it wrote step 20's events, and before that checkpoint.
    max((run / "checkpoint").glob("step-*")).unlink()
    toushi.resume(run)
    assert read_event_steps(run) == [1, 10, 20]


def test_what_cannot_work_is_refused_before_training(train, tmp_path, monkeypatch):
    with pytest.raises(toushi.InputError, match="must be a function"):
        train(callback=[print])
    monkeypatch.setitem(sys.modules, "tensorboard", None)
    monkeypatch.delitem(sys.modules, "torch.utils.tensorboard", raising=False)
    with pytest.raises(toushi.InputError, match=r'(?s)needs tensorboard.*install "tensorboard>='):
        train(tensorboard=True)
    assert not (tmp_path / "run").exists()


@pytest.fixture
def notebook(monkeypatch):
    """Stands in for IPython under Jupyter, and gives the messages that a cell would get."""
    sent = []
    handle = SimpleNamespace(
        display=lambda data, raw: sent.append(("new", data["text/html"])),
        update=lambda data, raw: sent.append(("update", data["text/html"])),
    )
    shell = SimpleNamespace(kernel=object())
    ipython = SimpleNamespace(get_ipython=lambda: shell, DisplayHandle=lambda: handle)
    monkeypatch.setitem(sys.modules, "IPython", ipython)
    monkeypatch.setitem(sys.modules, "IPython.display", ipython)
    return sent


def test_a_notebook_gets_one_bar_that_moves(train, notebook, monkeypatch):
    monkeypatch.setattr(progress, "SECONDS_BETWEEN_REDRAWS", 0)
    train()
    assert [kind for kind, _ in notebook] == ["new"] + ["update"] * 4
    assert 'value="0.500"' in notebook[2][1]
    assert "step 10" in notebook[2][1]


def test_a_notebook_is_not_flooded_and_can_be_silenced(notebook, caplog, monkeypatch):
    monkeypatch.setattr(progress, "SECONDS_BETWEEN_REDRAWS", 3600)
    with caplog.at_level(logging.ERROR, "toushi"), progress.progress_bar() as bar:
        bar(0.5, "unseen")
    with progress.progress_bar() as bar:
        for number in range(1000):
            bar(number / 1000, f"<b>{number}")
    assert len(notebook) == 2
    assert "100%  &lt;b&gt;999" in notebook[-1][1]
