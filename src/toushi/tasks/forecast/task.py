"""Forecasting: from the last rows of some measurements, the next ones."""

import json
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import safetensors.torch
import torch
from torch import Tensor

from toushi.config.options import Settings
from toushi.config.recipe import Recipe
from toushi.console import shorten
from toushi.data.batching import Batch, Examples
from toushi.errors import InputError
from toushi.messages import counted, muted, say
from toushi.models.architecture import Architecture
from toushi.models.outputs import Loss, Metrics, Outcomes, Prediction, Scores, device_of
from toushi.paths import user_path
from toushi.tasks.base import Task
from toushi.tasks.exhibits import Example, ReportSections
from toushi.tasks.explanation import Explanation, Timeline, note_hidden
from toushi.tasks.forecast import FLAGS
from toushi.tasks.forecast.answers import (
    as_csv,
    forecast_notices,
    forecast_rows,
    stopped_columns,
    timeline,
)
from toushi.tasks.forecast.exporting import onnx_graph
from toushi.tasks.forecast.fitting import learning
from toushi.tasks.forecast.fitting.linear import fit_ridge, ridge, seasonal_naive
from toushi.tasks.forecast.model import Calibration, Forecaster
from toushi.tasks.forecast.reading.columns import column_named
from toushi.tasks.forecast.reading.reader import Layout, read_series
from toushi.tasks.forecast.scores import Forecast, error_outcomes, errors, worst_windows
from toushi.tasks.forecast.series import Series
from toushi.tasks.forecast.spec import ForecastSpec, choose_sizes, held_out, least_history
from toushi.tasks.forecast.windows import Part, Windows
from toushi.tasks.interchange import Graph
from toushi.tasks.saved import TASK_FILE
from toushi.tasks.sizing import Budget
from toushi.tasks.traits import Traits
from toushi.validation import convert, parse, require

Model = Forecaster

RIDGE_FILE = "ridge.safetensors"
VALIDATION_EXAMPLES = 4  # for each window that the loop asks for, however many columns there are
MAX_BORROWED_ROWS = 20_000  # more than any context, and enough for MASE's scale
WORST_SERIES = 6


class Forecasting(Task[Series]):
    name = "forecast"
    unit = "window"
    flags = FLAGS
    thread_safe = True
    lower_is_better = True
    traits = Traits(
        starts_fitted=True,
        keeps_baseline_notes=True,  # the weights of a regression
        scored_in_training=2000,
        upload=".csv",
        output_format="CSV",
    )

    spec: ForecastSpec
    sizes: tuple[int, int, int]  # context, horizon, period
    frequency: str | None = None
    ridge: Tensor | None = None

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        series = [] if settings.series == "none" else _names(settings.series)
        times = settings.time_column, settings.time_format
        self.layout = Layout(None, *times, settings.decimal, series)

    def read(
        self,
        paths: Sequence[Path],
        columns: str | None,
        *,
        training: bool = True,
        encoding: str | None = None,
        group: str | None = None,
    ) -> Series:
        if len(paths) > (2 if self.frequency else 1):
            raise InputError(
                "Forecasting takes one CSV, or to evaluate, a history and what follows it. Join "
                "the files first."
            )
        *history, data = (self._read_file(path, columns, encoding) for path in paths)
        if history and not (data := data.after(history[0])).borrowed.any():
            raise InputError(f"No series of {data.name} starts where {paths[0]} ends.")
        return data

    def split(self, data: Series) -> tuple[Series, Series]:
        """By time. The validation part borrows its history from the training rows."""
        rows = held_out(data, *self.sizes)
        each = f" of {np.count_nonzero(rows):,} series" if data.key_columns else ""
        last = counted(int(rows.max()), "row")
        say(f"Held out the last {last}{each} for validation; --valid names your own.")
        ends = data.lengths - rows
        firsts = np.where(rows, (ends - MAX_BORROWED_ROWS).clip(min=0), data.lengths)
        return data.cut(0, ends), replace(data, borrowed=ends).cut(firsts, data.lengths)

    def continued(self, train: Series, valid: Series) -> Series:
        return valid.after(train) if train.time_column and train.key_columns else valid

    def sample(self, data: Series, size: int) -> Series:
        context, horizon, period = self.sizes
        firsts = data.borrowed.clip(min=least_history(context, period, bool(self.layout.series)))
        windows = (data.lengths - firsts - horizon + 1).clip(min=0).sum()
        stride = max(math.ceil(windows * max(len(data.columns) / VALIDATION_EXAMPLES, 1) / size), 1)
        while math.gcd(stride, period) > 1:  # or the windows would start at only some hours
            stride += 1
        return replace(data, stride=stride)

    def fit(self, train: Series, budget: Budget) -> None:
        self.spec = ForecastSpec.learn(train, self.settings, self.sizes)
        say(self.spec.describe())
        self.ridge = fit_ridge(Windows.within(train, self.spec))
        if not train.key_columns:  # there, each series has an end of its own
            last = train.cut(len(train) - self.spec.context, len(train))
            if names := stopped_columns(Windows.ahead(last, self.spec)):
                say(f"{train.name}: these columns stopped long before its end: {names}.")

    def files(self) -> dict[str, bytes]:
        files = {TASK_FILE: json.dumps(asdict(self.spec), ensure_ascii=False).encode()}
        if self.ridge is not None:
            files[RIDGE_FILE] = safetensors.torch.save({"weights": self.ridge})
        return files

    def restore(self, read: Callable[[str], bytes]) -> None:
        spec = self.spec = parse(read(TASK_FILE), ForecastSpec)
        self.sizes, self.frequency = (spec.context, spec.horizon, spec.period), spec.frequency
        self._expect(spec.columns, spec.time_column, spec.time_format, spec.series_columns)
        if spec.calibration:
            weights = safetensors.torch.load(read(RIDGE_FILE)).get("weights", torch.empty(0))
            self.ridge = self._checked(weights)

    def examples(self, data: Series, *, training: bool) -> Examples:
        windows = self._windows(data, whole=not (training and self.spec.series_columns))
        part, rows = "Training" if training else "Validation", len(data) - data.borrowed.sum()
        series = f"{len(data.keys):,} series, " if data.key_columns else ""
        say(f"{part}: {series}{counted(rows, 'row')}, {counted(len(windows), self.unit)}.")
        return learning.window_examples(windows)

    def plan(self, train: Examples, budget: Budget) -> tuple[Architecture, Recipe]:
        return learning.plan(train, budget, self.settings)

    def build_model(self, architecture: Architecture) -> Forecaster:
        calibration = self.spec.calibration or Calibration()
        return Forecaster(self.spec.shape, architecture, self.ridge, calibration)

    def loss(self, model: Model, batch: Batch, smoothing: float) -> Loss:
        return learning.loss(model, batch)

    def calibrate(self, model: Model, valid: Series) -> None:
        if self.spec.calibration:
            model.calibration = learning.calibrated(model, self._windows(valid))
            self.spec = replace(self.spec, calibration=model.calibration)
            if share := model.calibration.trust:
                say(f"Validation keeps {share:.0%} of the model's correction to ridge regression.")
            else:
                say("Validation is too short, or shows no gain: ridge regression forecasts alone.")

    def predict(self, model: Model, inputs: Sequence[str], options: Settings) -> list[Prediction]:
        paths = (user_path(text.strip()) if text.strip() else None for text in inputs)
        return [
            self._prediction(model, path, options.encoding) if path else Prediction([], "")
            for path in paths
        ]

    def timelines(
        self, model: Model, text: str, most: int, *, encoding: str | None = None
    ) -> tuple[list[Timeline], list[str]]:
        spec, (windows, notices) = self.spec, self._ahead(user_path(text.strip()), encoding)
        forecast, count = _forecast(model, windows), len(windows) * spec.targets
        notices = [f"{x}." for x in notices + forecast_notices(windows)] + note_hidden(
            count, most, "series"
        )
        places = (divmod(number, spec.targets) for number in range(min(count, most)))
        lines = [timeline(forecast, windows, *place, self._rows_shown) for place in places]
        return lines, notices

    def explain(self, model: Model, text: str, options: Settings) -> Explanation:
        """The input is a path; and after tabs the series and the target, if not the first."""
        spec, (path, *asked) = self.spec, text.strip().split("\t")
        windows, notices = self._ahead(user_path(path), options.encoding)
        targets = spec.columns[: spec.targets]
        keys = [",".join(key) for key in windows.series.keys]
        row = keys.index(asked.pop(0)) if asked and asked[0] in keys else 0
        if asked and asked[0] not in keys and len(keys) > 1 == spec.targets:
            raise InputError(f"{path} has no series '{shorten(asked[0])}'.")
        column = targets.index(column_named(asked[0], targets, path)) if asked else 0
        line = timeline(_forecast(model, windows), windows, row, column, spec.context)
        if not line.future:
            raise InputError(f"{path}: {line.name} stopped long ago, and has no forecast.")
        part = windows.part(np.array([row]), np.array([column]))
        inputs = tuple(x.to(device_of(model)) for x in part.inputs)
        patch_ends = line.times[(spec.context - 1) % spec.patch : spec.context : spec.patch]
        output = f"{line.name}: " + shorten(", ".join(f"{x:.5g}" for x in line.future[0]), 120)
        notices = [f"{notice}." for notice in notices + forecast_notices(windows)]
        notices += note_hidden(len(keys), 1, "series")
        notices += note_hidden(len(targets), 1, "target columns")
        return Explanation(inputs, output, {"encoder": patch_ends}, (), notices, None, line)

    def evaluate(self, model: Model, data: Series, options: Settings) -> Scores:
        windows = self._windows(data)
        return Scores(len(windows), errors(_forecast(model, windows), windows))

    def exhibits(self, model: Model, train: Series, valid: Series) -> ReportSections:
        forecast, lines = _forecast(model, windows := self._windows(valid)), []
        for row, column, mase in worst_windows(forecast, windows, WORST_SERIES):
            line = timeline(forecast, windows, row, column, self._rows_shown)
            lines.append(line._replace(name=f"{line.name} (MASE {mase:.2f})"))
        return ReportSections(timelines=lines)

    def outcomes(self, model: Model, data: Series, options: Settings) -> Outcomes:
        windows = self._windows(data)
        return error_outcomes(_forecast(model, windows), windows)

    def baseline_notes(self, train: Series) -> list[list[float]] | None:
        """Only if the model's own ridge regression is not that of these data."""
        is_own = self.ridge is not None and not self.settings.init
        return None if is_own else fit_ridge(Windows.within(train, self.spec)).tolist()

    def baselines(self, notes: Any, data: Series, options: Settings) -> dict[str, Metrics]:
        weights = None if self.settings.init else self.ridge
        if notes is not None:
            rows = convert(notes, list[list[float]])
            require(len({*map(len, rows)}) == 1, "its rows differ in length")
            weights = self._checked(torch.tensor(rows))
        methods = {"seasonal_naive": partial(seasonal_naive, self.spec.period)}
        methods |= {} if weights is None else {"ridge": partial(ridge, weights)}
        windows = self._windows(data)
        return {name: errors(method, windows) for name, method in methods.items()}

    def example(self, valid: Series) -> Example:
        """The end of the first three series."""
        stops = valid.lengths * (np.arange(len(valid.keys)) < 3)
        some = valid.cut((stops - 2 * self.spec.context).clip(min=0), stops)
        table = pd.DataFrame([some.keys[number] for number in some.owners], None, some.key_columns)
        if some.time_column:
            table[some.time_column] = some.grid.labels(some.places)
        table = table.join(pd.DataFrame(some.values, columns=some.columns))
        return Example("", "example.csv", table.to_csv(index=False).encode())

    def preview(self, model: Model, valid: Series) -> list[str]:
        windows = self._windows(valid.cut(0, valid.lengths * (np.arange(len(valid.keys)) < 100)))
        part = windows.part(np.array([0]), np.array([0]))
        both = _forecast(model, windows)(part)[0, :5, 0], part.truth[0, :5]
        ours, true = (" ".join(f"{value:.4g}" for value in values) for values in both)
        name = windows.series.title(windows.owners[0], self.spec.columns[0])
        return [f"{shorten(name, 30)}: {ours}  (wanted: {true})"]

    def identities(self, data: Series) -> Iterable[tuple[Any, float, bytes]]:
        """The rows that are forecast, with their times. A first context may be borrowed."""
        firsts, grid = data.starts + data.borrowed.clip(min=self.spec.least_history), data.grid
        for row, (owner, place) in enumerate(zip(data.owners, data.places, strict=True)):
            if row >= firsts[owner]:
                yield data.keys[owner], grid.first + place * grid.step, data.values[row].tobytes()

    def graph(self, model: Model) -> Graph:
        return onnx_graph(model, self.spec)

    @property
    def _rows_shown(self) -> int:
        return min(max(self.spec.context, 2 * self.spec.horizon), 5 * self.spec.horizon + 50)

    def _read_file(self, path: Path, columns: str | None, encoding: str | None) -> Series:
        layout = replace(self.layout, columns=self.layout.columns or _names(columns))
        series = read_series(path, layout, encoding)
        frequency = series.grid.describe()
        if self.frequency is None:  # the first file read is the training data; later ones follow it
            self.sizes, self.frequency = choose_sizes(series, self.settings), frequency
            self._expect(series.columns, series.time_column, series.grid.form, series.key_columns)
        elif frequency != self.frequency and (len(series) > 1 or self.layout.series):
            raise InputError(
                f"{series.name} has a row {frequency}, but the training data has one "
                f"{self.frequency}. Give both the same spacing and the same kind of time column."
            )
        return series

    def _expect(
        self, columns: list[str], time: str | None, form: str | None, keys: list[str]
    ) -> None:
        self.layout = replace(
            self.layout,
            columns=columns,
            time_column=time or "none",
            series=keys,
            familiar_format=form,
            is_familiar=True,
        )

    def _checked(self, weights: Tensor) -> Tensor:
        fits = weights.shape == (self.spec.context + 1, self.spec.horizon)
        require(fits, "its weights do not fit the context and the horizon")
        return weights.float()

    def _windows(self, data: Series, whole: bool = True) -> Windows:
        windows = Windows.within(data, self.spec, whole=whole)
        if not np.isfinite(windows.values[windows.origins[0] :, : self.spec.targets]).any():
            raise InputError(
                f"{data.name}: every value after the first context is empty. Add rows."
            )
        return windows

    def _ahead(self, path: Path, encoding: str | None) -> tuple[Windows, list[str]]:
        """The windows that follow a file's history, and the notices."""
        with muted() as said:
            spec, given = self.spec, self._read_file(path, None, encoding)
        history = given.without_empty_ends()
        notices = [line.replace(str(path), path.name).removesuffix(".") for line in said]
        if len(history) < (needed := 1 if spec.series_columns else spec.context):
            raise InputError(
                f"{path} has {counted(len(history), 'row')}, and this run reads the last {needed}. "
                "Add earlier rows, or train with a smaller --context."
            )
        if empty := sorted(" ".join(key) for key in {*given.keys} - {*history.keys}):
            notices.append(f"not forecast, since they have no values: {shorten(', '.join(empty))}")
        return Windows.ahead(history, spec), notices

    def _prediction(self, model: Model, path: Path, encoding: str | None) -> Prediction:
        windows, notices = self._ahead(path, encoding)
        rows = forecast_rows(_forecast(model, windows), windows)
        details: dict[str, Any] = {"time_column": windows.series.time_column}
        if keys := windows.series.key_columns:
            details["series_columns"] = keys
        return Prediction(rows, as_csv(rows), details, notices + forecast_notices(windows))


def _forecast(model: Model, windows: Windows) -> Forecast:
    def forecast(part: Part) -> np.ndarray:
        scaled = model(*(x.to(device_of(model)) for x in part.inputs)).cpu().numpy()
        return np.maximum(part.unscaled(scaled), windows.floors(part))

    return forecast


def _names(text: str | None) -> list[str] | None:
    return [name.strip() for name in text.split(",")] if text else None
