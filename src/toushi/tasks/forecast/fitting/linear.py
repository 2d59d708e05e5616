"""The two simple methods that every model is shown beside. Ridge is also where it starts."""

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from toushi.tasks.forecast.model import linear_forecast
from toushi.tasks.forecast.windows import Part, Windows

_RIDGE_EXAMPLES = 60_000
_RIDGE_PENALTIES = (0.01, 1.0, 100.0, 10_000.0)


def seasonal_naive(period: int, part: Part) -> np.ndarray:
    """Repeat the last cycle."""
    past = part.inputs[0].numpy()
    horizon = part.truth.shape[1]
    period = min(period, past.shape[1])
    return part.unscale(past[:, np.arange(horizon) % period - period, None])


def ridge_forecast(weights: Tensor, part: Part) -> np.ndarray:
    """Apply a linear map from a column's context to its horizon, the same for all columns."""
    return part.unscale(linear_forecast(part.inputs[0], weights).numpy()[..., None])


def fit_ridge(windows: Windows) -> Tensor:
    """Return (context + 1, horizon). The penalty is the one that does best on the last fifth."""
    total = len(windows) * windows.spec.targets
    numbers = np.linspace(0, total - 1, min(total, _RIDGE_EXAMPLES)).astype(np.int64)
    cut = len(numbers) * 4 // 5
    early_xx, early_xy = _sum_products(windows, numbers[:cut])
    late_xx, late_xy = _sum_products(windows, numbers[cut:])

    def solve(xx: np.ndarray, xy: np.ndarray, penalty: float) -> np.ndarray:
        return np.linalg.solve(xx + np.diag([penalty] * windows.spec.context + [1e-6]), xy)

    def late_error(penalty: float) -> float:  # |XW - Y|², less the constant |Y|²
        weights = solve(early_xx, early_xy, penalty)
        return float((weights * (late_xx @ weights - 2 * late_xy)).sum())

    best = solve(early_xx + late_xx, early_xy + late_xy, min(_RIDGE_PENALTIES, key=late_error))
    return torch.from_numpy(best).float().contiguous()


def _sum_products(windows: Windows, numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return XᵀX and XᵀY, summed a part at a time. A gap in a horizon is filled from the past."""
    inputs = windows.spec.context + 1
    xx = np.zeros((inputs, inputs))
    xy = np.zeros((inputs, windows.spec.horizon))
    for part in windows.parts(numbers):
        past = part.inputs[0].double().numpy()
        future = windows.targets(part)
        kept = np.isfinite(future).any(1)  # a column that has stopped teaches nothing
        y = pd.DataFrame(np.hstack([past[:, -1:], future])[kept].T).ffill().to_numpy().T[:, 1:]
        x = np.hstack([past, np.ones((len(past), 1))])[kept]
        xx += x.T @ x
        xy += x.T @ y
    return xx, xy
