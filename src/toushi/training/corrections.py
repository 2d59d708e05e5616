"""`toushi learn`: make a new run from an old one and corrections, and say what has changed."""

import math
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from toushi.config.options import Settings
from toushi.console import shorten
from toushi.devices import forked_rng
from toushi.errors import InputError
from toushi.messages import Message, counted, duration, muted, say
from toushi.models.outputs import Outcome, Scores, device_of
from toushi.paths import user_path
from toushi.progress import progress
from toushi.runs.folder import RunFolder
from toushi.runs.format import Config, CorrectionFiles, Summary
from toushi.runs.layout import EXAMPLE, METRICS, PROBE, SUMMARY
from toushi.runs.weights import require_room
from toushi.tasks import settings_for
from toushi.tasks.abilities import Correctable, History, Student, tasks_with
from toushi.tasks.base import Task
from toushi.training.fingerprints import fingerprint
from toushi.training.forgetting import LOSS, ForgettingTest
from toushi.training.hardware import NARROW, fastest_dtype
from toushi.training.history import read_history

MAX_CORRECTIONS = 20_000
CORRECTIONS_CHECKED = 300
ROUNDS = 3
FEW_CORRECTIONS = 300
MAX_BYTES_OF_A_FEW = 2**22  # so that a large file is not read twice
_FLAGS_THAT_LEARN_HAS = {"init", "minutes", "columns", "encoding", "device", "threads"}
COPIES_IN_MEMORY = 6  # the original, the learner's, a gradient, a step, its factors, a snapshot


def start_learning(config: Config, task: Task[Any], model: nn.Module) -> tuple[Student, History]:
    learning_task = require_correctable(task)
    weights = sum(weight.numel() for weight in model.parameters())
    require_room(Message("the-model", "The model"), weights, COPIES_IN_MEMORY)
    history = read_history(config, task)
    is_bfloat16 = fastest_dtype(device_of(model)) == torch.bfloat16
    is_narrow = config.architecture.d_model < NARROW
    dtype = torch.bfloat16 if is_bfloat16 and not is_narrow else torch.float32
    return learning_task.start_learning(model, history, dtype), history


def require_correctable(task: Task[Any]) -> Correctable:
    if not isinstance(task, Correctable):
        raise InputError(
            "cannot-learn",
            "A '{task}' run cannot learn from corrections; a {able} run can. To fine-tune it: "
            "toushi train {task} DATA --init RUN --out NEW_RUN",
            task=task.name,
            able=tasks_with(Correctable),
        )
    return task


def are_a_few_corrections(task: Task[Any], paths: Sequence[Path]) -> bool:
    """Tell whether `train --init` has too little data to train on, and no flag that says how to."""
    settings = task.settings
    is_plain = settings.init and settings.given_values().keys() <= _FLAGS_THAT_LEARN_HAS
    if not (is_plain and isinstance(task, Correctable) and paths):
        return False
    try:
        if not all(path.is_file() and path.stat().st_size < MAX_BYTES_OF_A_FEW for path in paths):
            return False
        with forked_rng(), muted():
            _, initial, _ = RunFolder(user_path(settings.init), init_for=type(task)).open()
            read = require_correctable(initial).read_corrections
            return len(read(paths, settings.columns, settings.encoding)) < FEW_CORRECTIONS
    except (InputError, OSError):  # training may take these files, and else says what is wrong
        return False


def learn_corrections(
    folder: RunFolder,
    config: Config,
    task: Task[Any],
    model: nn.Module,
    paths: Sequence[Path],
    out: RunFolder,
    options: Settings,
    overwrite: bool,
) -> Config:
    """Write the new run to `out`, and return its config. `task` and `model` stay as they are."""
    started = time.monotonic()
    deadline = started + 60 * (options.minutes or math.inf)
    out.check_free(overwrite, paths)
    data, files = _read_corrections(config, task, paths, options)
    config = replace(config, corrections=_without_old_versions(config.corrections, files))
    student, history = start_learning(config, task, model)
    test = ForgettingTest.prepare(task, history.valid, folder)
    scores_before = test.measure(task, model)
    checked = task.sample(data, CORRECTIONS_CHECKED)
    before = _translate_again(task, model, checked)
    _learn_in_rounds(student, data, deadline)
    new_task, new_model = student.finish(history.valid)
    after = _translate_again(new_task, new_model, checked)
    scores_after = test.measure(new_task, new_model)

    new_config = replace(config, corrections=[*config.corrections, files])
    with out.lock():
        out.check_free(overwrite, paths)  # again, now that no other run can start here
        out.create(new_config, new_task, new_model, _copy_records(folder, scores_after))
    _report_gain(before, after, len(data))
    remedy = Message("check-corrections", "Check that each correction translates its own source.")
    test.report_change(scores_before, scores_after, remedy)
    spent = duration(time.monotonic() - started)
    say("run-saved", "Saved {path} after {time}.", path=out.path, time=spent)
    return new_config


def _read_corrections(
    config: Config, task: Task[Any], paths: Sequence[Path], options: Settings
) -> tuple[Any, CorrectionFiles]:
    if not paths:
        raise InputError("no-correction-files", "Name the file or files with the corrections.")
    data = require_correctable(task).read_corrections(paths, options.columns, options.encoding)
    if len(data) > MAX_CORRECTIONS:
        raise InputError(
            "too-many-corrections",
            "{count:,} corrections are more than the {limit:,} that `learn` takes. Train on them, "
            "with the earlier data: toushi train {task} OLD_DATA NEW_DATA --init RUN --out NEW_RUN",
            count=len(data),
            limit=MAX_CORRECTIONS,
            task=config.task,
        )
    fingerprints = {str(path.resolve()): fingerprint(path) for path in paths}
    names = [str(path.resolve()) for path in paths]
    return data, CorrectionFiles(names, fingerprints, options.columns, options.encoding)


def _without_old_versions(
    earlier: Sequence[CorrectionFiles], files: CorrectionFiles
) -> list[CorrectionFiles]:
    """A file may be given again. If it has changed since, what it had then is lost."""
    others = [one for one in earlier if one.fingerprints != files.fingerprints]
    return [CorrectionFiles([], {}) if one.paths == files.paths else one for one in others]


def _learn_in_rounds(student: Student, data: Any, deadline: float) -> None:
    """Of a few corrections, those that do not come back exactly are learned again, more firmly."""
    corrections = [(row[0], row[1]) for row in data]
    for rounds_left in reversed(range(ROUNDS if len(data) <= CORRECTIONS_CHECKED else 1)):
        student.add(corrections)
        if not (_take_steps(student, len(corrections), deadline) and rounds_left):
            return
        outcomes = _translate_again(*student.finish(), data)
        corrections = [(one.input, one.reference) for one in outcomes if not _is_exact(one)]
        if not corrections:
            return


def _take_steps(student: Student, count: int, deadline: float) -> bool:
    """Return False if the time has run out."""
    title = Message("learning", "Learning {corrections}", corrections=counted(count, "correction"))
    with progress(title) as report:
        while student.step():
            report(student.progress)
            if time.monotonic() > deadline:
                return False
    return True


@torch.inference_mode()
def _translate_again(task: Task[Any], model: nn.Module, data: Any) -> list[Outcome]:
    with muted():
        outcomes = task.outcomes(model.eval(), data, settings_for(type(task), "evaluate", {}))
    return [*outcomes.examples.values()]


def _is_exact(outcome: Outcome) -> bool:
    return outcome.output == outcome.reference


def _copy_records(folder: RunFolder, scores: Scores | None) -> dict[str, bytes]:
    """The log and the examples of training still hold. Its scores do only if they are new."""
    contents = {name: folder.read_optional(name, bytes) for name in (METRICS, PROBE, EXAMPLE)}
    summary = folder.read_summary() or Summary()
    if scores and LOSS not in scores.metrics:
        summary = replace(summary, metrics=scores.metrics, count=scores.count)
    else:
        summary = replace(summary, metrics={}, baselines={}, count=0)
    kept = {name: content for name, content in contents.items() if content is not None}
    return kept | {SUMMARY: summary.to_bytes()}


def _report_gain(before: Sequence[Outcome], after: Sequence[Outcome], count: int) -> None:
    corrections = counted(count, "correction")
    if len(after) < count:
        corrections = Message(
            "some-corrections", "{size} of {corrections}", size=len(after), corrections=corrections
        )
    say(
        "gain-on-corrections",
        "On {corrections}: {after} now come back exactly ({before} did before), and the mean chrF "
        "went from {old:.1f} to {new:.1f}.",
        corrections=corrections,
        before=sum(map(_is_exact, before)),
        after=sum(map(_is_exact, after)),
        old=np.mean([one.score for one in before]),
        new=np.mean([one.score for one in after]),
    )
    if missed := next((one for one in after if not _is_exact(one)), None):
        say(
            "correction-missed",
            "One that does not is '{source}', which gives '{output}'. To get every correction "
            "exactly, give the file as --memory too.",
            source=shorten(missed.input),
            output=shorten(missed.output),
        )
