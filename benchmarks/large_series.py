"""Peak memory of training on a synthetic CSV of a million rows and seven columns."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from common import toushi

ROWS = 1_000_000

with tempfile.TemporaryDirectory() as scratch:
    cycle = np.sin(np.arange(ROWS) * 2 * np.pi / 24)[:, None]
    values = cycle + np.random.default_rng(0).normal(size=(ROWS, 7))
    times = pd.date_range("1910-01-01", periods=ROWS, freq="h", name="date")
    pd.DataFrame(values.round(3), times, list("abcdefg")).to_csv(data := Path(scratch, "large.csv"))
    sizes = ["--context", 336, "--horizon", 96, "--steps", 50]
    result = toushi("train", "forecast", data, *sizes, "--out", Path(scratch, "run"))
print(f"{ROWS:,} rows, 50 steps: {result.seconds:.0f} s, {result.peak_gb:.2f} GB")
