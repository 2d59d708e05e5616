"""Whether one run is really better than another: a paired bootstrap test on the same examples."""

from typing import Any

import numpy as np

from toushi.errors import InputError
from toushi.models.outputs import Outcome, Outcomes

RESAMPLES = 2000
SIGNIFICANCE = 0.05
MIN_EXAMPLES = 10  # resamples of fewer say nothing of chance
EXAMPLES_SHOWN = 10


def paired_bootstrap(first: Outcomes, second: Outcomes, lower_is_better: bool) -> dict[str, Any]:
    """Test the second score minus the first. In the result, `better` is 0, 1 or None."""
    keys = [key for key in first.examples if key in second.examples]
    if not keys or first.metric != second.metric:
        raise InputError(
            "no-shared-examples",
            "These two runs cannot be scored on the same examples by the same measure.",
        )
    count = len(keys)
    # Each is (examples, statistics).
    first_statistics = np.array([first.examples[key].statistics for key in keys], float)
    second_statistics = np.array([second.examples[key].statistics for key in keys], float)

    def score_difference(times_drawn: np.ndarray) -> float:
        first_score = first.score(times_drawn @ first_statistics)
        second_score = second.score(times_drawn @ second_statistics)
        return second_score - first_score

    observed = score_difference(np.ones(count))
    generator = np.random.default_rng(0)
    resampled = np.empty(RESAMPLES)
    for number in range(RESAMPLES):
        drawn = generator.integers(count, size=count)
        resampled[number] = score_difference(np.bincount(drawn, minlength=count))
    # If the runs were equally good, the differences would lie around 0 as these do around theirs.
    is_as_far = np.abs(resampled - resampled.mean()) >= abs(observed) - 1e-12
    p_value = (int(is_as_far.sum()) + 1) / (RESAMPLES + 1)
    pairs = [(first.examples[key], second.examples[key]) for key in keys]
    return {
        "metric": first.metric,
        "count": count,
        "scores": [first.score(first_statistics.sum(0)), second.score(second_statistics.sum(0))],
        "difference": observed,
        "interval": np.quantile(resampled, [SIGNIFICANCE / 2, 1 - SIGNIFICANCE / 2]).tolist(),
        "p_value": p_value,
        "significant": p_value < SIGNIFICANCE and count >= MIN_EXAMPLES,
        "better": None if observed == 0 else int((observed > 0) != lower_is_better),
        "examples": _list_largest_differences(pairs),
    }


def _list_largest_differences(pairs: list[tuple[Outcome, Outcome]]) -> list[dict[str, Any]]:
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
