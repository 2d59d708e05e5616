"""A picture becomes a short sequence of vectors, and from there it is treated like a sentence."""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import Annotated, Literal, NamedTuple

import torch
from msgspec import Meta
from torch import Tensor, nn
from torch.nn import functional as F

from toushi.messages import Message
from toushi.models.architecture import Architecture
from toushi.nn import PositionalEncoding
from toushi.nn.module import Dropout, Observable
from toushi.validation import Positive, require

Side = Annotated[int, Meta(ge=1, le=4096)]

PATCHES_PER_SIDE = 8
_LARGEST_CONV_GRID = 5
_LARGEST_POOLED_SIDE = 20  # above this, a convolution at every pixel costs more than it gives


class ConvStage(NamedTuple):
    """One step of the convolutional stem. It halves the side, by pooling or by its stride."""

    in_channels: int
    out_channels: int
    side: int  # of its input
    pools: bool


@dataclass(frozen=True)
class ImageSpec:
    """How pixels become vectors."""

    size: Side  # the side of the square, in pixels
    stem: Literal["conv", "patch"]
    patch: Side  # the side of the pixels that one vector stands for
    mean: list[float]  # of red, green and blue, from 0 to 1
    deviation: list[Positive]
    exact: bool = False  # decode as another library does, with no shortcut

    def __post_init__(self) -> None:
        cause = Message("damage-colours", "there must be three colours")
        require(len(self.mean) == len(self.deviation) == 3, cause)

    @classmethod
    def choose_patch(cls, size: int, stem: str) -> int:
        if stem == "patch":
            return math.ceil(size / PATCHES_PER_SIDE)
        return 2 ** max(math.ceil(math.log2(size / _LARGEST_CONV_GRID)), 1)

    @property
    def grid(self) -> int:
        return math.ceil(self.size / self.patch)

    def stages(self, width: int) -> list[ConvStage]:
        count = self.patch.bit_length() - 1
        channels = [3, *(max(width >> halvings, min(16, width)) for halvings in range(count)[::-1])]
        sides = [math.ceil(self.size / 2**stage) for stage in range(count)]
        return [
            ConvStage(given, made, side, pools=side <= _LARGEST_POOLED_SIDE)
            for (given, made), side in zip(pairwise(channels), sides, strict=True)
        ]

    def count_stem_products(self, width: int) -> float:
        """Return the multiplications that one picture costs before it reaches the layers."""
        if self.stem == "patch":
            return 3 * self.size**2 * width
        return sum(
            9 * stage.in_channels * stage.out_channels * stage.side**2 / (1 if stage.pools else 4)
            for stage in self.stages(width)
        )


def conv_stem(spec: ImageSpec, width: int) -> nn.Sequential:
    """A plain ViT must learn that near pixels belong together. Convolutions are born knowing."""
    stem = nn.Sequential()
    for stage in spec.stages(width):
        # Without its bias, the norm would make a dark picture and a bright one look the same.
        stride = 1 if stage.pools else 2
        conv = nn.Conv2d(stage.in_channels, stage.out_channels, 3, stride=stride, padding=1)
        # The one that reads the pixels is an embedding. Muon may update the later ones.
        vars(conv)["is_hidden"] = len(stem) > 0
        stem.append(conv)
        if stage.pools:
            stem.append(nn.MaxPool2d(2, ceil_mode=True))
        # Unlike a batch norm, this keeps each picture's result independent of its batch mates.
        stem.extend([nn.GroupNorm(1, stage.out_channels), nn.ReLU()])
    return stem


class ImageEmbedding(Observable):
    """One vector for each square of the picture, in reading order, with its position added."""

    observed = ("patches", "output")
    mean: Tensor
    deviation: Tensor

    def __init__(
        self, spec: ImageSpec, architecture: Architecture, *, class_token: bool = False
    ) -> None:
        super().__init__()
        self.spec = spec
        width = architecture.d_model
        self.register_buffer("mean", 255 * torch.tensor(spec.mean), persistent=False)
        self.register_buffer("deviation", 255 * torch.tensor(spec.deviation), persistent=False)
        # Cutting into patches and giving each the same linear layer is one strided convolution.
        self.stem = (
            conv_stem(spec, width)
            if spec.stem == "conv"
            else nn.Conv2d(3, width, spec.patch, stride=spec.patch)
        )
        # It stands for no patch, and gathers from them all what the classifier needs.
        self.class_token = nn.Parameter(torch.zeros(1, 1, width)) if class_token else None
        # A rotation or a bias knows only the reading order, so pictures always get a table.
        learned = architecture.positions != "sinusoidal"
        length = spec.grid**2 + (1 if class_token else 0)
        unplaced = architecture.positions == "none"
        self.positions = None if unplaced else PositionalEncoding(width, length, learned=learned)
        self.dropout = Dropout(architecture.dropout)

    def forward(self, pixels: Tensor) -> Tensor:
        """(batch, size, size, 3), from 0 to 255 -> (batch, patches, width)."""
        x = ((pixels - self.mean) / self.deviation).permute(0, 3, 1, 2)
        spare = -self.spec.size % self.spec.patch
        if self.spec.stem == "patch" and spare:
            x = F.pad(x, (0, spare, 0, spare))
        x = self.observe("patches", self.stem(x).flatten(2).mT)
        if self.class_token is not None:
            x = torch.cat([self.class_token.expand(x.size(0), -1, -1), x], dim=1)
        if self.positions is not None:
            x = self.positions(x)
        return self.observe("output", self.dropout(x))
