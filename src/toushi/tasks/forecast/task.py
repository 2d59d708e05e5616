"""Forecasting: from the last rows of some measurements, the next ones."""

import csv
import io
import json
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.nn import functional as F

from toushi.console import counted, muted, say, shorten
from toushi.data.batching import Batch, Examples
from toushi.errors import InputError
from toushi.models.outputs import Outcomes, device_of
from toushi.paths import user_path
from toushi.tasks.base import Architecture, Loss, Prediction, Recipe, Scores, Settings, Task
from toushi.tasks.explanation import Explanation, Timeline, capped
from toushi.tasks.forecast.model import Forecaster, UnscaledForecaster
from toushi.tasks.forecast.scores import (
    Forecast,
    error_outcomes,
    errors,
    fit_ridge,
    ridge,
    seasonal_naive,
)
from toushi.tasks.forecast.series import Layout, Series, column_named, read_series
from toushi.tasks.forecast.spec import VALIDATION_SHARE, ForecastSpec, choose_sizes, require_rows
from toushi.tasks.forecast.windows import Windows
from toushi.tasks.protocols import Example, Graph, example_program
from toushi.tasks.saved import TASK_FILE
from toushi.tasks.sizing import Budget
from toushi.validation import convert, parse, require

Model = Forecaster

# Overlapping windows hold far less to learn than their number suggests, so the model is small.
SMALL = Architecture(d_model=16, n_heads=2, d_ff=32, encoder_layers=2, dropout=0.4)
LARGE = Architecture(d_model=48, n_heads=2, d_ff=128, encoder_layers=3, dropout=0.2)
BAND_WEIGHT = 0.5  # asking for bands should hardly change the forecast itself
EXAMPLES_PER_EPOCH = 200_000  # beyond that, each epoch draws its own sample of the windows
VALIDATION_EXAMPLES = 4  # for each window that the loop asks for, however many columns there are


class Forecasting(Task[Series]):
    name = "forecast"
    unit = "window"
    thread_safe = True
    lower_is_better = True
    upload = ".csv"
    output_format = "CSV"

    spec: ForecastSpec
    sizes: tuple[int, int, int]  # context, horizon, period
    frequency: str | None = None

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.layout = Layout(None, settings.time_column, settings.time_format, settings.decimal)

    def read(self, paths: Sequence[Path], columns: str | None) -> Series:
        if len(paths) != 1:
            raise InputError("Forecasting takes one CSV at a time. Join the files first.")
        names = [name.strip() for name in columns.split(",")] if columns else None
        series = read_series(paths[0], replace(self.layout, columns=self.layout.columns or names))
        frequency = series.grid.describe()
        if self.frequency is None:  # the first file read is the training data; later ones follow it
            self.sizes = choose_sizes(series, self.settings)
            self._expect(series.columns, series.time_column, series.grid.form, frequency)
        elif frequency != self.frequency and len(series) > 1:
            raise InputError(
                f"{series.name} has a row {frequency}, but the training data has one "
                f"{self.frequency}. Give both the same spacing and the same kind of time column."
            )
        return series

    def split(self, data: Series) -> tuple[Series, Series]:
        """By time. The validation part borrows its first context from the training rows."""
        context, horizon, _ = self.sizes
        require_rows(data, context, horizon, horizons=2)
        held_out = max(round(len(data) * VALIDATION_SHARE), horizon)
        held_out = min(held_out, len(data) - context - horizon)
        say(f"Held out the last {counted(held_out, 'row')} for validation; --valid names your own.")
        cut = len(data) - held_out
        return data.rows(0, cut), data.rows(cut - context, len(data))

    def sample(self, data: Series, size: int) -> Series:
        context, horizon, period = self.sizes
        windows = len(data) - context - horizon + 1
        stride = max(math.ceil(windows * max(len(data.columns) / VALIDATION_EXAMPLES, 1) / size), 1)
        while math.gcd(stride, period) > 1:  # or the windows would start at only some hours
            stride += 1
        return replace(data, stride=stride)

    def fit(self, train: Series, budget: Budget) -> None:
        self.spec = ForecastSpec.learn(train, self.settings, self.sizes)
        say(self.spec.describe())

    def files(self) -> dict[str, bytes]:
        return {TASK_FILE: json.dumps(asdict(self.spec), ensure_ascii=False).encode()}

    def restore(self, read: Callable[[str], bytes]) -> None:
        spec = self.spec = parse(read(TASK_FILE), ForecastSpec)
        self.sizes = spec.context, spec.horizon, spec.period
        self._expect(spec.columns, spec.time_column, spec.time_format, spec.frequency)

    def examples(self, data: Series, *, training: bool) -> Examples:
        windows, spec = self.spec.windows(data), self.spec
        part = "Training" if training else "Validation"
        say(f"{part}: {counted(len(data), 'row')}, {counted(len(windows), self.unit)}.")
        self._require_values(data)
        total = len(windows) * spec.targets
        spacing = math.ceil(total / EXAMPLES_PER_EPOCH)

        def batch(numbers: np.ndarray, generator: np.random.Generator | None) -> Batch:
            shifts = 0 if generator is None else generator.integers(spacing, size=len(numbers))
            rows, columns = np.divmod((numbers * spacing + shifts) % total, spec.targets)
            real = np.flatnonzero(windows.seen[rows, columns, spec.context :])
            truth = windows.values[rows, columns, spec.context :].flat[real]
            return *self._inputs(windows, rows, columns), *map(torch.from_numpy, (real, truth))

        patches = math.ceil(spec.context / spec.patch)
        return Examples(np.full(math.ceil(total / spacing), patches, np.int32), batch)

    def plan(self, train: Examples, budget: Budget) -> tuple[Architecture, Recipe]:
        shape = LARGE if len(train) > EXAMPLES_PER_EPOCH / 2 else SMALL
        architecture = shape.adjusted(self.settings)
        size = min(max(len(train) // 16, 8), 256)
        most_epochs = min(max(1500 * size / len(train), 5), 100)
        reach = budget.passes(
            train.tokens, 40 * architecture.layer_weights(), size * train.tokens / len(train)
        )
        recipe = Recipe(
            expected_epochs=min(reach, most_epochs) if budget.flops else reach,
            most_epochs=most_epochs,
            batch_size=size,
            lr=0.002,
            label_smoothing=0.0,
            average=0.2,
        )
        return architecture, recipe

    def build_model(self, architecture: Architecture) -> Forecaster:
        return Forecaster(self.spec.shape, architecture)

    def loss(self, model: Model, batch: Batch, smoothing: float) -> Loss:
        """Huber's loss, which outliers do not drag about; and for each band, the pinball loss."""
        *inputs, real, truth = batch
        forecast, *bands = model(*inputs).flatten(0, 1).index_select(0, real).T
        total = F.smooth_l1_loss(forecast, truth, reduction="sum", beta=0.5)
        for quantile, band in zip(model.shape.bands, bands, strict=True):
            miss = truth - band  # least when `quantile` of the values lie below the band
            total = total + BAND_WEIGHT * torch.max(quantile * miss, (quantile - 1) * miss).sum()
        return Loss(total, len(truth))

    def predict(self, model: Model, inputs: Sequence[str], options: Settings) -> list[Prediction]:
        paths = (user_path(text.strip()) if text.strip() else None for text in inputs)
        return [self._prediction(model, path) if path else Prediction([], "") for path in paths]

    def explain(self, model: Model, text: str, options: Settings) -> Explanation:
        """The input is a path, and after a tab the target to show, if not the first."""
        spec, (path, _, asked) = self.spec, text.strip().partition("\t")
        targets = spec.columns[: spec.targets]
        name = column_named(asked, targets, Path(path)) if asked else targets[0]
        column, (history, windows, notices) = (
            targets.index(name),
            self._last_window(user_path(path)),
        )
        inputs = self._inputs(windows, np.array([-1]), np.array([column]))
        inputs = tuple(x.to(device_of(model)) for x in inputs)
        future = model(*inputs)[0].T * spec.deviation[column] + spec.mean[column]
        rows = np.arange(len(history) - spec.context, len(history) + spec.horizon)
        times = [str(time) for time in history.grid.labels(rows)]
        past = history.values[-spec.context :, history.columns.index(name)].tolist()
        timeline = Timeline(
            name, times, [None if math.isnan(x) else x for x in past], future.tolist(), spec.patch
        )
        patch_ends = times[(spec.context - 1) % spec.patch : spec.context : spec.patch]
        output = f"{name}: " + shorten(", ".join(f"{value:.5g}" for value in future[0]), 120)
        notices = [f"{notice}." for notice in notices] + capped(len(targets), 1, "target columns")
        return Explanation(inputs, output, {"encoder": patch_ends}, (), notices, None, timeline)

    def evaluate(self, model: Model, data: Series, options: Settings) -> Scores:
        windows, targets = self.spec.windows(data), self.spec.targets
        self._require_values(data)
        return Scores(len(windows), errors(self._forecast(model, windows), windows, targets))

    def outcomes(self, model: Model, data: Series, options: Settings) -> Outcomes:
        windows = self.spec.windows(data)
        self._require_values(data)
        return error_outcomes(
            self._forecast(model, windows), windows, self.spec.targets, data.stride
        )

    def baseline_notes(self, train: Series) -> list[list[float]]:
        return fit_ridge(self.spec.windows(train), self.spec.targets).tolist()

    def baselines(self, notes: Any, data: Series, options: Settings) -> dict[str, dict[str, float]]:
        windows = self.spec.windows(data)
        methods = {"seasonal_naive": seasonal_naive(windows, self.spec.period)}
        if notes is not None:
            rows, spec = convert(notes, list[list[float]]), self.spec
            fits = [*map(len, rows)] == [spec.horizon] * (spec.context + 1)
            require(fits, "its weights do not fit the context and the horizon")
            methods["ridge"] = ridge(windows, np.array(rows))
        return {
            name: errors(method, windows, self.spec.targets) for name, method in methods.items()
        }

    def example(self, valid: Series) -> Example:
        start = max(len(valid) - 2 * self.spec.context, 0)
        table = pd.DataFrame(valid.values[start:], columns=valid.columns)
        if valid.time_column:
            times = valid.grid.labels(valid.offset + np.arange(start, len(valid)))
            table.insert(0, valid.time_column, times)
        return Example("", "example.csv", table.to_csv(index=False).encode())

    def preview(self, model: Model, valid: Series) -> list[str]:
        spec, windows = self.spec, self.spec.windows(valid)
        forecast = self._forecast(model, windows)(np.array([0]), np.array([0]))[0, :5, 0]
        truth = windows.values[0, 0, spec.context :][:5]
        ours, true = (
            " ".join(f"{value * spec.deviation[0] + spec.mean[0]:.4g}" for value in values)
            for values in (forecast, truth)
        )
        return [f"{shorten(spec.columns[0], 30)}: {ours}  (wanted: {true})"]

    def identities(self, data: Series) -> Iterable[tuple[float, bytes]]:
        """The rows that are forecast, with their times. A first context may be borrowed."""
        first, grid = self.spec.context, data.grid
        for row, values in enumerate(data.values[first:], data.offset + first):
            yield grid.first + row * grid.step, values.tobytes()

    def graph(self, model: Model) -> Graph:
        spec = self.spec
        whole = UnscaledForecaster(model, spec.mean, spec.deviation)

        def inputs(rows: int, length: int) -> dict[str, Tensor]:
            noise = torch.randn(rows, spec.context, len(spec.columns))
            phase = torch.randint(len(model.seasons.weight), (rows, len(spec.cycles), spec.context))
            return {"history": whole.mean + whole.deviation * noise, "phases": phase}

        return Graph(whole, inputs, "forecast", example_program(__package__))

    def _expect(self, columns: list[str], time: str | None, form: str | None, step: str) -> None:
        self.layout = replace(
            self.layout, columns=columns, time_column=time or "none", familiar_format=form
        )
        self.frequency = step

    def _require_values(self, data: Series) -> None:
        targets = [name.casefold() for name in self.spec.columns[: self.spec.targets]]
        is_target = [name.casefold() in targets for name in data.columns]
        if not np.isfinite(data.values[self.spec.context :]).any(0)[is_target].any():
            raise InputError(
                f"{data.name}: every value after the first context is empty. Add rows."
            )

    def _inputs(self, windows: Windows, rows: np.ndarray, columns: np.ndarray) -> Batch:
        context = windows.context
        helpers = windows.values[rows, : self.spec.shape.helpers, :context]
        past, seen = windows.values[rows, columns, :context], windows.seen[rows, columns, :context]
        phases = windows.phases[rows, :, :context].astype(np.int64)
        return tuple(map(torch.from_numpy, (past, seen, helpers, columns, phases)))

    def _forecast(self, model: Model, windows: Windows) -> Forecast:
        def forecast(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
            inputs = (x.to(device_of(model)) for x in self._inputs(windows, rows, columns))
            return model(*inputs).cpu().numpy()

        return forecast

    def _last_window(self, path: Path) -> tuple[Series, Windows, list[str]]:
        """A file's history, the one window whose horizon comes after it, and the notices."""
        with muted() as said:
            spec, history = self.spec, self.read([path], None)
        notices = [line.replace(str(path), path.name).removesuffix(".") for line in said]
        # Rows with a time and no values at the end are the ones that the user wants filled in.
        rows = int(np.flatnonzero(np.isfinite(history.values).any(1)).max(initial=-1)) + 1
        if rows < spec.context:
            raise InputError(
                f"{path} has {counted(rows, 'row')}, and this run reads the last {spec.context}. "
                "Add earlier rows, or train with a smaller --context."
            )
        unknown = np.full((spec.horizon, len(history.columns)), np.nan)
        extended = replace(history, values=np.concatenate([history.values[:rows], unknown]))
        return history.rows(0, rows), spec.windows(extended), notices

    def _prediction(self, model: Model, path: Path) -> Prediction:
        spec, (history, windows, notices) = self.spec, self._last_window(path)
        targets = np.arange(spec.targets)
        scaled = self._forecast(model, windows)(np.full_like(targets, len(windows) - 1), targets)

        table: dict[str, list[Any]] = {}
        if history.time_column:
            table[history.time_column] = history.grid.labels(len(history) + np.arange(spec.horizon))
        levels = [0.5, *spec.shape.bands]
        for target, name in enumerate(spec.columns[: spec.targets]):
            values = scaled[target].astype(float) * spec.deviation[target] + spec.mean[target]
            digits = 5 - math.floor(math.log10(spec.deviation[target]))
            for key, level in [(name, 0.5), *((f"{name}_q{q:g}", q) for q in spec.quantiles)]:
                table[key] = values[:, levels.index(level)].round(digits).tolist()
        rows = [dict(zip(table, row, strict=True)) for row in zip(*table.values(), strict=True)]
        return Prediction(rows, _as_csv(rows), {"time_column": history.time_column}, notices)


def _as_csv(rows: list[dict[str, Any]]) -> str:
    if not rows:
        return ""
    text = io.StringIO()
    # After an apostrophe, a spreadsheet shows "=total" as text and does not run it as a formula.
    header = [f"'{name}" if name.startswith(("=", "+", "-", "@")) else name for name in rows[0]]
    csv.writer(text, lineterminator="\n").writerows([header, *(row.values() for row in rows)])
    return text.getvalue().removesuffix("\n")
