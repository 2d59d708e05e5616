"""The tagging models: vectors for the words, an encoder stack, and a score for each tag."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from toushi.models.architecture import Architecture
from toushi.nn import Encoder, padding_mask
from toushi.nn.embedding import build_positions
from toushi.nn.module import Dropout, Observable, linear
from toushi.tasks.tag.word_features import PADDING


class Tagger(Observable):
    observed = ("words", "logits")

    def __init__(self, features: int, tags: int, max_len: int, architecture: Architecture) -> None:
        super().__init__()
        self.width = width = architecture.d_model
        self.clues = nn.Embedding(features, width)  # saved runs know the table by this name
        nn.init.normal_(self.clues.weight, std=0.1)
        # Most tags hang on the next and the last word. Attention can learn to look there, but a
        # few thousand sentences are better spent on other things.
        self.neighbours = linear(2 * width, width, bias=False)
        self.positions = build_positions(width, max_len, architecture.variant)
        self.dropout = Dropout(architecture.dropout)
        self.encoder = architecture.encoder_stack()
        self.output = linear(width, tags)

    def encode(self, features: Tensor) -> Tensor:
        """(batch, words, features) -> (batch, words, width)."""
        mask = padding_mask(features[..., 0], PADDING)  # (batch, 1, words)
        x = self.dropout(self.observe("words", self.clues(features).sum(2) * mask.mT))
        beside = F.pad(x, (0, 0, 1, 1))
        x = x + self.neighbours(torch.cat([beside[:, :-2], beside[:, 2:]], dim=-1)) / 2
        return self.encoder(x if self.positions is None else self.positions(x), mask)

    def forward(self, features: Tensor) -> Tensor:
        """(batch, words, features) -> logits, (batch, words, tags)."""
        return self.observe("logits", self.output(self.encode(features)))


class PieceTagger(Observable):
    """BERT: an encoder over word pieces. Until it has tags, it gives its vectors as they are."""

    observed = ("logits",)

    def __init__(self, pieces: int, tags: int, max_len: int, architecture: Architecture) -> None:
        super().__init__()
        self.width = architecture.d_model
        layers = architecture.encoder_layers
        self.encoder = Encoder(pieces, n_layers=layers, max_len=max_len, **architecture.sizes())
        self.output = linear(architecture.d_model, tags) if tags else nn.Identity()

    def encode(self, ids: Tensor) -> Tensor:
        """(batch, pieces) -> (batch, pieces, width)."""
        return self.encoder(ids)

    def forward(self, ids: Tensor) -> Tensor:
        """(batch, pieces) -> logits, (batch, pieces, tags)."""
        return self.observe("logits", self.output(self.encode(ids)))


Model = Tagger | PieceTagger
