"""Tell the user how training goes, and keep the run's summary and report up to date."""

import math
import time
from collections.abc import Callable

import torch
from torch import nn

from toushi.console import pad
from toushi.messages import (
    Message,
    counted,
    duration,
    in_language,
    named,
    say,
    warn,
)
from toushi.models.outputs import Metrics, Scores
from toushi.runs.folder import RunFolder
from toushi.runs.format import Config, Summary
from toushi.training.baselines import warn_if_beaten
from toushi.training.job import Job, Limits
from toushi.training.planning import time_limit_in_seconds
from toushi.training.splits import Splits

PREVIEW_EVERY_SECONDS = 10
SAMPLES_KEPT = 30

# Told whenever the folder has news, and whether the run is over. It writes the report.
Publisher = Callable[[RunFolder, Config, bool], None]


class Reporter:
    def __init__(self, job: Job, splits: Splits, publish: Publisher) -> None:
        self.job = job
        self.task = job.task
        self.splits = splits
        self.publish = publish
        self.summary = job.folder.read_summary() or Summary()
        self.saved_at = time.monotonic()

    def begin_summary(self, baselines: dict[str, Metrics]) -> None:
        self.summary.metrics = {}
        self.summary.kept_start = False
        self.summary.baselines = baselines
        self.save(over=False)

    def announce_plan(self, model: nn.Module, limits: Limits) -> None:
        config = self.job.config
        processes = self.job.world.world_size
        architecture = config.architecture.describe()
        if config.modified_by:
            architecture = Message(
                "modify-architecture",
                "{architecture}, then changed by {name}",
                architecture=architecture,
                name=config.modified_by.name,
            )
        say(
            "plan-model",
            "Model: {architecture}; {parameters:,} parameters.",
            architecture=architecture,
            parameters=sum(parameter.numel() for parameter in model.parameters()),
        )
        if processes == 1:
            say("plan-recipe", "Recipe: {recipe}.", recipe=config.recipe.describe())
        else:
            say(
                "plan-recipe-processes",
                "Recipe: {recipe} in each of {processes} processes.",
                recipe=config.recipe.describe(),
                processes=processes,
            )
        steps = min(limits.steps, limits.batches / config.recipe.accumulate / processes)
        budget = counted(math.ceil(steps), "step")
        seconds = time_limit_in_seconds(config.settings)
        if seconds < math.inf:
            budget = Message(
                "time-or-steps", "{time} or {steps} at most", time=duration(seconds), steps=budget
            )
        say(
            "plan-budget",
            "Budget: {budget}, on {hardware}.",
            budget=budget,
            hardware=self.job.hardware.describe(),
        )

    def show_preview_if_due(self, model: nn.Module, step: int) -> None:
        if time.monotonic() - self.saved_at > PREVIEW_EVERY_SECONDS:
            for line in self._add_preview(model, step):
                say("preview-line", "      {line}", line=line)
            self.save(over=False)

    def complete_summary(self, model: nn.Module, step: int, scores: Scores) -> None:
        """Add the scores of the kept weights, and what the report shows of them."""
        with torch.inference_mode():
            self.summary.exhibits = self.task.exhibits(model, self.splits.train, self.splits.valid)
        self._add_preview(model, step)
        self.summary.metrics = scores.metrics
        self.summary.count = scores.count
        self.summary.kept_start = step == 0

    def announce_result(self, best_step: int) -> None:
        summary = self.summary
        if summary.kept_start:
            warn(
                "kept-starting-weights",
                "Fine-tuning did not beat the starting model on validation data, so the run keeps "
                "the untouched weights. More pairs, more time or a lower --lr may help.",
            )
        else:
            say(
                "kept-weights",
                "Kept the weights of step {step:,}, which did best on validation.",
                step=best_step,
            )
        say(
            "final-scores",
            "Scores on validation data ({examples}):",
            examples=counted(summary.count, self.task.unit),
        )
        for name, metrics in {"model": summary.metrics, **summary.baselines}.items():
            figures = "  ".join(f"{in_language(named(x))} {metrics[x]:.4g}" for x in metrics)
            title = pad(in_language(named(name)), 19)
            say("final-scores-row", "  {name}{figures}", name=title, figures=figures)
        warn_if_beaten(self.task, summary.metrics, summary.baselines)

    def save(self, over: bool) -> None:
        self.summary.chinese = _translate_texts(self.summary)
        self.job.folder.write_summary(self.summary)
        self.publish(self.job.folder, self.job.config, over)
        self.saved_at = time.monotonic()

    @torch.no_grad()
    def _add_preview(self, model: nn.Module, step: int) -> list[str]:
        lines = self.task.preview(model, self.splits.valid)
        earlier = [entry for entry in self.summary.samples if entry[0] < step]
        self.summary.samples = [*earlier[-SAMPLES_KEPT:], (step, lines)] if lines else []
        return lines


def _translate_texts(summary: Summary) -> dict[str, str]:
    """A saved message is plain English, so its Chinese is saved beside it for a later report."""
    texts = [
        *(line for _, lines in summary.samples for line in lines),
        *(cell for table in summary.exhibits.listings for row in table.rows for cell in row),
        *(line.name for line in summary.exhibits.timelines),
    ]
    known = dict(summary.chinese)  # of the texts that were saved before a resume
    known.update((text, in_language(text, "zh")) for text in texts if isinstance(text, Message))
    return {text: known[text] for text in texts if isinstance(text, str) and text in known}
