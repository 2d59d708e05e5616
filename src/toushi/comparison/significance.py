"""Test whether a difference in score is more than chance. Each side has one run for each seed.

Chance has two sources: which examples are in the test data, and which seeds were trained.
Resampling the examples measures the first. Only several runs can show the second.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from toushi.errors import InputError
from toushi.models.outputs import Outcome, Outcomes

RESAMPLES = 2000
SIGNIFICANCE = 0.05
MIN_EXAMPLES = 10  # resamples of fewer say nothing of chance
EXAMPLES_SHOWN = 10


class SideScores(NamedTuple):
    observed: np.ndarray  # (runs,)
    resampled: np.ndarray  # (runs, resamples)


def compare_outcomes(
    first: Sequence[Outcomes], second: Sequence[Outcomes], lower_is_better: bool
) -> dict[str, Any]:
    """Test the second side's mean score minus the first's. `better` is 0, 1 or None."""
    runs = [*first, *second]
    keys = [key for key in runs[0].examples if all(key in run.examples for run in runs)]
    if not keys or len({run.metric for run in runs}) > 1:
        raise InputError(
            "no-shared-examples",
            "These two runs cannot be scored on the same examples by the same measure.",
        )
    a = _score_resamples(first, keys)
    b = _score_resamples(second, keys)
    difference = float(b.observed.mean() - a.observed.mean())
    resampled = b.resampled.mean(0) - a.resampled.mean(0)
    if len(runs) == 2:
        p_value, interval = _paired_bootstrap(difference, resampled)
    else:
        p_value, interval = _t_test(difference, *_estimate_variance(a, b, resampled, len(keys)))
    return {
        "metric": runs[0].metric,
        "count": len(keys),
        "scores": [float(a.observed.mean()), float(b.observed.mean())],
        "seed_scores": [a.observed.tolist(), b.observed.tolist()],
        "difference": difference,
        "interval": interval,
        "p_value": p_value,
        "significant": p_value < SIGNIFICANCE and len(keys) >= MIN_EXAMPLES,
        "better": None if difference == 0 else int((difference > 0) != lower_is_better),
        "examples": _list_largest_differences(first, second, keys),
    }


def _score_resamples(runs: Sequence[Outcomes], keys: list[Any]) -> SideScores:
    """Every call draws the same resamples, so the two sides are paired."""
    count = len(keys)
    # Each is (examples, statistics).
    tables = [np.array([run.examples[key].statistics for key in keys], float) for run in runs]

    def score_runs(times_drawn: np.ndarray) -> list[float]:
        return [run.score(times_drawn @ table) for run, table in zip(runs, tables, strict=True)]

    generator = np.random.default_rng(0)
    draws = (generator.integers(count, size=count) for _ in range(RESAMPLES))
    resampled = [score_runs(np.bincount(drawn, minlength=count)) for drawn in draws]
    return SideScores(np.array(score_runs(np.ones(count))), np.array(resampled).T)


def _paired_bootstrap(difference: float, resampled: np.ndarray) -> tuple[float, list[float]]:
    """Return the p-value and the interval."""
    # If the runs were equally good, the differences would lie around 0 as these do around theirs.
    is_as_far = np.abs(resampled - resampled.mean()) >= abs(difference) - 1e-12
    p_value = (int(is_as_far.sum()) + 1) / (RESAMPLES + 1)
    return p_value, np.quantile(resampled, [SIGNIFICANCE / 2, 1 - SIGNIFICANCE / 2]).tolist()


def _estimate_variance(
    a: SideScores, b: SideScores, resampled: np.ndarray, examples: int
) -> tuple[float, float]:
    """Return the variance of the difference, and the degrees of freedom of that estimate.

    Two seeds differ partly because each gets other examples right. The resamples hold that part
    already, so only the rest of the spread between seeds is added to their variance.
    """
    variance = float(resampled.var())
    parts = []  # of the variance, each with its own degrees of freedom
    for side, other in ((a, b), (b, a)):
        seeds = len(side.observed)
        if seeds == 1:
            continue
        # A side with one run is taken to vary as this one does.
        weight = 1 / seeds + (len(other.observed) == 1)
        deviations = side.resampled - side.resampled.mean(0)
        from_examples = deviations.var(1).sum() / (seeds - 1)
        spread = max(side.observed.var(ddof=1), from_examples)  # a few seeds may agree by luck
        variance += weight * (spread - from_examples)
        parts.append((weight * spread, seeds - 1))
    parts.append((max(variance - sum(part for part, _ in parts), 0), max(examples - 1, 1)))
    # Satterthwaite's formula, as in Welch's test.
    uncertainty = sum(part**2 / freedom for part, freedom in parts)
    fewest = min(freedom for _, freedom in parts)
    return variance, max(variance**2 / uncertainty, fewest) if uncertainty else fewest


def _t_test(difference: float, variance: float, freedom: float) -> tuple[float, list[float]]:
    """Return the p-value and the interval."""
    from scipy.special import stdtr, stdtrit  # Student's t distribution, and its inverse

    error = max(math.sqrt(variance), 1e-12)
    margin = error * float(stdtrit(freedom, 1 - SIGNIFICANCE / 2))
    p_value = 2 * float(stdtr(freedom, -abs(difference) / error))
    return p_value, [difference - margin, difference + margin]


def _list_largest_differences(
    first: Sequence[Outcomes], second: Sequence[Outcomes], keys: list[Any]
) -> list[dict[str, Any]]:
    pairs = ((_average_outcome(first, key), _average_outcome(second, key)) for key in keys)
    differing = [(a, b) for a, b in pairs if (a.output, a.score) != (b.output, b.score)]
    differing.sort(key=lambda pair: -abs(pair[0].score - pair[1].score))
    return [
        {
            "input": a.input,
            "reference": a.reference,
            "outputs": [a.output, b.output],
            "scores": [a.score, b.score],
        }
        for a, b in differing[:EXAMPLES_SHOWN]
    ]


def _average_outcome(runs: Sequence[Outcomes], key: Any) -> Outcome:
    """Return an example's mean score, with the output of the run that is nearest to it."""
    outcomes = [run.examples[key] for run in runs]
    mean = sum(outcome.score for outcome in outcomes) / len(outcomes)
    return min(outcomes, key=lambda outcome: abs(outcome.score - mean))._replace(score=mean)
