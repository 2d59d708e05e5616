"""What a run keeps of its data, so that the doctor need never open anything outside it."""

import json
from typing import Any

import numpy as np
import safetensors.torch

from toushi.data.batching import Batch, Examples
from toushi.runs.format import BASELINE_NOTES, PROBE, Summary
from toushi.tasks.base import Task
from toushi.tasks.protocols import HasBaselines, identities

MAX_PROBE_ROWS = 48
MAX_PROBE_TOKENS = 3000


def probe_batch(valid: Examples) -> Batch:
    """A few validation examples, from all over."""
    rows = np.random.default_rng(0).permutation(len(valid))[:MAX_PROBE_ROWS]
    return valid.batch(rows[: max(MAX_PROBE_TOKENS // int(valid.lengths[rows].max()), 2)], None)


def first_summary(
    task: Task[Any], train: Examples, train_data: Any, valid_data: Any, overlap_is_possible: bool
) -> Summary:
    summary = Summary(shift=train.shift and train.shift._asdict())
    if overlap_is_possible and (held_out := set(identities(task, valid_data))):
        shared = held_out.intersection(identities(task, train_data))
        summary.overlap = {"shared": len(shared), "of": len(held_out)}
    return summary


def sample_files(task: Task[Any], train_data: Any, valid: Examples) -> dict[str, bytes]:
    notes = task.baseline_notes(train_data) if isinstance(task, HasBaselines) else None
    tensors = {str(n): x.contiguous().clone() for n, x in enumerate(probe_batch(valid))}
    return {
        BASELINE_NOTES: json.dumps(notes, ensure_ascii=False).encode(),
        PROBE: safetensors.torch.save(tensors),
    }
