"""Draw a series' history, forecast and band: for the report, as a page, or as one picture."""

from collections.abc import Sequence

from toushi.console import printable, shorten
from toushi.inspection.charts import Chart
from toushi.inspection.pages import TEMPLATES, Page, Words
from toushi.tasks.explanation import Timeline

_WIDTH, _HEIGHT, _ACROSS = 480, 350, 3  # of the charts in one picture


def timeline_chart(line: Timeline, words: Words) -> Chart:
    """The forecast and its band set out from the last row, so that a single step shows too."""
    last, (forecast, *bands) = len(line.past) - 1, line.future or [[]]
    start = line.past[last] if forecast else None
    lines = {
        words["history"]: [*enumerate(line.past)],
        words["forecast"]: [*enumerate([start, *forecast], last)],
        words["truth"]: [*enumerate(line.truth, last + 1)],
    }
    band = [
        (x, min(ys), max(ys)) for x, ys in enumerate(zip(forecast, *bands, strict=True), last + 1)
    ]
    band = [(last, start, start), *band] if start is not None else band
    title = shorten(printable(line.name), 120)
    return Chart(title, "", "", lines, False, line.times, band if bands else (), breaks=True)


def timelines_page(lines: Sequence[Timeline], notices: Sequence[str], lang: str | None) -> Page:
    words = Words("timelines", lang)
    charts = [timeline_chart(line, words) for line in lines]
    return Page.render("timelines.html", words=words, charts=charts, notices=notices)


def timelines_picture(lines: Sequence[Timeline], lang: str | None) -> str:
    words = Words("timelines", lang)
    rows = [lines[start : start + _ACROSS] for start in range(0, len(lines), _ACROSS)]
    charts = [[timeline_chart(line, words) for line in row] for row in rows]
    return TEMPLATES.get_template("timelines.svg").render(rows=charts, width=_WIDTH, height=_HEIGHT)
