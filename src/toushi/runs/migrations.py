"""All that toushi knows about the run formats of earlier releases, which are 1, 2 and 3.

A run is brought up to date in memory when it is opened. Only resuming saves it in today's format.
These differences need no code:

- An older summary.json lacks `count`, `exhibits` and `left_out`, which have defaults.
- A checkpoint of format 1 has a `log_bytes` in its position, which is ignored.
- Every older run has checkpoint/baseline.json. It is used like the notes that a task keeps today.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from torch import nn

from toushi.messages import Message
from toushi.runs.format import FORMAT_VERSION
from toushi.tasks.registry import (
    BUILT_IN,
    TaskClass,
    class_name,
    find_own_task,
    find_recorded_task,
    find_task,
    is_built_in,
    missing_class,
)
from toushi.validation import convert

# In an earlier format, a run of one of these names is a run of a user's own task.
_FIRST_FORMATS = {"chat": 2, "classify": 3}

# What a release did before it had each of these keys. Today's defaults may differ.
_BEFORE_RECORDED: dict[str, dict[str, Any]] = {
    "architecture": {
        "rms_norm": False,
        "gated": False,
        "kv_heads": None,
        "rotary_base": 10000.0,
        "d_k": None,
        "decoder_heads": None,
        "decoder_d_ff": None,
    },
    "recipe": {
        "round_rows": False,
        "momentum": 0.95,
        "embedding_rate": 1.0,
        "head_rate": 1.0,
        "consistency": 0.0,
    },
}


def migrate_config(values: dict[str, Any], version: int) -> dict[str, Any]:
    """Return what config.json holds, with the keys that its format lacked."""
    if version == FORMAT_VERSION:
        return values
    sections = {
        name: missing | convert(values.get(name), dict[str, Any])
        for name, missing in _BEFORE_RECORDED.items()
    }
    return {"task_class": ""} | values | sections


def find_task_class(
    name: str, recorded_class: str, version: int, in_training: "TaskClass | None" = None
) -> TaskClass:
    """Return the class that made a run. Formats 1 to 3 recorded only the task's name.

    If a user's class of that name is `in_training` and starts from the run, it made the run.
    """
    if recorded_class:
        return find_recorded_task(name, recorded_class)
    if in_training and in_training.name == name and not is_built_in(class_name(in_training)):
        return in_training
    if name in BUILT_IN and version >= _FIRST_FORMATS.get(name, 1):
        return find_task(name)
    if (task := find_own_task(name)) is None:
        raise missing_class(Message("own-task", "a program's own task '{name}'", name=name))
    return task


def migrate_task_files(
    task: TaskClass, version: int, read: Callable[[str], bytes]
) -> dict[str, bytes]:
    """Return those of the task's files that differ in today's format."""
    return task.migrate(version, read) if version < FORMAT_VERSION else {}


def mark_muon_convolutions(
    model: nn.Module, checkpoint_shapes: Mapping[str, Sequence[int]]
) -> None:
    """Set `is_hidden` on the convolutions that a checkpoint has trained with Muon.

    For a task of the first release, Muon took every Conv2d of over three input channels, unmarked.
    Such a run goes on like that after its upgrade, so its checkpoint tells, and not its version:
    Muon keeps one velocity for all weights of a shape, (count, *shape).
    """
    velocities = {tuple(x) for name, x in checkpoint_shapes.items() if name.endswith("/velocity")}
    by_shape = defaultdict(list)
    for part in model.modules():
        is_wide = isinstance(part, nn.Conv2d) and part.in_channels > 3
        if is_wide and getattr(part, "is_hidden", True):
            weight = part.get_parameter("weight")
            if weight.requires_grad:
                by_shape[weight.shape].append(part)
    for shape, convolutions in by_shape.items():
        if (len(convolutions), *shape) in velocities:
            for convolution in convolutions:
                convolution.is_hidden = True  # type: ignore[assignment]
