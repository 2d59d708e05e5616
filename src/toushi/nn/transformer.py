"""Stacks of layers, and the whole model.

source ids -> Encoder -> memory
                           |
target ids ------------> Decoder -> linear -> a score for every possible next token
"""

from collections.abc import Iterable
from typing import Any, Literal

from torch import Tensor, nn

from toushi.kernels.precision import to_autocast_dtype
from toushi.nn.cache import KeyValueCache
from toushi.nn.embedding import TokenEmbedding
from toushi.nn.layers import DecoderLayer, EncoderLayer
from toushi.nn.masks import causal_mask, padding_mask
from toushi.nn.module import Observable, linear
from toushi.nn.positions import RelativePositions
from toushi.nn.variant import ORIGINAL, Variant


class Stack(Observable):
    """Layers, one after another. It takes vectors, and does not care what they stand for."""

    observed = ("input", "output")

    def __init__(
        self, layers: Iterable[nn.Module], d_model: int, *, variant: Variant = ORIGINAL
    ) -> None:
        super().__init__()
        self.layers = nn.ModuleList(layers)
        relative = [part for part in self.modules() if isinstance(part, RelativePositions)]
        for part in relative:  # as in T5, all the layers share one table
            part.table = relative[0].table
        # Post-norm layers end with a norm. Pre-norm layers leave the sum as it is, so it gets one.
        self.norm = variant.build_norm(d_model) if variant.norm == "pre" else nn.Identity()

    def forward(self, x: Tensor, /, *context: Any, **named_context: Any) -> Tensor:
        """(batch, length, width) -> the same. Every layer gets the same masks, memory and cache."""
        x = self.observe("input", to_autocast_dtype(x))
        for layer in self.layers:
            x = layer(x, *context, **named_context)
        return self.observe("output", self.norm(x))


class Encoder(Stack):
    """Reads a whole sequence, and gives each token a vector that knows its context."""

    def __init__(
        self,
        vocab_size: int,
        d_model: int = 512,
        n_layers: int = 6,
        n_heads: int = 8,
        d_ff: int = 2048,
        max_len: int = 5000,
        dropout: float = 0.1,
        pad_id: int | None = 0,
        *,
        variant: Variant = ORIGINAL,
    ) -> None:
        layers = [
            EncoderLayer(d_model, n_heads, d_ff, dropout, variant=variant) for _ in range(n_layers)
        ]
        super().__init__(layers, d_model, variant=variant)
        self.embedding = TokenEmbedding(vocab_size, d_model, max_len, dropout, variant=variant)
        self.pad_id = pad_id

    def mask_for(self, ids: Tensor) -> Tensor | None:
        """Return the mask that hides the padding, or None if there is no padding id."""
        return None if self.pad_id is None else padding_mask(ids, self.pad_id)

    def forward(self, ids: Tensor, mask: Tensor | None = None) -> Tensor:
        """(batch, length) -> (batch, length, width). Without a mask, it hides the padding."""
        if mask is None:
            mask = self.mask_for(ids)
        return super().forward(self.embedding(ids), mask)


class Decoder(Stack):
    """Gives each token a vector from which to predict the next, knowing only what came before.

    With `cross_attention=False` it reads no source: that is a language model, such as GPT.
    """

    def __init__(
        self,
        vocab_size: int,
        d_model: int = 512,
        n_layers: int = 6,
        n_heads: int = 8,
        d_ff: int = 2048,
        max_len: int = 5000,
        dropout: float = 0.1,
        pad_id: int | None = 0,
        *,
        cross_attention: bool = True,
        variant: Variant = ORIGINAL,
    ) -> None:
        layers = [
            DecoderLayer(
                d_model, n_heads, d_ff, dropout, cross_attention=cross_attention, variant=variant
            )
            for _ in range(n_layers)
        ]
        super().__init__(layers, d_model, variant=variant)
        self.embedding = TokenEmbedding(vocab_size, d_model, max_len, dropout, variant=variant)
        self.pad_id = pad_id

    def forward(
        self,
        ids: Tensor,  # (batch, target); with a cache, only the new tokens
        memory: Tensor | None = None,  # (batch, source, width)
        mask: Tensor | None = None,  # left out, it hides the future and the padding
        memory_mask: Tensor | None = None,  # (batch, 1, source)
        cache: KeyValueCache | None = None,
    ) -> Tensor:
        """Return (batch, target, width)."""
        all_ids = ids if cache is None else cache.add_ids(ids)
        past = all_ids.size(1) - ids.size(1)
        nothing_to_hide = ids.size(1) == 1 and self.pad_id is None  # as at each step of generation
        if mask is None and not nothing_to_hide:
            mask = causal_mask(ids.size(1), past, ids.device)
            if self.pad_id is not None:
                mask = mask & padding_mask(all_ids, self.pad_id)
        return super().forward(self.embedding(ids, past), memory, mask, memory_mask, cache)


class Transformer(Observable):
    """The encoder-decoder model. The defaults are the paper's base model.

    `tie_embeddings="target"` uses one matrix both to embed target tokens and to score them.
    `"all"` embeds the source with it too, which needs one vocabulary for both sides.
    """

    observed = ("logits",)

    def __init__(
        self,
        src_vocab_size: int,
        tgt_vocab_size: int,
        d_model: int = 512,
        n_layers: int = 6,
        n_heads: int = 8,
        d_ff: int = 2048,
        max_len: int = 5000,
        dropout: float = 0.1,
        pad_id: int | None = 0,  # None: nothing is padding
        *,
        decoder_layers: int | None = None,  # left out, as many as the encoder's `n_layers`
        decoder_heads: int | None = None,  # left out, the same as `n_heads`
        decoder_d_ff: int | None = None,  # left out, the same as `d_ff`
        tie_embeddings: Literal["none", "target", "all"] = "none",
        variant: Variant = ORIGINAL,
    ) -> None:
        super().__init__()
        if tie_embeddings not in ("none", "target", "all"):
            raise ValueError(f"tie_embeddings is 'none', 'target' or 'all', not {tie_embeddings!r}")
        if tie_embeddings == "all" and src_vocab_size != tgt_vocab_size:
            raise ValueError("tie_embeddings='all' needs one vocabulary for source and target")
        self.encoder = Encoder(
            src_vocab_size,
            d_model=d_model,
            n_layers=n_layers,
            n_heads=n_heads,
            d_ff=d_ff,
            max_len=max_len,
            dropout=dropout,
            pad_id=pad_id,
            variant=variant,
        )
        self.decoder = Decoder(
            tgt_vocab_size,
            d_model=d_model,
            n_layers=n_layers if decoder_layers is None else decoder_layers,
            n_heads=decoder_heads or n_heads,
            d_ff=decoder_d_ff or d_ff,
            max_len=max_len,
            dropout=dropout,
            pad_id=pad_id,
            variant=variant,
        )
        self.output = linear(d_model, tgt_vocab_size, variant.bias)
        if tie_embeddings != "none":
            self.output.weight = self.decoder.embedding.tokens.weight
        if tie_embeddings == "all":
            self.encoder.embedding.tokens.weight = self.output.weight

    def forward(
        self,
        src: Tensor,  # (batch, source)
        tgt: Tensor,  # (batch, target): the answer shifted right, starting with a start token
        src_mask: Tensor | None = None,  # (batch, 1, source)
        tgt_mask: Tensor | None = None,  # (batch, target, target)
    ) -> Tensor:
        """Return logits, (batch, target, vocabulary). Row i scores the token after tgt[:, i]."""
        memory = self.encoder(src, src_mask)
        if src_mask is None:
            memory_mask = self.encoder.mask_for(src)
        else:  # the decoder may read each source token that some source token could read
            memory_mask = src_mask.any(1, keepdim=True)
        return self.observe("logits", self.output(self.decoder(tgt, memory, tgt_mask, memory_mask)))


class LanguageModel(Observable):
    """A decoder with no source to read, and an output layer. No id is padding."""

    observed = ("logits",)

    def __init__(
        self,
        vocab_size: int,
        d_model: int = 512,
        n_layers: int = 6,
        n_heads: int = 8,
        d_ff: int = 2048,
        max_len: int = 5000,
        dropout: float = 0.1,
        *,
        tie_embeddings: bool = False,
        variant: Variant = ORIGINAL,
    ) -> None:
        super().__init__()
        self.decoder = Decoder(
            vocab_size,
            d_model=d_model,
            n_layers=n_layers,
            n_heads=n_heads,
            d_ff=d_ff,
            max_len=max_len,
            dropout=dropout,
            pad_id=None,
            cross_attention=False,
            variant=variant,
        )
        self.output = linear(d_model, vocab_size, variant.bias)
        if tie_embeddings:
            self.output.weight = self.decoder.embedding.tokens.weight

    def forward(self, ids: Tensor, cache: KeyValueCache | None = None) -> Tensor:
        """(batch, length) -> logits for the token after each, (batch, length, vocabulary)."""
        return self.observe("logits", self.output(self.decoder(ids, cache=cache)))
