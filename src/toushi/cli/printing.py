"""Results, for standard output or a file."""

import json
import sys
from codecs import BOM_UTF8
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

from rich.cells import cell_len

from toushi.console import pad, printable, shorten, show
from toushi.errors import InputError
from toushi.messages import Message, counted, in_language, named

if TYPE_CHECKING:
    from toushi.inspection.charts import Chart
    from toushi.models.outputs import Prediction


def write_predictions(
    predictions: Iterable["Prediction"], path: Path | None, format: str, *, one_line: bool = False
) -> None:
    """Write each answer. A refused input is an error, but only once the others are safe.

    `format` is "JSON Lines", or that of the predictions' own text: "text" or "CSV".
    """
    total = 0
    refused = 0
    with _open_answer_writer(path, format) as write_answer:
        for prediction in predictions:
            total += 1
            refused += prediction.refused
            answer = _format_prediction(prediction) if format == "JSON Lines" else prediction.text
            write_answer(" ".join(answer.splitlines()) if one_line else answer)
        if refused and refused == total:
            raise InputError("no-input-readable", "No input could be read.")
    if refused:
        raise InputError(
            "some-inputs-unreadable",
            "{refused:,} of {total:,} inputs could not be read, and have a blank output. The "
            "others' results are written.",
            refused=refused,
            total=total,
        )


@contextmanager
def _open_answer_writer(path: Path | None, format: str) -> Iterator[Callable[[str], None]]:
    """Give a function that writes one answer: as a line, or as a row of a table."""
    from toushi.runs.outputs import output_file
    from toushi.runs.table_outputs import is_table_output, table_writer

    if path is None:
        on_screen = sys.stdout.isatty()
        yield lambda answer: show(printable(answer) if on_screen else answer)
    elif format == "text" and is_table_output(path):
        with table_writer(path) as write_row:
            yield lambda answer: write_row([answer])
    else:
        with output_file(path) as file:
            if format == "CSV" and is_table_output(path):
                file.write(BOM_UTF8)  # without it, Excel misreads all but ASCII
            yield partial(_write_line, file)


def _write_line(file: BinaryIO, line: str) -> None:
    line = printable(line) if file.isatty() else line
    file.write(f"{line}\n".encode(errors="backslashreplace"))
    file.flush()


def _format_prediction(prediction: "Prediction") -> str:
    notices = {"notices": list(prediction.notices)} if prediction.notices else {}
    return format_json({"output": prediction.output, **prediction.details, **notices})


def write_streams(streams: Iterable[Iterable[str]]) -> None:
    for parts in streams:
        for part in parts:
            show(printable(part.replace("\r", "")), end="")
        show("")


def write_scores(result: dict[str, Any], unit: str, as_json: bool) -> None:
    if as_json:
        show(format_json(result))
        return
    rows: dict[str, Any] = {named("model"): _name_keys(result["metrics"])}
    for name, scores in result["baselines"].items():
        rows[Message("baseline-row", "baseline: {name}", name=named(name))] = _name_keys(scores)
    lines = format_table(counted(result["count"], unit), rows)
    for name, detail in result.items():
        if name not in ("task", "count", "metrics", "baselines"):
            lines += ["", *_format_detail(name, detail)]
    show(printable("\n".join(lines)))


def write_comparison(result: dict[str, Any], as_json: bool) -> None:
    if as_json:
        show(format_json(result))
        return
    rows = {}
    for side, letter in enumerate("AB"):
        row = {result["metric"]: result["scores"][side]}
        if len(scores := result["seed_scores"][side]) > 1:
            row |= {"seeds": len(scores), "lowest": min(scores), "highest": max(scores)}
        rows[f"{letter}: {result['runs'][side]}"] = _name_keys(row)
    low, high = map(_format_cell, result["interval"])
    difference = Message(
        "difference-and-interval",
        "Difference (B - A): {difference}; its 95% interval is from {low} to {high}.",
        difference=_format_cell(result["difference"]),
        low=low,
        high=high,
    )
    lines = [
        *format_table(counted(result["count"], "example"), rows),
        "",
        difference,
        result["verdict"],
    ]
    if result["examples"]:
        lines += ["", Message("differ-most", "Where they differ most:")]
    for example in result["examples"]:
        lines += ["", *_format_compared_example(example)]
    show(printable("\n".join(map(in_language, lines))))


def _format_compared_example(example: dict[str, Any]) -> list[str]:
    texts = {"": example["input"]}
    if example["reference"]:
        texts[in_language(named("right"))] = example["reference"]
    for letter, score, output in zip("AB", example["scores"], example["outputs"], strict=True):
        texts[f"{letter} {_format_cell(score)}"] = output
    return [
        f"  {pad(label, 9)}{shorten(' '.join(in_language(text).split()), 160)}".rstrip()
        for label, text in texts.items()
    ]


def _format_detail(name: str, detail: Any) -> list[str]:
    if not isinstance(detail, dict):
        return [format_field(name, detail)]
    if detail and all(isinstance(row, dict) for row in detail.values()):
        # The columns of a matrix are the user's own labels, as its rows are.
        is_matrix = any(column in detail for row in detail.values() for column in row)
        rows = {key: row if is_matrix else _name_keys(row) for key, row in detail.items()}
        return format_table(named(name), rows)
    fields = (f"  {format_field(key, _format_cell(value))}" for key, value in detail.items())
    return [format_field(name, "").rstrip(), *fields]


def format_field(key: str, value: object) -> str:
    return in_language(Message("field", "{name}: {value}", name=named(str(key)), value=value))


def _name_keys(row: dict[str, Any]) -> dict[str, Any]:
    return {named(str(key)): value for key, value in row.items()}


def format_table(title: str, rows: dict[str, dict[str, Any]]) -> list[str]:
    """Return a table's lines. Names stand on the left, and the other cells on the right."""
    columns = list(dict.fromkeys(column for row in rows.values() for column in row))
    cells = [[in_language(text) for text in (title, *columns)]]
    for name, row in rows.items():
        texts = [_format_cell(row.get(column, "")) for column in columns]
        cells.append([in_language(name), *texts])
    name_width, *widths = (max(map(cell_len, column)) for column in zip(*cells, strict=True))
    lines = []
    for name, *texts in cells:
        line = pad(name, name_width)
        for text, width in zip(texts, widths, strict=True):
            line += " " * (2 + width - cell_len(text)) + text
        lines.append(line)
    return lines


def _format_cell(value: Any) -> str:
    return f"{value:#.4g}".rstrip(".") if isinstance(value, float) else str(in_language(value))


def format_json(value: Any) -> str:
    """Return JSON on one line. Some readers also break lines at the three characters below."""
    text = json.dumps(value, ensure_ascii=False)
    return text.translate({code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)})


def draw_text_plot(chart: "Chart") -> str:
    """Draw a row of bars for each line, all on one scale, between its first and last values."""
    lines = chart.finite_lines()
    values = [y for points in lines.values() for _, y in points]
    low = min(values)
    span = max(values) - low or 1
    rows = {}
    for name, points in lines.items():
        ys = [points[column * len(points) // 30][1] for column in range(30)]
        first, last = (10**y if chart.log_scale else y for y in (points[0][1], points[-1][1]))
        bars = "".join("▁▂▃▄▅▆▇█"[round(7 * (y - low) / span)] for y in ys)
        rows[name] = {named("first"): first, f"{chart.x_label} →": bars, named("last"): last}
    return "\n".join([chart.title, *format_table("", rows)])
