"""The training loop. It knows no task: it takes batches, updates, validates and saves."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import safetensors.torch
import torch
from torch import Tensor

from toushi.console import say
from toushi.data.batching import BatchOrder, Examples, group_by_length, split_rows
from toushi.errors import TrainingError, is_out_of_memory
from toushi.progress import progress_bar
from toushi.runs.folder import WEIGHTS, RunFolder, weights_of
from toushi.tasks.base import Loss
from toushi.training.checkpoints import Position, append_to_log, rewind_log, save_checkpoint
from toushi.training.display import Display
from toushi.training.interrupts import deferred_interrupts
from toushi.training.randomness import manual_seed
from toushi.training.schedules import learning_rate
from toushi.training.trainer import Learner

Result = TypeVar("Result")

LOG_EVERY = 10  # steps
VALIDATE_EVERY_SHARE = 0.05  # of the budget, or
VALIDATE_EVERY_STEPS = 2000
SAVE_EVERY_SECONDS = 300


@dataclass(frozen=True)
class Limits:
    """Training ends at whichever comes first."""

    steps: float = math.inf
    batches: float = math.inf
    seconds: float = math.inf

    def progress(self, at: Position) -> float:
        return max(at.step / self.steps, at.batches / self.batches, at.seconds / self.seconds)


def has_diverged(loss: float, first_loss: float) -> bool:
    """An untrained model sets the scale: far above its loss, there is no way back."""
    return not loss < 3 * max(first_loss, 1) + 2  # true of NaN too


class Loop:
    def __init__(
        self,
        learner: Learner,
        order: BatchOrder,
        valid: Examples,
        folder: RunFolder,
        limits: Limits,
        position: Position,
        valid_data: Any,
        after_validating: Callable[[int], None],
    ) -> None:
        self.learner, self.order, self.valid, self.folder = learner, order, valid, folder
        self.limits, self.at, self.valid_data = limits, position, valid_data
        self.task, self.recipe, self.team = learner.task, learner.recipe, learner.team
        self.after_validating = after_validating
        self.valid_rows = group_by_length(valid.lengths, *order.limits)
        self.batches_per_step = self.recipe.accumulate * self.team.size
        self.unlogged_loss = torch.tensor(position.unlogged_loss, device=learner.hardware.device)
        self.saved_at, self.save_seconds = time.monotonic(), 0.0

    def run(self) -> None:
        """Train until the budget is spent. A signal to stop saves, then interrupts."""
        at = self.at
        began = time.monotonic() - at.seconds
        at.finished |= at.step >= self.limits.steps or at.batches >= self.limits.batches
        if self.team.leads:
            rewind_log(self.folder, at)
            if at.step == 0 and self.task.settings.init:  # no seed could make these weights again
                self.save()
        with progress_bar() as bar, deferred_interrupts() as interrupted:
            self.display = Display(at.progress, bar)
            while not at.finished:
                rate, norm = self.step()
                # Clocks and signals differ between processes. Their decisions must not.
                at.seconds, stop = self.team.highest(time.monotonic() - began, interrupted.is_set())
                at.progress = self.limits.progress(at)
                at.finished = at.progress >= 1

                validating = self.is_validation_due()
                if validating or at.step == 1 or at.step % LOG_EVERY == 0:
                    self.log(rate, norm, validating)
                stopping = stop and not at.finished
                if self.team.leads and (
                    at.finished or stopping or self.is_checkpoint_due(validating)
                ):
                    self.save()
                if stopping:
                    say(f"Saved at step {at.step:,}. To go on: toushi resume {self.folder.path}")
                    self.team.highest(0)  # torchrun kills the rest once one process has left
                    raise KeyboardInterrupt

    def step(self) -> tuple[float, Tensor]:
        at, team = self.at, self.team
        numbers = range(
            at.batches, int(min(at.batches + self.batches_per_step, self.limits.batches))
        )
        at.step, at.batches = at.step + 1, numbers.stop
        rate = learning_rate(self.recipe, at.step, at.progress)

        def update() -> tuple[Loss, Tensor]:
            # Dropout follows from the seed, step and rank, so resuming needs no random state.
            seed = (self.recipe.seed * 1_000_003 + at.step) * team.size + team.rank
            manual_seed(seed, self.learner.hardware.device)
            mine = numbers[team.rank :: team.size]
            batches = [part for number in mine for part in self.order.parts(number, at.parts)]
            return self.learner.update(batches, rate, at.step)

        loss, norm = self.within_memory(update)
        self.unlogged_loss += loss.total
        at.unlogged_terms += loss.terms
        return rate, norm

    def within_memory(self, work: Callable[[], Result]) -> Result:
        """When a GPU runs out of memory, cut every batch in two. Each update stays the same."""
        while True:
            try:
                return work()
            except RuntimeError as error:
                if not is_out_of_memory(error):
                    raise
                self.learner.model.zero_grad()
            if self.team.size > 1:  # the others are already waiting for this step's gradients
                raise TrainingError("Out of memory. Halve the batch, and double --accumulate.")
            if self.at.parts >= max(self.order.most_rows, *map(len, self.valid_rows)):
                smaller = sorted({"max_length", "context", "image_size"} & self.task.accepts)
                flags = [f"--{name.replace('_', '-')}" for name in [*smaller, "d_model", "d_ff"]]
                raise TrainingError(
                    f"Out of memory, even with one example at a time. Train again with a smaller "
                    f"{', '.join(flags)} or fewer layers, or with --device cpu."
                )
            self.at.parts *= 2
            say(f"Out of memory: each batch now goes in {self.at.parts} parts, to the same effect.")

    def is_validation_due(self) -> bool:
        at = self.at
        steps = at.step - at.validated_step
        due = at.progress // VALIDATE_EVERY_SHARE > at.validated_progress // VALIDATE_EVERY_SHARE
        # A validation batch costs a third of a training one: this keeps its share near 5%.
        affordable = steps >= max(LOG_EVERY, 6 * len(self.valid_rows) / self.batches_per_step)
        return at.finished or (affordable and (due or steps >= VALIDATE_EVERY_STEPS))

    def is_checkpoint_due(self, validating: bool) -> bool:
        every, since = self.task.settings.save_every, time.monotonic() - self.saved_at
        cheap = self.save_seconds < max(since / 50, 0.5)  # a large model takes seconds to write
        overdue = since > SAVE_EVERY_SECONDS or (validating and cheap)
        return overdue or (every is not None and self.at.step % every == 0)

    def log(self, rate: float, norm: Tensor, validating: bool) -> None:
        at = self.at
        loss = self.unlogged_loss.item() / max(at.unlogged_terms, 1)
        self.unlogged_loss.zero_()
        at.unlogged_terms, at.first_loss = 0, loss if at.step == 1 else at.first_loss
        epoch = round(at.batches / self.order.per_epoch, 3)
        row = {"step": at.step, "epoch": epoch, "loss": loss, "lr": rate, "grad_norm": norm.item()}
        diverged = has_diverged(loss, at.first_loss)
        if validating and not diverged:
            row |= self.validate()
        if self.team.leads:
            append_to_log(self.folder, row)
        if diverged or (at.finished and not at.best_step):
            raise TrainingError(
                f"Training has diverged: the loss went from {at.first_loss:.3g} to "
                f"{row.get('valid_loss', loss):.3g} by step {at.step:,}. {self.folder.path} keeps "
                f"the weights of step {at.best_step:,}. Train again with --lr "
                f"{min(self.recipe.lr / 5, 0.003):.2g}, or with more --warmup-steps."
            )
        self.display.show(row, at.progress, at.best_step == at.step)
        if validating and self.team.leads:
            self.after_validating(at.step)

    def validate(self) -> dict[str, float]:
        at, model, team = self.at, self.learner.result, self.team

        def mean_loss() -> float:
            mine = self.valid_rows[team.rank :: team.size]
            parts = (part for rows in mine for part in split_rows(rows, at.parts))
            return self.learner.mean_loss(self.valid.batch(rows, None) for rows in parts)

        loss = self.within_memory(mean_loss)
        at.validated_step, at.validated_progress = at.step, at.progress
        measured, rank = {"valid_loss": loss}, loss
        if self.recipe.keep_best == "score" and math.isfinite(loss):
            with torch.no_grad():
                score = team.led(lambda: self.task.validation_score(model, self.valid_data))
            if score is not None:
                measured["valid_score"], rank = score, -score
        # After a resume, the best step may lie ahead.
        improving = rank < at.best_rank or loss < at.lowest_loss or at.step <= at.best_step
        at.stale_validations = 0 if improving else at.stale_validations + 1
        at.lowest_loss = min(at.lowest_loss, loss)
        if math.isfinite(loss) and rank <= at.best_rank:
            at.best_rank, at.best_step = rank, at.step
            if team.leads:
                self.folder.write(WEIGHTS, safetensors.torch.save(weights_of(model)))
        if 0 < self.recipe.patience <= at.stale_validations and not at.finished:
            say(f"Stopping early: {at.stale_validations} validations in a row were no better.")
            at.finished = True
        return measured

    def save(self) -> None:
        began, self.at.unlogged_loss = time.monotonic(), self.unlogged_loss.item()
        if math.isfinite(self.at.unlogged_loss):  # a diverged state must not replace a good one
            save_checkpoint(self.folder, self.learner, self.at)
        self.saved_at, self.save_seconds = time.monotonic(), time.monotonic() - began
