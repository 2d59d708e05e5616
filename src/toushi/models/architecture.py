"""A model's shape, and the parts of `toushi.nn` that follow from it."""

import math
from dataclasses import dataclass, fields, replace
from typing import Any

from toushi.config.model import ModelOptions
from toushi.config.options import Settings
from toushi.errors import InputError
from toushi.messages import counted
from toushi.nn import EncoderLayer, Stack, Variant


@dataclass(frozen=True, kw_only=True)
class Architecture(ModelOptions):
    """A model's shape. Its fields are in `config/model.py`, since they are flags too."""

    def is_buildable(self) -> bool:
        if self.decoder_heads or self.decoder_d_ff:
            return all(side.is_buildable() for side in self._sides())
        sizes = self.d_model, self.n_heads, self.d_ff
        if min(sizes) < 1 or max(sizes) > 2**20 or not 0 <= self.dropout <= 1:
            return False
        d_k, spare = divmod(self.d_model, self.n_heads)
        rotates = (d_k % 2 == 0 and self.rotary_base >= 1) or self.positions != "rotary"
        groups = self.kv_heads is None or (self.kv_heads > 0 and self.n_heads % self.kv_heads == 0)
        depth = min(self.encoder_layers, self.decoder_layers)
        return not spare and rotates and groups and depth >= 0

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
        if self.decoder_heads or self.decoder_d_ff:
            return sum(x.layer_weights(cross_attention=cross_attention) for x in self._sides())
        keys = self.d_model // self.n_heads * self.kv_heads if self.kv_heads else self.d_model
        attention = 2 * self.d_model * (self.d_model + keys)
        feed_forward = (3 if self.gated else 2) * self.d_model * self.d_ff
        layers = self.encoder_layers + self.decoder_layers
        cross = self.decoder_layers * 4 * self.d_model**2 if cross_attention else 0
        return layers * (attention + feed_forward) + cross

    def adjusted(self, settings: Settings) -> "Architecture":
        """With the user's settings, and the sizes that they left out made to fit those."""
        width, heads, groups = settings.d_model, settings.n_heads, settings.kv_heads or 1
        if width is None:
            heads = heads or math.ceil(self.n_heads / groups) * groups
            width = max(1, round(self.d_model / (2 * heads))) * 2 * heads
        elif heads is None:
            ideal = width * self.n_heads / self.d_model
            fitting = [count for count in range(groups, width + 1, groups) if width % count == 0]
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
        groups = f" in {counted(self.kv_heads, 'group')}" if self.kv_heads else ""
        gate, rms = "gated " if self.gated else "", " (RMS)" if self.rms_norm else ""
        return (
            f"width {self.d_model}, {depth} layers, heads {self.n_heads}{groups}, "
            f"{gate}feed-forward {self.d_ff}, {self.norm}-norm{rms}, positions {self.positions}, "
            f"dropout {self.dropout:g}"
        )

    def _sides(self) -> "tuple[Architecture, Architecture]":
        alike = replace(self, decoder_heads=None, decoder_d_ff=None)
        heads, d_ff = self.decoder_heads or self.n_heads, self.decoder_d_ff or self.d_ff
        decoder = replace(alike, encoder_layers=0, n_heads=heads, d_ff=d_ff)
        return replace(alike, decoder_layers=0), decoder
