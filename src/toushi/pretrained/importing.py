"""Turn a pretrained model into an ordinary run."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from torch import nn

from toushi.config.recipe import Recipe
from toushi.errors import InputError
from toushi.messages import Message, say, warn
from toushi.models.architecture import Architecture
from toushi.paths import quote_path
from toushi.pretrained.bert import Bert
from toushi.pretrained.family import EMBEDDINGS, Family
from toushi.pretrained.gpt2 import Gpt2
from toushi.pretrained.hub import ModelFiles
from toushi.pretrained.licence import report_licence
from toushi.pretrained.llama import Llama
from toushi.pretrained.m2m100 import M2M100
from toushi.pretrained.marian import Marian
from toushi.pretrained.t5 import T5, Mt5
from toushi.pretrained.vit import Vit
from toushi.runs.damage import DAMAGE, cause_of
from toushi.runs.folder import RunFolder
from toushi.runs.format import Config, Summary, load_weights
from toushi.runs.layout import SUMMARY
from toushi.runs.weights import require_room, skipping_initialisation
from toushi.tasks import BUILT_IN, find_task, settings_for
from toushi.tasks.base import Task
from toushi.tasks.interchange import Importable, Pretrained
from toushi.tasks.registry import class_name
from toushi.validation import convert, require

# By `model_type`.
FAMILIES: dict[str, type[Family]] = {
    "gpt2": Gpt2,
    "llama": Llama,
    "bert": Bert,
    "vit": Vit,
    "marian": Marian,
    "m2m_100": M2M100,
    "t5": T5,
    "mt5": Mt5,
}


def import_run(
    name: str, folder: RunFolder, prefix: str | None = None, languages: Sequence[str] = ()
) -> Config:
    folder.check_free(overwrite=False)
    files = ModelFiles(name)
    task, architecture, model = _load_model(files, prefix, languages)
    for file in sorted(file for file in files.unreached if file.endswith("_config.json")):
        warn(
            "hub-defaults-used",
            "The Hub cannot be reached, and its cache has no {file}, so the defaults are used.",
            file=file,
        )
    recipe = Recipe(expected_epochs=0, most_epochs=0, optimizer="adamw", lr=0)
    config = Config(
        task.name,
        task.settings,
        architecture,
        recipe,
        [],
        [],
        {},
        init=name,
        task_class=class_name(type(task)),
    )
    folder.check_free(overwrite=False)  # again: the download may have taken minutes
    folder.create(config, task, model, {SUMMARY: Summary().to_bytes()})
    say(
        "model-imported",
        "Imported {name} for '{task}': {architecture}; {count:,} parameters.",
        name=name,
        task=task.name,
        architecture=architecture.describe(),
        count=sum(parameter.numel() for parameter in model.parameters()),
    )
    report_licence(files)
    _suggest_next_command(task, model, folder.path)
    return config


def _load_model(
    files: ModelFiles, prefix: str | None, languages: Sequence[str]
) -> tuple[Task[Any], Architecture, nn.Module]:
    files.require("config.json")
    values = files.read_json("config.json")
    kind = str(values.get("model_type"))
    if kind not in FAMILIES:
        raise InputError(
            "unknown-model-family",
            "{name} has the architecture '{kind}'. toushi imports only: {known}.",
            name=files.name,
            kind=kind,
            known=", ".join(FAMILIES),
        )
    files.require_options("config.json", FAMILIES[kind].required)
    try:
        family = convert(values, FAMILIES[kind])
        if prefix is not None:
            family = family.with_source_prefix(prefix)
        family = family.with_languages(files, languages)
        architecture = family.build_architecture()
        cause = Message("damage-heads", "the heads do not fit the width")
        require(architecture.is_buildable(), cause)
        # The three copies are the stored one, the one in float32, and the model's own.
        require_room(files.name, architecture.layer_weights(), copies=3)
        weights = family.convert_weights(files.read_tensors())
        if weights.keys() >= {*EMBEDDINGS}:
            architecture = replace(architecture, tie_embeddings="none")
        enough = architecture.layer_weights() <= sum(x.numel() for x in weights.values())
        cause = Message(
            "damage-too-few-weights", "there are too few weights for the model of config.json"
        )
        require(enough, cause)
        task = _find_adopting_task(family.read_preprocessing(files, weights))
        with skipping_initialisation():
            model = task.build_model(architecture)
        load_weights(model, weights)
        weights.clear()
    except DAMAGE as error:
        raise InputError(
            "incomplete-pretrained-model",
            "{name} is not a whole {kind} model: {cause}.",
            name=files.name,
            kind=kind,
            cause=cause_of(error),
        ) from None
    return task, architecture, model


def _suggest_next_command(task: Task[Any], model: nn.Module, run: Path) -> None:
    has_head = not isinstance(getattr(model, "output", None), nn.Identity)
    if has_head:
        say("try-imported-model", "Try: toushi predict {run} INPUT", run=quote_path(run))
        return
    say("import-needs-fine-tuning", "It needs fine-tuning before it can predict:")
    others = [name for name in BUILT_IN if task.name in find_task(name).traits.starts_from]
    for name in [task.name, *others]:
        say(
            "fine-tuning-command",
            "  toushi train {task} DATA --init {run} --out RUN",
            task=name,
            run=quote_path(run),
        )


def _find_adopting_task(pretrained: Pretrained) -> Task[Any]:
    tasks = (find_task(name)(settings_for(name, "train", {})) for name in BUILT_IN)
    return next(task for task in tasks if isinstance(task, Importable) and task.adopt(pretrained))
