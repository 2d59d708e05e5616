"""A run's scores beside its baselines', as a table and as a sentence."""

import math
from typing import Any, NamedTuple

from toushi.inspection.words import Words
from toushi.messages import counted, in_language, named
from toushi.runs.format import Summary
from toushi.tasks.base import Task

SHARES = ("accuracy", "exact_match")  # the metrics that are a share of right answers
Z_AT_95_PERCENT = 1.96


class ScoreTable(NamedTuple):
    rows: list[tuple[str, dict[str, float]]]  # the model's first, once it has been scored
    verdict: str = ""
    has_lost: bool = False


def score_table(summary: Summary, task: type[Task[Any]], lang: str) -> ScoreTable:
    words = Words("scores", lang)
    rows = [(words.get(name, name), scores) for name, scores in summary.baselines.items()]
    if not summary.metrics:
        return ScoreTable(rows)
    outcome, verdict = _compare_with_best_baseline(summary, task, words)
    direction = words["lower" if task.lower_is_better else "higher"]
    rows.insert(0, (words["model"], summary.metrics))
    return ScoreTable(rows, verdict + direction, has_lost=outcome == "lost")


def _compare_with_best_baseline(
    summary: Summary, task: type[Task[Any]], words: Words
) -> tuple[str, str]:
    """Return the outcome, which is a key of `words`, and the sentence that tells it."""
    metric, ours = next(iter(summary.metrics.items()))
    title = in_language(named(metric), words.lang)
    where = words["on"]
    if summary.count:
        where = words["on_count"].format(
            examples=in_language(counted(summary.count, task.unit), words.lang)
        )
    if not summary.baselines:
        return "alone", words["alone"].format(where=where, metric=title, ours=ours)
    sign = -1 if task.lower_is_better else 1
    best = max(summary.baselines, key=lambda name: sign * summary.baselines[name][metric])
    theirs = summary.baselines[best][metric]
    lead = sign * (ours - theirs)
    is_testable = metric in SHARES and summary.count > 0 and 0 < ours + theirs < 2
    if lead == 0:
        outcome = "tied"
    elif is_testable and is_within_chance(ours, theirs, summary.count):
        outcome = "within_chance"
    elif lead < 0:
        outcome = "lost"
    else:
        outcome = "won" if is_testable else "ahead"
    name = words.get(best, best)
    verdict = words[outcome].format(where=where, name=name, metric=title, ours=ours, theirs=theirs)
    return outcome, verdict


def is_within_chance(first: float, second: float, count: int) -> bool:
    """Compare two shares of `count` examples by a z-test with Yates's continuity correction."""
    pooled = (first + second) / 2
    standard_error = math.sqrt(2 * pooled * (1 - pooled) / count)
    return abs(first - second) - 1 / count < Z_AT_95_PERCENT * standard_error
