"""What the tasks share that read pictures."""

import io
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from toushi.config.recipe import Recipe
from toushi.data.batching import Examples
from toushi.data.image_dataset import Entry, ImageExample, ImageExamples, augment, decode_entries
from toushi.data.readers.images import choose_image_size, read_image
from toushi.data.readers.tables import Table
from toushi.data.sampling import Stream
from toushi.errors import InputError
from toushi.models.architecture import Architecture
from toushi.models.image_embedding import ImageSpec
from toushi.paths import user_path
from toushi.tasks.base import Task
from toushi.tasks.exhibits import Example
from toushi.tasks.explanation import Overlay
from toushi.tasks.saved import Saved
from toushi.tasks.sizing import Budget, ScalingRule, size_to_fit
from toushi.tasks.traits import Traits

# A patch says less than a word, and shifting makes a picture new each time it is seen.
SCALING = ScalingRule(weights_per_sqrt_token=450, max_epochs=150)
OVERLAY_SIDE = 384


@dataclass(frozen=True, kw_only=True)
class Pictures(Stream[ImageExample]):
    """Decoded pictures, with what reading them has shown. Both parts of a split keep that."""

    framing: ImageSpec
    column_names: list[str]  # of the first table, if it has a header


class VisionTask(Task[Pictures]):
    traits = Traits(upload="image/*")
    framing: Saved[ImageSpec]
    column_names: Saved[list[str] | None] = None  # of the training data

    def familiar_names(self, earlier: Sequence[Table], *, training: bool) -> list[str]:
        """Return the names to look for in a table's header: those of the first training table."""
        if training:
            return earlier[0].names if earlier else []
        return self.column_names or []

    def identities(self, data: ImageExamples) -> Iterable[tuple[int, str]]:
        return ((hash(picture.pixels.tobytes()), picture.question) for picture in data)

    def example(self, valid: ImageExamples) -> Example:
        picture = next(iter(valid.sample(1)))
        file = io.BytesIO()
        Image.fromarray(picture.pixels).save(file, "png")
        return Example(picture.question, "example.png", file.getvalue())

    @property
    def inference_batch_size(self) -> int:
        return max(2**19 // self.framing.size**2, 1)

    def decode_pictures(
        self,
        paths: Sequence[Path],
        entries: Sequence[Entry],
        tables: Sequence[Table],
        group: str | None,
    ) -> Pictures:
        """Scale the pictures as the task has learned to, or else as suits them."""
        if group and not any(entry.group for entry in entries):
            raise InputError(
                "group-needs-table",
                "--group names a column, so it needs a table with values in it.",
            )
        name = ", ".join(map(str, paths))
        if hasattr(self, "framing"):
            framing = self.framing
            data = decode_entries(name, entries, framing.size, framing.exact, self.unit)
        else:
            size = self.settings.image_size or choose_image_size([entry.path for entry in entries])
            data = decode_entries(name, entries, size, noun=self.unit)
            framing = _measure_framing(data, size, self.settings.stem or "conv")
        column_names = tables[0].names if tables else []
        return Pictures(**vars(data), framing=framing, column_names=column_names)

    def read_pixels(self, names: Iterable[str]) -> Tensor:
        images = [
            read_image(user_path(name.strip()), self.framing.size, exact=self.framing.exact)
            for name in names
        ]
        return torch.from_numpy(np.stack(images))

    def make_overlay(self, name: str, stack: str, first: int) -> tuple[Overlay, list[str]]:
        """Return the picture to draw attention on, and "row,column" for each of its patches."""
        grid = self.framing.grid
        pixels = read_image(user_path(name.strip()), OVERLAY_SIDE)
        labels = [f"▦{row + 1},{column + 1}" for row, column in np.ndindex(grid, grid)]
        coverage = grid * self.framing.patch / self.framing.size
        return Overlay(pixels, stack, first, grid, coverage), labels

    def plan_size(
        self,
        ladder: Sequence[Architecture],
        other_weights: Callable[[Architecture], float],
        train: Examples,
        budget: Budget,
    ) -> tuple[Architecture, Recipe]:
        def weights_of(model: Architecture) -> float:
            stem = self.framing.count_stem_products(model.d_model)
            return other_weights(model) + stem * len(train) / train.tokens

        shape, recipe = size_to_fit(ladder, weights_of, train, budget, self.settings, SCALING)
        return self.settings.override(replace(shape, dropout=round(shape.dropout / 3, 2))), recipe


def _measure_framing(data: ImageExamples, size: int, stem: Any) -> ImageSpec:
    colours = stack_pixels(data.sample(2**22 // size**2 + 1)).flatten(0, 2) / 255
    mean = colours.mean(0).tolist()
    deviation = colours.std(0).clamp(min=0.05).tolist()
    return ImageSpec(size, stem, ImageSpec.choose_patch(size, stem), mean, deviation)


def stack_pixels(pictures: Iterable[ImageExample]) -> Tensor:
    return torch.from_numpy(np.stack([picture.pixels for picture in pictures]))


def make_pixel_batch(
    data: list[ImageExample], rows: np.ndarray, generator: np.random.Generator | None, flips: bool
) -> Tensor:
    pixels = stack_pixels(data[row] for row in rows)
    return pixels if generator is None else augment(pixels, generator, flips=flips)
