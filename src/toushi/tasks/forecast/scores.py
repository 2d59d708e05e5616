"""The errors of a forecast: over all windows, for each series, and by stretch of time."""

from collections import defaultdict
from collections.abc import Callable

import numpy as np

from toushi.messages import Message
from toushi.models.outputs import Outcome, Outcomes, device_of
from toushi.tasks.forecast.model import Forecaster
from toushi.tasks.forecast.windows import Part, Windows

Forecast = Callable[[Part], np.ndarray]  # (windows, horizon, 1 + bands), in the file's units


def make_forecast(model: Forecaster, windows: Windows) -> Forecast:
    def forecast(part: Part) -> np.ndarray:
        inputs = [x.to(device_of(model)) for x in part.inputs]
        scaled = model(*inputs).cpu().numpy()
        return np.maximum(part.unscale(scaled), windows.floors(part))

    return forecast


def error_sums(forecast: Forecast, windows: Windows) -> dict[str, np.ndarray]:
    """Return (windows, targets, 2) for each metric: the sum of its terms, and their count."""
    shape = len(windows), windows.spec.targets, 2
    sums: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(shape))
    for part in windows.parts():
        guess = forecast(part)
        miss = abs(guess[..., 0] - part.truth)
        unit = np.where(part.unit > 0, part.unit, np.nan)
        terms = {"mse": (miss / unit) ** 2, "mae": miss / unit}
        mase = {"mase": miss / windows.naive_errors(part)}
        # Among series of all kinds, a few flat contexts would decide the other two.
        terms = mase | terms if windows.spec.series_columns else terms | mase
        if guess.shape[2] > 2:
            inside = (guess[..., 1] <= part.truth) & (part.truth <= guess[..., -1])
            terms["coverage"] = np.where(np.isnan(miss), np.nan, inside)
        for name, x in terms.items():
            sums[name][part.rows, part.columns] = np.stack(
                [np.nansum(x, 1), np.isfinite(x).sum(1)], 1
            )
    return sums


def compute_errors(forecast: Forecast, windows: Windows) -> dict[str, float]:
    """Return each metric, summed over every measured value of every window and divided once."""
    totals = {name: x.sum((0, 1)) for name, x in error_sums(forecast, windows).items()}
    return {name: float(total / count) for name, (total, count) in totals.items() if count}


def worst_windows(forecast: Forecast, windows: Windows, limit: int) -> list[tuple[int, int, float]]:
    """Return the worst window of each of the worst series: its number, column and own MASE."""
    sums = error_sums(forecast, windows)["mase"]
    by_series = np.zeros((len(windows.series.keys), *sums.shape[1:]))
    np.add.at(by_series, windows.owners, sums)
    series_mase = by_series[..., 0] / by_series[..., 1].clip(min=1)
    window_mase = sums[..., 0] / sums[..., 1].clip(min=1)
    worst_series = np.unravel_index((-series_mase).argsort(None)[:limit], series_mase.shape)
    found = []
    for owner, column in zip(*worst_series, strict=True):
        if series_mase[owner, column]:
            row = (window_mase[:, column] * (windows.owners == owner)).argmax()
            found.append((int(row), int(column), float(window_mase[row, column])))
    return sorted(found, key=lambda window: -window[2])


def error_outcomes(forecast: Forecast, windows: Windows) -> Outcomes:
    """Windows that overlap err alike, so a series' that start within one horizon are one example.

    Two runs may scale a wide table otherwise, so its errors are relative to its variance here.
    """
    spec = windows.spec
    series = windows.series
    by_metric = error_sums(forecast, windows)
    metric = "mase" if spec.series_columns else "relative_mse"
    sums = by_metric["mase" if spec.series_columns else "mse"]
    if not spec.series_columns:
        variances = windows.filled[windows.origins, : spec.targets].var(0)
        sums[..., 0] /= (variances / np.square(spec.deviation[: spec.targets])).clip(min=1e-12)
    starts = windows.origins - series.starts[windows.owners]
    examples = {}
    is_new = (np.diff(starts // spec.horizon) != 0) | (np.diff(windows.owners) != 0)
    for rows in np.split(np.arange(len(starts)), np.flatnonzero(is_new) + 1):
        total, count = sums[rows].sum((0, 1)).tolist()
        first, last = starts[rows[[0, -1]]] + 1
        name = Message(
            "stretch-of-series",
            "{series}{horizon} steps from rows {first} to {last}",
            series=series.title(windows.owners[rows[0]], ""),
            horizon=spec.horizon,
            first=first,
            last=last,
        )
        examples[name] = Outcome(name, "", "", total / max(count, 1), (total, count))
    return Outcomes(metric, examples)
