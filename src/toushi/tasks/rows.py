"""What `Task` does by default with data that is a collection of rows."""

from collections.abc import Callable, Hashable, Iterable, Sequence, Sized
from dataclasses import replace
from pathlib import Path
from typing import Any

from toushi.data.readers.roles import LABEL, TEXT
from toushi.data.readers.skips import Skips
from toushi.data.readers.tables import NEEDS_TEXT_AND_LABEL, Table
from toushi.data.sampling import Stream, as_stream
from toushi.errors import InputError
from toushi.messages import Message, muted
from toushi.models.outputs import Outcome, Outcomes, Scores


def read_labelled(
    paths: Sequence[Path],
    columns: str | None,
    group: str | None = None,
    encoding: str | None = None,
) -> Stream[tuple[str, str]]:
    """Read tables of texts with a label each."""
    rows = []
    groups: dict[str, str] = {}
    for path in paths:
        table = Table(path, [TEXT, LABEL], columns, group=group, encoding=encoding)
        skips = Skips(str(path))
        found = [cells for _, cells in table.rows(skips)]
        skips.report(len(found), NEEDS_TEXT_AND_LABEL)
        rows += [(text, label) for text, label, *_ in found]
        groups |= {cells[0]: cells[2] for cells in found if group}
    name = ", ".join(map(str, paths))
    return Stream(name, rows, len(rows), group=lambda row: groups.get(row[0]) or row[0])


def require_rows(data: object, task: str, method: str) -> Stream[Any]:
    """Return the data as a stream, or name the method that a task with other data must write."""
    if isinstance(data, str | bytes | dict) or not (
        isinstance(data, Sized) and isinstance(data, Iterable)
    ):
        raise InputError(
            "data-is-not-rows",
            "The data of the task '{task}' is not a list of rows, so the task needs a method "
            "`{method}` of its own.",
            task=task,
            method=method,
        )
    return as_stream(data)


def evaluate_each_row(data: Any, evaluate: Callable[[Any], Scores]) -> Outcomes:
    """Evaluate each row alone. The metric of several rows is taken to be their mean."""
    examples: dict[Hashable, Outcome] = {}
    for number, row in enumerate(data, 1):
        is_stream = isinstance(data, Stream)
        alone = replace(data, items=[row], count=1, keep=None) if is_stream else [row]
        with muted():
            scores = evaluate(alone)
        metric, score = next(iter(scores.metrics.items()))
        cells = row if isinstance(row, tuple | list) else []
        texts = [cell for cell in cells if isinstance(cell, str) and cell]
        title = Message(
            "example-and-texts",
            "example {number}{texts}",
            number=number,
            texts="".join(f" | {text}" for text in texts),
        )
        examples[number] = Outcome(title, "", "", score, (score * scores.count, scores.count))
    return Outcomes(metric, examples)
