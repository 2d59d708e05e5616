"""What is said and scored around the training loop."""

import math
import time
from collections.abc import Callable
from typing import Any

import torch
from torch import nn

from toushi.messages import counted, duration, in_language, locale_language, say
from toushi.runs.folder import RunFolder
from toushi.runs.format import Config, Summary
from toushi.tasks import settings_for
from toushi.tasks.base import overrides
from toushi.training.baselines import score_baselines, warn_if_beaten
from toushi.training.job import Job, Limits, Splits
from toushi.training.planning import seconds_allowed

PREVIEW_EVERY_SECONDS = 10
SAMPLES_KEPT = 30

# Told whenever the folder has news, and whether the run is over. It writes the report.
Publisher = Callable[[RunFolder, Config, bool], None]


class Reporter:
    def __init__(self, job: Job, splits: Splits, publish: Publisher) -> None:
        self.job, self.task, self.publish = job, job.task, publish
        self.train, self.valid = splits.train, splits.valid
        self.scored = job.task.sample(self.valid, job.task.traits.scored_in_training)
        self.options = settings_for(type(job.task), "evaluate", {})

    def begin(self) -> float:
        """Baselines are scored first, so that the budget's end waits only for the model's.

        Returns the seconds that they took.
        """
        job, began = self.job, time.monotonic()
        self.summary = job.folder.read_summary() or Summary()
        self.summary.metrics = {}
        self.summary.baselines = score_baselines(
            job.folder,
            job.config,
            self.task,
            self.scored,
            self.options,
            job.hardware.device,
            self.train,
        )
        seconds = time.monotonic() - began
        self.save(over=False)
        return seconds

    def announce(self, model: nn.Module, limits: Limits) -> None:
        config, size = self.job.config, self.job.world.world_size
        count = math.ceil(min(limits.steps, limits.batches / config.recipe.accumulate / size))
        allowed, steps = seconds_allowed(config.settings), counted(count, "step")
        parameters = sum(parameter.numel() for parameter in model.parameters())
        say(f"Model: {config.architecture.describe()}; {parameters:,} parameters.")
        each = f" in each of {size} processes" if size > 1 else ""
        say(f"Recipe: {config.recipe.describe()}{each}.")
        budget = steps if allowed == math.inf else f"{duration(allowed)} or {steps} at most"
        say(f"Budget: {budget}, on {self.job.hardware.describe()}.")

    @torch.no_grad()
    def score(self, model: nn.Module) -> float | None:
        return self.task.validation_score(model, self.valid)

    def validated(self, model: nn.Module, step: int) -> None:
        if time.monotonic() - self.saved_at > PREVIEW_EVERY_SECONDS:
            for line in self._preview(model, step):
                say(f"      {line}")
            self.save(over=False)

    def end(self, best_step: int) -> None:
        job = self.job
        best = job.folder.open()[2].to(job.hardware.device)
        with torch.inference_mode():
            if overrides(self.task, "calibrate"):
                self.task.calibrate(best, self.valid)
                for name, content in self.task.files().items():
                    job.folder.write(name, content)
            scores = self.task.evaluate(best, self.scored, self.options)
            self.summary.exhibits = self.task.exhibits(best, self.train, self.valid)
        self._preview(best, best_step)
        del best  # the doctor loads its own
        self.summary.metrics, self.summary.count = scores.metrics, scores.count
        say(f"Kept the weights of step {best_step:,}, which did best on validation.")
        say(f"Scores on validation data ({counted(scores.count, self.task.unit)}):")
        for name, metrics in {"model": scores.metrics, **self.summary.baselines}.items():
            say(f"  {name:<19}" + "  ".join(f"{k} {v:.4g}" for k, v in metrics.items()))
        warn_if_beaten(self.task, scores.metrics, self.summary.baselines)
        self.save(over=True)
        say(f"Saved {job.folder.path} after {duration(time.monotonic() - job.started)}.")

    @torch.no_grad()
    def _preview(self, model: nn.Module, step: int) -> list[str]:
        lines = self.task.preview(model, self.valid)
        earlier = [entry for entry in self.summary.samples if entry[0] < step]
        # A stored line is plain text, so it is put into the report's language now.
        lang = self.job.config.settings.lang or locale_language()
        stored = [in_language(line, lang) for line in lines]
        self.summary.samples = [*earlier[-SAMPLES_KEPT:], (step, stored)] if lines else []
        return lines

    def save(self, over: bool) -> None:
        self.job.folder.write_summary(self.summary)
        self.publish(self.job.folder, self.job.config, over)
        self.saved_at = time.monotonic()


class Display:
    """How training goes: a bar on a terminal, and plain lines everywhere."""

    def __init__(self, progress: float, bar: Callable[[float, str], None]) -> None:
        self._began, self._first_progress = time.monotonic(), progress
        self._promised, self._bar = False, bar
        bar(progress, "starting")

    def show(self, row: dict[str, Any], progress: float, is_best: bool) -> None:
        spent = time.monotonic() - self._began
        left = duration(spent * (1 - progress) / max(progress - self._first_progress, 1e-9))
        status = f"step {row['step']:,}  epoch {row['epoch']:.1f}  loss {row['loss']:.3f}"
        self._bar(progress, f"{status}  {left} left")
        if "valid_loss" in row:
            score = f"  score {row['valid_score']:.4g}" if "valid_score" in row else ""
            valid = f"valid {row['valid_loss']:.3f}{score}{'*' if is_best else ' '}"
            say(f"{min(progress, 1):4.0%}  {status}  {valid}  {left} left")
        elif not self._promised and spent > 3:
            say(f"At this speed, training will end in about {left}.")
        else:
            return
        self._promised = True
