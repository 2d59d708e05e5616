"""Everything that a user can set. A flag, a config key and a Python keyword share one name.

None means "choose for me". This module loads without torch, so that help appears at once.
"""

import dataclasses
import math
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from pathlib import Path
from typing import Any, Literal, Self, TypeVar, get_args, get_origin, get_type_hints

from toushi.errors import InputError, unknown

Chosen = TypeVar("Chosen")


@dataclass(frozen=True)
class Options:
    """Checks the type and range of each field of its subclasses."""

    def __post_init__(self) -> None:
        hints = get_type_hints(type(self))
        for name, value in self.given().items():
            kind = bool if hints[name] is bool else get_args(hints[name])[0]
            object.__setattr__(self, name, _checked(name, value, kind))

    @classmethod
    def from_mapping(cls, values: Mapping[str, Any]) -> Self:
        known = [field.name for field in dataclasses.fields(cls)]
        values = {name.replace("-", "_"): value for name, value in values.items()}
        for name in values:
            if name not in known:
                raise unknown("setting", name, known)
        return cls(**values)

    def given(self) -> dict[str, Any]:
        defaults = {field.name: field.default for field in dataclasses.fields(self)}
        return {k: v for k, v in vars(self).items() if v is not None and v is not defaults[k]}

    def task_specific(self) -> set[str]:
        """The given fields that a task refuses unless it lists them in `Task.accepts`."""
        return set(self.given())

    def override(self, chosen: Chosen) -> Chosen:
        """A copy of the dataclass `chosen`, with the user's value wherever there is one."""
        mine = {name: value for name, value in self.given().items() if hasattr(chosen, name)}
        return dataclasses.replace(chosen, **mine)  # type: ignore[type-var]


@dataclass(frozen=True)
class BudgetSettings(Options):
    """How long to train. Give at most one; with none, toushi takes up to 10 minutes."""

    minutes: float | None = None
    """Time for the whole command."""
    epochs: int | None = None
    """Passes over the training data."""
    steps: int | None = None
    """Weight updates."""


@dataclass(frozen=True)
class DataSettings(Options):
    """How to read the files."""

    columns: str | None = None
    """Columns to use, in order: numbers from 1 or header names, as in 2,1 or zh,en."""
    vocab_size: int | None = None
    """The most pieces that the tokenizer may learn."""
    max_length: int | None = None
    """The longest sequence, in tokens."""


@dataclass(frozen=True)
class ForecastSettings(Options):
    """For the task `forecast`. What you leave out is found from the file."""

    horizon: int | None = None
    """Rows to forecast."""
    context: int | None = None
    """Rows of the past that the model reads."""
    targets: str | None = None
    """The columns to forecast, with commas between; the others inform them."""
    quantiles: str | None = None
    """Prediction bands, as in 0.1,0.9."""
    seasons: bool = True
    """Embeddings for the hour, weekday and month."""
    time_column: str | None = None
    """The column of times, or none."""
    time_format: str | None = None
    """How the times are written, in the codes of Python's strftime."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark."""


@dataclass(frozen=True)
class ImageSettings(Options):
    """For the tasks `image` and `image-text`."""

    image_size: int | None = None
    """The side of the square that pictures are scaled to; by default their own, up to 64."""
    stem: Literal["conv", "patch"] | None = None
    """A few convolutions before the layers (the default), or plain patches as in the ViT."""
    flips: bool = True
    """image: mirror training pictures at random. It ruins digits and arrows."""
    fusion: Literal["cross", "shared"] | None = None
    """image-text: cross-attention to the picture (the default), or one sequence for both."""


@dataclass(frozen=True)
class ModelSettings(Options):
    """The model. What you leave out is sized to the data and the budget."""

    d_model: int | None = None
    """Width of the vector at each position."""
    n_heads: int | None = None
    """Attention heads; they must divide the width."""
    d_ff: int | None = None
    """Width inside each feed-forward sublayer."""
    encoder_layers: int | None = None
    decoder_layers: int | None = None
    norm: Literal["pre", "post"] | None = None
    """Normalise before each sublayer, or after it as in 2017."""
    positions: Literal["rotary", "sinusoidal", "learned", "none"] | None = None
    activation: Literal["relu", "gelu"] | None = None
    bias: bool | None = None
    """Biases in linear layers and norms."""
    tie_embeddings: Literal["none", "target", "all"] | None = None
    """Share the output layer's weights with the target's embeddings, or with all embeddings."""
    dropout: float | None = None
    inner_dropout: bool | None = None
    """Dropout on attention weights and inside the feed-forward too."""


@dataclass(frozen=True)
class LearningSettings(Options):
    """The training recipe."""

    batch_tokens: int | None = None
    """Size of a batch as rows times the longer padded side."""
    batch_size: int | None = None
    """Size of a batch in examples."""
    accumulate: int | None = None
    """Batches per weight update."""
    optimizer: Literal["muon", "adamw", "adam"] | None = None
    lr: float | None = None
    """The peak learning rate."""
    schedule: Literal["linear", "inverse-sqrt", "constant"] | None = None
    """What the rate does after warm-up."""
    warmup_steps: int | None = None
    weight_decay: float | None = None
    label_smoothing: float | None = None
    clip: float | None = None
    """The largest gradient norm; 0 turns clipping off."""
    average: float | None = None
    """Keep a moving average of the weights over this share of the steps so far; 0 turns it off."""
    keep_best: Literal["loss", "score"] | None = None
    """Keep the weights with the lowest validation loss, or with the best validation score."""
    patience: int | None = None
    """Stop after this many validations without a new best; 0 never stops early."""
    seed: int | None = None


@dataclass(frozen=True)
class MachineSettings(Options):
    """Where and how to compute."""

    device: str | None = None
    """auto, cpu, mps, cuda or cuda:N."""
    precision: Literal["auto", "fp32", "bf16", "fp16", "float32", "bfloat16", "float16"] | None = (
        None
    )
    """Number format of the matrix products. Weights are always kept in float32."""
    threads: int | None = None
    """CPU threads."""
    compile: bool = False
    """Run the layers through torch.compile, which starts slowly."""
    save_every: int | None = None
    """Write a checkpoint every so many steps, besides the one at each validation."""


@dataclass(frozen=True)
class Settings(
    MachineSettings,
    LearningSettings,
    ModelSettings,
    ImageSettings,
    ForecastSettings,
    DataSettings,
    BudgetSettings,
):
    """All the settings of `train`."""

    def task_specific(self) -> set[str]:
        return self.given().keys() & _TASK_SPECIFIC

    def __post_init__(self) -> None:
        super().__post_init__()
        for rivals in _ONE_OF:
            if len(given := [flag(name) for name in rivals if name in self.given()]) > 1:
                raise InputError(f"Give only one of {' and '.join(given)}.")
        if self.d_model and self.n_heads and self.d_model % self.n_heads:
            fitting = [str(heads) for heads in range(1, 17) if self.d_model % heads == 0]
            raise InputError(
                f"--d-model {self.d_model} is not divisible by --n-heads {self.n_heads}: the heads "
                f"share the width equally. Head counts that divide it: {', '.join(fitting)}."
            )


@dataclass(frozen=True)
class PredictOptions(Options):
    """How to search for the output."""

    beam: int | None = None
    """Candidates kept at each step (default 4); 1 is greedy search."""
    n_best: int | None = None
    """Give this many outputs for each input, with their scores."""
    max_new_tokens: int | None = None
    """lm: how many tokens to write (default 200)."""
    temperature: float | None = None
    """lm: lower is safer and higher is wilder (default 0.8); 0 is greedy."""
    top_k: int | None = None
    """lm: draw only from this many of the likeliest tokens."""
    top_p: float | None = None
    """lm: draw only from the fewest tokens that together have this probability."""
    seed: int | None = None
    """lm: another seed gives another text."""
    cache: bool = True
    """lm: the key/value cache. Turn it off to see what it saves."""


@dataclass(frozen=True)
class EvaluateOptions(Options):
    """How to read and score the data."""

    columns: str | None = None
    """Columns to use; by default, those of the training run."""
    beam: int | None = None
    """Candidates kept at each step (default 4); 1 is greedy search."""
    bleu_tokenizer: Literal["13a", "zh", "char", "intl", "none"] | None = None
    """How BLEU splits words; by default, as suits the references' script."""


PRESETS: dict[str, dict[str, Any]] = {
    "auto": {},
    "tiny": {"d_model": 64, "d_ff": 128, "encoder_layers": 2, "decoder_layers": 2},
    "paper": {
        "d_model": 512,
        "n_heads": 8,
        "d_ff": 2048,
        "encoder_layers": 6,
        "decoder_layers": 6,
        "norm": "post",
        "positions": "sinusoidal",
        "activation": "relu",
        "bias": True,
        "tie_embeddings": "all",
        "dropout": 0.1,
        "inner_dropout": True,
        "optimizer": "adam",
        "schedule": "inverse-sqrt",
        "warmup_steps": 4000,
        "weight_decay": 0.0,
        "label_smoothing": 0.1,
        "clip": 0.0,
    },
}

_TASK_SPECIFIC = {"encoder_layers", "decoder_layers", "tie_embeddings", "label_smoothing"} | {
    field.name
    for group in (DataSettings, ForecastSettings, ImageSettings)
    for field in dataclasses.fields(group)
}

_ONE_OF = [("minutes", "epochs", "steps"), ("batch_tokens", "batch_size")]

# Inclusive. A number that is not listed must be above 0.
_RANGES: dict[str, tuple[float, float]] = {
    "dropout": (0, 0.99),
    "label_smoothing": (0, 0.99),
    "average": (0, 1),
    "warmup_steps": (0, math.inf),
    "weight_decay": (0, math.inf),
    "clip": (0, math.inf),
    "patience": (0, math.inf),
    "lr": (0, math.inf),
    "seed": (0, 2**32 - 1),
    "vocab_size": (8, 250_000),
    "max_length": (2, 16_384),
    "horizon": (1, 4096),
    "context": (2, 4096),
    "image_size": (8, 1024),
    "d_model": (2, 16_384),
    "d_ff": (1, 65_536),
    "encoder_layers": (1, 256),
    "decoder_layers": (1, 256),
    "threads": (1, 1024),
    "beam": (1, 1024),
    "n_best": (1, 1024),
    "max_new_tokens": (0, 1_000_000),
    "temperature": (0, math.inf),
    "top_k": (0, math.inf),
    "top_p": (0, 1),
}


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def combine(
    preset: str | None, config: Path | None, flags: Mapping[str, Any], accepts: frozenset[str]
) -> Settings:
    """A flag beats the config file, which beats the preset. A preset gives only what applies."""
    from_file: dict[str, Any] = {}
    if config is not None:
        try:
            values = tomllib.loads(config.read_text(encoding="utf-8-sig"))
            file_preset = str(values.pop("preset", "auto"))
            from_file = Settings.from_mapping(values).given()
        except (OSError, ValueError, InputError) as error:
            raise InputError(f"{config}: {getattr(error, 'strerror', error)}") from None
        preset = preset or file_preset
    if (preset := preset or "auto") not in PRESETS:
        raise unknown("preset", preset, PRESETS)
    values = {}
    foreign = _TASK_SPECIFIC - accepts
    from_preset = {name: value for name, value in PRESETS[preset].items() if name not in foreign}
    for layer in (from_preset, from_file, Settings.from_mapping(flags).given()):
        for rivals in _ONE_OF:  # --steps replaces the file's minutes, and does not clash with them
            if layer.keys() & set(rivals):
                values = {name: value for name, value in values.items() if name not in rivals}
        values |= layer
    return Settings(**values)


def _checked(name: str, value: Any, kind: Any) -> Any:
    """`value` as a plain Python value of the field's kind."""
    if kind is str and isinstance(value, list | tuple):
        return ",".join(map(str, value))
    if get_origin(kind) is Literal:
        if value not in get_args(kind):
            raise unknown(flag(name), str(value), get_args(kind))
        return value
    accepted = {int: Integral, float: Real}.get(kind, kind)
    if not isinstance(value, accepted) or (isinstance(value, bool) and kind is not bool):
        wanted = {int: "a whole number", float: "a number", bool: "true or false", str: "text"}
        raise InputError(f"{flag(name)} must be {wanted[kind]}, not {value!r}.")
    if kind in (int, float):
        low, high = _RANGES.get(name, (math.ulp(0), math.inf))
        if not (low <= float(value) <= high and math.isfinite(value)):
            bounds = f"{low} or more" if high == math.inf else f"from {low} to {high:,}"
            bounds = bounds if name in _RANGES else "above 0"
            raise InputError(f"{flag(name)} must be {bounds}, not {value}.")
    return kind(value)
