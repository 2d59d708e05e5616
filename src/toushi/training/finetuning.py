"""Start from another run's weights: all that --init, --freeze and --lora change."""

from contextlib import nullcontext
from dataclasses import asdict, dataclass, replace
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
from toushi.models.text_writer import draw_token_rows
from toushi.own_parts import modification_of
from toushi.paths import user_path
from toushi.runs.folder import RunFolder
from toushi.runs.format import Config, Modify, weights_of
from toushi.runs.weights import skipping_initialisation
from toushi.tasks import options_for
from toushi.tasks.abilities import Freezable
from toushi.tasks.base import Task
from toushi.tasks.sizing import Budget
from toushi.training import lora
from toushi.training.initialisation import new_model
from toushi.training.job import Job

_MAY_DIFFER = {"dropout", "inner_dropout"}
MAX_ADAM_EPOCHS = 8
NEW_HEAD_RATE = 20.0
LORA_RATE = 10.0
ANSWERS_PER_HEAD_BATCH = 64
HEAD_STEPS = 1500


@dataclass(frozen=True)
class InitialRun:
    """The run that --init names."""

    folder: RunFolder
    config: Config
    weights: dict[str, Tensor]


def inherit_from_initial_run(task: Task[Any], modify: Modify | None) -> InitialRun:
    """Open the run of --init, check that it suits the task, and give the task its files."""
    folder = RunFolder(user_path(task.settings.init or ""), init_for=type(task), modify=modify)
    config, _, model = folder.open()
    if config.task not in (task.name, *task.traits.starts_from):
        raise InputError(
            "init-of-other-task",
            "--init {path} is a '{theirs}' run, so it cannot start '{task}'. "
            "Choose a run of the same task.",
            path=folder.path,
            theirs=config.task,
            task=task.name,
        )
    fixed = [option.name for option in options_for(type(task), "train") if option.fixed]
    theirs = {name: getattr(config.settings, name) for name in fixed} | asdict(config.architecture)
    for name, value in task.settings.stated.items():
        if name not in _MAY_DIFFER and theirs.get(name, value) != value:
            raise InputError(
                "init-keeps-model",
                "--init keeps the model as it is. Leave out {flag}.",
                flag=flag(name),
            )
    with folder.open_task_files() as read:
        task.inherit(read)
    return InitialRun(folder, config, weights_of(model))


def plan_finetuning(
    task: Task[Any], initial: Config, train: Examples, budget: Budget, new_head: bool
) -> tuple[Architecture, Recipe]:
    """Choose a rate low enough to keep what the weights know, and the optimizer that made them."""
    settings = task.settings
    _, usual = task.plan(train, budget)
    architecture = settings.override(initial.architecture)
    if settings.freeze:
        return architecture, _head_recipe(usual, train, settings, architecture.d_model)
    if (settings.optimizer or initial.recipe.optimizer) == "muon" and not settings.lora:
        recipe = replace(usual, lr=usual.lr / 4)
    else:
        max_tokens = 384 if settings.lora else 768  # there, the batch takes most of the memory
        tokens = min(usual.batch_tokens or 0, max_tokens)
        recipe = replace(
            usual,
            optimizer="adamw",
            lr=0.04 / architecture.d_model,  # 5e-5 at BERT's width
            weight_decay=0.01,
            average=0.0,
            batch_tokens=max(tokens, 4 * train.tokens // len(train)),
            most_epochs=MAX_ADAM_EPOCHS,
            # At the layers' rate, a head that starts from zero would need thousands of steps.
            head_rate=NEW_HEAD_RATE if new_head else 1.0,
        )
    if settings.lora:
        recipe = replace(
            recipe,
            lr=LORA_RATE * recipe.lr,
            head_rate=recipe.head_rate / LORA_RATE,
            weight_decay=0.0,  # it would pull a grown table's old rows away from what they were
        )
    cost = (4 if settings.lora else 6) * architecture.layer_weights()
    reach = budget.count_epochs(train.tokens, cost, recipe.batch_tokens or train.tokens / 16)
    return architecture, replace(recipe, expected_epochs=min(reach, recipe.most_epochs))


def build_initial_model(
    job: Job, initial: InitialRun, new_head: bool
) -> tuple[nn.Module, dict[str, int]]:
    """Move the weights into a new model. Return it, and the old rows of each grown tensor."""
    path = initial.folder.path
    was_modified = initial.config.modified_by is not None
    is_all_copied = not (new_head or was_modified)
    with skipping_initialisation() if is_all_copied else nullcontext():
        model = new_model(job.task, job.config, job.folder.modify if was_modified else None)
    old_rows = _copy_weights(initial.weights, model, new_head, path)
    if not was_modified:
        model, old_rows = _modify_loaded_model(job, model, old_rows)
    initial.weights.clear()
    if new_head:
        say("init-with-new-head", "Starting from {path}, with a new head.", path=path)
    else:
        say("init-from", "Starting from {path}.", path=path)
    return model, old_rows


def add_lora(model: nn.Module, config: Config, old_rows: dict[str, int]) -> nn.Module:
    if rank := config.lora:
        lora.attach(model, rank, config.recipe.seed, old_rows)
    return model


def rebuild_lora(model: nn.Module, job: Job) -> nn.Module:
    """Prepare to resume. The run's own weights are merged, and a checkpoint lacks the frozen."""
    folder, config = job.folder, job.config
    if (rebuilt := rebuild_initial_model(model, job)) is None:
        raise InputError(
            "lora-base-gone",
            "A run with --lora resumes from the weights of {init}, which have changed or gone. "
            "Put them back, or start a new run with --init {path}.",
            init=config.init,
            path=folder.path,
        )
    model, old_rows = rebuilt
    return add_lora(model, config, old_rows)


def rebuild_initial_model(model: nn.Module, job: Job) -> tuple[nn.Module, dict[str, int]] | None:
    """Give the model the weights that the run began with. Return None if those are gone."""
    folder, config = job.folder, job.config
    if (opened := folder.open_initial_run()) is None:
        return None
    _, _, initial = opened
    is_newly_modified = config.modified_by and not modification_of(initial)
    if is_newly_modified:
        model = new_model(job.task, config, None)
    old_rows = _copy_weights(weights_of(initial), model, lora.has_a_head(model), folder.path)
    if is_newly_modified:
        return _modify_loaded_model(job, model, old_rows)
    return model, old_rows


def _modify_loaded_model(
    job: Job, model: nn.Module, old_rows: dict[str, int]
) -> tuple[nn.Module, dict[str, int]]:
    """--modify comes after the weights, since it may rename them. A new tensor has no old rows."""
    if job.folder.modify is None:
        return model, old_rows
    before = {weight: old_rows.get(name) for name, weight in model.named_parameters()}
    model = job.folder.modify(model, job.config)
    after = {name: before.get(weight, 0) for name, weight in model.named_parameters()}
    new = [name for name, rows in after.items() if rows == 0 and not name.startswith("output.")]
    if new and job.config.settings.freeze:
        raise InputError(
            "freeze-with-new-weights",
            "--freeze trains only the head, so the new weight {name} of --modify would stay "
            "random. Leave out --freeze.",
            name=new[0],
        )
    return model, {name: rows for name, rows in after.items() if rows is not None}


@torch.no_grad()
def _copy_weights(
    weights: dict[str, Tensor], model: nn.Module, new_head: bool, source: Path
) -> dict[str, int]:
    """Return, for each tensor that has grown, how many rows it had."""
    old_rows: dict[str, int] = {}
    for name, weight in model.state_dict().items():
        if new_head and name.startswith("output."):
            if name.count(".") == 1:  # a head of several layers could not learn from zeros
                weight.zero_()  # a random head would send noise into the layers at first
        elif (theirs := weights.get(name)) is None:
            continue
        elif theirs.shape == weight.shape:
            weight.copy_(theirs)
        elif name.endswith("positions.table") and len(weight) > len(theirs):
            raise InputError(
                "init-lacks-positions",
                "{path} has learned {learned:,} positions, and this --max-length needs "
                "{needed:,}. Lower it, or leave it out.",
                path=source,
                learned=len(theirs),
                needed=len(weight),
            )
        else:  # a vocabulary that has grown has its new rows last; so have dropped positions
            weight[: len(theirs)] = theirs[: len(weight)]
            if len(weight) > len(theirs):
                old_rows[name] = len(theirs)
                weight[len(theirs) :] = draw_token_rows(theirs, len(weight) - len(theirs))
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
def compute_frozen_features(job: Job, model: nn.Module, examples: Examples) -> Examples:
    """Return the examples as the head gets them, kept in a file. There is no augmentation."""
    say(
        "computing-features",
        "Computing the features of {examples}, once.",
        examples=counted(len(examples), "example"),
    )
    task = cast(Freezable, job.task)
    hardware = job.hardware
    model.eval()
    answers = []
    store = ScratchArray(np.float32)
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
