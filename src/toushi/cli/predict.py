"""`toushi predict`: where its inputs come from, and where its outputs go."""

import sys
from collections.abc import Iterator, Sequence
from io import BufferedReader
from itertools import chain
from pathlib import Path
from typing import Annotated, Any, cast

from toushi.cli import printing
from toushi.cli.commands import AsJson, Folder, load
from toushi.console import say
from toushi.data.readers.text import arriving_lines, decode_arguments, read_lines
from toushi.data.sampling import chunks
from toushi.errors import InputError
from toushi.paths import user_path
from toushi.tasks import settings_for

STANDARD_INPUT = 0  # its file descriptor
CHART_ENDINGS = (".html", ".htm", ".svg")


def predict(
    folder: Folder,
    inputs: Annotated[Sequence[str], "Without any, the lines of --input or standard input."] = (),
    *,
    input: Annotated[Path | None, "A file with one input on each line."] = None,
    output: Annotated[
        Path | None, "Write to this file. A forecast is drawn into .html or .svg."
    ] = None,
    json: AsJson = False,
    **options: Any,
) -> None:
    """Give a run some inputs, and print one output for each.

    Example: toushi predict runs/zh-en "我有一只猫。"
    """
    from toushi.runs.outputs import check_output, files_read, require_separate

    if inputs and input:
        raise InputError("Give inputs as arguments or with --input, but not both.")
    input, output = input and user_path(input), output and user_path(output)
    run, on_screen = load(folder, options), sys.stdout.isatty() and not output
    encoding = settings_for(
        run.task_class, "predict", options
    ).encoding  # refuses another task's flags
    if output and output.suffix.lower() in CHART_ENDINGS and run.info.plots and not json:
        require_separate(output, [input] if input else [])
        lines = chain.from_iterable(_batches(inputs, input, on_screen, encoding))
        run.plot([line.strip() for line in lines if line.strip()], output, encoding=encoding)
        return say(f"Wrote {output}. Open it in a browser.")
    if output:
        format = "JSON Lines" if json else run.info.output_format
        aids = files_read(settings_for(run.task_class, "predict", options))
        check_output(output, format, aids if inputs else [input or STANDARD_INPUT, *aids])

    def checked(lines: list[str]) -> list[str]:
        if output:
            require_separate(output, (f for line in lines for f in run.info.files_named(line)))
        return lines

    batches = map(checked, _batches(inputs, input, on_screen, encoding))
    if run.info.streams and on_screen and not json:
        printing.write_streams(run.stream(line, **options) for line in chain.from_iterable(batches))
    else:
        predictions = run.predictions(batches, keep_going=True, **options)
        printing.write_predictions(predictions, output, json)


def _batches(
    arguments: Sequence[str], file: Path | None, on_screen: bool, encoding: str | None
) -> Iterator[list[str]]:
    from toushi.api import INPUTS_AT_ONCE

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
