"""What every part of training is given: the job, where it stands, and where it ends."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from toushi.runs.folder import RunFolder
from toushi.runs.format import Config
from toushi.tasks.base import Task
from toushi.training.distributed import World
from toushi.training.hardware import Hardware
from toushi.validation import Count, Size

Callback = Callable[[dict[str, Any]], object]  # takes each row of the log, as it is written


@dataclass(frozen=True)
class Job:
    folder: RunFolder
    config: Config
    task: Task[Any]
    world: World
    hardware: Hardware
    started: float  # `time.monotonic()` when the command began, from which --minutes counts
    callback: Callback | None = None  # the user's


@dataclass
class TrainingState:
    """With the trainer's tensors, all that resuming needs: the batches follow from the step."""

    step: Count = 0
    batches: Count = 0  # taken so far, by all processes
    parts: Size = 1  # into which each batch is cut to fit in memory
    progress: float = 0.0  # the share of the budget that is spent
    seconds: float = 0.0  # spent on training steps and validation
    first_loss: float = 0.0
    best_rank: float = math.inf  # the validation loss, or minus the validation score
    start_rank: float = math.inf  # of a pretrained model, before step 1
    lowest_loss: float = math.inf
    best_step: int = 0
    stale_validations: int = 0  # since the best one
    validated_step: int = 0
    validated_progress: float = 0.0
    unlogged_loss: float = 0.0  # summed since the last row of the log
    unlogged_terms: int = 0
    finished: bool = False


@dataclass(frozen=True)
class Limits:
    """Training ends at whichever comes first."""

    steps: float = math.inf
    batches: float = math.inf
    seconds: float = math.inf

    def progress(self, now: TrainingState) -> float:
        return max(now.step / self.steps, now.batches / self.batches, now.seconds / self.seconds)


def has_diverged(loss: float, first_loss: float) -> bool:
    """An untrained model sets the scale: far above its loss, there is no way back."""
    return not loss < 3 * max(first_loss, 1) + 2  # true of NaN too


def choose_safer_rate(rate: float) -> float:
    """Return the learning rate to suggest after a run at `rate` has gone wrong."""
    return min(rate / 5, 0.003)
