"""Draw a series' history, forecast and band: for the report, as a page, or as one picture."""

from collections.abc import Callable, Sequence
from pathlib import Path

from toushi.console import printable, shorten
from toushi.data.sampling import chunks
from toushi.errors import InputError
from toushi.inspection.charts import Chart
from toushi.inspection.pages import TEMPLATES, Page
from toushi.inspection.words import Words
from toushi.messages import in_language, warn
from toushi.paths import PathLike, user_path
from toushi.runs.outputs import check_output, output_file
from toushi.tasks.explanation import Timeline

ReadTimelines = Callable[[str, int], tuple[list[Timeline], list[str]]]  # see `Plottable`

MAX_CHARTS = 500  # for each file
_WIDTH, _HEIGHT = 480, 350  # of each chart in an SVG file
_CHARTS_IN_A_ROW = 3


def timeline_chart(line: Timeline, words: Words) -> Chart:
    """The forecast and its band set out from the last row, so that a single step shows too."""
    last = len(line.past) - 1
    forecast, *quantiles = line.future or [[]]
    start = line.past[last] if forecast else None
    lines = {
        words["history"]: list(enumerate(line.past)),
        words["forecast"]: list(enumerate([start, *forecast], last)),
        words["truth"]: list(enumerate(line.truth, last + 1)),
    }
    band = []
    if quantiles:
        if start is not None:
            band.append((last, start, start))
        for x, values in enumerate(zip(forecast, *quantiles, strict=True), last + 1):
            band.append((x, min(values), max(values)))
    title = shorten(printable(in_language(line.name, words.lang)), 120)
    return Chart(title, "", "", lines, x_names=line.times, band=band, breaks=True)


def plot_timelines(
    read_timelines: ReadTimelines, paths: Sequence[Path], output: PathLike | None
) -> Page:
    if not paths:
        raise InputError("nothing-to-plot", "Name the file or files to forecast from.")
    target = None if output is None else user_path(output)
    if target:
        check_output(target, "HTML", paths, [".html", ".svg"])
    words = Words("timelines")
    charts = []
    notices = []
    for path in paths:
        lines, file_notices = read_timelines(str(path), MAX_CHARTS)
        prefix = f"{path.name} · " if len(paths) > 1 else ""
        charts += [
            timeline_chart(line._replace(name=prefix + in_language(line.name)), words)
            for line in lines
        ]
        notices += file_notices
    for notice in notices:
        warn(notice)
    page = Page.render("timelines.html", words=words, charts=charts, notices=notices)
    if target and target.suffix.lower() == ".svg":
        with output_file(target) as file:
            file.write(_join_into_one_svg(charts).encode(errors="backslashreplace"))
    elif target:
        page.save(target)
    return page


def _join_into_one_svg(charts: Sequence[Chart]) -> str:
    rows = list(chunks(charts, _CHARTS_IN_A_ROW))
    return TEMPLATES.get_template("timelines.svg").render(rows=rows, width=_WIDTH, height=_HEIGHT)
