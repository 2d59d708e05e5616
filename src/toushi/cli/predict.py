"""`toushi predict`: where its inputs come from, and where its outputs go."""

import sys
from collections.abc import Iterator, Sequence
from io import BufferedReader
from itertools import chain
from pathlib import Path
from typing import Annotated, Any, cast

from toushi.cli import printing
from toushi.cli.commands import AsJson, Folder, load
from toushi.data.readers.text import arriving_lines, decode_arguments, read_lines, suffix
from toushi.data.sampling import chunks
from toushi.errors import InputError
from toushi.messages import say
from toushi.paths import user_path
from toushi.tasks import settings_for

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
    from toushi.api.info import list_input_files
    from toushi.api.predictor import INPUTS_AT_ONCE
    from toushi.data.readers.rows import TABLE_SUFFIXES
    from toushi.runs.outputs import check_output, files_read, require_separate
    from toushi.runs.table_outputs import TABLE_ENDINGS, is_table_output

    if inputs and input:
        raise InputError("Give inputs as arguments or with --input, but not both.")
    if columns and not input:
        raise InputError("--columns picks a column of a table. Name the table with --input.")
    input, output = input and user_path(input), output and user_path(output)
    run, on_screen = load(folder, options), sys.stdout.isatty() and not output
    chosen = settings_for(run.task_class, "predict", options)  # refuses another task's flags
    encoding = chosen.encoding
    named_as_table = input and suffix(input) in TABLE_SUFFIXES and not run.info.upload
    table_file = input if columns or named_as_table else None
    if table_file and output and is_table_output(output) and not json:
        return run.predict_table(table_file, output, columns=columns, **options)
    if output and output.suffix.lower() in CHART_ENDINGS and run.info.plots and not json:
        require_separate(output, [input] if input else [])
        lines = chain.from_iterable(_batches(inputs, input, on_screen, encoding))
        run.plot([line.strip() for line in lines if line.strip()], output, encoding=encoding)
        return say(f"Wrote {output}. Open it in a browser.")
    format = "JSON Lines" if json else run.info.output_format
    if output:
        aids = files_read(chosen)
        read = aids if inputs else [input or STANDARD_INPUT, *aids]
        # Any name will do for text, and a table's name gets one column of answers.
        endings = TABLE_ENDINGS if format == "text" and is_table_output(output) else ()
        check_output(output, format, read, endings)

    def checked(lines: list[str]) -> list[str]:
        if output:
            require_separate(
                output, (f for line in lines for f in list_input_files(line, run.info.upload))
            )
        return lines

    batches: Iterator[list[str]]
    if table_file:
        table = run.open_table(table_file, columns=columns, encoding=encoding)
        batches = chunks(map(table.input_of, table.rows()), INPUTS_AT_ONCE)
    else:
        batches = map(checked, _batches(inputs, input, on_screen, encoding))
    if run.info.streams and on_screen and not (json or table_file):
        printing.write_streams(run.stream(line, **options) for line in chain.from_iterable(batches))
    else:
        predictions = run.predictions(batches, keep_going=True, **options)
        # A line break in an answer would put the later answers beside the wrong rows.
        one_line = bool(table_file) and not chosen.n_best
        printing.write_predictions(predictions, output, format, one_line=one_line)


def _batches(
    arguments: Sequence[str], file: Path | None, on_screen: bool, encoding: str | None
) -> Iterator[list[str]]:
    from toushi.api.predictor import INPUTS_AT_ONCE

    if arguments:
        yield from chunks(decode_arguments(arguments), INPUTS_AT_ONCE)
    elif file:  # on a screen, the results show the progress
        yield from chunks(read_lines(file, encoding, quiet=on_screen), INPUTS_AT_ONCE)
    else:
        if sys.stdin.isatty():
            say("Type one input on each line. Ctrl-D (on Windows, Ctrl-Z) ends.")
        stream = cast(BufferedReader, sys.stdin.buffer)
        for lines in arriving_lines(stream, "standard input", encoding):
            yield from chunks(lines, INPUTS_AT_ONCE)
