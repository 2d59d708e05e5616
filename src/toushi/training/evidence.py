"""What a run keeps of its data, so that the doctor need never open anything outside it."""

from typing import Any

import numpy as np

from toushi.data.batching import Batch, Examples
from toushi.runs.folder import Shift, Summary
from toushi.tasks.base import Task
from toushi.validation import convert

MAX_PROBE_ROWS = 48
MAX_PROBE_TOKENS = 3000


def probe_batch(valid: Examples) -> Batch:
    """A few validation examples, from all over."""
    rows = np.random.default_rng(0).permutation(len(valid))[:MAX_PROBE_ROWS]
    return valid.batch(rows[: max(MAX_PROBE_TOKENS // int(valid.lengths[rows].max()), 2)], None)


def first_summary(
    task: Task[Any], train: Examples, train_data: Any, valid_data: Any, overlap_is_possible: bool
) -> Summary:
    summary = Summary(shift=convert(train.shift._asdict(), Shift) if train.shift else None)
    if overlap_is_possible and (held_out := set(task.identities(valid_data))):
        shared = held_out.intersection(task.identities(train_data))
        summary.overlap = {"shared": len(shared), "of": len(held_out)}
    return summary
