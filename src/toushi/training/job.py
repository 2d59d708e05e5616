"""From files and settings to a finished run folder."""

import hashlib
import math
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import nn

from toushi.console import counted, duration, say
from toushi.data.batching import Examples
from toushi.data.pictures import visible_files
from toushi.data.sampling import MOST_VALIDATION_EXAMPLES
from toushi.errors import InputError, TrainingError
from toushi.settings import EvaluateOptions
from toushi.storage import CHECKPOINTS, Config, RunFolder
from toushi.tasks.base import Task
from toushi.training.checkpoints import Position, load_checkpoint, sole_writer
from toushi.training.hardware import Hardware, using_threads
from toushi.training.initialisation import favour_the_input
from toushi.training.learner import Learner
from toushi.training.loop import Loop
from toushi.training.planning import batch_order, budget_for, complete, limits_for, seconds_allowed

EXAMPLES_SCORED_AT_THE_END = 300


def start(
    task: Task[Any],
    data: Sequence[Path],
    valid: Sequence[Path],
    folder: RunFolder,
    overwrite: bool,
    began: float,
) -> None:
    """Check everything, and only then create the folder and train. `began` starts the budget."""
    settings = task.settings
    folder.check_free(overwrite)
    hardware = Hardware.choose(settings)
    with _leaving_no_trace(hardware, settings.threads):
        train_data, valid_data = _read(task, data, valid)
        budget = budget_for(settings, hardware)
        task.fit(train_data, budget)
        train = task.examples(train_data, training=True)
        held_out = task.examples(valid_data, training=False)
        architecture, recipe = task.plan(train, budget)
        recipe = complete(recipe, architecture, settings, train)
        config = Config(
            task.name,
            settings,
            architecture,
            recipe,
            data=[str(path.resolve()) for path in data],
            valid=[str(path.resolve()) for path in valid],
            fingerprints={str(path.resolve()): fingerprint(path) for path in [*data, *valid]},
        )
        model = _new_model(task, config)
        notes = task.baseline_notes(train_data)
        if (folder.path / CHECKPOINTS).exists():
            with sole_writer(folder):  # never replace a run that is being trained
                pass
        folder.create(config, task, model, notes)
        with sole_writer(folder):
            learner = Learner(task, model, recipe, hardware)
            Job(folder, config, learner, train, held_out, valid_data).run(Position(), began)


def resume(folder: RunFolder, began: float) -> None:
    config, task, _ = folder.open()
    if not (folder.path / CHECKPOINTS).is_dir():
        raise InputError(
            f"{folder.path} has no {CHECKPOINTS}/ folder, so it can predict but not resume. "
            "Put that folder back, or train a new run."
        )
    hardware = Hardware.choose(config.settings)
    with sole_writer(folder), _leaving_no_trace(hardware, config.settings.threads):
        learner = Learner(task, _new_model(task, config), config.recipe, hardware)
        position = load_checkpoint(folder, learner) or Position()
        if position.finished:
            say(f"{folder.path} is already finished, after {counted(position.step, 'step')}.")
            say("Use it with `toushi predict`, or train a new run with a larger budget.")
            return
        for name, before in config.fingerprints.items():
            if not Path(name).exists() or fingerprint(Path(name)) != before:
                raise InputError(
                    f"{name} has changed or gone since the run began. Put the original back to "
                    "resume, or train a new run on the new data."
                )
        train_data, valid_data = _read(task, [*map(Path, config.data)], [*map(Path, config.valid)])
        train = task.examples(train_data, training=True)
        held_out = task.examples(valid_data, training=False)
        say(f"Resuming after step {position.step:,}.")
        Job(folder, config, learner, train, held_out, valid_data).run(position, began)


@dataclass
class Job:
    folder: RunFolder
    config: Config
    learner: Learner
    train: Examples
    valid: Examples
    valid_data: Any

    def run(self, position: Position, began: float) -> None:
        task, settings, recipe = self.learner.task, self.config.settings, self.config.recipe
        order = batch_order(recipe, self.train)
        # Scored now, so that the end of the budget has only the model's own scores to wait for.
        scored = task.sample(self.valid_data, EXAMPLES_SCORED_AT_THE_END)
        baselines = task.baselines(self.folder.baseline_notes(), scored, EvaluateOptions())

        seconds = allowed = seconds_allowed(settings)
        if allowed < math.inf:
            closing = min(3 + 0.005 * allowed, allowed / 4)  # the last validation, save and scores
            seconds = max(allowed - (time.monotonic() - began) - closing, 1e-3)
        limits = limits_for(settings, recipe, order, seconds)
        steps = counted(math.ceil(limits.batches / recipe.accumulate), "step")
        parameters = sum(parameter.numel() for parameter in self.learner.parameters)
        say(f"Model: {self.config.architecture.describe()}; {parameters:,} parameters.")
        say(f"Recipe: {recipe.describe()}.")
        budget = steps if allowed == math.inf else f"{duration(allowed)} or {steps} at most"
        say(f"Budget: {budget}, on {self.learner.hardware.describe()}.")

        loop = Loop(self.learner, order, self.valid, self.folder, limits, position, self.valid_data)
        try:
            loop.run()
        except OSError as error:
            raise TrainingError(
                f"{self.folder.path} cannot be written: {error.strerror}. The last checkpoint is "
                f"intact. Mend that, then: toushi resume {self.folder.path}"
            ) from None

        best = self.folder.open()[2].to(self.learner.hardware.device)
        with torch.inference_mode():
            scores = task.evaluate(best, scored, EvaluateOptions())
        say(f"Kept the weights of step {position.best_step:,}, which did best on validation.")
        say(f"Scores on validation data ({counted(scores.count, task.unit)}):")
        for name, metrics in {"model": scores.metrics, **baselines}.items():
            say(f"  {name:<19}" + "  ".join(f"{k} {v:.4g}" for k, v in metrics.items()))
        task.warn_if_beaten(scores.metrics, baselines)
        say(f"Saved {self.folder.path} after {duration(time.monotonic() - began)}.")


def fingerprint(path: Path) -> str:
    """Of a file's bytes, or of the names and sizes of the files in a folder."""
    if path.is_dir():
        files = [
            (file.relative_to(path).parts, file.stat().st_size) for file in visible_files(path)
        ]
        return hashlib.sha256(ascii(files).encode()).hexdigest()
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _read(task: Task[Any], data: Sequence[Path], valid: Sequence[Path]) -> tuple[Any, Any]:
    if not data:
        raise InputError("Name the file or files to train on.")
    train = task.read(data, task.settings.columns)
    train, held_out = (
        (train, task.read(valid, task.settings.columns)) if valid else task.split(train)
    )
    return train, task.sample(held_out, MOST_VALIDATION_EXAMPLES)


def _new_model(task: Task[Any], config: Config) -> nn.Module:
    torch.manual_seed(config.recipe.seed)
    model = task.build_model(config.architecture)
    if config.architecture.norm == "pre":
        favour_the_input(model)
    return model


@contextmanager
def _leaving_no_trace(hardware: Hardware, threads: int | None) -> Iterator[None]:
    """The calling program gets its random state and its thread count back."""
    cards = range(torch.cuda.device_count()) if hardware.device.type == "cuda" else []
    with torch.random.fork_rng(cards), using_threads(threads), torch.enable_grad():
        yield
