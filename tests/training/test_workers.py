"""Threads that each take a part of the batch. The other tests run on one thread, and have none."""

import threading

import pytest
import torch
from samples import TINY, interrupt_at, log_of

import toushi
from toushi.data.batching import BatchOrder, split_rows
from toushi.devices import using_threads
from toushi.kernels.threads import start_workers
from toushi.training import contention
from toushi.training.trainer import Objective


@pytest.fixture
def threads_seen(monkeypatch):
    seen, forward = set(), Objective.forward
    monkeypatch.setattr("toushi.training.planning.MIN_TOKENS_PER_WORKER", 1)
    monkeypatch.setattr(
        Objective, "forward", lambda *a: seen.add(threading.current_thread()) or forward(*a)
    )
    return seen


@pytest.mark.parametrize(("threads", "most", "count"), [(1, 9, 1), (2, 0, 1), (6, 9, 3), (8, 9, 4)])
def test_workers_share_the_threads_equally_and_give_them_back(threads, most, count):
    with using_threads(threads):
        with start_workers(most) as pool:
            each = pool.map(lambda _: torch.get_num_threads(), range(9))
        assert (pool.count, each) == (count, [threads // count] * 9)
        assert torch.get_num_threads() == threads


def test_workers_keep_the_order_the_modes_and_the_errors():
    with using_threads(2), start_workers(2) as pool:
        with torch.no_grad():
            found = pool.map(lambda n: (n, torch.is_grad_enabled()), range(50))
        assert found == [(n, False) for n in range(50)]
        with pytest.raises(ZeroDivisionError):
            pool.map(lambda n: 1 / n, [1, 0])


@pytest.mark.slow
def test_workers_make_the_update_of_one_thread(trained, tmp_path, monkeypatch, threads_seen):
    run, case = trained

    def unaugmented(order, number, count):  # augmentation may depend on how a batch is cut
        return [order.examples.batch(rows, None) for rows in split_rows(order.rows(number), count)]

    monkeypatch.setattr(BatchOrder, "parts", unaugmented)
    settings = TINY | case.settings | {"steps": 1, "dropout": 0.0, "batch_tokens": None}
    settings |= {"batch_size": 16}
    alone = toushi.train(run.task, case.train, out=tmp_path / "alone", threads=1, **settings)
    assert threads_seen == {threading.main_thread()}
    shared = toushi.train(run.task, case.train, out=tmp_path / "shared", threads=2, **settings)
    assert len(threads_seen) > 1
    for name in ("loss", "grad_norm", "valid_loss"):
        assert log_of(shared.path)[0][name] == pytest.approx(log_of(alone.path)[0][name], rel=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize(
    "extra", [{"consistency": 1.0}, {"inner_dropout": True, "precision": "bf16"}]
)
def test_workers_resume_exactly(pairs_file, tmp_path, threads_seen, extra):
    settings = TINY | {"steps": 12, "dropout": 0.2, "threads": 2, "accumulate": 2} | extra
    whole = toushi.train("translate", pairs_file, out=tmp_path / "whole", **settings)
    interrupt_at(pytest.MonkeyPatch(), 5)  # one of its own, since it is undone
    with pytest.raises(KeyboardInterrupt):
        toushi.train("translate", pairs_file, out=tmp_path / "broken", **settings)
    resumed = toushi.resume(tmp_path / "broken")
    assert threading.main_thread() not in threads_seen
    torch.testing.assert_close(resumed.model.state_dict(), whole.model.state_dict(), atol=0, rtol=0)


def test_a_task_that_is_not_thread_safe_gets_none(pairs_file, tmp_path, monkeypatch, threads_seen):
    monkeypatch.setattr("toushi.tasks.translate.task.Translate.thread_safe", False)
    toushi.train("translate", pairs_file, out=tmp_path / "run", steps=1, threads=2, **TINY)
    assert threads_seen == {threading.main_thread()}


def test_workers_find_the_same_translations(translator, pairs_file, monkeypatch):
    sources = [line.split("\t")[0] for line in pairs_file.read_text("utf-8").splitlines()[:40]]
    alone = translator.predict(sources)
    monkeypatch.setattr("toushi.tasks.translate.inference.search.MIN_TOKENS_PER_WORKER", 1)
    monkeypatch.setattr("toushi.tasks.translate.inference.search.TOKENS_SEARCHED_AT_ONCE", 512)
    with using_threads(2):
        assert translator.predict(sources) == alone


@pytest.mark.parametrize(
    ("cores", "threads", "ours", "others", "said"),
    [
        (2, 2, 1.8, 0.1, ""),
        (2, 2, 1.1, 0.9, "only 55% of the CPU"),
        (2, 2, 0.1, 0.0, "only 5% of the CPU"),  # asleep, or held to a quota
        (16, 8, 3.0, 2.0, ""),  # there are idle cores: the model is just small
    ],
)
def test_a_run_says_once_that_it_lacks_the_cpu(
    monkeypatch, capsys, cores, threads, ours, others, said
):
    now = [0]
    monkeypatch.setattr("time.monotonic", lambda: now[0])
    monkeypatch.setattr("psutil.cpu_count", lambda: cores)
    monkeypatch.setattr(
        contention, "read_clocks", lambda: [now[0] * x for x in (1, ours, ours + others)]
    )
    watch = contention.ContentionWatch(threads, on_a_clock=True)
    for now[0] in range(40):
        watch.check()
    lines = capsys.readouterr().err.splitlines()
    assert [said in line for line in lines] == ([True] if said else [])
