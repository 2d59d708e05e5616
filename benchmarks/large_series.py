"""Peak memory of training on synthetic CSVs: a million rows of seven columns, and 30,000 series."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from common import toushi


def wide(rows=1_000_000):
    cycle = np.sin(np.arange(rows) * 2 * np.pi / 24)[:, None]
    values = cycle + np.random.default_rng(0).normal(size=(rows, 7))
    times = pd.date_range("1910-01-01", periods=rows, freq="h", name="date")
    return pd.DataFrame(values.round(3), times, list("abcdefg")), [
        "--context",
        336,
        "--horizon",
        96,
    ]


def long(series=30_000, rows=100):
    generator, cycle = np.random.default_rng(0), 2 + np.sin(np.arange(rows) * 2 * np.pi / 7)
    values = generator.poisson(generator.lognormal(2, 2, (series, 1)) * cycle)
    names, times = [f"item {n}" for n in range(series)], pd.date_range("2024-01-01", periods=rows)
    index = pd.MultiIndex.from_product([names, times], names=["item", "date"])
    return pd.DataFrame({"sales": values.ravel()}, index), []


for make in (wide, long):
    with tempfile.TemporaryDirectory() as scratch:
        (table, flags), data, run = make(), Path(scratch, "large.csv"), Path(scratch, "run")
        table.to_csv(data)
        trained = toushi("train", "forecast", data, *flags, "--steps", 50, "--out", run)
        answered = toushi("predict", run, data)
    for name, result in {"50 steps": trained, "predict": answered}.items():
        print(f"{make.__name__}, {name}: {result.seconds:.0f} s, {result.peak_gb:.2f} GB")
