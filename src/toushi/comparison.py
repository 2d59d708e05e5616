"""Whether one run is really better than another: a paired bootstrap test on the same examples."""

from typing import Any

import numpy as np

from toushi.errors import InputError
from toushi.models.outputs import Outcomes

RESAMPLES = 2000
SIGNIFICANCE = 0.05
FEWEST_EXAMPLES = 10  # resamples of fewer say nothing of chance
EXAMPLES_SHOWN = 10


def compared(first: Outcomes, second: Outcomes, lower_is_better: bool) -> dict[str, Any]:
    keys = [key for key in first.examples if key in second.examples]
    if not keys or first.metric != second.metric:
        raise InputError(
            "These two runs cannot be scored on the same examples by the same measure."
        )
    pairs = [(first.examples[key], second.examples[key]) for key in keys]
    a, b = (np.array([pair[side].statistics for pair in pairs], float) for side in (0, 1))

    def difference(counts: np.ndarray) -> float:
        return second.score(counts @ b) - first.score(counts @ a)

    generator, count = np.random.default_rng(0), len(pairs)
    draws = (
        np.bincount(generator.integers(count, size=count), minlength=count)
        for _ in range(RESAMPLES)
    )
    observed, resampled = difference(np.ones(count)), np.array([*map(difference, draws)])
    # Were the runs equally good, the differences would lie around 0 as these do around theirs.
    as_far = np.abs(resampled - resampled.mean()) >= abs(observed) - 1e-12
    p_value = (int(as_far.sum()) + 1) / (RESAMPLES + 1)
    differing = [(x, y) for x, y in pairs if (x.output, x.score) != (y.output, y.score)]
    differing.sort(key=lambda pair: -abs(pair[0].score - pair[1].score))
    return {
        "metric": first.metric,
        "count": count,
        "scores": [first.score(a.sum(0)), second.score(b.sum(0))],
        "difference": observed,
        "interval": np.quantile(resampled, [SIGNIFICANCE / 2, 1 - SIGNIFICANCE / 2]).tolist(),
        "p_value": p_value,
        "significant": p_value < SIGNIFICANCE and count >= FEWEST_EXAMPLES,
        "better": None if observed == 0 else int((observed > 0) != lower_is_better),
        "examples": [
            {
                "input": x.input,
                "reference": x.reference,
                "outputs": [x.output, y.output],
                "scores": [x.score, y.score],
            }
            for x, y in differing[:EXAMPLES_SHOWN]
        ],
    }
