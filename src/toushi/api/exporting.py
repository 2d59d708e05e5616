"""Choose the exporter for a format. Each needs an extra, so it is imported only when chosen."""

import copy
from pathlib import Path
from typing import Any

from torch import nn

from toushi.errors import InputError, unknown
from toushi.messages import Message, say
from toushi.models.architecture import Architecture
from toushi.own_parts import modification_of
from toushi.tasks.base import Task


def export_model(
    task: Task[Any],
    model: nn.Module,
    architecture: Architecture,
    folder: Path,
    format: str,
    quantization: str,
) -> None:
    if format in ("ctranslate2", "gguf") and modification_of(model):
        raise InputError(
            "export-own-layers",
            "The format {format} holds only weights, for the engine's own layers. It cannot "
            "express a model that --modify has changed. Use `toushi serve` or `toushi.load`.",
            format=format,
        )
    if format == "gguf":
        from toushi.export.gguf import FILE, export_gguf

        export_gguf(task, model, architecture, folder, quantization)
        say("wrote-gguf", "Wrote {file}. Try: llama-server -m {file}", file=folder / FILE)
        return
    if format == "ctranslate2":
        from toushi.export.ctranslate2 import export_ctranslate2

        export_ctranslate2(task, model, architecture, folder, quantization)
    elif format == "onnx":
        if quantization != "float32":
            raise InputError(
                "onnx-quantization", "--quantization is for CTranslate2 and GGUF. Leave it out."
            )
        from toushi.export.onnx import export_onnx

        export_onnx(task, copy.deepcopy(model).cpu(), folder)
    else:
        raise unknown(Message("kind-format", "format"), format, ["ctranslate2", "gguf", "onnx"])
    say(
        "wrote-export",
        "Wrote {folder}. Its example.py shows how to use it without toushi.",
        folder=folder,
    )
