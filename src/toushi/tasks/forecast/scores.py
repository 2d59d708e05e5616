"""Errors of a forecast, and the two simple methods that every model is shown beside."""

from collections.abc import Callable
from typing import Any

import numpy as np

from toushi.models.outputs import Outcome, Outcomes
from toushi.tasks.forecast.windows import Windows

# From windows and target columns, (examples,) each, to (examples, horizon, 1 + bands).
Forecast = Callable[[np.ndarray, np.ndarray], np.ndarray]

_RIDGE_EXAMPLES = 60_000
_RIDGE_PENALTIES = (0.01, 1.0, 100.0, 10_000.0)


def errors(forecast: Forecast, windows: Windows, targets: int) -> dict[str, float]:
    """Sums over every measured value of every window, divided once."""
    sums: dict[str, float] = {"mse": 0.0, "mae": 0.0}
    count = 0
    for rows, columns in windows.in_parts(targets):
        seen = windows.seen[rows, columns, windows.context :]
        truth = windows.values[rows, columns, windows.context :][seen]
        guess = forecast(rows, columns)[seen].astype(np.float64)
        sums["mse"] += np.square(guess[:, 0] - truth).sum()
        sums["mae"] += np.abs(guess[:, 0] - truth).sum()
        if guess.shape[1] > 2:
            inside = (guess[:, 1] <= truth) & (truth <= guess[:, -1])
            sums["coverage"] = sums.get("coverage", 0) + inside.sum()
        count += len(truth)
    return {name: float(total / max(count, 1)) for name, total in sums.items()}


def error_outcomes(forecast: Forecast, windows: Windows, targets: int, stride: int) -> Outcomes:
    """Windows that overlap err alike, so those that start within one horizon are one example.

    Two runs may scale the data otherwise, so errors are relative to each column's variance here.
    """
    horizon, sums = windows.horizon, np.zeros((len(windows), 2))
    first_values = windows.values[:, :targets, windows.context]
    variances = first_values.var(0).astype(np.float64).clip(min=1e-12)
    for rows, columns in windows.in_parts(targets):
        seen = windows.seen[rows, columns, windows.context :]
        misses = forecast(rows, columns)[..., 0] - windows.values[rows, columns, windows.context :]
        squares = (np.square(misses) * seen).sum(1) / variances[columns]
        np.add.at(sums, rows, np.stack([squares, seen.sum(1)], axis=1))
    starts, examples = windows.context + stride * np.arange(len(windows)), {}
    for rows in np.split(np.arange(len(starts)), np.flatnonzero(np.diff(starts // horizon)) + 1):
        (total, count), first, last = sums[rows].sum(0).tolist(), starts[rows[0]], starts[rows[-1]]
        name = f"{horizon} steps from rows {first + 1} to {last + 1}"
        examples[name] = Outcome(name, "", "", total / max(count, 1), (total, count))
    return Outcomes("relative_mse", examples)


def seasonal_naive(windows: Windows, period: int) -> Forecast:
    """Repeat the last cycle."""
    period = min(period, windows.context)
    sources = windows.context - period + np.arange(windows.horizon) % period
    return lambda rows, columns: windows.values[rows[:, None], columns[:, None], sources, None]


def ridge(windows: Windows, weights: np.ndarray) -> Forecast:
    """A linear map from a column's context to its horizon, the same for all columns."""
    return lambda rows, columns: (_inputs(windows, rows, columns) @ weights)[..., None]


def fit_ridge(windows: Windows, targets: int) -> np.ndarray:
    """(context + 1, horizon). The penalty is the one that does best on the last fifth."""
    total = len(windows) * targets
    numbers = np.linspace(0, total - 1, min(total, _RIDGE_EXAMPLES)).astype(np.int64)
    early, late = (
        _products(windows, *np.divmod(part, targets))
        for part in np.split(numbers, [len(numbers) * 4 // 5])
    )

    def solve(xx: np.ndarray, xy: np.ndarray, penalty: float) -> np.ndarray:
        return np.linalg.solve(xx + np.diag([penalty] * windows.context + [1e-6]), xy)

    def late_error(penalty: float) -> float:  # |XW - Y|², less the constant |Y|²
        weights = solve(*early, penalty)
        return float((weights * (late[0] @ weights - 2 * late[1])).sum())

    return solve(early[0] + late[0], early[1] + late[1], min(_RIDGE_PENALTIES, key=late_error))


def _inputs(windows: Windows, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    past = windows.values[rows, columns, : windows.context]
    return np.concatenate([past, np.ones((len(rows), 1))], axis=1)


def _products(windows: Windows, rows: np.ndarray, columns: np.ndarray) -> tuple[Any, Any]:
    """XᵀX and XᵀY, a part at a time."""
    xx = np.zeros((windows.context + 1, windows.context + 1))
    xy = np.zeros((windows.context + 1, windows.horizon))
    for start in range(0, len(rows), 4096):
        part = rows[start : start + 4096], columns[start : start + 4096]
        x = _inputs(windows, *part)
        xx += x.T @ x
        xy += x.T @ windows.values[*part, windows.context :]
    return xx, xy
