"""Results, for standard output or a file."""

import json
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

from rich.cells import cell_len, set_cell_size

from toushi.console import counted, printable
from toushi.errors import InputError

if TYPE_CHECKING:
    from toushi.tasks.base import Prediction


def write_predictions(
    predictions: Iterable["Prediction"], path: Path | None, as_json: bool
) -> None:
    with _destination(path) as file:
        for prediction in predictions:
            text = prediction.text
            if as_json:
                notices = {"notices": list(prediction.notices)} if prediction.notices else {}
                text = one_line_json({"output": prediction.output, **prediction.details, **notices})
            print(printable(text) if file.isatty() else text, file=file, flush=path is None)


def write_streams(streams: Iterable[Iterable[str]]) -> None:
    for parts in streams:
        for part in parts:
            print(printable(part.replace("\r", "")), end="", flush=True)
        print()


def write_scores(result: dict[str, Any], unit: str, as_json: bool) -> None:
    if as_json:
        print(one_line_json(result))
        return
    baselines = {f"baseline: {name}": scores for name, scores in result["baselines"].items()}
    lines = table(counted(result["count"], unit), {"model": result["metrics"], **baselines})
    for name, detail in result.items():
        if name not in ("task", "count", "metrics", "baselines"):
            lines += ["", *_detail(name, detail)]
    print(printable("\n".join(lines)))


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
        + "".join(
            " " * (2 + w - cell_len(cell)) + cell for cell, w in zip(row, widths, strict=True)
        )
        for name, *row in cells
    ]


def _cell(value: Any) -> str:
    return f"{value:#.4g}".rstrip(".") if isinstance(value, float) else str(value)


def one_line_json(value: Any) -> str:
    """On one line for every reader: some also break lines at the three characters below."""
    text = json.dumps(value, ensure_ascii=False)
    return text.translate({code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)})


@contextmanager
def _destination(path: Path | None) -> Iterator[TextIO]:
    """A file appears only when it is whole, so a failure costs neither it nor the input."""
    if path is None:
        yield sys.stdout
        return
    in_place = path.is_symlink() or (path.exists() and not path.is_file())  # such as /dev/null
    draft = path if in_place else path.with_name(path.name + ".partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with draft.open("w", encoding="utf-8", newline="\n") as file:
            yield file
        if not in_place:
            draft.replace(path)
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}.") from None
    finally:
        if not in_place and draft.exists():
            draft.unlink()
