"""The functions of `toushi`: those that make or open a run, `compare` and `diagnose`."""

import os
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Literal

from torch import nn

from toushi.api.comparing import Runs, compare_runs
from toushi.api.language import takes_lang, using_language
from toushi.api.reporting import publish_report
from toushi.api.run import Diagnosis, Run, require_task_class
from toushi.config.options import Settings
from toushi.config.presets import merge_settings
from toushi.config.settings import BUDGET, DEVICE, LEARNING
from toushi.data.languages import split_language_pair
from toushi.devices import choose_device, forked_rng, using_threads
from toushi.doctor.conventions import CallOptions
from toushi.doctor.model import examine_model
from toushi.errors import InputError
from toushi.inspection.report import write_report
from toushi.messages import say
from toushi.messages.language import chosen_language
from toushi.modifying.examination import Examiner
from toushi.modifying.modifier import Function, load_modifier
from toushi.paths import PathLike, Paths, user_path, user_paths
from toushi.pretrained.importing import import_run
from toushi.runs.folder import RunFolder
from toushi.runs.seeds import SeedsFolder
from toushi.tasks import find_task, known_options, options_for, settings_for
from toushi.tasks.base import Task
from toushi.tasks.registry import TaskClass
from toushi.training import launch
from toushi.training.corrections import are_a_few_corrections
from toushi.training.fingerprints import with_absolute_paths
from toushi.training.job import Callback
from toushi.training.seeds import resume_seeds, start_seeds


@takes_lang
def train(
    task: str | type[Task[Any]],
    *data: Paths,
    out: PathLike,
    valid: Paths | None = None,
    preset: str | None = None,
    config: PathLike | None = None,
    overwrite: bool = False,
    modify: Function | None = None,
    started: float | None = None,
    callback: Callback | None = None,
    **settings: Any,
) -> Run | Any:
    """Train a model on `data`, and save it in `out`. The keywords are the flags of `toushi train`.

    `task` is a task's name, or a class of your own. `modify` gets the model that the task builds,
    and returns the one to train. `minutes` count from now, or from `started`, which is a value of
    `time.monotonic()`. `callback` is called with each row of the log, as a dict that also has
    `progress`, `best_step` and `seed`. With `seeds`, return a list of runs.
    """
    _check_callback(callback)
    started = time.monotonic() if started is None else started
    task_class = find_task(task) if isinstance(task, str) else require_task_class(task)
    known = known_options(task_class, "train")
    accepted = {option.name for option in options_for(task_class, "train")}
    config_file = user_path(config) if config else None
    values = merge_settings(
        preset, config_file, settings | {"lang": chosen_language()}, known, accepted
    )
    chosen = with_absolute_paths(settings_for(task_class, "train", values))
    with using_language(chosen.lang):  # which a config file may have named
        modifier = load_modifier(modify)
        examine = Examiner(modifier) if modifier else None
        seeds = SeedsFolder(user_path(out), trusted_task=task_class, modify=modifier)
        train_paths = user_paths(*data)
        valid_paths = user_paths(valid or [])
        is_plain = not (valid_paths or modifier or callback)
        if is_plain and are_a_few_corrections(task_class(chosen), train_paths):
            return _learn_instead(task_class, train_paths, out, overwrite, chosen)
        start = partial(launch.start, publish=publish_report, callback=callback, examine=examine)
        if chosen.seeds:
            start_seeds(task_class(chosen), train_paths, valid_paths, seeds, overwrite, start)
            return [Run(run.path, chosen.device, task_class, modifier) for run in seeds.list_runs()]
        folder = seeds.place_single_run()
        start(task_class(chosen), train_paths, valid_paths, folder, overwrite, started=started)
        return Run(out, chosen.device, task_class, modifier)


def _learn_instead(
    task_class: TaskClass, data: Sequence[Path], out: PathLike, overwrite: bool, chosen: Settings
) -> Run:
    say(
        "learning-instead",
        "With so few pairs, training would make the model forget. So they are learned as by "
        "`toushi learn`. To train on them all the same, give --epochs or --steps.",
    )
    options = {option.name: getattr(chosen, option.name) for option in LEARNING}
    with using_threads(chosen.threads):
        initial = Run(chosen.init, chosen.device, task_class)
        return initial.learn(data, out=out, overwrite=overwrite, **options)


@takes_lang
def resume(
    path: PathLike,
    *,
    task: "TaskClass | None" = None,
    modify: Function | None = None,
    callback: Callback | None = None,
    **settings: Any,
) -> Run | Any:
    """Continue training from a run's last checkpoint. A folder of seeds gives a list of runs.

    `minutes`, `epochs` or `steps` sets a new total. `device` and `threads` hold for this time.
    `task` and `modify` are as for `load`, and `callback` as for `train`.
    """
    _check_callback(callback)
    changes = Settings([*BUDGET, *DEVICE], settings)
    modifier = load_modifier(modify)
    examine = Examiner(modifier) if modifier else None
    folder = RunFolder(user_path(path), task and require_task_class(task), modify=modifier)
    go_on = partial(launch.resume, publish=publish_report, callback=callback, examine=examine)
    seeds = SeedsFolder(folder.path, trusted_task=task, modify=modifier)
    if seeds.list_runs():
        resume_seeds(seeds, changes, partial(launch.start, **go_on.keywords), go_on)
        return [Run(run.path, changes.device, task, modifier) for run in seeds.list_runs()]
    go_on(folder, changes, started=time.monotonic())
    return Run(path, changes.device, task, modifier)


def load(
    path: PathLike,
    *,
    device: str | None = None,
    task: "TaskClass | None" = None,
    modify: Function | None = None,
    lang: str | None = None,
) -> Run:
    """Open a run folder. The model goes to `device`, or else to a GPU if there is one.

    `task` is the class of your own that made the run. It is trusted. `modify` is the function
    that it was trained with, or its "FILE.py:FUNCTION".
    """
    with using_language(lang):
        return Run(path, device, task, modify)


def import_model(
    model: PathLike,
    *,
    out: PathLike,
    prefix: str | None = None,
    languages: str | Sequence[str] | None = None,
    device: str | None = None,
    lang: str | None = None,
) -> Run:
    """Make a run of a pretrained model, given its Hugging Face name or its folder.

    `prefix` is a T5 model's instruction. The run puts it before every source. `languages` are
    a translator's source and target, as in "en,zh". M2M100 and NLLB need them.
    """
    with using_language(lang), forked_rng():
        folder = RunFolder(user_path(out))
        device = str(choose_device(device))
        codes = [] if languages is None else split_language_pair(languages)
        write_report(folder, import_run(os.fspath(model), folder, prefix, codes))
        return Run(out, device)


@takes_lang
def compare(
    first: Runs,
    second: Runs,
    *data: Paths,
    output: PathLike | None = None,
    modify: Function | Sequence[Function] | None = None,
    **options: Any,
) -> dict[str, Any]:
    """Test whether one side is really better. Return what `toushi compare --json` prints.

    A side is a run, a folder of seeds, or a list of runs. `output` names a page to write, with
    their curves. `modify` is as for `load`, or one for each side. The options are
    `device`, `threads` and those of `Run.evaluate`.
    """
    machine = Settings(DEVICE, {x.name: options.pop(x.name, None) for x in DEVICE})
    functions: Any = modify if isinstance(modify, list | tuple) and modify else [modify]
    modifiers = [load_modifier(function) for function in functions]
    loaders = [partial(Run, device=machine.device, modify=modifiers[side]) for side in (0, -1)]
    with using_threads(machine.threads):
        return compare_runs([first, second], loaders, data, options, output)


def diagnose(
    model: nn.Module,
    *,
    kind: str | None = None,
    vocab_size: int | None = None,
    masks: Callable[..., Any] | str | None = None,
    pad_id: int | Literal["none"] | None = None,
    layout: Literal["batch-first", "sequence-first"] | None = None,
    lang: str | None = None,
) -> Diagnosis:
    """Probe any module for the faults of docs/troubleshooting.md, and leave it as it was.

    `kind` is "causal" or "encoder" for `model(ids)`, and "seq2seq" for `model(src, tgt)`.
    `masks` makes the other arguments of `forward` from the ids. Whatever is left out is found from
    the model, and a note says what was found.
    """
    with using_language(lang):
        return examine_model(model, kind, vocab_size, CallOptions(masks, pad_id, layout)).as_json()


def _check_callback(callback: object) -> None:
    if callback is not None and not callable(callback):
        raise InputError(
            "callback-not-callable",
            "`callback` must be a function of one argument, not {value}.",
            value=repr(callback),
        )
