"""What a run keeps of its data, so that the doctor, baselines and server need no more."""

import hashlib
import json
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import safetensors.torch

from toushi.data.readers.folders import visible_files
from toushi.progress import progress
from toushi.runs.folder import BASELINE_NOTES, EXAMPLE, PROBE, SUMMARY
from toushi.runs.format import Summary
from toushi.tasks.base import Task
from toushi.tasks.protocols import Example, HasBaselines, HasExample, identities
from toushi.training.job import Encoded, Splits

MAX_PROBE_ROWS = 48
MAX_PROBE_TOKENS = 3000


def evidence_files(task: Task[Any], splits: Splits, examples: Encoded) -> dict[str, bytes]:
    train, valid = examples
    rows = np.random.default_rng(0).permutation(len(valid))[:MAX_PROBE_ROWS]
    probe = valid.batch(rows[: max(MAX_PROBE_TOKENS // int(valid.lengths[rows].max()), 2)], None)
    notes = task.baseline_notes(splits.train) if isinstance(task, HasBaselines) else None
    summary = Summary(shift=train.shift and train.shift._asdict())
    if splits.may_overlap and (held_out := set(identities(task, splits.valid))):
        shared = held_out.intersection(identities(task, splits.train))
        summary.overlap = {"shared": len(shared), "of": len(held_out)}
    tensors = {str(number): x.contiguous().clone() for number, x in enumerate(probe)}
    example = task.example(splits.valid) if isinstance(task, HasExample) else Example()
    return {
        EXAMPLE: msgspec.json.encode(example),
        SUMMARY: summary.to_bytes(),
        BASELINE_NOTES: json.dumps(notes, ensure_ascii=False).encode(),
        PROBE: safetensors.torch.save(tensors),
    }


def fingerprint(path: Path) -> str:
    """Of a file's bytes, or of the names and sizes of the files in a folder."""
    if path.is_dir():
        files = [(f.relative_to(path).parts, f.stat().st_size) for f in visible_files(path)]
        return hashlib.sha256(ascii(files).encode()).hexdigest()
    digest, size = hashlib.sha256(), path.stat().st_size
    with path.open("rb") as file, progress(f"Taking the checksum of {path}") as report:
        while block := file.read(2**20):
            digest.update(block)
            report(file.tell() / max(size, 1))
    return digest.hexdigest()
