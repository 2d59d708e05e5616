"""Turn a pretrained GPT-2, BERT or ViT into an ordinary run."""

import json
from collections.abc import Callable
from dataclasses import asdict
from typing import Any

import torch

from toushi.config.recipe import Recipe
from toushi.console import say
from toushi.data.tokenizers.pretrained import TOKENIZER_FILE
from toushi.errors import InputError, needing_extra
from toushi.pretrained.family import FAMILIES, Config, renamed
from toushi.pretrained.hub import ModelFiles
from toushi.runs.folder import DAMAGE, RunFolder, cause_of
from toushi.runs.format import SUMMARY, Summary
from toushi.runs.format import Config as RunConfig
from toushi.runs.weights import load_weights, weights_of
from toushi.tasks import find_task, settings_for
from toushi.validation import DamagedFile, convert, require

_BILINEAR = 2  # Pillow's number for it
_MAX_WORDS = 256
_TOKENIZER_OPTIONS = "tokenizer_config.json"
_BERT_OPTIONS = {
    "do_lower_case": "lowercase",
    "strip_accents": "strip_accents",
    "tokenize_chinese_chars": "handle_chinese_chars",
}

Learned = tuple[dict[str, Any], dict[str, bytes]]  # a task's task.json, and its other files


def import_run(name: str, folder: RunFolder) -> RunConfig:
    folder.check_free(overwrite=False)
    files = ModelFiles(name)
    files.require("config.json")
    config = files.json("config.json")
    if (kind := str(config.get("model_type"))) not in FAMILIES:
        raise InputError(
            f"{name} has the architecture '{kind}'. toushi imports only: {', '.join(FAMILIES)}."
        )
    family = FAMILIES[kind]
    for option, value in family.required.items():
        if config.get(option) not in (value, None):
            raise InputError(f"{name} has {option}={config[option]}, and toushi only {value}.")

    try:
        config = asdict(convert(config, family.config))
        architecture, weights = family.architecture(config), renamed(family, files.tensors())
        require(architecture.is_buildable(), "the heads do not fit the width")
        labels = _labels(config, weights)
        learned, others = _PREPROCESSING[kind](files, config, labels)
        task = find_task(family.task)(settings_for(family.task, "train", {}))
        task.restore((others | {"task.json": json.dumps(learned).encode()}).__getitem__)
        if architecture.layer_weights() > sum(x.numel() for x in weights.values()):
            raise DamagedFile("there are too few weights for the model of config.json")
        model = task.build_model(architecture)
        if family.task == "lm":  # its output layer has no bias, and may be stored though it is tied
            weights["output.bias"] = torch.zeros(config["vocab_size"])
            if "output.weight" not in weights_of(model):
                weights.pop("output.weight", None)
        load_weights(model, weights)
    except DAMAGE as error:
        raise InputError(f"{name} is not a whole {kind} model: {cause_of(error)}.") from None

    for file in sorted(files.unreached & {_TOKENIZER_OPTIONS, "preprocessor_config.json"}):
        say(f"The Hub cannot be reached, and its cache has no {file}, so the defaults are used.")
    recipe = Recipe(expected_epochs=0, most_epochs=0, optimizer="adamw", lr=0)
    run = RunConfig(family.task, task.settings, architecture, recipe, [], [], {}, init=name)
    folder.check_free(overwrite=False)  # again: the download may have taken minutes
    folder.create(run, task, model, {SUMMARY: Summary().to_bytes()})
    count = sum(parameter.numel() for parameter in model.parameters())
    say(f"Imported {name} for '{family.task}': {architecture.describe()}; {count:,} parameters.")
    if labels or family.task == "lm":
        say(f"Try: toushi predict {folder.path} INPUT")
    else:
        say(
            "It needs fine-tuning before it can predict: "
            f"toushi train {family.task} DATA --init {folder.path} --out RUN"
        )
    return run


def _labels(config: Config, weights: dict[str, torch.Tensor]) -> list[str]:
    """The names of what the head chooses from. A head of another kind is taken out."""
    if "output.bias" not in weights:
        return []
    kinds = " ".join(config["architectures"] or [])
    if "ForTokenClassification" not in kinds and "ForImageClassification" not in kinds:
        say(f"Left out the head of {kinds or 'the model'}, which fits none of toushi's tasks.")
        weights.pop("output.weight", None)
        del weights["output.bias"]
        return []
    require(weights["output.bias"].dim() == 1, "the head's bias is no vector")
    names = config["id2label"] or {}
    return [names.get(str(n), f"LABEL_{n}") for n in range(len(weights["output.bias"]))]


def _gpt2(files: ModelFiles, config: Config, labels: list[str]) -> Learned:
    size, end = config["vocab_size"], config["eos_token_id"]
    imported = {"size": size, "end_of_text": end if end in range(size) else None}
    not_byte_level = InputError(
        f"{files.name} has a tokenizer that is not byte-level, as GPT-2's is. toushi would decode "
        "its text wrongly."
    )

    def from_older_files(tokenizers: Any) -> Any:
        paths = (str(files.require(name)) for name in ("vocab.json", "merges.txt"))
        return tokenizers.ByteLevelBPETokenizer(*paths)

    if not (files.find(TOKENIZER_FILE) or files.find("vocab.json")) and files.find("vocab.txt"):
        raise not_byte_level
    tokenizer = _tokenizer(files, "vocab.json", from_older_files)
    if not _is_a(tokenizer.get("decoder"), "ByteLevel"):
        raise not_byte_level
    if _is_a(splitter := tokenizer.get("pre_tokenizer"), "ByteLevel"):
        _override(splitter, files, {"add_prefix_space": "add_prefix_space"})
    learned = {"context": config["n_positions"], "imported": imported}
    return learned, {TOKENIZER_FILE: json.dumps(tokenizer, ensure_ascii=False).encode()}


def _bert(files: ModelFiles, config: Config, labels: list[str]) -> Learned:
    positions = config["max_position_embeddings"]
    imported = {"size": config["vocab_size"], "positions": positions}

    def from_older_files(tokenizers: Any) -> Any:
        options = files.json(_TOKENIZER_OPTIONS)
        for name, usual in {"do_basic_tokenize": True, "word_tokenizer_type": "basic"}.items():
            if options.get(name, usual) != usual:
                raise InputError(
                    f"{files.name} has {name}={options[name]}, and toushi only {usual}."
                )
        return tokenizers.BertWordPieceTokenizer(str(files.require("vocab.txt")))

    tokenizer = _tokenizer(files, "vocab.txt", from_older_files)
    if _is_a(normalizer := tokenizer.get("normalizer"), "BertNormalizer"):
        _override(normalizer, files, _BERT_OPTIONS)
    learned = {"max_length": min(positions - 2, _MAX_WORDS), "tags": labels, "imported": imported}
    return learned, {TOKENIZER_FILE: json.dumps(tokenizer, ensure_ascii=False).encode()}


def _is_a(part: Any, kind: str) -> bool:
    return isinstance(part, dict) and part.get("type") == kind


def _override(part: Any, files: ModelFiles, names: dict[str, str]) -> None:
    """As in transformers, what tokenizer_config.json says beats what tokenizer.json does."""
    options = files.json(_TOKENIZER_OPTIONS)
    part.update({ours: options[theirs] for theirs, ours in names.items() if theirs in options})


def _tokenizer(files: ModelFiles, older: str, build: Callable[[Any], Any]) -> dict[str, Any]:
    if files.find(TOKENIZER_FILE) or not files.find(older):
        files.require(TOKENIZER_FILE)
        return files.json(TOKENIZER_FILE)
    with needing_extra("import"):
        import tokenizers
    try:
        return json.loads(build(tokenizers).to_str())
    except InputError:
        raise
    except Exception as error:  # the library has no narrower class
        raise DamagedFile(error) from None


def _vit(files: ModelFiles, config: Config, labels: list[str]) -> Learned:
    given = files.json("preprocessor_config.json")
    if given.get("do_center_crop") or given.get("resample", _BILINEAR) != _BILINEAR:
        say("toushi scales the whole picture bilinearly, unlike this model's own preprocessing.")
    normalises = given.get("do_normalize", True)
    framing = {
        "size": config["image_size"],
        "stem": "patch",
        "patch": config["patch_size"],
        "mean": given.get("image_mean", [0.5] * 3) if normalises else [0.0] * 3,
        "deviation": given.get("image_std", [0.5] * 3) if normalises else [1.0] * 3,
        "exact": True,
    }
    return {"framing": framing, "classes": labels, "flips": True, "column_names": []}, {}


_PREPROCESSING = {"gpt2": _gpt2, "bert": _bert, "vit": _vit}
