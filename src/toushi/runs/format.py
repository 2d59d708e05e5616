"""What the files of a run hold: JSON and tensors, and never code."""

import json
from collections.abc import Callable, Container, Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any, NotRequired, TypedDict

from torch import Tensor, nn

from toushi.config.recipe import Recipe
from toushi.data.batching import LineRange, Shift
from toushi.messages import Message
from toushi.models.architecture import Architecture
from toushi.tasks.exhibits import ReportSections
from toushi.validation import Count, DamagedFile, require

FORMAT_VERSION = 4  # migrations.py reads the older ones


@dataclass(frozen=True)
class Origin:
    """The run that --init named, as it was then."""

    path: str
    checksum: str  # of its weights


@dataclass(frozen=True)
class Modification:
    """The function of --modify. The run holds none of its code."""

    name: str  # FILE.py:FUNCTION without the folder, or the name alone if it had no file
    checksum: str
    keeps_cache: bool  # whether its model may generate with a key/value cache


@dataclass(frozen=True)
class CorrectionFiles:
    """What one `toushi learn` has read, so that the next can read it again."""

    paths: list[str]  # empty if the files have been replaced by later corrections
    fingerprints: dict[str, str]
    columns: str | None = None
    encoding: str | None = None


@dataclass(frozen=True)
class Config:
    task: str
    settings: Any  # the `Settings` that the user asked for
    architecture: Architecture  # these two: what was chosen from that
    recipe: Recipe
    data: list[str]
    valid: list[str]
    fingerprints: dict[str, str]  # of each path above, to notice a change before resuming
    task_class: str  # the module and the name of the class that made the run
    init: str | None = None  # the run or the pretrained model that the first weights came from
    origin: Origin | None = None
    modified_by: Modification | None = None
    corrections: list[CorrectionFiles] = field(default_factory=list)  # learned after training

    @property
    def lora(self) -> int | None:
        """The rank of LoRA. An older run has it only in its settings."""
        return self.recipe.lora or self.settings.lora

    def to_bytes(self) -> bytes:
        values = asdict(replace(self, settings=self.settings.given_values()))
        return json.dumps({"format_version": FORMAT_VERSION, **values}, indent=2).encode()


# Makes the model of a run that has `modified_by` from the one that its task has built.
Modify = Callable[[nn.Module, Config], nn.Module]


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
    left_out: list[LineRange] = field(default_factory=list)  # shifted lines, not trained on
    overlap: dict[str, int] | None = None  # validation inputs that training has too
    count: int = 0  # of the examples that were scored; 0 if the run does not say
    kept_start: bool = False  # no step was better than the pretrained model of --init
    exhibits: ReportSections = field(default_factory=ReportSections)
    chinese: dict[str, str] = field(default_factory=dict)  # of the messages in samples and exhibits

    def __post_init__(self) -> None:
        cause = Message("damage-shift", "its record of shifted lines is incomplete")
        require(not self.shift or {*self.shift} == {*Shift._fields}, cause)
        cause = Message("damage-overlap", "its record of shared inputs is incomplete")
        require(not self.overlap or {*self.overlap} == {"shared", "of"}, cause)
        for metric in list(self.metrics)[:1]:
            cause = Message("damage-metric", "a baseline lacks its {metric}", metric=metric)
            require(all(metric in x for x in self.baselines.values()), cause)

    def to_bytes(self) -> bytes:
        return json.dumps(asdict(self), ensure_ascii=False, indent=2).encode()


def weights_of(model: nn.Module, without: Container[str] = ()) -> dict[str, Tensor]:
    """Return the model's state on the CPU. A tied weight appears once, under its first name."""
    state = _state_without_ties(model, without)
    return {name: tensor.detach().cpu().contiguous() for name, tensor in state.items()}


def load_weights(
    model: nn.Module, weights: Mapping[str, Tensor], without: Container[str] = ()
) -> None:
    own = _state_without_ties(model, without)
    sizes = dict.fromkeys(weights, 0) | {name: tensor.numel() for name, tensor in own.items()}
    # A tensor is in memory twice while it is read, so the largest come before the rest are there.
    for name in sorted(sizes, key=sizes.__getitem__, reverse=True):
        theirs = weights[name] if name in own and name in weights else None
        if theirs is None or theirs.shape != own[name].shape:
            cause = Message(
                "damage-weight",
                "the weight {name} does not fit the model of config.json",
                name=name,
            )
            raise DamagedFile(cause)
        own[name].detach().copy_(theirs)


def _state_without_ties(model: nn.Module, without: Container[str]) -> dict[str, Tensor]:
    state = {}
    seen = set()
    for name, tensor in model.state_dict(keep_vars=True).items():
        if id(tensor) not in seen and name not in without:
            state[name] = tensor
        seen.add(id(tensor))
    return state
