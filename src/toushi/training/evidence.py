"""What a run keeps of its data: a few validation examples, and statistics that hold no text."""

import json
from typing import Any

import msgspec
import numpy as np
import safetensors.torch

from toushi.runs.folder import BASELINE_NOTES, EXAMPLE, PROBE, SUMMARY
from toushi.runs.format import Summary
from toushi.tasks.base import Task
from toushi.training.job import Encoded, Splits

MAX_PROBE_ROWS = 48
MAX_PROBE_TOKENS = 3000


def evidence_files(task: Task[Any], splits: Splits, examples: Encoded) -> dict[str, bytes]:
    train, valid = examples
    rows = np.random.default_rng(0).permutation(len(valid))[:MAX_PROBE_ROWS]
    probe = valid.batch(rows[: max(MAX_PROBE_TOKENS // int(valid.lengths[rows].max()), 2)], None)
    summary = Summary(shift=train.shift and train.shift._asdict())
    if splits.may_overlap and (held_out := set(task.identities(splits.valid))):
        shared = held_out.intersection(task.identities(splits.train))
        summary.overlap = {"shared": len(shared), "of": len(held_out)}
    tensors = {str(number): x.contiguous().clone() for number, x in enumerate(probe)}
    files = {
        EXAMPLE: msgspec.json.encode(task.example(splits.valid)),
        SUMMARY: summary.to_bytes(),
        PROBE: safetensors.torch.save(tensors),
    }
    if task.traits.keeps_baseline_notes:
        files[BASELINE_NOTES] = json.dumps(task.baseline_notes(splits.train)).encode()
    return files
