"""Start from another run's weights: all that --init, --freeze and --lora change."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor, nn

from toushi.config.options import Settings, flag
from toushi.config.recipe import Recipe
from toushi.data.batching import Batch, Examples, group_by_length
from toushi.data.sequences import ScratchArray
from toushi.errors import InputError
from toushi.messages import counted, say
from toushi.models.architecture import Architecture
from toushi.paths import user_path
from toushi.runs.folder import RunFolder
from toushi.runs.format import Config, weights_of
from toushi.tasks import options_for
from toushi.tasks.abilities import Freezable
from toushi.tasks.base import Task
from toushi.tasks.sizing import Budget
from toushi.training import lora
from toushi.training.job import Job

_FREE = {"dropout", "inner_dropout"}
MAX_ADAM_EPOCHS = 8
NEW_HEAD_RATE = 20.0
LORA_RATE = 10.0
ANSWERS_PER_HEAD_BATCH = 64
HEAD_STEPS = 1500


class InitialRun:
    """The run that --init names. It stands in for the task's `fit` and `plan`."""

    def __init__(self, task: Task[Any]) -> None:
        self.task, self.folder = task, RunFolder(user_path(task.settings.init or ""))
        self.config, _, model = self.folder.open()
        self.weights = weights_of(model)
        if self.config.task not in (task.name, *task.traits.starts_from):
            raise InputError(
                f"--init {self.folder.path} is a '{self.config.task}' run, so it cannot start "
                f"'{task.name}'. Choose a run of the same task."
            )
        fixed = [option.name for option in options_for(type(task), "train") if option.fixed]
        theirs = {name: getattr(self.config.settings, name) for name in fixed}
        theirs |= asdict(self.config.architecture)
        for name, value in task.settings.stated.items():
            if name not in _FREE and theirs.get(name, value) != value:
                raise InputError(f"--init keeps the model as it is. Leave out {flag(name)}.")
        with self.folder.open_task_files() as read:
            task.inherit(read)

    def fit(self, train: Any, budget: Budget) -> None:
        self.new_head = self.task.refit(train)

    def plan(self, train: Examples, budget: Budget) -> tuple[Architecture, Recipe]:
        """A rate small enough to keep what the weights know, with the optimizer that made them."""
        settings, (_, usual) = self.task.settings, self.task.plan(train, budget)
        architecture = settings.override(self.config.architecture)
        if settings.freeze:
            return architecture, _head_recipe(usual, train, settings, architecture.d_model)
        if (settings.optimizer or self.config.recipe.optimizer) == "muon" and not settings.lora:
            recipe = replace(usual, lr=usual.lr / 4)
        else:  # 5e-5 at BERT's width
            rate = 0.04 / architecture.d_model
            recipe = replace(usual, optimizer="adamw", lr=rate, weight_decay=0.01)
            most = 384 if settings.lora else 768  # there, the batch takes most of the memory
            tokens = max(min(usual.batch_tokens or 0, most), 4 * train.tokens // len(train))
            recipe = replace(recipe, average=0.0, batch_tokens=tokens, most_epochs=MAX_ADAM_EPOCHS)
            # At the layers' rate, a head that starts from zero would need thousands of steps.
            recipe = replace(recipe, head_rate=NEW_HEAD_RATE if self.new_head else 1.0)
        if settings.lora:  # decay would pull a grown table's old rows away from what they were
            rate, head_rate = LORA_RATE * recipe.lr, recipe.head_rate / LORA_RATE
            recipe = replace(recipe, lr=rate, head_rate=head_rate, weight_decay=0.0)
        cost = (4 if settings.lora else 6) * architecture.layer_weights()
        reach = budget.count_epochs(train.tokens, cost, recipe.batch_tokens or train.tokens / 16)
        return architecture, replace(recipe, expected_epochs=min(reach, recipe.most_epochs))

    def copy_weights(self, model: nn.Module) -> dict[str, int]:
        old_rows = _copy(self.weights, model, self.new_head, self.folder.path)
        say(f"Starting from {self.folder.path}{', with a new head' if self.new_head else ''}.")
        self.weights.clear()
        return old_rows


def with_lora(model: nn.Module, config: Config, old_rows: dict[str, int]) -> nn.Module:
    if rank := config.settings.lora:
        lora.attach(model, rank, config.recipe.seed, old_rows)
    return model


def unmerged(model: nn.Module, folder: RunFolder, config: Config) -> nn.Module:
    """To resume with --lora: the run's weights are merged, and its checkpoints lack the rest."""
    if (initial := folder.load_initial_model()) is None:
        raise InputError(
            f"A run with --lora resumes from the weights of {config.init}, which have changed or "
            f"gone. Put them back, or start a new run with --init {folder.path}."
        )
    old_rows = _copy(weights_of(initial), model, lora.has_a_head(model), folder.path)
    return with_lora(model, config, old_rows)


@torch.no_grad()
def _copy(
    weights: dict[str, Tensor], model: nn.Module, new_head: bool, source: Path
) -> dict[str, int]:
    """Returns, for each tensor that has grown, how many rows it had."""
    old_rows: dict[str, int] = {}
    for name, weight in model.state_dict().items():
        if new_head and name.startswith("output."):
            weight.zero_()  # a random head would send noise into the layers at first
        elif (theirs := weights.get(name)) is None:
            continue
        elif theirs.shape == weight.shape:
            weight.copy_(theirs)
        elif name.endswith("positions.table") and len(weight) > len(theirs):
            raise InputError(
                f"{source} has learned {len(theirs):,} positions, and this "
                f"--max-length needs {len(weight):,}. Lower it, or leave it out."
            )
        else:  # a vocabulary that has grown has its new rows last; so have dropped positions
            weight[: len(theirs)] = theirs[: len(weight)]
            old_rows |= {name: len(theirs)} if len(weight) > len(theirs) else {}
    return old_rows


def _head_recipe(usual: Recipe, train: Examples, settings: Settings, width: int) -> Recipe:
    size = max(min(ANSWERS_PER_HEAD_BATCH, len(train) // 8), 1)
    epochs = min(max(HEAD_STEPS * size / len(train), 3), 60)
    return replace(
        usual,
        expected_epochs=settings.epochs or epochs,
        most_epochs=epochs,
        batch_size=size,
        lr=min(0.3 / width, 0.003),
        # A wide head can hit every smoothed target exactly, and does so by fitting noise.
        label_smoothing=0.0,
        optimizer="adamw",
        average=0.0,
        keep_best="loss",
    )


@torch.no_grad()
def frozen_features(job: Job, model: nn.Module, examples: Examples) -> Examples:
    """The same examples as the head gets them, kept in a file. There is no augmentation."""
    say(f"Computing the features of {counted(len(examples), 'example')}, once.")
    task, hardware = cast(Freezable, job.task), job.hardware
    model.eval()
    answers, store = [], ScratchArray(np.float32)
    with hardware.autocast():
        for rows in group_by_length(examples.lengths, 4096):
            vectors, targets = task.features(model, hardware.move(examples.batch(rows, None)))
            store.extend(vectors.float().cpu().numpy())
            answers.append(targets.cpu())
    targets = torch.cat(answers)
    features = store.as_array().reshape(len(targets), -1)

    def batch(rows: np.ndarray, generator: np.random.Generator | None) -> Batch:
        return torch.from_numpy(features[rows]), targets[rows]

    return Examples(np.ones(len(targets), np.int32), batch)
