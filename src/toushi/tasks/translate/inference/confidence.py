"""How good a translation is likely to be: a small model that predicts its chrF."""

from collections.abc import Sequence
from itertools import chain
from typing import Annotated

import numpy as np
from msgspec import Meta

from toushi.decoding.search import Hypothesis

FEATURES = 8
Weight = Annotated[float, Meta(ge=-1e3, le=1e3)]
ConfidenceWeights = Annotated[list[Weight], Meta(min_length=FEATURES, max_length=FEATURES)]
# Until a run has its own: fitted on the validation pairs of four corpora together.
USUAL_WEIGHTS = [-3.92, 3.18, 1.27, 0.76, 0.21, 0.95, 0.0, 0.0]


def compute_features(
    outputs: Sequence[Hypothesis],
    widths: np.ndarray,  # the characters of each piece that the model can write
    rarities: np.ndarray,  # of each of those pieces
    strangeness: Sequence[float],  # of each source
) -> np.ndarray:
    """Return (outputs, FEATURES). chrF counts characters, so sure, long words matter most."""
    counts = np.array([len(output.tokens) for output in outputs])
    owners = np.repeat(np.arange(len(outputs)), counts)
    tokens = np.fromiter(chain.from_iterable(output.tokens for output in outputs), np.int64)
    log_probs = chain.from_iterable(x.log_probs[: len(x.tokens)] for x in outputs)
    scores = np.fromiter(log_probs, float).clip(min=-50)
    sizes = widths[tokens]

    def mean(values: np.ndarray) -> np.ndarray:
        return np.bincount(owners, values, len(outputs)) / counts.clip(min=1)

    probability = np.exp([output.score for output in outputs])
    width = mean(sizes).clip(min=1)
    columns = [
        np.ones(len(outputs)),
        _expected_precision(scores, sizes, owners, len(outputs)),
        probability,
        mean(np.exp(2 * scores)),
        probability * np.log((mean(sizes**2) / width).clip(min=1)),
        np.log(width * counts.clip(min=1)) / 4,
        mean(rarities[tokens]) / 4,
        np.clip(strangeness, -3, 3),
    ]
    return np.stack(columns, axis=1)


def _expected_precision(
    log_probs: np.ndarray, widths: np.ndarray, owners: np.ndarray, count: int
) -> np.ndarray:
    """Return the expected share of right runs of 1 to 6 characters, by the model's own odds."""
    token_at = np.repeat(np.arange(len(widths)), widths)
    sums = np.append(0, log_probs.cumsum())
    right = np.zeros(count)
    runs = np.zeros(count)
    for length in range(6):
        first = token_at[: max(len(token_at) - length, 0)]
        last = token_at[length:]
        inside = owners[first] == owners[last]
        first = first[inside]
        last = last[inside]
        right += np.bincount(owners[first], np.exp(sums[last + 1] - sums[first]), count)
        runs += np.bincount(owners[first], minlength=count)
    return right / runs.clip(min=1)


def expected_chrf(rows: np.ndarray, weights: Sequence[float] | np.ndarray) -> np.ndarray:
    return (1 + np.tanh(rows @ np.array(weights) / 2)) / 2  # the logistic function


def fit_weights(rows: np.ndarray, chrfs: np.ndarray) -> list[float]:
    """Fit a logistic regression by Newton's method. Few examples keep it near the usual one."""
    usual = np.array(USUAL_WEIGHTS)
    weights = usual.copy()
    stiffness = np.diag([0.01] + [0.1] * (FEATURES - 1))
    for _ in range(100):
        gradient = rows.T @ (expected_chrf(rows, weights) - chrfs) + stiffness @ (weights - usual)
        # The curvature is at most 1/4. Taking it so is slower, but cannot overshoot.
        weights -= np.linalg.solve(rows.T @ rows / 4 + stiffness, gradient)
    return weights.round(4).tolist()
