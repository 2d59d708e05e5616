"""What a run folder holds: JSON, safetensors and tokenizer files, and never code."""

import json
from dataclasses import asdict, dataclass, field, replace
from typing import Any, NotRequired, TypedDict

from toushi.config.recipe import Recipe
from toushi.data.batching import Shift
from toushi.models.architecture import Architecture
from toushi.validation import Count, require

FORMAT_VERSION = 1
CONFIG = "config.json"
WEIGHTS = "model.safetensors"
METRICS = "metrics.jsonl"
SUMMARY = "summary.json"
REPORT = "report.html"
CHECKPOINTS = "checkpoint"
BASELINE_NOTES = f"{CHECKPOINTS}/baseline.json"
PROBE = f"{CHECKPOINTS}/probe.safetensors"
LOCK = f"{CHECKPOINTS}/lock"


@dataclass(frozen=True)
class Config:
    task: str
    settings: Any  # the `Settings` that the user asked for
    architecture: Architecture  # these two: what was chosen from that
    recipe: Recipe
    data: list[str]
    valid: list[str]
    fingerprints: dict[str, str]  # of each path above, to notice a change before resuming
    init: str | None = None  # the run or the pretrained model that the first weights came from

    def to_bytes(self) -> bytes:
        values = asdict(replace(self, settings=self.settings.given()))
        return json.dumps({"format_version": FORMAT_VERSION, **values}, indent=2).encode()


class LogRow(TypedDict):
    """None stands for NaN and infinity."""

    step: Count
    epoch: float
    loss: float | None
    lr: float
    grad_norm: float | None
    valid_loss: NotRequired[float | None]
    valid_score: NotRequired[float | None]


@dataclass
class Summary:
    """What the report and the doctor need besides the log."""

    metrics: dict[str, float] = field(default_factory=dict)  # empty until the run has finished
    baselines: dict[str, dict[str, float]] = field(default_factory=dict)
    samples: list[tuple[int, list[str]]] = field(default_factory=list)  # with their steps
    shift: dict[str, int] | None = None  # where the data's two sides slip apart
    overlap: dict[str, int] | None = None  # validation inputs that training has too

    def __post_init__(self) -> None:
        require(not self.shift or {*self.shift} == {*Shift._fields}, "its shift is incomplete")
        require(
            not self.overlap or {*self.overlap} == {"shared", "of"}, "its overlap is incomplete"
        )
        for metric in list(self.metrics)[:1]:
            require(all(metric in x for x in self.baselines.values()), f"it lacks a {metric}")

    def to_bytes(self) -> bytes:
        return json.dumps(asdict(self), ensure_ascii=False, indent=2).encode()
