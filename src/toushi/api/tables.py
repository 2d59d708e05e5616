"""Take a run's inputs from a table, and write each answer beside its row."""

from collections.abc import Callable
from itertools import tee
from pathlib import Path
from typing import Any

from toushi.api.predictor import Predictor, split_into_batches
from toushi.data.readers.input_tables import InputTable
from toushi.errors import InputError
from toushi.messages import Message, listed
from toushi.runs.format import Config
from toushi.runs.outputs import check_output, files_read
from toushi.runs.table_outputs import TABLE_ENDINGS, is_table_output, write_answered_table
from toushi.tasks.base import Task


def open_input_table(
    task: Task[Any], config: Config, path: Path, column: str | int | None, encoding: str | None
) -> InputTable:
    if task.traits.upload:
        raise InputError(
            "inputs-are-paths",
            "The inputs of a '{task}' run are paths, and not a table's column. Give "
            "--input a file with one on each line, and no --columns.",
            task=task.name,
        )
    training_columns = (config.settings.columns or "").replace("，", ",")
    usual = training_columns.partition(",")[0].strip()
    name = None if column is None else str(column)
    return InputTable(path, name, usual=usual, source=task.source_side(), encoding=encoding)


def answer_table(
    predictor: Predictor, path: Path, output: Path, open_table: Callable[[Path], InputTable]
) -> None:
    """The table is opened only when the output has been checked."""
    if not is_table_output(output):
        raise InputError(
            "table-ending",
            "{path}: end a table's name with {endings}.",
            path=output,
            endings=listed(TABLE_ENDINGS),
        )
    inputs = [path, *files_read(predictor.options)]
    check_output(output, Message("format-table", "a table"), inputs, TABLE_ENDINGS)
    table = open_table(path)
    rows, rows_to_answer = tee(table.rows())  # the second is one batch ahead at most
    predictions = predictor.predictions(split_into_batches(map(table.input_of, rows_to_answer)))
    write_answered_table(output, table.names, zip(rows, predictions, strict=True))
