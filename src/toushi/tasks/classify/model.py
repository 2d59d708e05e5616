"""The classifiers: an encoder reads the text, and the mean of its vectors scores each label."""

from torch import Tensor, nn
from torch.nn import functional as F

from toushi.models.architecture import Architecture
from toushi.nn import Encoder, padding_mask
from toushi.nn.embedding import build_positions
from toushi.nn.module import Dropout, Observable, linear
from toushi.tasks.classify.grams import PADDING


def masked_mean(vectors: Tensor, mask: Tensor) -> Tensor:
    """(batch, length, width) and (batch, 1, length) -> (batch, width), without the padding."""
    return (vectors * mask.mT).sum(1) / mask.sum(-1)


class GramClassifier(Observable):
    """For training from nothing. A word's vector is the sum of its grams' vectors."""

    observed = ("words", "pooled", "logits")

    def __init__(self, grams: int, labels: int, max_len: int, architecture: Architecture) -> None:
        super().__init__()
        width = architecture.d_model
        self.grams = nn.EmbeddingBag(grams, width, mode="sum", padding_idx=PADDING)
        nn.init.normal_(self.grams.weight[1:], std=0.05)
        self.positions = build_positions(width, max_len, architecture.variant)
        self.dropout = Dropout(architecture.dropout)
        self.encoder = architecture.encoder_stack()
        self.output = linear(width, labels)

    def encode(self, ids: Tensor) -> Tensor:
        """(batch, words, grams) -> (batch, width)."""
        mask = padding_mask(ids[..., 0], PADDING)
        if self.training:
            words = self.grams(ids.flatten(0, 1)).unflatten(0, ids.shape[:2])
        else:  # the same sum, in a form that ONNX has too
            words = F.embedding(ids, self.grams.weight).sum(2)
        x = self.dropout(self.observe("words", words))
        x = self.encoder(x if self.positions is None else self.positions(x), mask)
        return self.observe("pooled", masked_mean(x, mask))

    def forward(self, ids: Tensor) -> Tensor:
        """(batch, words, grams) -> logits, (batch, labels)."""
        return self.observe("logits", self.output(self.encode(ids)))


class PieceClassifier(Observable):
    """BERT. A head that came with it reads the first position, through its own `pooler`."""

    observed = ("pooled", "logits")

    def __init__(
        self, pieces: int, labels: int, max_len: int, architecture: Architecture, has_pooler: bool
    ) -> None:
        super().__init__()
        width = architecture.d_model
        layers = architecture.encoder_layers
        self.encoder = Encoder(pieces, n_layers=layers, max_len=max_len, **architecture.sizes())
        self.pooler = linear(width, width) if has_pooler else None
        self.output = linear(width, labels)

    def encode(self, ids: Tensor) -> Tensor:
        """(batch, pieces) -> (batch, width)."""
        x = self.encoder(ids)
        if self.pooler is None:
            return self.observe("pooled", masked_mean(x, padding_mask(ids, PADDING)))
        return self.observe("pooled", self.pooler(x[:, 0]).tanh())

    def forward(self, ids: Tensor) -> Tensor:
        """(batch, pieces) -> logits, (batch, labels)."""
        return self.observe("logits", self.output(self.encode(ids)))
