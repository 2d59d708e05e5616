"""The training loop. It knows no task: it takes batches, updates, validates and saves."""

import math
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

import torch
from torch import Tensor

from toushi.config.options import flag
from toushi.console import hangups
from toushi.data.batching import BatchOrder, Examples, group_by_length, split_rows
from toushi.devices import manual_seed
from toushi.errors import TrainingError, is_out_of_memory
from toushi.messages import say
from toushi.models.outputs import Loss
from toushi.progress import progress_bar
from toushi.runs.folder import WEIGHTS
from toushi.tasks import options_for
from toushi.tasks.sizing import EPOCHS_THAT_MAY_OVERFIT
from toushi.training.checkpoints import append_to_log, rewind_log, save_checkpoint
from toushi.training.contention import ContentionWatch
from toushi.training.job import Job, Limits, TrainingState, has_diverged
from toushi.training.lora import merged_weights
from toushi.training.planning import most_workers
from toushi.training.reporter import Display, Reporter
from toushi.training.schedules import learning_rate
from toushi.training.trainer import Trainer

Result = TypeVar("Result")

LOG_EVERY = 10  # steps
VALIDATE_EVERY_SHARE = 0.05  # of the budget, or
VALIDATE_EVERY_STEPS = 2000
SAVE_EVERY_SECONDS = 300


class Loop:
    def __init__(
        self,
        job: Job,
        trainer: Trainer,
        state: TrainingState,
        limits: Limits,
        order: BatchOrder,
        valid: Examples,
        reporter: Reporter,
    ) -> None:
        self.folder, self.world, self.device = job.folder, job.world, job.hardware.device
        self.config, self.settings, self.recipe = job.config, job.config.settings, job.config.recipe
        self.task_class = type(job.task)
        self.trainer, self.state, self.limits = trainer, state, limits
        self.order, self.valid, self.reporter = order, valid, reporter
        self.valid_rows = group_by_length(valid.lengths, order.batch_tokens, order.batch_size)
        self.batches_per_step = self.recipe.accumulate * self.world.world_size
        self.most_workers = most_workers(job, trainer.model, order)
        self.unlogged_loss = torch.tensor(state.unlogged_loss, device=self.device)
        self.saved_at, self.save_seconds = time.monotonic(), 0.0

    def run(self) -> None:
        """Train until the budget is spent. A signal to stop saves, then interrupts."""
        state = self.state
        began = time.monotonic() - state.seconds
        state.finished |= state.step >= self.limits.steps or state.batches >= self.limits.batches
        if self.world.is_main:
            rewind_log(self.folder, state)
            if state.step == 0 and self.settings.init:  # no seed could make these weights again
                self.save()
        watch = ContentionWatch(torch.get_num_threads(), self.limits.seconds < math.inf)
        workers = self.trainer.on_workers(self.most_workers)
        with workers, progress_bar() as bar, deferred_interrupts() as interrupted:
            self.display = Display(state.progress, bar)
            while not state.finished:
                rate, norm = self.step()
                # Clocks and signals differ between processes. Their decisions must not.
                mine = time.monotonic() - began, interrupted.is_set()
                state.seconds, stop = self.world.all_reduce_max(*mine)
                state.progress = self.limits.progress(state)
                state.finished = state.progress >= 1

                if self.device.type == "cpu" and self.world.world_size == 1:
                    watch.check()
                validating = self.is_validation_due()
                if validating or state.step == 1 or state.step % LOG_EVERY == 0:
                    self.log(rate, norm, validating)
                if self.world.is_main and (state.finished or stop or self.is_save_due(validating)):
                    self.save()
                if stop and not state.finished:
                    say(f"Saved at step {state.step:,}. To go on: toushi resume {self.folder.path}")
                    self.world.all_reduce_max(0)  # torchrun kills the rest once one has left
                    raise KeyboardInterrupt

    def step(self) -> tuple[float, Tensor]:
        state, world = self.state, self.world
        end = int(min(state.batches + self.batches_per_step, self.limits.batches))
        numbers, state.batches, state.step = range(state.batches, end), end, state.step + 1
        rate = learning_rate(self.recipe, state.step, state.progress)

        def update() -> tuple[Loss, Tensor]:
            # Dropout follows from the seed, step and rank, so resuming needs no random state.
            seed = (self.recipe.seed * 1_000_003 + state.step) * world.world_size + world.rank
            manual_seed(seed, self.device)
            mine = numbers[world.rank :: world.world_size]
            parts = state.parts * self.trainer.workers.count
            batches = [part for number in mine for part in self.order.parts(number, parts)]
            return self.trainer.update(batches, rate, state.step)

        loss, norm = self.within_memory(update)
        self.unlogged_loss += loss.total
        state.unlogged_terms += loss.terms
        return rate, norm

    def within_memory(self, work: Callable[[], Result]) -> Result:
        """When a GPU runs out of memory, cut every batch in two. Each update stays the same."""
        while True:
            try:
                return work()
            except RuntimeError as error:
                if not is_out_of_memory(error):
                    raise
                self.trainer.model.zero_grad()
            if self.world.world_size > 1:  # the others already wait for this step's gradients
                raise TrainingError("Out of memory. Halve the batch, and double --accumulate.")
            if self.state.parts >= max(self.order.max_rows, *map(len, self.valid_rows)):
                options = options_for(self.task_class, "train")
                flags = [flag(option.name) for option in options if option.saves_memory]
                raise TrainingError(
                    f"Out of memory, even with one example at a time. Train again with a smaller "
                    f"{', '.join(flags)} or fewer layers, or with --device cpu."
                )
            self.state.parts = parts = 2 * self.state.parts
            say(f"Out of memory: each batch now goes in {parts} parts, to the same effect.")

    def is_validation_due(self) -> bool:
        state = self.state
        steps = state.step - state.validated_step
        due = (
            state.progress // VALIDATE_EVERY_SHARE
            > state.validated_progress // VALIDATE_EVERY_SHARE
        )
        # A validation batch costs a third of a training one. A run that may peak early spends 5%
        # of its time on finding when, and any other 2%.
        may_peak = self.recipe.expected_epochs > EPOCHS_THAT_MAY_OVERFIT or self.recipe.average
        spacing = 6 if may_peak or self.settings.patience else 18
        affordable = steps >= max(LOG_EVERY, spacing * len(self.valid_rows) / self.batches_per_step)
        return state.finished or (affordable and (due or steps >= VALIDATE_EVERY_STEPS))

    def is_save_due(self, validating: bool) -> bool:
        every, since = self.settings.save_every, time.monotonic() - self.saved_at
        cheap = self.save_seconds < max(since / 50, 0.5)  # a large model takes seconds to write
        overdue = since > SAVE_EVERY_SECONDS or (validating and cheap)
        return overdue or (every is not None and self.state.step % every == 0)

    def log(self, rate: float, norm: Tensor, validating: bool) -> None:
        state = self.state
        loss = self.unlogged_loss.item() / max(state.unlogged_terms, 1)
        self.unlogged_loss.zero_()
        state.unlogged_terms, state.first_loss = 0, loss if state.step == 1 else state.first_loss
        epoch = round(state.batches / self.order.per_epoch, 3)
        row = {
            "step": state.step,
            "epoch": epoch,
            "loss": loss,
            "lr": rate,
            "grad_norm": norm.item(),
        }
        diverged = has_diverged(loss, state.first_loss)
        if validating and not diverged:
            row |= self.validate()
        if self.world.is_main:
            append_to_log(self.folder, row)
        if diverged or (state.finished and not state.best_step):
            raise TrainingError(
                f"Training has diverged: the loss went from {state.first_loss:.3g} to "
                f"{row.get('valid_loss', loss):.3g} by step {state.step:,}. {self.folder.path} "
                f"keeps the weights of step {state.best_step:,}. Train again with --lr "
                f"{min(self.recipe.lr / 5, 0.003):.2g}, or with more --warmup-steps."
            )
        self.display.show(row, state.progress, state.best_step == state.step)
        if validating and self.world.is_main:
            self.reporter.validated(self.trainer.result, state.step)

    def validate(self) -> dict[str, float]:
        state, model, world = self.state, self.trainer.result, self.world

        def mean_loss() -> float:
            mine = self.valid_rows[world.rank :: world.world_size]
            parts = (part for rows in mine for part in split_rows(rows, state.parts))
            return self.trainer.mean_loss(self.valid.batch(rows, None) for rows in parts)

        loss = self.within_memory(mean_loss)
        state.validated_step, state.validated_progress = state.step, state.progress
        measured, rank = {"valid_loss": loss}, loss
        if self.recipe.keep_best == "score" and math.isfinite(loss):
            score = world.broadcast(lambda: self.reporter.score(model))
            if score is not None:
                measured["valid_score"], rank = score, -score
        improving = rank < state.best_rank or loss < state.lowest_loss
        improving |= state.step <= state.best_step  # after a resume, the best step may lie ahead
        state.stale_validations = 0 if improving else state.stale_validations + 1
        state.lowest_loss = min(state.lowest_loss, loss)
        if math.isfinite(loss) and rank <= state.best_rank:
            state.best_rank, state.best_step = rank, state.step
            if world.is_main:
                self.folder.write_tensors(WEIGHTS, merged_weights(model))
        if 0 < self.recipe.patience <= state.stale_validations and not state.finished:
            say(f"Stopping early: {state.stale_validations} validations in a row were no better.")
            state.finished = True
        return measured

    def save(self) -> None:
        began, self.state.unlogged_loss = time.monotonic(), self.unlogged_loss.item()
        if math.isfinite(self.state.unlogged_loss):  # a diverged state must not replace a good one
            save_checkpoint(self.folder, self.trainer, self.state)
        self.saved_at, self.save_seconds = time.monotonic(), time.monotonic() - began


@contextmanager
def deferred_interrupts() -> Iterator[threading.Event]:
    """Ctrl-C, SIGTERM or a closed terminal sets the event. A second Ctrl-C stops at once."""
    interrupted, closed = threading.Event(), hangups()

    def note(number: int, frame: object) -> None:
        if interrupted.is_set() and number not in closed:  # the shell repeats a terminal's hangup
            raise KeyboardInterrupt
        interrupted.set()

    on_main_thread = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM, *closed) if on_main_thread else ()
    before = {number: signal.signal(number, note) for number in numbers}
    try:
        yield interrupted
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
