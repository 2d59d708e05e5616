"""What the tasks share that read pictures."""

import io
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from toushi.config.recipe import Recipe
from toushi.data.batching import Examples
from toushi.data.image_dataset import Entry, ImageExample, ImageExamples, augmented, decode
from toushi.data.readers.images import read_image, typical_size
from toushi.data.readers.tables import Role, Table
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


class VisionTask(Task[ImageExamples]):
    traits = Traits(upload="image/*")
    framing: Saved[ImageSpec]
    column_names: Saved[list[str] | None] = None  # of the first data read: the training data

    def inherit(self, read: Callable[[str], bytes]) -> None:
        self.restore(read)
        self.column_names = None

    def table(
        self,
        path: Path,
        roles: Sequence[Role],
        columns: str | None,
        encoding: str | None,
        group: str | None,
    ) -> Table:
        table = Table(path, roles, columns, self.column_names or (), group, encoding=encoding)
        if self.column_names is None:
            self.column_names = table.names
        return table

    def identities(self, data: ImageExamples) -> Iterable[tuple[int, str]]:
        return ((hash(picture.pixels.tobytes()), picture.question) for picture in data)

    def example(self, valid: ImageExamples) -> Example:
        picture = next(iter(valid.sample(1)))
        Image.fromarray(picture.pixels).save(file := io.BytesIO(), "png")
        return Example(picture.question, "example.png", file.getvalue())

    @property
    def inference_batch_size(self) -> int:
        return max(2**19 // self.framing.size**2, 1)

    def decoded(
        self, paths: Sequence[Path], entries: Sequence[Entry], group: str | None
    ) -> ImageExamples:
        """The first data that the task reads decides how pictures are scaled."""
        if group and not any(entry.group for entry in entries):
            raise InputError("--group names a column, so it needs a table with values in it.")
        name, self.column_names = ", ".join(map(str, paths)), self.column_names or []
        if hasattr(self, "framing"):
            return decode(name, entries, self.framing.size, self.framing.exact, self.unit)
        size = self.settings.image_size or typical_size([entry.path for entry in entries])
        pictures = decode(name, entries, size, noun=self.unit)
        stem: Any = self.settings.stem or "conv"
        colours = stacked(pictures.sample(2**22 // size**2 + 1)).flatten(0, 2) / 255
        mean, deviation = colours.mean(0).tolist(), colours.std(0).clamp(min=0.05).tolist()
        self.framing = ImageSpec(size, stem, ImageSpec.patch_for(size, stem), mean, deviation)
        return pictures

    def opened(self, names: Iterable[str]) -> Tensor:
        size, exact = self.framing.size, self.framing.exact
        images = [read_image(user_path(name.strip()), size, exact=exact) for name in names]
        return torch.from_numpy(np.stack(images))

    def overlay(self, name: str, stack: str, first: int) -> tuple[Overlay, list[str]]:
        """The picture to draw attention on, and "row,column" for each of its patches."""
        grid, patch, size = self.framing.grid, self.framing.patch, self.framing.size
        pixels = read_image(user_path(name.strip()), OVERLAY_SIDE)
        labels = [f"▦{row + 1},{column + 1}" for row, column in np.ndindex(grid, grid)]
        return Overlay(pixels, stack, first, grid, grid * patch / size), labels

    def sized(
        self,
        ladder: Sequence[Architecture],
        other_weights: Callable[[Architecture], float],
        train: Examples,
        budget: Budget,
    ) -> tuple[Architecture, Recipe]:
        def weights_of(model: Architecture) -> float:
            stem = self.framing.stem_products(model.d_model)
            return other_weights(model) + stem * len(train) / train.tokens

        shape, recipe = size_to_fit(ladder, weights_of, train, budget, self.settings, SCALING)
        return self.settings.override(replace(shape, dropout=round(shape.dropout / 3, 2))), recipe


def stacked(pictures: Iterable[ImageExample]) -> Tensor:
    return torch.from_numpy(np.stack([picture.pixels for picture in pictures]))


def batch_of(
    data: list[ImageExample], rows: np.ndarray, generator: np.random.Generator | None, flips: bool
) -> Tensor:
    pixels = stacked(data[row] for row in rows)
    return pixels if generator is None else augmented(pixels, generator, flips=flips)
