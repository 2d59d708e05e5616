"""`toushi predict`: where its inputs come from, and where its outputs go."""

import sys
from collections.abc import Iterator, Sequence
from io import BufferedReader
from itertools import chain
from pathlib import Path
from typing import Annotated, Any, cast

import toushi
from toushi.cli import printing
from toushi.cli.commands import AsJson, Folder, announce_page, load_run
from toushi.cli.process import STANDARD_INPUT_NAME
from toushi.data.readers.text import arriving_lines, decode_arguments, read_lines, suffix
from toushi.data.sampling import chunks
from toushi.errors import InputError
from toushi.messages import say
from toushi.paths import expand_wildcards, user_path

STANDARD_INPUT = 0  # its file descriptor
CHART_ENDINGS = (".html", ".htm", ".svg")


def predict(
    folder: Folder,
    inputs: Annotated[Sequence[str], "Without any, those of --input or standard input."] = (),
    *,
    input: Annotated[Path | None, "A text file with one input on each line, or a table."] = None,
    columns: Annotated[str | None, "The table's column of inputs, by name or number."] = None,
    output: Annotated[
        Path | None,
        "Write to this file. A .csv, .tsv or .xlsx gets a table's rows with their answers. A "
        "forecast is drawn into .html or .svg.",
    ] = None,
    json: AsJson = False,
    **options: Any,
) -> None:
    """Give a run some inputs, and print one output for each.

    Example: toushi predict runs/zh-en "我有一只猫。"
    """
    from toushi.api.predictor import split_into_batches
    from toushi.data.readers.rows import TABLE_SUFFIXES
    from toushi.runs.outputs import require_separate
    from toushi.runs.table_outputs import is_table_output

    if inputs and input:
        raise InputError(
            "inputs-given-twice", "Give inputs as arguments or with --input, but not both."
        )
    if columns and not input:
        raise InputError(
            "columns-without-table",
            "--columns picks a column of a table. Name the table with --input.",
        )
    input = user_path(input) if input else None
    output = user_path(output) if output else None
    run, options = load_run(folder, options)
    if run.info.upload and not run.info.asks:  # its inputs are paths
        inputs = [name for pattern in inputs for name in expand_wildcards(pattern)]
    is_named_as_table = input and suffix(input) in TABLE_SUFFIXES and not run.info.upload
    table_file = input if columns or is_named_as_table else None
    if table_file and output and is_table_output(output) and not json:
        return run.predict_table(table_file, output, columns=columns, **options)

    predictor = run.predictor(**options)
    encoding = predictor.options.encoding
    on_screen = sys.stdout.isatty() and not output
    if table_file:
        table = run.open_table(table_file, columns=columns, encoding=encoding)
        batches = split_into_batches(map(table.input_of, table.rows()))
    else:
        batches = _read_batches(inputs, input, on_screen, encoding)

    if output and output.suffix.lower() in CHART_ENDINGS and run.info.plots and not json:
        require_separate(output, [input] if input else [])
        paths = [line.strip() for line in chain.from_iterable(batches) if line.strip()]
        predictor.plot(paths, output)
        return announce_page(output)
    if run.info.streams and on_screen and not (json or table_file):
        return printing.write_streams(map(predictor.stream, chain.from_iterable(batches)))

    format = "JSON Lines" if json else run.info.output_format
    if output:
        _check_output(output, format, [] if inputs else [input or STANDARD_INPUT], predictor)
        batches = _protect_input_files(batches, output, run.info.upload)
    predictions = predictor.predictions(batches, keep_going=True)
    # A line break in an answer would put the later answers beside the wrong rows.
    one_line = bool(table_file) and not predictor.options.n_best
    printing.write_predictions(predictions, output, format, one_line=one_line)


def _check_output(
    output: Path, format: str, inputs: list[Path | int], predictor: "toushi.Predictor"
) -> None:
    from toushi.runs.outputs import check_output, files_read
    from toushi.runs.table_outputs import TABLE_ENDINGS, is_table_output

    # Any name will do for text, and a table's name gets one column of answers.
    endings = TABLE_ENDINGS if format == "text" and is_table_output(output) else ()
    check_output(output, format, [*inputs, *files_read(predictor.options)], endings)


def _protect_input_files(
    batches: Iterator[list[str]], output: Path, upload: str | None
) -> Iterator[list[str]]:
    """Yield the batches, and refuse an input that names the file which is being written."""
    from toushi.api.info import list_input_files
    from toushi.runs.outputs import require_separate

    for batch in batches:
        require_separate(
            output, [file for line in batch for file in list_input_files(line, upload)]
        )
        yield batch


def _read_batches(
    arguments: Sequence[str], file: Path | None, on_screen: bool, encoding: str | None
) -> Iterator[list[str]]:
    from toushi.api.predictor import INPUTS_AT_ONCE

    if arguments:
        yield from chunks(decode_arguments(arguments), INPUTS_AT_ONCE)
    elif file:  # on a screen, the results show the progress
        yield from chunks(read_lines(file, encoding, quiet=on_screen), INPUTS_AT_ONCE)
    else:
        if sys.stdin.isatty():
            say("type-inputs", "Type one input on each line. Ctrl-D (on Windows, Ctrl-Z) ends.")
        stream = cast(BufferedReader, sys.stdin.buffer)
        for lines in arriving_lines(stream, STANDARD_INPUT_NAME, encoding):
            yield from chunks(lines, INPUTS_AT_ONCE)
