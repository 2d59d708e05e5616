"""What is decided before training: the budget, the model's shape and the recipe."""

from dataclasses import dataclass, fields, replace
from typing import Any, Literal

from toushi.config.settings import Settings
from toushi.errors import InputError
from toushi.nn import EncoderLayer, Stack, Variant
from toushi.validation import Count, Share, Size


@dataclass(frozen=True)
class Budget:
    """Exactly one of the three is set."""

    flops: float | None = None  # the arithmetic that this machine can do in the time given
    epochs: int | None = None
    steps: int | None = None

    def passes(self, tokens: int, flops_per_token: float, tokens_per_step: float) -> float:
        """How many times a model of this cost would get through `tokens` of data."""
        if self.flops is not None:
            return self.flops / flops_per_token / tokens
        return self.epochs or (self.steps or 0) * min(tokens_per_step / tokens, 1)


@dataclass(frozen=True)
class Architecture:
    """The fields are the settings of the same names. A stack that a task lacks has 0 layers."""

    d_model: Count
    n_heads: Count
    d_ff: Count
    encoder_layers: Count = 0
    decoder_layers: Count = 0
    dropout: Share = 0.0
    inner_dropout: bool = False
    norm: Literal["pre", "post"] = "pre"
    positions: Literal["rotary", "sinusoidal", "learned", "none"] = "rotary"
    activation: Literal["relu", "gelu", "gelu-tanh"] = "relu"
    bias: bool = False
    tie_embeddings: Literal["none", "target", "all"] = "target"
    scale_embeddings: bool = True  # only an imported model changes these three
    embedding_norm: bool = False
    norm_epsilon: float = 1e-5

    def is_buildable(self) -> bool:
        if not all(0 < size <= 2**20 for size in (self.d_model, self.n_heads, self.d_ff)):
            return False
        d_k, spare = divmod(self.d_model, self.n_heads)
        return not spare and (d_k % 2 == 0 or self.positions != "rotary")

    @property
    def variant(self) -> Variant:
        return Variant(**{field.name: getattr(self, field.name) for field in fields(Variant)})

    def sizes(self) -> dict[str, Any]:
        """The keywords that every layer and stack of `toushi.nn` takes."""
        names = ("d_model", "n_heads", "d_ff", "dropout", "variant")
        return {name: getattr(self, name) for name in names}

    def encoder_stack(self) -> Stack:
        """For a task that makes its own vectors from words, patches or readings."""
        layers = [EncoderLayer(**self.sizes()) for _ in range(self.encoder_layers)]
        return Stack(layers, self.d_model, variant=self.variant)

    def layer_weights(self, *, cross_attention: bool = False) -> int:
        attention, feed_forward = 4 * self.d_model**2, 2 * self.d_model * self.d_ff
        layers = self.encoder_layers + self.decoder_layers
        cross = self.decoder_layers * attention if cross_attention else 0
        return layers * (attention + feed_forward) + cross

    def adjusted(self, settings: Settings) -> "Architecture":
        """With the user's settings, and the sizes that they left out made to fit those."""
        width, heads = settings.d_model, settings.n_heads
        if width is None:
            heads = heads or self.n_heads
            width = max(1, round(self.d_model / (2 * heads))) * 2 * heads
        elif heads is None:
            ideal = width * self.n_heads / self.d_model
            fitting = [count for count in range(1, width + 1) if width % count == 0]
            heads = min(fitting, key=lambda count: (width // count % 2, abs(count - ideal)))
        fitted = replace(self, d_model=width, n_heads=heads, d_ff=self.d_ff * width // self.d_model)
        if width // heads % 2:
            if settings.positions == "rotary":
                raise InputError(
                    f"Rotary positions need heads of even width, and {width} / {heads} is odd. "
                    "Change --d-model or --n-heads, or use --positions sinusoidal."
                )
            if self.positions == "rotary":
                fitted = replace(fitted, positions="sinusoidal")
        return settings.override(fitted)

    def describe(self) -> str:
        depth = "+".join(str(n) for n in (self.encoder_layers, self.decoder_layers) if n)
        return (
            f"width {self.d_model}, {depth} layers, heads {self.n_heads}, "
            f"feed-forward {self.d_ff}, {self.norm}-norm, positions {self.positions}, "
            f"dropout {self.dropout:g}"
        )


@dataclass(frozen=True)
class Recipe:
    """The fields are the settings of the same names, but for the two counts of epochs."""

    expected_epochs: float  # how far the budget should reach; the warm-up is sized from it
    most_epochs: float  # a budget in minutes ends here, since more would only overfit
    batch_tokens: Count | None = None
    batch_size: Count | None = None  # if both are set, this one counts
    accumulate: Size = 1
    optimizer: Literal["muon", "adamw", "adam"] = "muon"
    lr: float = 0.01
    schedule: Literal["linear", "inverse-sqrt", "constant"] = "linear"
    warmup_steps: Count = 0
    weight_decay: float = 0.1
    label_smoothing: Share = 0.1
    clip: float = 1.0
    average: Share = 0.0
    keep_best: Literal["loss", "score"] = "loss"
    patience: int = 0
    seed: Count = 1

    def describe(self) -> str:
        size = (
            f"{self.batch_size:,} examples" if self.batch_size else f"{self.batch_tokens:,} tokens"
        )
        times = f"{self.accumulate} x " if self.accumulate > 1 else ""
        return (
            f"{self.optimizer}, peak rate {self.lr:.3g} after {self.warmup_steps:,} warm-up steps, "
            f"then {self.schedule}; {times}{size} a step"
        )
