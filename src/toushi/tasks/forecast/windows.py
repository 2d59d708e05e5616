"""Stretches of a scaled series: a context, and the horizon that follows it."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from toushi.tasks.forecast.series import Series

_VALUES_AT_ONCE = 2**18


class Windows:
    """Each array is (windows, columns, length), and a view: a million of them cost nothing."""

    def __init__(
        self, series: Series, scaled: np.ndarray, phases: np.ndarray, context: int, horizon: int
    ) -> None:
        self.context, self.horizon = context, horizon
        # Filled from the past only. Before the first reading there is just the training mean.
        filled = pd.DataFrame(scaled).ffill().fillna(0).to_numpy(np.float32)

        def view(x: np.ndarray) -> np.ndarray:
            return sliding_window_view(x, context + horizon, axis=0)[:: series.stride]

        self.values, self.seen, self.phases = view(filled), view(np.isfinite(scaled)), view(phases)

    def __len__(self) -> int:
        return len(self.values)

    def in_parts(self, targets: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Every (window, target column), a few at a time."""
        size = max(_VALUES_AT_ONCE // (self.context + self.horizon), 1)
        for start in range(0, len(self) * targets, size):
            yield np.divmod(np.arange(start, min(start + size, len(self) * targets)), targets)
