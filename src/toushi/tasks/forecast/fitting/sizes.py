"""How many rows go into a context, a horizon, a patch and the validation part."""

import math

import numpy as np

from toushi.config.options import Settings
from toushi.errors import InputError
from toushi.messages import Message, counted
from toushi.tasks.forecast.fitting.seasons import find_period
from toushi.tasks.forecast.series import Series, WindowSizes

VALIDATION_SHARE = 0.15
MAX_DEFAULT_CONTEXT = 512
PATCHES = 14
VALIDATION_WINDOWS = 300  # of many series, each holds out only its share of these


def choose_sizes(series: Series, settings: Settings) -> WindowSizes:
    """The context is four horizons or three cycles, if there are enough rows."""
    rows = int(np.median(series.lengths))
    period = find_period(series.cut(0, series.lengths - _validation_rows(series)))
    are_many = len(series.lengths) >= 10  # then a few windows of each are enough
    longest = rows // (3 if are_many else 6)
    horizon = settings.horizon or max(min(period if period > 1 else 12, longest, 96), 1)
    ideal = min(max(4 * horizon, 3 * period, 96), max(MAX_DEFAULT_CONTEXT, horizon))
    if series.key_columns:  # other series tell what a longer past would
        ideal = min(max(2 * horizon, 4 * period, 24), ideal)
    room = rows - horizon if are_many else (rows - 2 * horizon) // 4
    context = max(min(ideal, room), 2)
    if period <= (rows - 2 * horizon) / 2 and period <= MAX_DEFAULT_CONTEXT * 3:
        context = max(context // period, 1) * period
    return WindowSizes(settings.context or context, horizon, period)


def choose_patch(sizes: WindowSizes) -> int:
    """Patches are whole cycles, unless the context has too few."""
    cycles = sizes.context / sizes.period
    if cycles < 3:
        return math.ceil(sizes.context / PATCHES)
    return sizes.period * max(round(cycles / PATCHES), 1)


def min_history(sizes: WindowSizes, *, is_long: bool) -> int:
    return min(sizes.context, max(sizes.period, 4)) if is_long else sizes.context


def count_held_out_rows(series: Series, sizes: WindowSizes) -> np.ndarray:
    """Return how many of its last rows each series gives to validation: 0 if it is too short."""
    horizon = sizes.horizon
    least = min_history(sizes, is_long=bool(series.key_columns))
    require_rows(series, least, horizon, with_validation=True)
    rows = _validation_rows(series)
    if series.key_columns:  # the latest rows are the best to learn from
        rows = rows.clip(max=horizon - 1 + math.ceil(VALIDATION_WINDOWS / len(rows)))
    rows = np.minimum(rows.clip(min=horizon), series.lengths - least - horizon)
    return np.where(rows >= horizon, rows, 0)


def require_rows(
    series: Series, context: int, horizon: int, *, with_validation: bool = False
) -> None:
    rows = int(series.lengths.max())
    needed = context + horizon * (2 if with_validation else 1)
    if rows >= needed:
        return
    name = series.name
    if series.key_columns:
        name = Message("longest-series", "The longest series of {path}", path=name)
    if with_validation:
        raise InputError(
            "too-few-rows-to-forecast",
            "{name} has {rows}, but a context of {context} and a horizon of {horizon} need "
            "{needed} with validation. {advice}",
            name=name,
            rows=counted(rows, "row"),
            context=context,
            horizon=horizon,
            needed=needed,
            advice=_advise_on_rows(rows, horizon),
        )
    raise InputError(
        "too-few-rows-to-score",
        "{name} has {rows}, but a context of {context} and a horizon of {horizon} need {needed}. "
        "{advice} To score what follows another file: toushi evaluate RUN HISTORY FILE.",
        name=name,
        rows=counted(rows, "row"),
        context=context,
        horizon=horizon,
        needed=needed,
        advice=_advise_on_rows(rows, horizon),
    )


def _advise_on_rows(rows: int, horizon: int) -> Message:
    if rows < 4:
        return Message("add-earlier-rows", "Add earlier rows.")
    horizon = max(min(horizon, rows // 5), 1)
    return Message(
        "add-rows-or-shorten",
        "Add earlier rows, or train with --context {context} --horizon {horizon}.",
        context=max((rows - 2 * horizon) // 2, 2),
        horizon=horizon,
    )


def _validation_rows(series: Series) -> np.ndarray:
    return (series.lengths * VALIDATION_SHARE).round().astype(int)
