"""What a lab returns: the numbers for its explanation, and its charts."""

from collections.abc import Sequence
from typing import Any

from toushi.inspection.charts import Chart, HeatMap
from toushi.inspection.words import Words

Numbers = dict[str, Any]
Results = tuple[Numbers, Sequence[Chart | HeatMap]]


def final_mean(curve: list[float]) -> float:
    """Return the mean of the last 20 steps."""
    return sum(curve[-20:]) / 20


def plot_curves(title: str, curves: dict[str, list[float]], words: Words) -> Chart:
    """Each point is the mean of five steps. The title and the curves' names are keys of `words`."""
    lines = {
        words[name]: [(end, sum(curve[end - 5 : end]) / 5) for end in range(5, len(curve) + 1, 5)]
        for name, curve in curves.items()
    }
    return Chart(words[title].capitalize(), words["step"], "", lines)
