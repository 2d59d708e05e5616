"""The options that tasks share. A task lists, in its `flags`, those that are not general."""

from dataclasses import replace
from typing import Literal

from toushi.config.encodings import require_text_encoding
from toushi.config.model import ModelOptions
from toushi.config.options import Option, Settings, flag, options_of
from toushi.config.recipe import Recipe
from toushi.errors import InputError


def _group_options(group: str, *options: Option) -> list[Option]:
    """Put the options under one heading of the help, and offer them to every task."""
    return [replace(option, group=group, general=True) for option in options]


BUDGET = _group_options(
    "budget",
    Option("minutes", float, "Time for the whole command. With no budget, a new run takes 10."),
    Option("epochs", int, "Passes over the training data, in place of --minutes."),
    Option("steps", int, "Weight updates, in place of --minutes."),
)
DEVICE = _group_options(
    "machine",
    Option("device", str, "auto, cpu, mps, cuda or cuda:N."),
    Option("threads", int, "CPU threads.", range=(1, 1024)),
)
# This is no setting of a run: a run or a config file must never choose code to execute.
MODIFY = Option(
    "modify",
    str,
    "FILE.py:FUNCTION, which gets the model and returns it with layers of your own.",
    group="model",
)
_IMAGE_SIZE = "The side of the square that pictures are scaled to; by default their own, up to 64."
_SEEDS = "Make --out a folder of this many runs, from --seed up. Each gets the whole budget."
_BEAM = Option("beam", int, "Candidates kept (default 4); 1 is greedy search.", range=(1, 1024))
ENCODING = Option(
    "encoding",
    str,
    "The encoding of the data or document, if not UTF-8: gbk, gb18030, big5, cp1252, utf-16.",
    group="files",
    general=True,
    check=require_text_encoding,
)
LANG = Option(
    "lang",
    Literal["en", "zh"],
    "The language of messages and pages; by default, the system's.",
    group="machine",
    general=True,
)
LEARNING = [
    Option("minutes", float, "Stop learning after this time; by default, when all is learned."),
    Option("columns", str, "Columns to use; by default, the training run's."),
    ENCODING,
]

SHARED = [
    *BUDGET,
    Option("init", str, "A run to fine-tune. Its model and tokenizer are kept.", general=True),
    Option(
        "lora",
        int,
        "With --init, train only corrections of this rank (try 8), in far less memory.",
        range=(1, 1024),
        general=True,
    ),
    Option("freeze", bool, "With --init, train only the head, on features computed once.", False),
    ENCODING,
    Option("columns", str, "Columns to use, by number from 1 or by name, as in 2,1 or zh,en."),
    Option("group", str, "A column whose rows of one value are held out together, as a document."),
    Option("vocab_size", int, "The most pieces to learn.", range=(8, 250_000), fixed=True),
    Option("max_length", int, "The most tokens at once.", range=(2, 16_384), saves_memory=True),
    Option("image_size", int, _IMAGE_SIZE, range=(8, 1024), fixed=True, saves_memory=True),
    Option("stem", Literal["conv", "patch"], "Convolutions (default) or patches.", fixed=True),
    *options_of(ModelOptions, "model"),
    *options_of(Recipe, "learning"),
    *_group_options("learning", Option("seeds", int, _SEEDS, range=(1, 1000))),
    *DEVICE,
    *_group_options(
        "machine",
        Option(
            "precision",
            Literal["auto", "fp32", "bf16", "fp16", "float32", "bfloat16", "float16"],
            "Number format of the matrix products. Weights are always kept in float32.",
        ),
        Option("compile", bool, "Use torch.compile, which starts slowly.", False),
        Option("save_every", int, "Write a further checkpoint every so many steps."),
        Option("tensorboard", bool, "Also write the curves as TensorBoard events.", False),
    ),
    LANG,
    replace(ENCODING, command="predict"),
    replace(ENCODING, command="evaluate"),
    replace(_BEAM, command="predict"),
    Option("n_best", int, "Scored outputs for each input.", range=(1, 1024), command="predict"),
    replace(_BEAM, command="evaluate"),
    Option("columns", str, "Columns to use; by default, the training run's.", command="evaluate"),
]
ONE_OF = [("minutes", "epochs", "steps"), ("batch_tokens", "batch_size")]


def check_combination(settings: Settings) -> None:
    """Refuse settings of `train` that are right one by one, but do not fit together."""
    for rivals in ONE_OF:
        given = [flag(name) for name in rivals if name in settings.given_values()]
        if len(given) > 1:
            raise InputError(
                "rival-flags",
                "Give only one of {first} and {second}.",
                first=given[0],
                second=given[1],
            )
    if settings.freeze and not settings.init:
        raise InputError(
            "freeze-without-init",
            "--freeze keeps the layers of another run. Name that with --init.",
        )
    if settings.lora and (settings.freeze or not settings.init):
        raise InputError(
            "lora-without-init",
            "--lora corrects the layers of another run: give --init, and no --freeze.",
        )
    _check_heads(settings.d_model, settings.n_heads, settings.kv_heads)


def _check_heads(width: int | None, heads: int | None, kv_heads: int | None) -> None:
    if width and heads and width % heads:
        raise InputError(
            "heads-do-not-divide-width",
            "--d-model {width} is not divisible by --n-heads {heads}: the heads share the width "
            "equally. Head counts that divide it: {fitting}.",
            width=width,
            heads=heads,
            fitting=", ".join(str(count) for count in range(1, 17) if width % count == 0),
        )
    for name, size in (("n_heads", heads), ("d_model", width)):
        if size and kv_heads and size % kv_heads:
            raise InputError(
                "unequal-head-groups",
                "{flag} {size} is not divisible by --kv-heads {kv_heads}: the heads form that "
                "many equal groups.",
                flag=flag(name),
                size=size,
                kv_heads=kv_heads,
            )
