"""A comparison as a page: the verdict, each seed's score and curves, and what differs."""

from collections.abc import Sequence
from typing import Any

from toushi.comparison.sides import Side, describe_settings, find_differences
from toushi.inspection.charts import Chart
from toushi.inspection.pages import Page
from toushi.inspection.words import Words
from toushi.messages import in_language, named

LETTERS = "AB"


def render_comparison(sides: Sequence[Side], result: dict[str, Any], lower_is_better: bool) -> Page:
    words = Words("comparison")
    pairs = zip(result["seeds"], result["seed_scores"], strict=True)
    return Page.render(
        "comparison.html",
        words=words,
        result=result,
        metric=in_language(named(result["metric"])),
        direction=words["lower" if lower_is_better else "higher"],
        seeds=[dict(zip(seeds, scores, strict=True)) for seeds, scores in pairs],
        charts=_draw_curves(sides, words),
        settings=_tabulate_differences(sides),
    )


def _draw_curves(sides: Sequence[Side], words: Words) -> list[Chart]:
    """Each run has a line, in the colour of its side."""
    logs: list[list[Any]] = [[run.folder.read_log() for run in side.runs] for side in sides]

    def draw(title: str, key: str) -> Chart:
        lines = {}
        repeats = {}
        for letter, side_logs in zip(LETTERS, logs, strict=True):
            curves = [[(row["step"], row.get(key)) for row in log] for log in side_logs]
            lines[letter], *repeats[letter] = curves
        return Chart(words[title], words["step"], "", lines, repeats=repeats)

    charts = [
        draw("valid_loss", "valid_loss"),
        draw("valid_score", "valid_score"),
        draw("train_loss", "loss"),
    ]
    return [chart for chart in charts if chart.finite_lines()]


def _tabulate_differences(sides: Sequence[Side]) -> dict[str, list[str]]:
    """Return each setting that differs, with its values on each side."""
    described = [[describe_settings(run.config) for run in side.runs] for side in sides]
    names = find_differences([*described[0], *described[1]])
    return {name: [_list_values(name, runs) for runs in described] for name in names}


def _list_values(name: str, runs: Sequence[dict[str, Any]]) -> str:
    values = (run.get(name) for run in runs)
    texts = ("–" if x is None else f"{x:.4g}" if isinstance(x, float) else str(x) for x in values)
    return ", ".join(dict.fromkeys(texts))
