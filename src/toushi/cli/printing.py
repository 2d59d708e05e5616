"""Results, for standard output or a file."""

import json
import sys
from collections import Counter
from collections.abc import Iterable
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich.cells import cell_len, set_cell_size

from toushi.console import counted, printable, shorten, show
from toushi.errors import InputError

if TYPE_CHECKING:
    from toushi.inspection.charts import Chart
    from toushi.models.outputs import Prediction


def write_predictions(found: Iterable["Prediction"], path: Path | None, as_json: bool) -> None:
    """Inputs that were refused are an error, but only once the others' results are safe."""
    from toushi.runs.outputs import output_file

    counts = Counter[bool]()  # by whether the input was refused
    with output_file(path) if path else nullcontext() as file:
        on_screen = (file or sys.stdout).isatty()
        for prediction in found:
            counts[prediction.refused] += 1
            line = _as_json(prediction) if as_json else prediction.text
            line = printable(line) if on_screen else line
            if file is None:
                show(line)
            else:
                file.write(f"{line}\n".encode(errors="backslashreplace"))
                file.flush()
        if counts[True] and not counts[False]:
            raise InputError("No input could be read.")
    if counts[True]:
        raise InputError(
            f"{counts[True]:,} of {counts.total():,} inputs could not be read, and have a blank "
            "output. The others' results are written."
        )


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
    lines = chart.drawable()
    values = [y for points in lines.values() for _, y in points]
    low, span = min(values), max(values) - min(values) or 1
    rows = {}
    for name, points in lines.items():
        ys = [points[column * len(points) // 30][1] for column in range(30)]
        first, last = (10**y if chart.log else y for y in (points[0][1], points[-1][1]))
        bars = "".join("▁▂▃▄▅▆▇█"[round(7 * (y - low) / span)] for y in ys)
        rows[name] = {"first": first, f"{chart.x_label} →": bars, "last": last}
    return "\n".join([chart.title, *table("", rows)])
