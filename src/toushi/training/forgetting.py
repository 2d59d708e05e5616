"""Measure what a model that has learned more has lost on the data that it was first judged by."""

from dataclasses import dataclass
from typing import Any, Self

import torch
from torch import nn

from toushi.data.batching import Batch
from toushi.devices import forked_rng
from toushi.messages import Message, counted, muted, named, say, warn
from toushi.models.outputs import Scores, device_of
from toushi.paths import quote_path
from toushi.runs.folder import RunFolder
from toushi.tasks import settings_for
from toushi.tasks.abilities import Correctable
from toushi.tasks.base import Task
from toushi.training.history import read_validation_data

LOSS = "loss"
# Beyond these, the change is more than chance on a few hundred examples.
MAX_SCORE_FALL = 2.5
MAX_LOSS_RISE = 0.12
NOT_MEASURED = Message(
    "cost-not-measured",
    "The earlier run has no validation data, so what was forgotten is not measured. "
    "To measure it, give both runs and a test file to `toushi compare`.",
)


@dataclass(frozen=True)
class ForgettingTest:
    """A run's validation data or, if that is gone, the few examples that the run keeps as ids."""

    valid: Any
    probe: Batch | None
    unit: str

    @classmethod
    def prepare(cls, task: Task[Any], valid: Any, folder: RunFolder) -> Self:
        if valid is None:
            return cls(None, folder.read_probe_batch(), task.unit)
        return cls(task.sample(valid, task.traits.scored_in_training), None, task.unit)

    @torch.inference_mode()
    def measure(self, task: Task[Any], model: nn.Module) -> Scores | None:
        if self.valid is not None:
            with muted():
                options = settings_for(type(task), "evaluate", {})
                return task.evaluate(model.eval(), self.valid, options)
        if self.probe is None:
            return None
        loss = task.loss(model.eval(), tuple(x.to(device_of(model)) for x in self.probe), 0.0)
        return Scores(len(self.probe[0]), {LOSS: loss.total.item() / max(loss.terms, 1)})

    def report_change(self, before: Scores | None, after: Scores | None, remedy: str) -> None:
        if before is None or after is None:
            say(NOT_MEASURED)
            return
        metric, old = next(iter(before.metrics.items()))
        new = after.metrics[metric]
        say(
            "cost-on-validation",
            "On {examples} of the earlier run's validation data: {metric} went from {old:.4g} to "
            "{new:.4g}.",
            examples=counted(after.count, self.unit),
            metric=named(metric),
            old=old,
            new=new,
        )
        if new - old > MAX_LOSS_RISE if metric == LOSS else old - new > MAX_SCORE_FALL:
            warn(
                "run-has-forgotten",
                "The new run is clearly worse on such text. {remedy}",
                remedy=remedy,
            )


def report_forgetting(folder: RunFolder, task: Task[Any], model: nn.Module) -> None:
    """After --init, the run's own scores say nothing about the text that the model knew before."""
    if not isinstance(task, Correctable) or (initial := folder.find_initial_run()) is None:
        return
    if not initial.read_config().config.data:  # an import, which may be large to open
        say(NOT_MEASURED)
        return
    with forked_rng(), muted():
        config, initial_task, initial_model = initial.open()
        valid = read_validation_data(config, initial_task)
    test = ForgettingTest.prepare(initial_task, valid, initial)
    before = test.measure(initial_task, initial_model.to(device_of(model)))
    remedy = Message(
        "use-learn",
        "To keep what it knew, add its training files to the new ones, or use: "
        "toushi learn {path} DATA --out NEW_RUN",
        path=quote_path(task.settings.init),
    )
    test.report_change(before, test.measure(task, model), remedy)
