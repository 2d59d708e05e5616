"""The image classifier."""

from torch import Tensor, nn

from toushi.models.architecture import Architecture
from toushi.models.image_embedding import ImageEmbedding, ImageSpec
from toushi.nn.module import Observable, linear


class VisionTransformer(Observable):
    """Dosovitskiy et al. (2021): patches, an encoder stack, and a score for each class."""

    observed = ("logits",)

    def __init__(self, spec: ImageSpec, classes: int, architecture: Architecture) -> None:
        super().__init__()
        self.embedding = ImageEmbedding(spec, architecture, class_token=True)
        self.encoder = architecture.encoder_stack()
        self.output = linear(architecture.d_model, classes) if classes else nn.Identity()

    def encode(self, pixels: Tensor) -> Tensor:
        """(batch, size, size, 3) -> the class token's vector, (batch, width)."""
        return self.encoder(self.embedding(pixels))[:, 0]

    def forward(self, pixels: Tensor) -> Tensor:
        """(batch, size, size, 3) -> logits, (batch, classes)."""
        return self.observe("logits", self.output(self.encode(pixels)))
