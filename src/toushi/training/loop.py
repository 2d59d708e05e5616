"""The training loop. It knows no task: it takes batches, updates, validates and saves."""

import math
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import safetensors.torch
import torch
from torch import Tensor

from toushi.console import say
from toushi.data.batching import BatchOrder, Examples, group_by_length
from toushi.errors import TrainingError
from toushi.storage import WEIGHTS, RunFolder, weights_of
from toushi.training.checkpoints import Position, append_to_log, rewind_log, save_checkpoint
from toushi.training.display import Display
from toushi.training.learner import Learner
from toushi.training.schedules import learning_rate

LOG_EVERY = 10  # steps
VALIDATE_EVERY_SHARE = 0.05  # of the budget, or
VALIDATE_EVERY_STEPS = 2000
SAVE_EVERY_SECONDS = 300


@dataclass(frozen=True)
class Limits:
    """Training ends at whichever comes first."""

    batches: int
    seconds: float = math.inf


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
    ) -> None:
        self.learner, self.order, self.valid, self.folder = learner, order, valid, folder
        self.limits, self.at, self.valid_data = limits, position, valid_data
        self.task, self.recipe = learner.task, learner.recipe
        self.valid_rows = group_by_length(valid.lengths, *order.limits)
        self.unlogged_loss = torch.tensor(position.unlogged_loss, device=learner.hardware.device)
        self.display = Display(position.progress)
        self.saved_at = time.monotonic()

    def run(self) -> None:
        """Train until the budget is spent. Ctrl-C and SIGTERM save, then interrupt."""
        at = self.at
        began = time.monotonic() - at.seconds
        rewind_log(self.folder, at)
        with self.display, _deferred_interrupts() as interrupted:
            while not at.finished:
                rate, norm = self.step()
                at.seconds = time.monotonic() - began
                batches = at.step * self.recipe.accumulate
                at.progress = max(batches / self.limits.batches, at.seconds / self.limits.seconds)
                at.finished = at.progress >= 1

                validating = self.is_validation_due()
                if validating or at.step == 1 or at.step % LOG_EVERY == 0:
                    self.log(rate, norm, validating)
                stopping = interrupted.is_set() and not at.finished
                if validating or stopping or self.is_checkpoint_due():
                    self.save()
                if stopping:
                    say(f"Saved at step {at.step:,}. To go on: toushi resume {self.folder.path}")
                    raise KeyboardInterrupt

    def step(self) -> tuple[float, Tensor]:
        at, accumulate = self.at, self.recipe.accumulate
        numbers = range(at.step * accumulate, min((at.step + 1) * accumulate, self.limits.batches))
        at.step += 1
        # Dropout follows from the seed and the step, so resuming needs no random state.
        torch.manual_seed((self.recipe.seed * 1_000_003 + at.step) % 2**63)
        rate = learning_rate(self.recipe, at.step, at.progress)
        loss, norm = self.learner.update([self.order.batch(n) for n in numbers], rate, at.step)
        self.unlogged_loss += loss.total
        at.unlogged_terms += loss.terms
        return rate, norm

    def is_validation_due(self) -> bool:
        at = self.at
        steps = at.step - at.validated_step
        due = at.progress // VALIDATE_EVERY_SHARE > at.validated_progress // VALIDATE_EVERY_SHARE
        # A validation batch costs a third of a training one: this keeps its share near 5%.
        affordable = steps >= max(LOG_EVERY, 6 * len(self.valid_rows) / self.recipe.accumulate)
        return at.finished or (affordable and (due or steps >= VALIDATE_EVERY_STEPS))

    def is_checkpoint_due(self) -> bool:
        every = self.task.settings.save_every
        overdue = time.monotonic() - self.saved_at > SAVE_EVERY_SECONDS
        return overdue or (every is not None and self.at.step % every == 0)

    def log(self, rate: float, norm: Tensor, validating: bool) -> None:
        at = self.at
        batches = min(at.step * self.recipe.accumulate, self.limits.batches)
        row = {
            "step": at.step,
            "epoch": round(batches / self.order.per_epoch, 3),
            "loss": self.unlogged_loss.item() / max(at.unlogged_terms, 1),
            "lr": rate,
            "grad_norm": norm.item(),
        }
        self.unlogged_loss.zero_()
        at.unlogged_terms = 0
        if validating:
            row |= self.validate()
        append_to_log(self.folder, at, row)
        if not math.isfinite(row["loss"]) or (at.finished and not at.best_step):
            raise TrainingError(
                f"The loss is no longer a number at step {at.step:,}: training has diverged. "
                f"{self.folder.path} keeps the weights of step {at.best_step:,}. Train again with "
                f"a lower --lr than {self.recipe.lr:.3g}, or with more --warmup-steps."
            )
        self.display.show(row, at.progress, at.best_step == at.step)
        if validating and self.display.wants_preview():
            with torch.inference_mode():
                self.display.preview(self.task.preview(self.learner.result, self.valid_data))

    def validate(self) -> dict[str, float]:
        at, model = self.at, self.learner.result
        loss = self.learner.mean_loss(self.valid.batch(rows, None) for rows in self.valid_rows)
        at.validated_step, at.validated_progress = at.step, at.progress
        measured, rank = {"valid_loss": loss}, loss
        if self.recipe.keep_best == "score" and math.isfinite(loss):
            with torch.inference_mode():
                score = self.task.validation_score(model, self.valid_data)
            if score is not None:
                measured["valid_score"], rank = score, -score
        improving = rank < at.best_rank or loss < at.lowest_loss
        at.stale_validations = 0 if improving else at.stale_validations + 1
        at.lowest_loss = min(at.lowest_loss, loss)
        if math.isfinite(loss) and rank <= at.best_rank:
            at.best_rank, at.best_step = rank, at.step
            self.folder.write(WEIGHTS, safetensors.torch.save(weights_of(model)))
        if 0 < self.recipe.patience <= at.stale_validations and not at.finished:
            say(f"Stopping early: {at.stale_validations} validations in a row were no better.")
            at.finished = True
        return measured

    def save(self) -> None:
        self.at.unlogged_loss = self.unlogged_loss.item()
        if math.isfinite(self.at.unlogged_loss):  # a diverged state must not replace a good one
            save_checkpoint(self.folder, self.learner, self.at)
        self.saved_at = time.monotonic()


@contextmanager
def _deferred_interrupts() -> Iterator[threading.Event]:
    """Note Ctrl-C and SIGTERM, so that the step can end first. A second one stops at once."""
    interrupted = threading.Event()

    def note(*_: object) -> None:
        if interrupted.is_set():
            raise KeyboardInterrupt
        interrupted.set()

    on_main_thread = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if on_main_thread else ()
    before = {number: signal.signal(number, note) for number in numbers}
    try:
        yield interrupted
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
