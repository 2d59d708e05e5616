"""What the pages show of a forecaster: timelines, and the inputs behind one forecast."""

import numpy as np

from toushi.console import shorten
from toushi.errors import InputError
from toushi.messages import Message
from toushi.models.outputs import device_of
from toushi.tasks.explanation import Explanation, Timeline, as_sentences, note_hidden
from toushi.tasks.forecast.answers import make_timeline
from toushi.tasks.forecast.model import Forecaster
from toushi.tasks.forecast.reading.columns import find_column
from toushi.tasks.forecast.scores import make_forecast, worst_windows
from toushi.tasks.forecast.spec import ForecastSpec
from toushi.tasks.forecast.windows import Windows

WORST_SERIES = 6


def make_timelines(
    model: Forecaster, windows: Windows, limit: int, notices: list[str]
) -> tuple[list[Timeline], list[str]]:
    """Return a timeline for each target of each series, up to `limit`, and all the notices."""
    spec = windows.spec
    forecast = make_forecast(model, windows)
    count = len(windows) * spec.targets
    lines = []
    for number in range(min(count, limit)):
        row, column = divmod(number, spec.targets)
        lines.append(make_timeline(forecast, windows, row, column, _count_rows_shown(spec)))
    return lines, [
        *as_sentences(notices),
        *note_hidden(count, limit, Message("shown-series", "series")),
    ]


def make_worst_timelines(model: Forecaster, windows: Windows) -> list[Timeline]:
    forecast = make_forecast(model, windows)
    lines = []
    for row, column, mase in worst_windows(forecast, windows, WORST_SERIES):
        line = make_timeline(forecast, windows, row, column, _count_rows_shown(windows.spec))
        lines.append(line._replace(name=f"{line.name} (MASE {mase:.2f})"))
    return lines


def find_window(windows: Windows, asked: list[str], path: str) -> tuple[int, int]:
    """Return the numbers of the series and the target that `asked` names. Each may be left out."""
    targets = windows.spec.columns[: windows.spec.targets]
    keys = [",".join(key) for key in windows.series.keys]
    row = 0
    if asked and asked[0] in keys:
        row = keys.index(asked[0])
        asked = asked[1:]
    if not asked:
        return row, 0
    if asked[0] not in keys and len(keys) > 1 and len(targets) == 1:
        raise InputError(
            "no-such-series", "{path} has no series '{name}'.", path=path, name=shorten(asked[0])
        )
    return row, targets.index(find_column(asked[0], targets, path))


def explain_window(
    model: Forecaster, windows: Windows, row: int, column: int, notices: list[str]
) -> Explanation:
    spec = windows.spec
    line = make_timeline(make_forecast(model, windows), windows, row, column, spec.context)
    if not line.future:
        raise InputError(
            "stopped-series-asked",
            "{path}: {name} stopped long ago, and has no forecast.",
            path=windows.series.name,
            name=line.name,
        )
    part = windows.part(np.array([row]), np.array([column]))
    inputs = tuple(x.to(device_of(model)) for x in part.inputs)
    patch_ends = line.times[(spec.context - 1) % spec.patch : spec.context : spec.patch]
    output = f"{line.name}: " + shorten(", ".join(f"{x:.5g}" for x in line.future[0]), 120)
    notices = as_sentences(notices)
    notices += note_hidden(len(windows.series.keys), 1, Message("shown-series", "series"))
    notices += note_hidden(spec.targets, 1, Message("shown-targets", "target columns"))
    return Explanation(inputs, output, {"encoder": patch_ends}, (), notices, None, line)


def _count_rows_shown(spec: ForecastSpec) -> int:
    return min(max(spec.context, 2 * spec.horizon), 5 * spec.horizon + 50)
