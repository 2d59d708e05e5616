"""Read a file by the user's settings, and after training also by what the run has learned."""

from pathlib import Path

from toushi.config.options import Settings
from toushi.console import shorten
from toushi.data.commas import split_at_commas
from toushi.errors import InputError
from toushi.messages import Message, counted, edit_values
from toushi.tasks.forecast.answers import forecast_notices
from toushi.tasks.forecast.grid import describe_frequency
from toushi.tasks.forecast.reading.reader import Layout, read_series
from toushi.tasks.forecast.series import Series
from toushi.tasks.forecast.spec import ForecastSpec
from toushi.tasks.forecast.windows import Windows


def read_new_series(
    path: Path, columns: str | None, settings: Settings, encoding: str | None
) -> tuple[Series, list[Message]]:
    """Read the training data. What the settings leave open is found from the file."""
    layout = Layout(
        columns=_split_names(columns),
        time_column=settings.time_column,
        time_format=settings.time_format,
        decimal=settings.decimal,
        series=[] if settings.series == "none" else _split_names(settings.series),
    )
    return read_series(path, layout, encoding)


def read_like_training(
    path: Path, spec: ForecastSpec, settings: Settings, encoding: str | None
) -> tuple[Series, list[Message]]:
    """Read a file that must have the columns and the spacing of the training data."""
    layout = Layout(
        columns=spec.columns,
        time_column=spec.time_column or "none",
        time_format=settings.time_format,
        decimal=settings.decimal,
        series=spec.series_columns,
        familiar_format=spec.time_format,
        is_familiar=True,
    )
    series, notices = read_series(path, layout, encoding)
    frequency = series.grid.describe()
    if frequency != spec.frequency and (len(series) > 1 or spec.series_columns):
        raise InputError(
            "other-frequency",
            "{path} has a row {found}, but the training data has one {expected}. Give both the "
            "same spacing and the same kind of time column.",
            path=series.name,
            found=describe_frequency(frequency),
            expected=describe_frequency(spec.frequency),
        )
    return series, notices


def read_history(
    path: Path, spec: ForecastSpec, settings: Settings, encoding: str | None
) -> tuple[Windows, list[str]]:
    """Return the windows that follow a file's rows, and the notices for their forecast."""
    given, found = read_like_training(path, spec, settings, encoding)
    # The folder may be a server's own, which its clients must not see.
    notices = [edit_values(x, lambda text: text.replace(str(path), path.name)) for x in found]
    history = given.without_empty_ends()
    needed = 1 if spec.series_columns else spec.context
    if len(history) < needed:
        raise InputError(
            "history-too-short",
            "{path} has {rows}, and this run reads the last {needed}. Add earlier rows, or train "
            "with a smaller --context.",
            path=path,
            rows=counted(len(history), "row"),
            needed=needed,
        )
    if empty := sorted(" ".join(key) for key in set(given.keys) - set(history.keys)):
        names = shorten(", ".join(empty))
        notices.append(
            Message(
                "series-without-values",
                "not forecast, since they have no values: {names}",
                names=names,
            )
        )
    windows = Windows.ahead(history, spec)
    return windows, notices + forecast_notices(windows)


def describe_history(spec: ForecastSpec) -> Message:
    """Say which columns and how many rows `read_history` needs."""
    times = [spec.time_column] if spec.time_column else []
    columns = shorten(", ".join([*spec.series_columns, *times, *spec.columns]), 500)
    rows: str = counted(spec.context, "row")
    if spec.time_column:
        frequency = describe_frequency(spec.frequency)
        rows = Message(
            "rows-with-spacing", "{rows}, one {frequency}", rows=rows, frequency=frequency
        )
    return Message(
        "history-needed",
        "Give it a CSV file or a workbook with these columns: {columns}. It reads the last {rows}, "
        "and forecasts {horizon} more.",
        columns=columns,
        rows=rows,
        horizon=spec.horizon,
    )


def _split_names(text: str | None) -> list[str] | None:
    return split_at_commas(text) if text else None
