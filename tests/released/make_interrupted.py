"""Add runs that were stopped by Ctrl-C, and record how the same toushi finished them.

    PYTHONPATH=CHECKOUT/src python tests/released/make_interrupted.py

The runs are in the format of that checkout. Those that are there stay as they are, for ever.
"""

import json
import os
import shutil
import signal
import tempfile
from contextlib import suppress
from pathlib import Path
from unittest.mock import patch

import toushi
from toushi.training.loop import Loop

RELEASED = Path(__file__).resolve().parent
STOP, STEPS = 30, 40
COMMON = {"d_model": 8, "n_heads": 2, "d_ff": 8, "encoder_layers": 1, "dropout": 0.0}
COMMON |= {"steps": STEPS, "lr": 0.03, "precision": "fp32", "threads": 1}


def train_until_stopped(task, data, out, settings):
    take_step = Loop.step
    steps = iter(range(1, STEPS + 1))

    def step(loop):
        if next(steps) == STOP:
            signal.raise_signal(signal.SIGINT)
        return take_step(loop)

    with patch.object(Loop, "step", step), suppress(KeyboardInterrupt):
        toushi.train(task, f"data/{data}", out=out, **COMMON | settings)


def add_run(task, data, settings):
    name = getattr(task, "name", task)
    train_until_stopped(task, data, name, settings)
    config = Path(name, "config.json")
    config.write_text(config.read_text().replace(f"{Path.cwd()}/", ""))
    version = json.loads(config.read_bytes())["format_version"]
    target = RELEASED / "interrupted" / f"format-{version}" / name
    if target.exists():
        return
    for older in sorted(Path(name).glob("checkpoint/step-*"))[:-1]:
        older.unlink()
    shutil.copytree(name, target, ignore=shutil.ignore_patterns("lock", "report.html"))
    toushi.resume(name)
    expected = {
        "last_row": json.loads(Path(name, "metrics.jsonl").read_text().splitlines()[-1]),
        "metrics": json.loads(Path(name, "summary.json").read_bytes())["metrics"],
    }
    target.with_suffix(".json").write_text(json.dumps(expected, indent=1) + "\n")


with tempfile.TemporaryDirectory() as scratch:
    os.chdir(scratch)
    shutil.copytree(RELEASED / "format-3/data", "data")
    add_run("translate", "pairs.tsv", {"decoder_layers": 1, "vocab_size": 100})
    add_run("forecast", "readings.csv", {"context": 12, "horizon": 2})
    if not hasattr(toushi.Task, "flags"):  # the first release, for which these were written
        from own_tasks import Classify, Filters

        add_run(Classify, "reviews.tsv", {"vocab_size": 60})
        add_run(Filters, "reviews.tsv", {"vocab_size": 60})
    os.chdir(RELEASED)
