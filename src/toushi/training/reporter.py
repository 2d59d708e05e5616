"""One sitting of training: the loop, with what is said and scored around it."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch

from toushi.console import counted, duration, say
from toushi.data.batching import Examples
from toushi.errors import TrainingError
from toushi.runs.folder import RunFolder
from toushi.runs.format import Config, Summary
from toushi.tasks import settings_for
from toushi.tasks.protocols import Previewable, sample, warn_if_beaten
from toushi.training.checkpoints import TrainingState
from toushi.training.loop import Limits, Loop
from toushi.training.planning import batch_order, limits_for, seconds_allowed
from toushi.training.trainer import Trainer

EXAMPLES_SCORED_AT_THE_END = 300
PREVIEW_EVERY_SECONDS = 10
SAMPLES_KEPT = 30

# Told whenever the folder has news, and whether the run is over. It writes the report.
Watcher = Callable[[RunFolder, Config, bool], None]


@dataclass
class Job:
    folder: RunFolder
    config: Config
    trainer: Trainer
    train: Examples
    valid: Examples
    valid_data: Any
    watch: Watcher
    began: float  # when the command started
    previewed_at: float = field(default_factory=lambda: time.monotonic())

    def __post_init__(self) -> None:
        self.task, self.world = self.trainer.task, self.trainer.world
        self.order = batch_order(self.config.recipe, self.train)
        self.scored = sample(self.task, self.valid_data, EXAMPLES_SCORED_AT_THE_END)

    def run(self, state: TrainingState) -> None:
        try:
            self.world.broadcast(self.open)
            self.loop(state)
            self.world.broadcast(lambda: self.close(state))
        except OSError as error:
            raise TrainingError(
                f"{self.folder.path} cannot be written: {error.strerror}. The last checkpoint is "
                f"intact. Mend that, then: toushi resume {self.folder.path}"
            ) from None

    def open(self) -> None:
        """Baselines are scored first, so that the budget's end waits only for the model's."""
        self.summary = self.folder.summary() or Summary()
        self.summary.baselines = self.folder.baselines(
            self.task, self.scored, settings_for(self.task.name, "evaluate", {})
        )
        self.summary.metrics = {}
        self.publish(over=False)

    def limits(self) -> Limits:
        seconds = allowed = seconds_allowed(self.config.settings)
        if allowed < math.inf:
            # The last validation, the last save and the scores.
            weights = self.config.architecture.layer_weights()
            closing = min(3 + 0.005 * allowed + weights * self.seconds_per_weight(), allowed / 4)
            (spent,) = self.world.all_reduce_max(time.monotonic() - self.began)
            seconds = max(allowed - spent - closing, min(allowed / 10, 5))
        return limits_for(self.config.settings, self.config.recipe, self.order, seconds)

    def seconds_per_weight(self) -> float:
        """Roughly what closing costs: some passes over the validation data, and some writing."""
        rate = self.world.broadcast(self.trainer.hardware.training_flops)
        return 5 * self.valid.tokens / rate + 1e-7

    def loop(self, state: TrainingState) -> None:
        limits, recipe, size = self.limits(), self.config.recipe, self.world.world_size
        count = math.ceil(min(limits.steps, limits.batches / recipe.accumulate / size))
        allowed, steps = seconds_allowed(self.config.settings), counted(count, "step")
        parameters = sum(parameter.numel() for parameter in self.trainer.model.parameters())
        say(f"Model: {self.config.architecture.describe()}; {parameters:,} parameters.")
        say(f"Recipe: {recipe.describe()}{f' in each of {size} processes' if size > 1 else ''}.")
        budget = steps if allowed == math.inf else f"{duration(allowed)} or {steps} at most"
        say(f"Budget: {budget}, on {self.trainer.hardware.describe()}.")
        given = self.trainer, self.order, self.valid, self.folder, limits, state, self.valid_data
        try:
            Loop(*given, after_validating=self.preview).run()
        except (TrainingError, KeyboardInterrupt) as stop:
            if self.world.is_main:
                self.publish(over=isinstance(stop, TrainingError))
            raise

    def preview(self, step: int) -> None:
        if time.monotonic() - self.previewed_at > PREVIEW_EVERY_SECONDS:
            for line in self.sample(self.trainer.result, step):
                say(f"      {line}")
            self.publish(over=False)
            self.previewed_at = time.monotonic()

    def sample(self, model: torch.nn.Module, step: int) -> list[str]:
        with torch.no_grad():
            lines = (
                self.task.preview(model, self.valid_data)
                if isinstance(self.task, Previewable)
                else []
            )
        earlier = [entry for entry in self.summary.samples if entry[0] < step]
        self.summary.samples = [*earlier[-SAMPLES_KEPT:], (step, lines)] if lines else []
        return lines

    def close(self, state: TrainingState) -> None:
        best = self.folder.open()[2].to(self.trainer.hardware.device)
        with torch.inference_mode():
            scores = self.task.evaluate(
                best, self.scored, settings_for(self.task.name, "evaluate", {})
            )
        self.sample(best, state.best_step)
        self.summary.metrics = scores.metrics
        say(f"Kept the weights of step {state.best_step:,}, which did best on validation.")
        say(f"Scores on validation data ({counted(scores.count, self.task.unit)}):")
        for name, metrics in {"model": scores.metrics, **self.summary.baselines}.items():
            say(f"  {name:<19}" + "  ".join(f"{k} {v:.4g}" for k, v in metrics.items()))
        warn_if_beaten(self.task, scores.metrics, self.summary.baselines)
        self.publish(over=True)
        say(f"Saved {self.folder.path} after {duration(time.monotonic() - self.began)}.")

    def publish(self, over: bool) -> None:
        self.folder.write_summary(self.summary)
        self.watch(self.folder, self.config, over)
