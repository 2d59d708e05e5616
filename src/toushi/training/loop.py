"""The training loop. It knows no task: it takes batches, updates, validates and saves."""

import math
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NoReturn, TypeVar

import torch
from torch import Tensor

from toushi.config.options import flag
from toushi.console import hangups
from toushi.data.batching import BatchOrder, Examples, group_by_length, split_rows
from toushi.devices import manual_seed
from toushi.errors import TrainingError, is_out_of_memory
from toushi.messages import say
from toushi.models.outputs import Loss
from toushi.paths import quote_path
from toushi.runs.layout import WEIGHTS
from toushi.tasks import options_for
from toushi.tasks.abilities import starts_pretrained
from toushi.tasks.sizing import EPOCHS_THAT_MAY_OVERFIT
from toushi.training.callbacks import CallbackFailed, open_callbacks
from toushi.training.checkpoints import save_checkpoint
from toushi.training.contention import ContentionWatch
from toushi.training.evaluation import Evaluator, Validation, record_validation
from toushi.training.job import (
    Callback,
    Job,
    Limits,
    TrainingState,
    choose_safer_rate,
    has_diverged,
)
from toushi.training.log import append_to_log, rewind_log
from toushi.training.lora import merge_weights
from toushi.training.planning import max_workers
from toushi.training.reporter import Reporter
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
        evaluator: Evaluator,
        reporter: Reporter,
    ) -> None:
        self.job = job
        self.folder = job.folder
        self.world = job.world
        self.device = job.hardware.device
        self.settings = job.config.settings
        self.recipe = job.config.recipe
        self.task_class = type(job.task)
        self.trainer = trainer
        self.state = state
        self.limits = limits
        self.order = order
        self.valid = valid
        self.evaluator = evaluator
        self.reporter = reporter
        self.valid_rows = group_by_length(valid.lengths, order.batch_tokens, order.batch_size)
        self.batches_per_step = self.recipe.accumulate * self.world.world_size
        self.max_workers = max_workers(job, trainer.model, order)
        self.unlogged_loss = torch.tensor(state.unlogged_loss, device=self.device)
        self.saved_at = time.monotonic()
        self.save_seconds = 0.0

    def run(self) -> None:
        """Train until the budget is spent. A signal to stop saves, then interrupts."""
        state = self.state
        began = time.monotonic() - state.seconds
        state.finished |= state.step >= self.limits.steps or state.batches >= self.limits.batches
        if state.step == 0 and starts_pretrained(self.job.task):
            self.validate_start()
        if self.world.is_main:
            rewind_log(self.folder, state)
            if state.step == 0 and self.settings.init:  # no seed could make these weights again
                self.save()
        watch = ContentionWatch(torch.get_num_threads(), self.limits.seconds < math.inf)
        workers = self.trainer.on_workers(self.max_workers)
        with (
            workers,
            open_callbacks(self.job, state) as callback,
            deferred_interrupts() as interrupted,
        ):
            while not state.finished:
                rate, norm = self.step()
                # Clocks and signals differ between processes. Their decisions must not.
                seconds = time.monotonic() - began
                state.seconds, stop = self.world.all_reduce_max(seconds, interrupted.is_set())
                state.progress = self.limits.progress(state)
                state.finished = state.progress >= 1
                if self.device.type == "cpu" and self.world.world_size == 1:
                    watch.check()

                validating = self.is_validation_due()
                if validating or state.step == 1 or state.step % LOG_EVERY == 0:
                    row = self.take_log_row(rate, norm)
                    if validating and not has_diverged(row["loss"], state.first_loss):
                        validation = self.validate()
                        self.keep_weights_if_best(validation)
                        self.stop_early_if_stale()
                        row |= validation.to_log_row()
                    if self.world.is_main:
                        append_to_log(self.folder, row)
                    self.raise_if_diverged(row)
                    self.announce_row(callback, row)
                if validating and self.world.is_main:
                    self.reporter.show_preview_if_due(self.trainer.result, state.step)

                if self.world.is_main and (state.finished or stop or self.is_save_due(validating)):
                    self.save()
                if stop and not state.finished:
                    self.interrupt()

    def step(self) -> tuple[float, Tensor]:
        """Update the weights once. Return the learning rate and the gradient's norm."""
        state = self.state
        world = self.world
        end = int(min(state.batches + self.batches_per_step, self.limits.batches))
        numbers = range(state.batches, end)
        state.batches = end
        state.step += 1
        rate = learning_rate(self.recipe, state.step, state.progress)

        def update() -> tuple[Loss, Tensor]:
            # Dropout follows from the seed, step and rank, so resuming needs no random state.
            seed = (self.recipe.seed * 1_000_003 + state.step) * world.world_size + world.rank
            manual_seed(seed, self.device)
            mine = numbers[world.rank :: world.world_size]
            parts = state.parts * self.trainer.workers.count
            batches = [part for number in mine for part in self.order.parts(number, parts)]
            return self.trainer.update(batches, rate, state.step)

        loss, norm = self.retry_within_memory(update)
        self.unlogged_loss += loss.total
        state.unlogged_terms += loss.terms
        return rate, norm

    def retry_within_memory(self, work: Callable[[], Result]) -> Result:
        """When a GPU runs out of memory, cut every batch in two. Each update stays the same."""
        while True:
            try:
                return work()
            except RuntimeError as error:
                if not is_out_of_memory(error):
                    raise
                self.trainer.model.zero_grad()
            self.halve_batches()

    def halve_batches(self) -> None:
        self.world.require_one_process_to_retry()
        if self.state.parts >= max(self.order.max_rows, *map(len, self.valid_rows)):
            options = options_for(self.task_class, "train")
            raise TrainingError(
                "out-of-memory-one-example",
                "Out of memory, even with one example at a time. Train again with a smaller "
                "{flags} or fewer layers, or with --device cpu.",
                flags=", ".join(flag(option.name) for option in options if option.saves_memory),
            )
        self.state.parts *= 2
        say(
            "batch-in-parts",
            "Out of memory: each batch now goes in {parts} parts, to the same effect.",
            parts=self.state.parts,
        )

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
        every = self.settings.save_every
        since = time.monotonic() - self.saved_at
        cheap = self.save_seconds < max(since / 50, 0.5)  # a large model takes seconds to write
        overdue = since > SAVE_EVERY_SECONDS or (validating and cheap)
        return overdue or (every is not None and self.state.step % every == 0)

    def take_log_row(self, rate: float, norm: Tensor) -> dict[str, float]:
        """Return a row with the mean loss since the last one, and start a new sum."""
        state = self.state
        loss = self.unlogged_loss.item() / max(state.unlogged_terms, 1)
        self.unlogged_loss.zero_()
        state.unlogged_terms = 0
        if state.step == 1:
            state.first_loss = loss
        return {
            "step": state.step,
            "epoch": round(state.batches / self.order.per_epoch, 3),
            "loss": loss,
            "lr": rate,
            "grad_norm": norm.item(),
        }

    def validate(self) -> Validation:
        world = self.world

        def mean_loss() -> float:
            mine = self.valid_rows[world.rank :: world.world_size]
            parts = (part for rows in mine for part in split_rows(rows, self.state.parts))
            return self.trainer.mean_loss(self.valid.batch(rows, None) for rows in parts)

        loss = self.retry_within_memory(mean_loss)
        score = None
        if self.recipe.keep_best == "score" and math.isfinite(loss):
            score = world.broadcast(lambda: self.evaluator.validation_score(self.trainer.result))
        return Validation(loss, score)

    def validate_start(self) -> None:
        """The run's folder has the untouched weights. A step must beat them to replace them."""
        validation = self.validate()
        record_validation(self.state, validation)
        self.state.start_rank = validation.rank
        say(
            "validation-at-start",
            "Before fine-tuning, the validation loss is {loss:.3f}.",
            loss=validation.loss,
        )

    def keep_weights_if_best(self, validation: Validation) -> None:
        is_best = record_validation(self.state, validation)
        if is_best and self.world.is_main:
            self.folder.write_tensors(WEIGHTS, merge_weights(self.trainer.result))

    def stop_early_if_stale(self) -> None:
        state = self.state
        if 0 < self.recipe.patience <= state.stale_validations and not state.finished:
            say(
                "stopping-early",
                "Stopping early: {count} validations in a row were no better.",
                count=state.stale_validations,
            )
            state.finished = True

    def raise_if_diverged(self, row: dict[str, float]) -> None:
        state = self.state
        has_no_result = state.finished and state.best_rank == math.inf
        if has_diverged(row["loss"], state.first_loss) or has_no_result:
            raise TrainingError(
                "training-diverged",
                "Training has diverged: the loss went from {first:.3g} to {last:.3g} by step "
                "{step:,}. {path} keeps the weights of step {best_step:,}. Train again with --lr "
                "{lr:.2g}, or with more --warmup-steps.",
                first=state.first_loss,
                last=row.get("valid_loss", row["loss"]),
                step=state.step,
                path=self.folder.path,
                best_step=state.best_step,
                lr=choose_safer_rate(self.recipe.lr),
            )

    def announce_row(self, callback: Callback, row: dict[str, float]) -> None:
        """The user's callback stops training by raising an error. No step is lost by that."""
        try:
            callback(row)
        except CallbackFailed:
            self.save()
            self.say_how_to_resume()
            raise

    def save(self) -> None:
        began = time.monotonic()
        self.state.unlogged_loss = self.unlogged_loss.item()
        if math.isfinite(self.state.unlogged_loss):  # a diverged state must not replace a good one
            save_checkpoint(self.folder, self.trainer, self.state)
        self.saved_at = time.monotonic()
        self.save_seconds = self.saved_at - began

    def say_how_to_resume(self) -> None:
        say(
            "training-interrupted",
            "Saved at step {step:,}. To go on: toushi resume {path}",
            step=self.state.step,
            path=quote_path(self.folder.path),
        )

    def interrupt(self) -> NoReturn:
        self.say_how_to_resume()
        self.world.all_reduce_max(0)  # torchrun kills the rest once one has left
        raise KeyboardInterrupt


@contextmanager
def deferred_interrupts() -> Iterator[threading.Event]:
    """Ctrl-C, SIGTERM or a closed terminal sets the event. A second Ctrl-C stops at once."""
    interrupted = threading.Event()
    closed = hangups()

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
