"""A run's scores beside its baselines', as a table and as a sentence."""

from typing import Any, NamedTuple

from toushi.inspection.pages import Words
from toushi.runs.format import Summary
from toushi.tasks.base import Task


class ScoreTable(NamedTuple):
    rows: list[tuple[str, dict[str, float]]]  # the model's first, once it has been scored
    verdict: str = ""
    has_lost: bool = False


def score_table(summary: Summary, task: type[Task[Any]], lang: str) -> ScoreTable:
    words = Words("scores", lang)
    rows = [(words.get(name, name), scores) for name, scores in summary.baselines.items()]
    if not summary.metrics:
        return ScoreTable(rows)
    metric, ours = next(iter(summary.metrics.items()))
    sign, unit = -1 if task.lower_is_better else 1, words.get(task.unit, task.unit)
    where = (
        words["on_count"].format(count=summary.count, unit=unit) if summary.count else words["on"]
    )
    name, theirs = max(
        ((n, x[metric]) for n, x in rows), key=lambda x: sign * x[1], default=("", ours)
    )
    lead = sign * (ours - theirs)
    outcome = "alone" if not rows else "won" if lead > 0 else "lost" if lead < 0 else "tied"
    verdict = words[outcome].format(where=where, name=name, metric=metric, ours=ours, theirs=theirs)
    direction = words["lower" if task.lower_is_better else "higher"]
    return ScoreTable([(words["model"], summary.metrics), *rows], verdict + direction, lead < 0)
