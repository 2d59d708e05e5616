"""What a run keeps of its data: a few validation examples, and statistics that hold no text."""

import json
from typing import Any

import msgspec
import numpy as np
import safetensors.torch

from toushi.data.batching import Batch, Examples
from toushi.runs.format import Summary
from toushi.runs.layout import BASELINE_NOTES, EXAMPLE, PROBE, SUMMARY
from toushi.tasks.base import Task
from toushi.training.splits import Encoded, Splits

MAX_PROBE_ROWS = 48
MAX_PROBE_TOKENS = 3000


def make_kept_files(task: Task[Any], splits: Splits, examples: Encoded) -> dict[str, bytes]:
    train, valid = examples
    probe = _choose_probe_batch(valid)
    shift = train.shift._asdict() if train.shift else None
    summary = Summary(shift=shift, left_out=[*train.left_out])
    if splits.may_overlap:
        summary.overlap = _measure_overlap(task, splits)
    tensors = {str(number): x.contiguous().clone() for number, x in enumerate(probe)}
    files = {
        EXAMPLE: msgspec.json.encode(task.example(splits.valid)),
        SUMMARY: summary.to_bytes(),
        PROBE: safetensors.torch.save(tensors),
    }
    if task.traits.keeps_baseline_notes:
        files[BASELINE_NOTES] = json.dumps(task.baseline_notes(splits.train)).encode()
    return files


def _choose_probe_batch(valid: Examples) -> Batch:
    """Return a small batch of validation examples, for the doctor to run the model on."""
    rows = np.random.default_rng(0).permutation(len(valid))[:MAX_PROBE_ROWS]
    longest = int(valid.lengths[rows].max())
    count = max(MAX_PROBE_TOKENS // longest, 2)
    return valid.batch(rows[:count], None)


def _measure_overlap(task: Task[Any], splits: Splits) -> dict[str, int] | None:
    """Count the validation inputs that are also in the training data."""
    held_out = set(task.identities(splits.valid))
    if not held_out:
        return None
    shared = held_out.intersection(task.identities(splits.train))
    return {"shared": len(shared), "of": len(held_out)}
