"""In this folder: echo HISTORY.csv | python example.py

The CSV must hold one series: regular, at least a context long, oldest first, with no empty cells.
Values are in its own units. Dates are written as in 2024-12-31, in the one column that task.json
names as `time_column`.
"""

import json
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd

setup = json.loads(Path("task.json").read_bytes())
table = pd.read_csv(input()).tail(setup["context"])
phases = np.zeros((1, len(setup["cycles"]), len(table)), np.int64)
before = 0
for row, (cycle, places) in enumerate(setup["cycles"].items()):
    times = table[setup["time_column"]]
    if cycle == "phase":  # the times are plain numbers
        place = (times / times.diff().median()).round()
    else:  # hour, weekday or month
        place = getattr(pd.to_datetime(times).dt, cycle)
    phases[0, row] = before + place % places
    before += places
history = table[setup["columns"]].to_numpy(np.float32)[None]
session = onnxruntime.InferenceSession("model.onnx")
(forecast,) = session.run(None, {"history": history, "phases": phases})
# (batch, horizon, targets, levels): level 0 is the forecast, and any others are the bands.
print(pd.DataFrame(forecast[0, ..., 0], columns=setup["columns"][: setup["targets"]]).to_csv())
