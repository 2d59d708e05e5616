"""What `Task` does by default with data that is a collection of rows."""

from collections.abc import Callable, Hashable, Iterable, Sized
from dataclasses import replace
from typing import Any

from toushi.data.sampling import Stream, as_stream
from toushi.errors import InputError
from toushi.messages import Message, muted
from toushi.models.outputs import Outcome, Outcomes, Scores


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
