"""Results, for standard output or a file."""

import json
import sys
from codecs import BOM_UTF8
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

from rich.cells import cell_len, set_cell_size

from toushi.console import printable, shorten, show
from toushi.errors import InputError
from toushi.messages import counted

if TYPE_CHECKING:
    from toushi.inspection.charts import Chart
    from toushi.models.outputs import Prediction


def write_predictions(
    found: Iterable["Prediction"], path: Path | None, format: str, *, one_line: bool = False
) -> None:
    """Inputs that were refused are an error, but only once the others' results are safe.

    `format` is "JSON Lines", or that of the predictions' own text: "text" or "CSV".
    """
    counts = Counter[bool]()  # by whether the input was refused
    with _answer_writer(path, format) as write_answer:
        for prediction in found:
            counts[prediction.refused] += 1
            answer = _as_json(prediction) if format == "JSON Lines" else prediction.text
            write_answer(" ".join(answer.splitlines()) if one_line else answer)
        if counts[True] and not counts[False]:
            raise InputError("No input could be read.")
    if counts[True]:
        raise InputError(
            f"{counts[True]:,} of {counts.total():,} inputs could not be read, and have a blank "
            "output. The others' results are written."
        )


@contextmanager
def _answer_writer(path: Path | None, format: str) -> Iterator[Callable[[str], None]]:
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


def _as_json(prediction: "Prediction") -> str:
    notices = {"notices": list(prediction.notices)} if prediction.notices else {}
    return one_line_json({"output": prediction.output, **prediction.details, **notices})


def write_streams(streams: Iterable[Iterable[str]]) -> None:
    for parts in streams:
        for part in parts:
            show(printable(part.replace("\r", "")), end="")
        show("")


def write_scores(result: dict[str, Any], unit: str, as_json: bool) -> None:
    if as_json:
        show(one_line_json(result))
        return
    baselines = {f"baseline: {name}": scores for name, scores in result["baselines"].items()}
    lines = table(counted(result["count"], unit), {"model": result["metrics"], **baselines})
    for name, detail in result.items():
        if name not in ("task", "count", "metrics", "baselines"):
            lines += ["", *_detail(name, detail)]
    show(printable("\n".join(lines)))


def write_comparison(result: dict[str, Any], as_json: bool) -> None:
    if as_json:
        show(one_line_json(result))
        return
    names = [f"{letter}: {run}" for letter, run in zip("AB", result["runs"], strict=True)]
    rows = {name: {result["metric"]: x} for name, x in zip(names, result["scores"], strict=True)}
    low, high = map(_cell, result["interval"])
    verdict = f"{result['better']} is better" if result["significant"] else "That may be chance"
    lines = [
        *table(counted(result["count"], "example"), rows),
        "",
        f"B less A is {_cell(result['difference'])}; in 95% of resamples, from {low} to {high}.",
        f"{verdict} (paired bootstrap, p = {result['p_value']:.2g}).",
    ]
    lines += ["", "Where they differ most:"] if result["examples"] else []
    for example in result["examples"]:
        shown = {"": example["input"]} | (
            {"right": example["reference"]} if example["reference"] else {}
        )
        for letter, score, output in zip("AB", example["scores"], example["outputs"], strict=True):
            shown[f"{letter} {_cell(score)}"] = output
        lines += [
            "",
            *(
                f"  {key:<9}{shorten(' '.join(x.split()), 160)}".rstrip()
                for key, x in shown.items()
            ),
        ]
    show(printable("\n".join(lines)))


def _detail(name: str, detail: Any) -> list[str]:
    if not isinstance(detail, dict):
        return [f"{name}: {detail}"]
    if detail and all(isinstance(row, dict) for row in detail.values()):
        return table(name, detail)
    return [f"{name}:", *(f"  {key}: {_cell(value)}" for key, value in detail.items())]


def table(title: str, rows: dict[str, dict[str, Any]]) -> list[str]:
    columns = list(dict.fromkeys(column for row in rows.values() for column in row))
    cells = [[title, *columns]]
    cells += [[name, *(_cell(row.get(c, "")) for c in columns)] for name, row in rows.items()]
    first, *widths = (max(map(cell_len, column)) for column in zip(*cells, strict=True))
    return [
        set_cell_size(name, first)
        + "".join(" " * (2 + w - cell_len(c)) + c for c, w in zip(row, widths, strict=True))
        for name, *row in cells
    ]


def _cell(value: Any) -> str:
    return f"{value:#.4g}".rstrip(".") if isinstance(value, float) else str(value)


def one_line_json(value: Any) -> str:
    """On one line for every reader: some also break lines at the three characters below."""
    text = json.dumps(value, ensure_ascii=False)
    return text.translate({code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)})


def text_plot(chart: "Chart") -> str:
    """A row of bars for each line, all on one scale, between its first and last values."""
    lines = chart.finite_lines()
    values = [y for points in lines.values() for _, y in points]
    low, span = min(values), max(values) - min(values) or 1
    rows = {}
    for name, points in lines.items():
        ys = [points[column * len(points) // 30][1] for column in range(30)]
        first, last = (10**y if chart.log_scale else y for y in (points[0][1], points[-1][1]))
        bars = "".join("▁▂▃▄▅▆▇█"[round(7 * (y - low) / span)] for y in ys)
        rows[name] = {"first": first, f"{chart.x_label} →": bars, "last": last}
    return "\n".join([chart.title, *table("", rows)])
