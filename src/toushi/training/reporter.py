"""One sitting of training: the loop, with what is said and scored around it."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch

from toushi.config.settings import EvaluateOptions
from toushi.console import counted, duration, say
from toushi.data.batching import Examples
from toushi.errors import TrainingError
from toushi.runs.folder import Config, RunFolder, Summary
from toushi.training.checkpoints import Position
from toushi.training.loop import Limits, Loop
from toushi.training.planning import batch_order, limits_for, seconds_allowed
from toushi.training.trainer import Learner

EXAMPLES_SCORED_AT_THE_END = 300
PREVIEW_EVERY_SECONDS = 10
SAMPLES_KEPT = 30

# Told whenever the folder has news, and whether the run is over. It writes the report.
Watcher = Callable[[RunFolder, Config, bool], None]


@dataclass
class Job:
    folder: RunFolder
    config: Config
    learner: Learner
    train: Examples
    valid: Examples
    valid_data: Any
    watch: Watcher
    began: float  # when the command started
    previewed_at: float = field(default_factory=lambda: time.monotonic())

    def __post_init__(self) -> None:
        self.task, self.team = self.learner.task, self.learner.team
        self.order = batch_order(self.config.recipe, self.train)
        self.scored = self.task.sample(self.valid_data, EXAMPLES_SCORED_AT_THE_END)

    def run(self, position: Position) -> None:
        try:
            self.team.led(self.open)
            self.loop(position)
            self.team.led(lambda: self.close(position))
        except OSError as error:
            raise TrainingError(
                f"{self.folder.path} cannot be written: {error.strerror}. The last checkpoint is "
                f"intact. Mend that, then: toushi resume {self.folder.path}"
            ) from None

    def open(self) -> None:
        """Baselines are scored first, so that the budget's end waits only for the model's."""
        self.summary = self.folder.summary() or Summary()
        self.summary.baselines = self.folder.baselines(self.task, self.scored, EvaluateOptions())
        self.summary.metrics = {}
        self.publish(over=False)

    def limits(self) -> Limits:
        seconds = allowed = seconds_allowed(self.config.settings)
        if allowed < math.inf:
            # The last validation, the last save and the scores.
            weights = self.config.architecture.layer_weights()
            closing = min(3 + 0.005 * allowed + weights * self.seconds_per_weight(), allowed / 4)
            (spent,) = self.team.highest(time.monotonic() - self.began)
            seconds = max(allowed - spent - closing, min(allowed / 10, 5))
        return limits_for(self.config.settings, self.config.recipe, self.order, seconds)

    def seconds_per_weight(self) -> float:
        """Roughly what closing costs: some passes over the validation data, and some writing."""
        rate = self.team.led(self.learner.hardware.training_flops)
        return 5 * self.valid.tokens / rate + 1e-7

    def loop(self, position: Position) -> None:
        limits, recipe, size = self.limits(), self.config.recipe, self.team.size
        count = math.ceil(min(limits.steps, limits.batches / recipe.accumulate / size))
        allowed, steps = seconds_allowed(self.config.settings), counted(count, "step")
        parameters = sum(parameter.numel() for parameter in self.learner.model.parameters())
        say(f"Model: {self.config.architecture.describe()}; {parameters:,} parameters.")
        say(f"Recipe: {recipe.describe()}{f' in each of {size} processes' * (size > 1)}.")
        budget = steps if allowed == math.inf else f"{duration(allowed)} or {steps} at most"
        say(f"Budget: {budget}, on {self.learner.hardware.describe()}.")
        given = self.learner, self.order, self.valid, self.folder, limits, position, self.valid_data
        try:
            Loop(*given, after_validating=self.preview).run()
        except (TrainingError, KeyboardInterrupt) as stop:
            if self.team.leads:
                self.publish(over=isinstance(stop, TrainingError))
            raise

    def preview(self, step: int) -> None:
        if time.monotonic() - self.previewed_at > PREVIEW_EVERY_SECONDS:
            for line in self.sample(self.learner.result, step):
                say(f"      {line}")
            self.publish(over=False)
            self.previewed_at = time.monotonic()

    def sample(self, model: torch.nn.Module, step: int) -> list[str]:
        with torch.no_grad():
            lines = self.task.preview(model, self.valid_data)
        earlier = [sample for sample in self.summary.samples if sample[0] < step]
        self.summary.samples = [*earlier[-SAMPLES_KEPT:], (step, lines)] if lines else []
        return lines

    def close(self, position: Position) -> None:
        best = self.folder.open()[2].to(self.learner.hardware.device)
        with torch.inference_mode():
            scores = self.task.evaluate(best, self.scored, EvaluateOptions())
        self.sample(best, position.best_step)
        self.summary.metrics = scores.metrics
        say(f"Kept the weights of step {position.best_step:,}, which did best on validation.")
        say(f"Scores on validation data ({counted(scores.count, self.task.unit)}):")
        for name, metrics in {"model": scores.metrics, **self.summary.baselines}.items():
            say(f"  {name:<19}" + "  ".join(f"{k} {v:.4g}" for k, v in metrics.items()))
        self.task.warn_if_beaten(scores.metrics, self.summary.baselines)
        self.publish(over=True)
        say(f"Saved {self.folder.path} after {duration(time.monotonic() - self.began)}.")

    def publish(self, over: bool) -> None:
        self.folder.write_summary(self.summary)
        self.watch(self.folder, self.config, over)
