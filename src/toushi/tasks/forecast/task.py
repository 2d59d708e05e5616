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
from toushi.data.readers.workbooks import WORKBOOK_SUFFIXES
from toushi.errors import InputError
from toushi.messages import Message, counted, say, warn
from toushi.models.architecture import Architecture
from toushi.models.outputs import Loss, Metrics, Outcomes, Prediction, Scores
from toushi.paths import user_path
from toushi.tasks.base import Task
from toushi.tasks.exhibits import Example, ReportSections, describe_sample
from toushi.tasks.explanation import Explanation, Timeline
from toushi.tasks.forecast import FLAGS, explaining
from toushi.tasks.forecast.answers import list_stopped_columns, predict_ahead
from toushi.tasks.forecast.exporting import onnx_graph
from toushi.tasks.forecast.fitting import learning
from toushi.tasks.forecast.fitting.linear import fit_ridge, ridge_forecast, seasonal_naive
from toushi.tasks.forecast.fitting.sizes import choose_sizes, count_held_out_rows
from toushi.tasks.forecast.inputs import (
    describe_history,
    read_history,
    read_like_training,
    read_new_series,
)
from toushi.tasks.forecast.migrations import migrate_files
from toushi.tasks.forecast.model import Calibration, Forecaster
from toushi.tasks.forecast.scores import compute_errors, error_outcomes, make_forecast
from toushi.tasks.forecast.series import Series, WindowSizes
from toushi.tasks.forecast.spec import ForecastSpec, report_spec
from toushi.tasks.forecast.windows import Windows
from toushi.tasks.interchange import Graph
from toushi.tasks.saved import TASK_FILE
from toushi.tasks.sizing import Budget
from toushi.tasks.traits import Traits
from toushi.validation import convert, parse, require

Model = Forecaster

RIDGE_FILE = "ridge.safetensors"
VALIDATION_EXAMPLES = 4  # for each window that the loop asks for, however many columns there are
MAX_BORROWED_ROWS = 20_000  # more than any context, and enough for MASE's scale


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
        upload=",".join((".csv", ".tsv", ".txt", ".gz", *WORKBOOK_SUFFIXES)),
        output_format="CSV",
    )

    spec: ForecastSpec
    ridge: Tensor | None = None

    def read(
        self,
        paths: Sequence[Path],
        columns: str | None,
        *,
        training: bool = True,
        encoding: str | None = None,
        group: str | None = None,
    ) -> Series:
        if len(paths) > (2 if self._is_fitted else 1):
            raise InputError(
                "too-many-forecast-files",
                "Forecasting takes one CSV, or to evaluate, a history and what follows it. Join "
                "the files first.",
            )
        first = self._read_file(paths[0], columns, encoding)
        if len(paths) == 1:
            return first
        data = self._read_file(paths[1], columns, encoding).prepend_history(first)
        if not data.borrowed.any():
            raise InputError(
                "history-not-continued",
                "No series of {path} starts where {history} ends.",
                path=data.name,
                history=paths[0],
            )
        return data

    def split(self, data: Series) -> tuple[Series, Series]:
        """Split by time. The validation part borrows its history from the training rows."""
        sizes = self._choose_sizes(data)
        rows = count_held_out_rows(data, sizes)
        last = counted(int(rows.max()), "row")
        if data.key_columns:
            say(
                "held-out-last-rows-of-series",
                "Held out the last {rows} of {series:,} series for validation; --valid names your "
                "own.",
                rows=last,
                series=np.count_nonzero(rows),
            )
        else:
            say(
                "held-out-last-rows",
                "Held out the last {rows} for validation; --valid names your own.",
                rows=last,
            )
        ends = data.lengths - rows
        firsts = np.where(rows, (ends - MAX_BORROWED_ROWS).clip(min=0), data.lengths)
        train = replace(data, sizes=sizes).cut(0, ends)
        valid = replace(data, borrowed=ends).cut(firsts, data.lengths)
        return train, valid

    def continued(self, train: Series, valid: Series) -> Series:
        return valid.prepend_history(train) if train.time_column and train.key_columns else valid

    def sample(self, data: Series, size: int) -> Series:
        firsts = data.borrowed.clip(min=self.spec.min_history)
        windows = (data.lengths - firsts - self.spec.horizon + 1).clip(min=0).sum()
        stride = max(math.ceil(windows * max(len(data.columns) / VALIDATION_EXAMPLES, 1) / size), 1)
        while math.gcd(stride, self.spec.period) > 1:  # or windows would start at only some hours
            stride += 1
        return replace(data, stride=stride)

    def fit(self, train: Series, budget: Budget) -> None:
        self.spec = ForecastSpec.learn(train, self.settings, self._choose_sizes(train))
        report_spec(self.spec)
        self.ridge = fit_ridge(Windows.within(train, self.spec))
        if not train.key_columns:  # there, each series has an end of its own
            last = train.cut(len(train) - self.spec.context, len(train))
            if names := list_stopped_columns(Windows.ahead(last, self.spec)):
                warn(
                    "columns-stopped",
                    "{path}: these columns stopped long before its end: {names}.",
                    path=train.name,
                    names=names,
                )

    def files(self) -> dict[str, bytes]:
        files = {TASK_FILE: json.dumps(asdict(self.spec), ensure_ascii=False).encode()}
        if self.ridge is not None:
            files[RIDGE_FILE] = safetensors.torch.save({"weights": self.ridge})
        return files

    def restore(self, read: Callable[[str], bytes]) -> None:
        self.spec = parse(read(TASK_FILE), ForecastSpec)
        if self.spec.calibration:
            weights = safetensors.torch.load(read(RIDGE_FILE)).get("weights", torch.empty(0))
            self.ridge = self._check_ridge(weights)

    @classmethod
    def migrate(cls, version: int, read: Callable[[str], bytes]) -> dict[str, bytes]:
        return migrate_files(version, read)

    def examples(self, data: Series, *, training: bool) -> Examples:
        windows = self._cut_windows(data, whole=not (training and self.spec.series_columns))
        learning.report_data_size(windows, training=training)
        return learning.window_examples(windows)

    def plan(self, train: Examples, budget: Budget) -> tuple[Architecture, Recipe]:
        return learning.plan_training(train, budget, self.settings)

    def build_model(self, architecture: Architecture) -> Forecaster:
        calibration = self.spec.calibration or Calibration()
        return Forecaster(self.spec.shape, architecture, self.ridge, calibration)

    def loss(self, model: Model, batch: Batch, smoothing: float) -> Loss:
        return learning.compute_loss(model, batch)

    def calibrate(self, model: Model, valid: Series) -> None:
        if not self.spec.calibration:
            return
        model.calibration = learning.fit_calibration(model, self._cut_windows(valid))
        self.spec = replace(self.spec, calibration=model.calibration)
        if share := model.calibration.trust:
            say(
                "correction-kept",
                "Validation keeps {share:.0%} of the model's correction to ridge regression.",
                share=share,
            )
        else:
            say(
                "ridge-alone",
                "Validation is too short, or shows no gain: ridge regression forecasts alone.",
            )

    def predict(self, model: Model, inputs: Sequence[str], options: Settings) -> list[Prediction]:
        return [self._predict_file(model, text, options.encoding) for text in inputs]

    def timelines(
        self, model: Model, text: str, most: int, *, encoding: str | None = None
    ) -> tuple[list[Timeline], list[str]]:
        windows, notices = self._read_history(text.strip(), encoding)
        return explaining.make_timelines(model, windows, most, notices)

    def explain(self, model: Model, text: str, options: Settings) -> Explanation:
        """The input is a path; and after tabs the series and the target, if not the first."""
        path, *asked = text.strip().split("\t")
        windows, notices = self._read_history(path, options.encoding)
        row, column = explaining.find_window(windows, asked, path)
        return explaining.explain_window(model, windows, row, column, notices)

    def evaluate(self, model: Model, data: Series, options: Settings) -> Scores:
        windows = self._cut_windows(data)
        return Scores(len(windows), compute_errors(make_forecast(model, windows), windows))

    def exhibits(self, model: Model, train: Series, valid: Series) -> ReportSections:
        windows = self._cut_windows(valid)
        return ReportSections(timelines=explaining.make_worst_timelines(model, windows))

    def outcomes(self, model: Model, data: Series, options: Settings) -> Outcomes:
        windows = self._cut_windows(data)
        return error_outcomes(make_forecast(model, windows), windows)

    def baseline_notes(self, train: Series) -> list[list[float]] | None:
        """Return a ridge regression of these data, unless the model's own is one."""
        is_own = self.ridge is not None and not self.settings.init
        return None if is_own else fit_ridge(Windows.within(train, self.spec)).tolist()

    def baselines(self, notes: Any, data: Series, options: Settings) -> dict[str, Metrics]:
        weights = None if self.settings.init else self.ridge
        if notes is not None:
            rows = convert(notes, list[list[float]])
            cause = Message("damage-row-lengths", "its rows differ in length")
            require(len({*map(len, rows)}) == 1, cause)
            weights = self._check_ridge(torch.tensor(rows))
        methods = {"seasonal_naive": partial(seasonal_naive, self.spec.period)}
        if weights is not None:
            methods["ridge"] = partial(ridge_forecast, weights)
        windows = self._cut_windows(data)
        return {name: compute_errors(method, windows) for name, method in methods.items()}

    def example(self, valid: Series) -> Example:
        """Return the end of the first three series."""
        stops = valid.lengths * (np.arange(len(valid.keys)) < 3)
        some = valid.cut((stops - 2 * self.spec.context).clip(min=0), stops)
        table = pd.DataFrame([some.keys[number] for number in some.owners], None, some.key_columns)
        if some.time_column:
            table[some.time_column] = some.grid.labels(some.places)
        table = table.join(pd.DataFrame(some.values, columns=some.columns))
        return Example("", "example.csv", table.to_csv(index=False).encode())

    def describe_input(self, lang: str) -> str:
        return describe_history(self.spec)

    def preview(self, model: Model, valid: Series) -> list[str]:
        windows = self._cut_windows(
            valid.cut(0, valid.lengths * (np.arange(len(valid.keys)) < 100))
        )
        part = windows.part(np.array([0]), np.array([0]))
        ours = _list_values(make_forecast(model, windows)(part)[0, :5, 0])
        true = _list_values(part.truth[0, :5])
        name = windows.series.title(windows.owners[0], self.spec.columns[0])
        return [describe_sample(f"{shorten(name, 30)}: {ours}", true)]

    def identities(self, data: Series) -> Iterable[tuple[Any, float, bytes]]:
        """Yield the rows that are forecast, with their times. A first context may be borrowed."""
        data = data.select_columns(self.spec.columns)
        grid = data.grid
        firsts = data.starts + data.borrowed.clip(min=self.spec.min_history)
        for row, (owner, place) in enumerate(zip(data.owners, data.places, strict=True)):
            if row >= firsts[owner]:
                yield data.keys[owner], grid.first + place * grid.step, data.values[row].tobytes()

    def graph(self, model: Model) -> Graph:
        return onnx_graph(model, self.spec)

    @property
    def _is_fitted(self) -> bool:
        return hasattr(self, "spec")

    def _choose_sizes(self, data: Series) -> WindowSizes:
        if self._is_fitted:
            return self.spec.sizes
        return data.sizes or choose_sizes(data, self.settings)

    def _read_file(self, path: Path, columns: str | None, encoding: str | None) -> Series:
        if self._is_fitted:
            series, notices = read_like_training(path, self.spec, self.settings, encoding)
        else:
            series, notices = read_new_series(path, columns, self.settings, encoding)
        for notice in notices:
            warn(notice)
        return series

    def _read_history(self, name: str, encoding: str | None) -> tuple[Windows, list[str]]:
        return read_history(user_path(name), self.spec, self.settings, encoding)

    def _predict_file(self, model: Model, text: str, encoding: str | None) -> Prediction:
        if not text.strip():
            return Prediction([], "")
        windows, notices = self._read_history(text.strip(), encoding)
        return predict_ahead(make_forecast(model, windows), windows, notices)

    def _check_ridge(self, weights: Tensor) -> Tensor:
        fits = weights.shape == (self.spec.context + 1, self.spec.horizon)
        cause = Message(
            "damage-context-and-horizon", "its weights do not fit the context and the horizon"
        )
        require(fits, cause)
        return weights.float()

    def _cut_windows(self, data: Series, whole: bool = True) -> Windows:
        windows = Windows.within(data, self.spec, whole=whole)
        if not np.isfinite(windows.values[windows.origins[0] :, : self.spec.targets]).any():
            raise InputError(
                "nothing-after-context",
                "{path}: every value after the first context is empty. Add rows.",
                path=data.name,
            )
        return windows


def _list_values(values: np.ndarray) -> str:
    return " ".join(f"{value:.4g}" for value in values)
