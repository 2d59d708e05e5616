"""Everything that a user can set. A flag, a config key and a Python keyword share one name.

None means "choose for me". This module loads without torch, so that help appears at once.
"""

import dataclasses
from dataclasses import dataclass
from typing import Literal

from toushi.config.options import Options, flag
from toushi.errors import InputError


@dataclass(frozen=True)
class BudgetSettings(Options):
    """How long to train in all. Give at most one; with none, a new run takes up to 10 minutes."""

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
class StartSettings(Options):
    """Start from weights that have learned something already."""

    init: str | None = None
    """A run to fine-tune, trained or imported. Its model and its tokenizer are kept."""
    freeze: bool = False
    """tag, image: with --init, train only the head, on features that are computed once."""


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
    activation: Literal["relu", "gelu", "gelu-tanh"] | None = None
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
    """Where and how to compute, and what to write."""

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
    lang: Literal["en", "zh"] | None = None
    """The language of report.html; by default, the locale's."""


@dataclass(frozen=True)
class Settings(
    MachineSettings,
    LearningSettings,
    ModelSettings,
    StartSettings,
    ImageSettings,
    ForecastSettings,
    DataSettings,
    BudgetSettings,
):
    """All the settings of `train`."""

    def task_specific(self) -> set[str]:
        return self.given().keys() & TASK_SPECIFIC

    def __post_init__(self) -> None:
        super().__post_init__()
        for rivals in ONE_OF:
            if len(given := [flag(name) for name in rivals if name in self.given()]) > 1:
                raise InputError(f"Give only one of {' and '.join(given)}.")
        if self.freeze and not self.init:
            raise InputError("--freeze keeps the layers of another run. Name that with --init.")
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


TASK_SPECIFIC = {
    "encoder_layers",
    "decoder_layers",
    "tie_embeddings",
    "label_smoothing",
    "freeze",
} | {
    field.name
    for group in (DataSettings, ForecastSettings, ImageSettings)
    for field in dataclasses.fields(group)
}

ONE_OF = [("minutes", "epochs", "steps"), ("batch_tokens", "batch_size")]
