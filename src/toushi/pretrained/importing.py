"""Turn a pretrained model into an ordinary run."""

from typing import Any

from torch import nn

from toushi.config.recipe import Recipe
from toushi.errors import InputError
from toushi.messages import say
from toushi.pretrained.bert import Bert
from toushi.pretrained.family import Family
from toushi.pretrained.gpt2 import Gpt2
from toushi.pretrained.hub import ModelFiles
from toushi.pretrained.llama import Llama
from toushi.pretrained.marian import Marian
from toushi.pretrained.vit import Vit
from toushi.runs.folder import DAMAGE, SUMMARY, RunFolder, cause_of
from toushi.runs.format import Config, Summary, load_weights
from toushi.runs.weights import require_room
from toushi.tasks import BUILT_IN, find_task, settings_for
from toushi.tasks.base import Task
from toushi.tasks.interchange import Importable, Pretrained
from toushi.tasks.registry import class_name
from toushi.validation import convert, require

# By `model_type`.
FAMILIES: dict[str, type[Family]] = {"gpt2": Gpt2, "llama": Llama, "bert": Bert, "vit": Vit}
FAMILIES |= {"marian": Marian}


def import_run(name: str, folder: RunFolder) -> Config:
    folder.check_free(overwrite=False)
    files = ModelFiles(name)
    files.require("config.json")
    values = files.json("config.json")
    if (kind := str(values.get("model_type"))) not in FAMILIES:
        raise InputError(
            f"{name} has the architecture '{kind}'. toushi imports only: {', '.join(FAMILIES)}."
        )
    files.require_options("config.json", FAMILIES[kind].required)
    try:
        family = convert(values, FAMILIES[kind])
        architecture = family.architecture()
        require(architecture.is_buildable(), "the heads do not fit the width")
        require_room(
            name, architecture.layer_weights(), copies=3
        )  # as stored, in float32, and ours
        weights = family.weights(files.tensors())
        enough = architecture.layer_weights() <= sum(x.numel() for x in weights.values())
        require(enough, "there are too few weights for the model of config.json")
        task = _task_for(family.preprocessing(files, weights))
        load_weights(model := task.build_model(architecture), weights)
        weights.clear()
    except DAMAGE as error:
        raise InputError(f"{name} is not a whole {kind} model: {cause_of(error)}.") from None

    for file in sorted(file for file in files.unreached if file.endswith("_config.json")):
        say(f"The Hub cannot be reached, and its cache has no {file}, so the defaults are used.")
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
    count = sum(parameter.numel() for parameter in model.parameters())
    say(f"Imported {name} for '{task.name}': {architecture.describe()}; {count:,} parameters.")
    if not isinstance(getattr(model, "output", None), nn.Identity):
        say(f"Try: toushi predict {folder.path} INPUT")
    else:
        say("It needs fine-tuning before it can predict:")
        for heir in [
            task.name,
            *(x for x in BUILT_IN if task.name in find_task(x).traits.starts_from),
        ]:
            say(f"  toushi train {heir} DATA --init {folder.path} --out RUN")
    return config


def _task_for(pretrained: Pretrained) -> Task[Any]:
    tasks = (find_task(name)(settings_for(name, "train", {})) for name in BUILT_IN)
    return next(task for task in tasks if isinstance(task, Importable) and task.adopt(pretrained))
