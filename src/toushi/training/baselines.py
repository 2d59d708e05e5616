"""Score the simple methods that a model should beat."""

import json
from typing import Any

import torch

from toushi.config.options import Settings
from toushi.messages import muted, named, warn
from toushi.models.outputs import Metrics
from toushi.runs.damage import DAMAGE, cause_of
from toushi.runs.folder import RunFolder
from toushi.runs.format import Config
from toushi.runs.layout import BASELINE_NOTES
from toushi.tasks.base import Task, overrides
from toushi.training.history import read_training_files
from toushi.validation import parse_json

STARTING_MODEL = "starting_model"


def score_baselines(
    folder: RunFolder,
    config: Config,
    task: Task[Any],
    data: Any,
    options: Settings,
    device: torch.device,
    train: Any = None,  # the training data, if the caller has read it already
) -> dict[str, Metrics]:
    """Return each baseline's metrics on `data`, by its name."""
    if not overrides(task, "baselines"):
        return {}
    scores = _score_with_kept_notes(folder, task, data, options)
    if scores is None:
        if train is None:
            train, _ = read_training_files(config, task, _warn_without_data)
        # A task gets its notes in one form, whether or not they come from a file.
        notes = None if train is None else json.loads(json.dumps(task.baseline_notes(train)))
        scores = task.baselines(notes, data, options)
    if not (task.traits.shows_starting_model and task.settings.init):
        return scores
    if (initial := folder.open_initial_run()) is None:
        warn(
            "starting-model-gone",
            "The starting model is not scored: {path} has changed or gone.",
            path=task.settings.init,
        )
        return scores
    _, its_task, model = initial
    # Fine-tuning may have added tokens, which that model lacks. A run of another task has no say.
    judge = its_task if its_task.name == task.name else task
    with muted(), torch.inference_mode():
        start = judge.evaluate(model.to(device), data, options).metrics
    return {STARTING_MODEL: start} | scores


def is_beaten(task: Task[Any], metrics: Metrics, baseline: Metrics) -> bool:
    """Return whether the baseline is better on the first metric."""
    metric, ours = next(iter(metrics.items()))
    return baseline[metric] < ours if task.lower_is_better else baseline[metric] > ours


def warn_if_beaten(task: Task[Any], metrics: Metrics, baselines: dict[str, Metrics]) -> None:
    metric, ours = next(iter(metrics.items()))
    for name, scores in baselines.items():
        if is_beaten(task, metrics, scores):
            warn(
                "baseline-wins",
                "The baseline {name} beats the model: {metric} {theirs:.4g} against {ours:.4g}.",
                name=named(name),
                metric=named(metric),
                theirs=scores[metric],
                ours=ours,
            )


def _score_with_kept_notes(
    folder: RunFolder, task: Task[Any], data: Any, options: Settings
) -> dict[str, Metrics] | None:
    """Return None if the run keeps no notes, or if the task finds them damaged."""
    content = folder.read_optional(BASELINE_NOTES, bytes)
    if content is None:
        return None
    try:
        return task.baselines(parse_json(content), data, options)
    except DAMAGE as error:
        folder.report_damage(BASELINE_NOTES, cause_of(error))
        return None


def _warn_without_data(cause: str) -> None:
    warn(
        "baselines-need-data",
        "The baselines that need the training data are not scored: {cause}",
        cause=cause,
    )
