"""From token ids to the vectors that a stack of layers works on."""

import math

from torch import Tensor, nn

from toushi.nn.module import Dropout, Observable
from toushi.nn.positions import PositionalEncoding
from toushi.nn.variant import ORIGINAL, Variant


def build_positions(d_model: int, max_len: int, variant: Variant) -> PositionalEncoding | None:
    """Return the table to add to the embeddings. The other kinds act in attention instead."""
    if variant.positions in ("sinusoidal", "learned"):
        return PositionalEncoding(d_model, max_len, learned=variant.positions == "learned")
    return None


class TokenEmbedding(Observable):
    """Looks up one learned vector per id, and adds its position."""

    observed = ("tokens", "output")

    def __init__(
        self,
        vocab_size: int,
        d_model: int,
        max_len: int = 5000,
        dropout: float = 0.1,
        *,
        variant: Variant = ORIGINAL,
    ) -> None:
        super().__init__()
        self.tokens = nn.Embedding(vocab_size, d_model)
        nn.init.xavier_uniform_(self.tokens.weight)
        # The weights start small. Unscaled, the sinusoids would drown out which word this is.
        self.scale = math.sqrt(d_model) if variant.scale_embeddings else 1.0
        self.positions = build_positions(d_model, max_len, variant)
        self.norm = variant.build_norm(d_model) if variant.embedding_norm else nn.Identity()
        self.dropout = Dropout(dropout)

    def forward(self, ids: Tensor, start: int = 0) -> Tensor:
        """(batch, length) -> (batch, length, width)."""
        x = self.observe("tokens", self.tokens(ids) * self.scale)
        if self.positions is not None:
            x = self.positions(x, start)
        return self.observe("output", self.dropout(self.norm(x)))
