"""Draw a series' history, forecast and band: for the report, as a page, or as one picture."""

from collections.abc import Callable, Sequence
from pathlib import Path

from toushi.console import printable, shorten
from toushi.data.sampling import chunks
from toushi.errors import InputError
from toushi.inspection.charts import Chart
from toushi.inspection.pages import TEMPLATES, Page
from toushi.inspection.words import Words
from toushi.messages import say
from toushi.paths import PathLike, user_path
from toushi.runs.outputs import check_output, output_file
from toushi.tasks.explanation import Timeline

Drawer = Callable[[str, int], tuple[list[Timeline], list[str]]]  # see `Plottable`

MAX_CHARTS = 500  # for each file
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


def plot_timelines(
    timelines: Drawer, paths: Sequence[Path], output: PathLike | None, lang: str | None
) -> Page:
    if not paths:
        raise InputError("Name the file or files to forecast from.")
    if target := None if output is None else user_path(output):
        check_output(target, "HTML", paths, [".html", ".svg"])
    words, charts, notices = Words("timelines", lang), [], []
    for path in paths:
        lines, said = timelines(str(path), MAX_CHARTS)
        prefix = f"{path.name} · " if len(paths) > 1 else ""
        charts += [timeline_chart(line._replace(name=prefix + line.name), words) for line in lines]
        notices += said
    for notice in notices:
        say(notice)
    page = Page.render("timelines.html", words=words, charts=charts, notices=notices)
    if target and target.suffix.lower() == ".svg":
        with output_file(target) as file:
            file.write(_one_picture(charts).encode(errors="backslashreplace"))
    elif target:
        page.save(target)
    return page


def _one_picture(charts: Sequence[Chart]) -> str:
    rows = [*chunks(charts, _ACROSS)]
    return TEMPLATES.get_template("timelines.svg").render(rows=rows, width=_WIDTH, height=_HEIGHT)
