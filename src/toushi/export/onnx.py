"""Write a model as an ONNX graph, and check it in ONNX Runtime before it is kept."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import torch
from torch import nn

from toushi.console import shorten
from toushi.devices import forked_rng, manual_seed
from toushi.errors import InputError, needing_extra
from toushi.messages import say
from toushi.nn.positions import RotaryPositions
from toushi.own_parts import modification_of
from toushi.runs.writer import require_empty, whole_folder
from toushi.tasks.abilities import tasks_with
from toushi.tasks.base import Task
from toushi.tasks.interchange import Graph, OnnxExportable

with needing_extra("onnx"):
    import onnxruntime
    import onnxscript  # noqa: F401 (torch's exporter needs it)
    from onnx_ir.passes.common import ClearMetadataAndDocStringPass

TOLERANCE = 1e-4  # of the largest output


def export_onnx(task: Task[Any], model: nn.Module, out: Path) -> None:
    if not isinstance(task, OnnxExportable):
        able = tasks_with(OnnxExportable)
        raise InputError(
            "task-without-onnx",
            "ONNX export is for {able}, and this run is '{task}'.",
            able=able,
            task=task.name,
        )
    graph = task.graph(model)
    require_empty(out)
    axes = {0: torch.export.Dim("batch")}
    if graph.longest:
        axes[1] = torch.export.Dim("length", max=graph.longest)
        for part in model.modules():
            if isinstance(part, RotaryPositions):  # a graph's table cannot grow
                part.tabulate(graph.longest)
    with forked_rng(), torch.no_grad(), whole_folder(out) as draft:
        manual_seed(0)
        sizes = [(1, 1), (2, min(graph.longest or 1, 40))]
        with _blaming_own_layers() if modification_of(model) else nullcontext():
            if modification_of(model):  # a trace follows only one side of a test of a size
                sizes += [(17, min(graph.longest or 1, 9)), (1, graph.longest or 1)]
            _write_graph(graph, axes, draft / "model.onnx")
            gap = _measure_largest_gap(graph, draft / "model.onnx", sizes)
        if not gap <= TOLERANCE:
            raise InputError(
                "onnx-differs",
                "ONNX Runtime's outputs differ by {gap:.2g}, so nothing was written.",
                gap=gap,
            )
        for name, content in task.files().items():
            (draft / name).write_bytes(content)
        (draft / "example.py").write_text(graph.example, encoding="utf-8")
    say(
        "onnx-agrees",
        "ONNX Runtime agrees to {gap:.1g} of the largest output, at other batch sizes too.",
        gap=gap,
    )


@contextmanager
def _blaming_own_layers() -> Iterator[None]:
    try:
        yield
    except OSError:
        raise
    except Exception as error:
        cause = error.__cause__ or error
        raise InputError(
            "onnx-cannot-trace",
            "ONNX cannot express this model's own layers, so nothing was written. {cause}",
            cause=shorten(str(cause).strip().partition("\n")[0], 300),
        ) from error


def _write_graph(graph: Graph, axes: dict[int, Any], path: Path) -> None:
    inputs = graph.inputs(3, min(5, graph.longest or 5))
    log = logging.getLogger("torch.onnx")
    level = log.level
    log.setLevel(logging.ERROR)  # it warns of every optional package that is missing
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            program = torch.onnx.export(
                graph.module.eval(),
                tuple(inputs.values()),
                input_names=list(inputs),
                output_names=[graph.output],
                dynamic_shapes=[axes] * len(inputs),
                verbose=False,
            )
    finally:
        log.setLevel(level)
    assert program is not None
    # torch gives each node a stack trace, which names files on this machine.
    ClearMetadataAndDocStringPass()(program.model)
    program.save(path, external_data=False)


def _measure_largest_gap(graph: Graph, path: Path, sizes: list[tuple[int, int]]) -> float:
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    gaps = []
    for rows, length in sizes:
        inputs = graph.inputs(rows, length)
        ours = graph.module(*inputs.values())
        (theirs,) = session.run(None, {name: x.numpy() for name, x in inputs.items()})
        gaps.append((torch.from_numpy(theirs) - ours).abs().max() / ours.abs().max().clamp(min=1))
    return torch.stack(gaps).max().item()
