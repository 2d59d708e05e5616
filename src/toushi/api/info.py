"""What a run takes, and what it can do."""

from pathlib import Path
from typing import Any, NamedTuple

from toushi.paths import expand_home
from toushi.tasks.abilities import Conversing, Plottable, Streamable, Translating
from toushi.tasks.base import Task


class RunInfo(NamedTuple):
    """What a program needs to know to put a run before a user."""

    unit: str  # what a score counts
    upload: str | None  # the kinds of file, if an input is a path: ".csv,.gz", or "image/*"
    asks: bool  # whether a tab and a question follow that path
    output_format: str  # the format of `Prediction.text`: "text" or "CSV"
    streams: bool  # whether it has `Run.stream`
    translates: bool = False  # whether it has `Run.translate`
    languages: tuple[str, ...] = ()  # the source and the target, if its data named them
    converses: bool = False  # whether it has `Run.chat`
    plots: bool = False  # whether it has `Run.plot`


def describe_task(task: Task[Any]) -> RunInfo:
    return RunInfo(
        unit=task.unit,
        upload=task.traits.upload,
        asks=task.takes_a_question(),
        output_format=task.traits.output_format,
        streams=isinstance(task, Streamable),
        translates=isinstance(task, Translating),
        languages=tuple(task.language_pair()) if isinstance(task, Translating) else (),
        converses=isinstance(task, Conversing),
        plots=isinstance(task, Plottable),
    )


def list_input_files(text: str, upload: str | None) -> list[Path]:
    """Return the files that an input may name, so that no output is written over them."""
    if not upload:
        return []
    whole = text.strip()
    before_question = whole.partition("\t")[0].strip()
    return [expand_home(name) for name in {whole, before_question}]
