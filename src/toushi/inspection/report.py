"""A run's report.html, from the files in its folder."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

from toushi.inspection.charts import Chart
from toushi.inspection.pages import Page
from toushi.inspection.scores import score_table
from toushi.inspection.timelines import timeline_chart
from toushi.inspection.words import Words
from toushi.messages.language import chosen_language, speaking
from toushi.runs.folder import RunFolder
from toushi.runs.format import Config, Summary
from toushi.runs.layout import REPORT

Log = Sequence[Mapping[str, Any]]


def write_report(folder: RunFolder, config: Config, findings: Sequence[Any] = ()) -> None:
    """Unless a language is chosen now, the report keeps the one that training was given."""
    with speaking(chosen_language() or config.settings.lang):
        folder.write(REPORT, render_report(folder, config, findings).html.encode())


def render_report(folder: RunFolder, config: Config, findings: Sequence[Any]) -> Page:
    words = Words("report")
    log: Log = folder.read_log()
    summary = folder.read_summary() or Summary()
    settings = asdict(config.architecture) | asdict(config.recipe) | config.settings.given_values()
    settings["modify"] = config.modified_by and config.modified_by.name
    translations = summary.chinese if words.lang == "zh" else {}

    def reword(text: Any) -> Any:
        return translations.get(text, text)

    timelines = [line._replace(name=reword(line.name)) for line in summary.exhibits.timelines]
    return Page.render(
        "report.html",
        words=words,
        name=folder.path.resolve().name,
        config=config,
        step=log[-1]["step"] if log else 0,
        kept_step=find_kept_step(log),
        summary=summary,
        scores=score_table(summary, folder.read_task_class(), words.lang),
        findings=findings,
        worst=[timeline_chart(line, words) for line in timelines],
        reword=reword,
        charts=_training_charts(log, words),
        settings={name: value for name, value in settings.items() if value is not None},
    )


def _training_charts(log: Log, words: Words) -> list[Chart]:
    def chart(title: str, keys: list[str], log_scale: bool = False) -> Chart:
        lines = {words[key]: [(row["step"], row.get(key)) for row in log] for key in keys}
        return Chart(words[title], words["step"], "", lines, log_scale=log_scale)

    charts = [
        chart("losses", ["loss", "valid_loss"]),
        chart("valid_score", ["valid_score"]),
        chart("lr", ["lr"]),
        chart("grad_norm", ["grad_norm"], log_scale=True),
    ]
    return [one for one in charts if one.finite_lines()]


def find_kept_step(log: Log) -> int | None:
    """Return the step with the best validation score, or else loss. The later step wins a tie."""
    ranks = {}
    for row in log:
        if row.get("valid_score") is not None:
            ranks[row["step"]] = -row["valid_score"]
        elif "valid_score" not in row and row.get("valid_loss") is not None:
            ranks[row["step"]] = row["valid_loss"]
    return min(reversed(ranks), key=ranks.__getitem__, default=None)
