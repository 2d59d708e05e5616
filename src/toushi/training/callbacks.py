"""All that follows training as it goes: the display, TensorBoard, and the user's own function.

Each is a `Callback`. The loop gives it every row of the log, and knows no more about it.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from toushi.errors import needing_extra
from toushi.messages import Message, duration, say
from toushi.paths import quote_path
from toushi.progress import progress_bar
from toushi.runs.folder import RunFolder
from toushi.runs.layout import EVENTS, EVENTS_SUFFIX
from toushi.training.job import Callback, Job, TrainingState

# TensorBoard groups its charts by the part before the slash.
TENSORBOARD_TAGS = {
    "loss": "train/loss",
    "lr": "train/lr",
    "grad_norm": "train/grad_norm",
    "epoch": "train/epoch",
    "valid_loss": "valid/loss",
    "valid_score": "valid/score",
}


class CallbackFailed(Exception):
    """Carries an error of the user's callback, so that it is not taken for one of training."""

    def __init__(self, error: BaseException) -> None:
        self.error = error


@contextmanager
def open_callbacks(job: Job, state: TrainingState) -> Iterator[Callback]:
    """Yield one callback that calls all of the job's. Only the main process has any."""
    callbacks: list[Callback] = []

    def call_all(row: dict[str, Any]) -> None:
        row = row | {"progress": min(state.progress, 1.0), "best_step": state.best_step}
        for callback in callbacks:
            callback(row)

    with ExitStack() as stack:
        if job.world.is_main:
            callbacks.append(Display(state.progress, stack.enter_context(progress_bar())).show)
            if job.config.settings.tensorboard:
                callbacks.append(stack.enter_context(_open_tensorboard(job.folder, state.step)))
            if job.callback is not None:
                callbacks.append(_wrap_users_callback(job.callback, job.config.recipe.seed))
        yield call_all


def _wrap_users_callback(callback: Callback, seed: int) -> Callback:
    def call(row: dict[str, Any]) -> None:
        try:
            callback(row | {"seed": seed})
        except BaseException as error:
            raise CallbackFailed(error) from None

    return call


def import_event_writer() -> Any:
    """Return TensorBoard's writer class, or say how to install it."""
    with needing_extra("tensorboard"):
        from torch.utils.tensorboard import SummaryWriter
    return SummaryWriter


@contextmanager
def _open_tensorboard(folder: RunFolder, steps_done: int) -> Iterator[Callback]:
    def write(row: dict[str, Any]) -> None:
        for key, tag in TENSORBOARD_TAGS.items():
            if key in row:
                writer.add_scalar(tag, row[key], row["step"])

    # A killed run may have written steps past its checkpoint. `purge_step` hides them.
    with import_event_writer()(
        folder.inside(EVENTS),
        purge_step=steps_done + 1,
        flush_secs=2,
        filename_suffix=EVENTS_SUFFIX,
    ) as writer:
        path = quote_path(folder.path)
        say("tensorboard-hint", "To see the curves: tensorboard --logdir {path}", path=path)
        yield write


class Display:
    """How training goes: a bar on a terminal or in a notebook, and plain lines everywhere."""

    def __init__(self, progress: float, bar: Callable[[float, str], None]) -> None:
        self._began = time.monotonic()
        self._first_progress = progress
        self._has_told_time_left = False
        self._bar = bar
        bar(progress, Message("training-starts", "starting"))

    def show(self, row: dict[str, Any]) -> None:
        progress = row["progress"]
        spent = time.monotonic() - self._began
        left = duration(spent * (1 - progress) / max(progress - self._first_progress, 1e-9))
        status = Message(
            "training-status",
            "step {step:,}  epoch {epoch:.1f}  loss {loss:.3f}",
            step=row["step"],
            epoch=row["epoch"],
            loss=row["loss"],
        )
        text = Message("training-bar", "{status}  {left} left", status=status, left=left)
        self._bar(progress, text)
        if "valid_loss" in row:
            say(
                "validation-line",
                "{share:4.0%}  {status}  {validation}{star}  {left} left",
                share=progress,
                status=status,
                validation=_describe_validation(row),
                star="*" if row["best_step"] == row["step"] else " ",
                left=left,
            )
            self._has_told_time_left = True
        elif not self._has_told_time_left and spent > 3:
            say(
                "training-time-left", "At this speed, training will end in about {left}.", left=left
            )
            self._has_told_time_left = True


def _describe_validation(row: dict[str, Any]) -> Message:
    if "valid_score" not in row:
        return Message("validation-loss", "valid {loss:.3f}", loss=row["valid_loss"])
    return Message(
        "validation-loss-and-score",
        "valid {loss:.3f}  score {score:.4g}",
        loss=row["valid_loss"],
        score=row["valid_score"],
    )
