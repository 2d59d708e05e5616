"""A model's shape, and the parts of `toushi.nn` that follow from it."""

import math
from dataclasses import dataclass, fields, replace
from typing import Any

from toushi.config.model import ModelOptions
from toushi.config.options import Settings
from toushi.errors import InputError
from toushi.messages import Message, counted
from toushi.nn import EncoderLayer, Stack, Variant


@dataclass(frozen=True, kw_only=True)
class Architecture(ModelOptions):
    """A model's shape. Its fields are in `config/model.py`, since they are flags too."""

    def is_buildable(self) -> bool:
        """Return whether a model can have these sizes together."""
        if self.decoder_heads or self.decoder_d_ff:
            return all(side.is_buildable() for side in self._split_stacks())
        sizes = self.d_model, self.n_heads, self.d_ff, 1 if self.d_k is None else self.d_k
        if min(sizes) < 1 or max(sizes) > 2**20 or not 0 <= self.dropout <= 1:
            return False
        if self.d_k is None and self.d_model % self.n_heads:
            return False
        if self.positions == "rotary":
            has_even_heads = self.head_width % 2 == 0
            if not (has_even_heads and self.rotary_base >= 1):
                return False
        if self.kv_heads is not None and (self.kv_heads < 1 or self.n_heads % self.kv_heads):
            return False
        return min(self.encoder_layers, self.decoder_layers) >= 0

    @property
    def head_width(self) -> int:
        """Return the width of one head's queries, keys and values."""
        return self.d_k or self.d_model // self.n_heads

    @property
    def variant(self) -> Variant:
        """Return the fields that choose a kind of layer, as the `Variant` of `toushi.nn`."""
        return Variant(**{field.name: getattr(self, field.name) for field in fields(Variant)})

    def sizes(self) -> dict[str, Any]:
        """Return the keywords that every layer and stack of `toushi.nn` takes."""
        names = ("d_model", "n_heads", "d_ff", "dropout", "variant")
        return {name: getattr(self, name) for name in names}

    def encoder_stack(self) -> Stack:
        """Build the layers for a task that makes its own vectors, as from patches or readings."""
        layers = [EncoderLayer(**self.sizes()) for _ in range(self.encoder_layers)]
        return Stack(layers, self.d_model, variant=self.variant)

    def layer_weights(self, *, cross_attention: bool = False) -> int:
        """Count the weights in the layers' matrices."""
        if self.decoder_heads or self.decoder_d_ff:
            stacks = self._split_stacks()
            return sum(stack.layer_weights(cross_attention=cross_attention) for stack in stacks)
        queries = self.head_width * self.n_heads
        keys = self.head_width * (self.kv_heads or self.n_heads)
        attention = 2 * self.d_model * (queries + keys)
        feed_forward = (3 if self.gated else 2) * self.d_model * self.d_ff
        layers = self.encoder_layers + self.decoder_layers
        cross = self.decoder_layers * 4 * self.d_model * queries if cross_attention else 0
        return layers * (attention + feed_forward) + cross

    def adjusted(self, settings: Settings) -> "Architecture":
        """Return a copy with the user's settings. Sizes that they left out are made to fit."""
        width = settings.d_model
        heads = settings.n_heads
        groups = settings.kv_heads or 1
        if width is None:
            heads = heads or math.ceil(self.n_heads / groups) * groups
            width = max(1, round(self.d_model / (2 * heads))) * 2 * heads
        elif heads is None:
            ideal = width * self.n_heads / self.d_model
            fitting = [count for count in range(groups, width + 1, groups) if width % count == 0]
            # A head of even width comes first, since rotary positions need it.
            heads = min(fitting, key=lambda count: (width // count % 2, abs(count - ideal)))
        fitted = replace(self, d_model=width, n_heads=heads, d_ff=self.d_ff * width // self.d_model)
        if width // heads % 2:
            if settings.positions == "rotary":
                raise InputError(
                    "rotary-odd-head-width",
                    "Rotary positions need heads of even width, and {width} / {heads} is odd. "
                    "Change --d-model or --n-heads, or use --positions sinusoidal.",
                    width=width,
                    heads=heads,
                )
            if self.positions == "rotary":
                fitted = replace(fitted, positions="sinusoidal")
        return settings.override(fitted)

    def describe(self) -> Message:
        """Return the summary of the shape that training prints."""
        heads = str(self.n_heads)
        if self.kv_heads:
            groups = counted(self.kv_heads, "group")
            heads = Message("heads-in-groups", "{heads} in {groups}", heads=heads, groups=groups)
        feed_forward = Message("feed-forward-width", "feed-forward {d_ff}", d_ff=self.d_ff)
        if self.gated:
            feed_forward = Message("gated-width", "gated feed-forward {d_ff}", d_ff=self.d_ff)
        return Message(
            "architecture-summary",
            "width {width}, {depth} layers, heads {heads}, {feed_forward}, {norm}, "
            "positions {positions}, dropout {dropout:g}",
            width=self.d_model,
            depth="+".join(str(n) for n in (self.encoder_layers, self.decoder_layers) if n),
            heads=heads,
            feed_forward=feed_forward,
            norm=f"{self.norm}-norm (RMS)" if self.rms_norm else f"{self.norm}-norm",
            positions=self.positions,
            dropout=self.dropout,
        )

    def _split_stacks(self) -> "tuple[Architecture, Architecture]":
        """Return the encoder and the decoder, each as an architecture of its own."""
        alike = replace(self, decoder_heads=None, decoder_d_ff=None)
        heads = self.decoder_heads or self.n_heads
        d_ff = self.decoder_d_ff or self.d_ff
        decoder = replace(alike, encoder_layers=0, n_heads=heads, d_ff=d_ff)
        return replace(alike, decoder_layers=0), decoder
