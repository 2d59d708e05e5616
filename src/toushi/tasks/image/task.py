"""Image classification: an encoder reads a picture's patches, and names its class."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from toushi.config.options import Settings
from toushi.config.recipe import Recipe
from toushi.console import shorten
from toushi.data.batching import Batch, Examples, name_part
from toushi.data.image_dataset import PATH, ImageExamples, list_class_folders, list_table_entries
from toushi.data.readers.roles import LABEL
from toushi.data.readers.tables import Table
from toushi.data.sampling import chunks
from toushi.errors import InputError
from toushi.messages import Message, counted, say, warn
from toushi.models.architecture import Architecture
from toushi.models.outputs import (
    LikelyClass,
    Loss,
    Metrics,
    Prediction,
    Scores,
    device_of,
    label_loss,
    require_head,
)
from toushi.tasks.explanation import Explanation, make_steps
from toushi.tasks.image import FLAGS
from toushi.tasks.image.model import VisionTransformer as Model
from toushi.tasks.interchange import Graph, Pretrained, PretrainedVision, example_program
from toushi.tasks.saved import Saved
from toushi.tasks.sizing import Budget
from toushi.tasks.traits import Traits
from toushi.tasks.vision_base import Pictures, VisionTask, make_pixel_batch, stack_pixels
from toushi.validation import convert, require

LADDER = [
    Architecture(d_model=64, n_heads=2, d_ff=128, encoder_layers=2, positions="learned"),
    Architecture(d_model=96, n_heads=3, d_ff=192, encoder_layers=2, positions="learned"),
    Architecture(d_model=128, n_heads=4, d_ff=256, encoder_layers=2, positions="learned"),
    Architecture(d_model=192, n_heads=4, d_ff=384, encoder_layers=3, positions="learned"),
    Architecture(d_model=256, n_heads=4, d_ff=768, encoder_layers=4, positions="learned"),
    Architecture(d_model=384, n_heads=6, d_ff=1536, encoder_layers=8, positions="learned"),
]
MAX_CLASSES = 10_000
MAX_CLASSES_IN_A_MATRIX = 200
TOP_CLASSES = 5
PICTURES_FOR_THE_BASELINE = 20_000
THUMBNAIL_SIDE = 16


class ImageClassification(VisionTask):
    name = "image"
    unit = "image"
    flags = FLAGS
    thread_safe = True
    traits = Traits(
        upload="image/*",
        keeps_baseline_notes=True,  # the mean thumbnail of each class
    )

    classes: Saved[list[str]]
    flips: Saved[bool]

    def read(
        self,
        paths: Sequence[Path],
        columns: str | None,
        *,
        training: bool = True,
        encoding: str | None = None,
        group: str | None = None,
    ) -> Pictures:
        entries = []
        tables: list[Table] = []
        for path in paths:
            if path.is_dir():
                entries += list_class_folders(path)
            else:
                familiar = self.familiar_names(tables, training=training)
                table = Table(path, [PATH, LABEL], columns, familiar, group, encoding=encoding)
                tables.append(table)
                entries += list_table_entries(table)
        return self.decode_pictures(paths, entries, tables, group)

    def fit(self, train: Pictures, budget: Budget) -> None:
        self.framing = train.framing
        self.column_names = train.column_names
        self.classes = sorted({picture.text for picture in train})
        names = shorten(", ".join(self.classes))
        if not 2 <= len(self.classes) <= MAX_CLASSES:
            raise InputError(
                "image-class-count",
                "{path}: a classifier needs 2 to {limit:,} classes, and this has {count:,} "
                "({names}). Give each class a folder of its own, or check --columns.",
                path=train.name,
                limit=MAX_CLASSES,
                count=len(self.classes),
                names=names,
            )
        self.flips = self.settings.flips and self._survives_a_mirror(train.sample(4000))
        say("image-classes", "{count:,} classes: {names}", count=len(self.classes), names=names)
        flips_on = Message("flips-on", "Flips are on.")
        say(
            "image-framing",
            "Pictures are scaled to {size} x {size} pixels, and the {stem} stem makes {grid} x "
            "{grid} vectors of each. {flips}",
            size=self.framing.size,
            stem=self.framing.stem,
            grid=self.framing.grid,
            flips=flips_on if self.flips else Message("flips-off", "Flips are off."),
        )

    def refit(self, train: Pictures) -> bool:
        self.column_names = train.column_names
        if {picture.text for picture in train} == set(self.classes):
            self.flips = self.flips and self.settings.flips
            return False
        self.fit(train, Budget())
        return True

    def adopt(self, pretrained: Pretrained) -> bool:
        if not isinstance(pretrained, PretrainedVision):
            return False
        self.framing, self.classes = pretrained
        self.flips = True
        self.column_names = []
        return True

    def examples(self, data: ImageExamples, *, training: bool) -> Examples:
        numbers = self._class_numbers(data)
        pictures = [picture for picture, n in zip(data, numbers, strict=True) if n >= 0]
        targets = numbers[numbers >= 0]
        images = counted(data.count, "image")
        say("image-data-size", "{part}: {images}.", part=name_part(training), images=images)
        if not pictures:
            raise InputError(
                "no-known-image-class",
                "{path} has none of the training data's classes. Rename them.",
                path=data.name,
            )

        def batch(rows: np.ndarray, generator: np.random.Generator | None) -> Batch:
            return make_pixel_batch(pictures, rows, generator, self.flips), targets[rows]

        return Examples(np.full(len(pictures), self.framing.grid**2 + 1, np.int32), batch)

    def plan(self, train: Examples, budget: Budget) -> tuple[Architecture, Recipe]:
        return self.plan_size(LADDER, Architecture.layer_weights, train, budget)

    def build_model(self, architecture: Architecture) -> Model:
        return Model(self.framing, len(self.classes), architecture)

    def loss(self, model: Model, batch: Batch, smoothing: float) -> Loss:
        pixels, targets = batch
        return label_loss(model(pixels), targets, smoothing)

    def features(self, model: Model, batch: Batch) -> tuple[Tensor, Tensor]:
        return model.encode(batch[0]), batch[1]

    def graph(self, model: Model) -> Graph:
        require_head(self.classes, self.name)
        shape = self.framing.size, self.framing.size, 3

        def inputs(rows: int, length: int) -> dict[str, Tensor]:
            return {"pixels": torch.randint(256, (rows, *shape), dtype=torch.uint8)}

        return Graph(model, inputs, "logits", example_program(__package__))

    def predict(self, model: Model, inputs: Sequence[str], options: Settings) -> list[Prediction]:
        require_head(self.classes, self.name)
        names = [name for name in inputs if name.strip()]
        batches = map(self.read_pixels, chunks(names, self.inference_batch_size))
        found = (
            self._make_prediction(row) for rows in _probabilities(model, batches) for row in rows
        )
        return [next(found) if name.strip() else Prediction("", "", top=[]) for name in inputs]

    def explain(self, model: Model, text: str, options: Settings) -> Explanation:
        pixels = self.read_pixels([text]).to(device_of(model))
        logits = model(pixels)
        overlay, patches = self.make_overlay(text, "encoder", first=1)
        name_of = self.classes.__getitem__
        labels = {"encoder": ["<class>", *patches]}
        steps = make_steps(logits, [int(logits.argmax())], name_of) if self.classes else []
        name = steps[0].chosen if steps else ""
        return Explanation((pixels,), name, labels, steps, overlay=overlay, name_of=name_of)

    def evaluate(self, model: Model, data: ImageExamples, options: Settings) -> Scores:
        require_head(self.classes, self.name)
        chosen = self._choose_classes(model, data).tolist()
        counts = {name: [0] * len(self.classes) for name in sorted({p.text for p in data})}
        for picture, number in zip(data, chosen, strict=True):
            counts[picture.text][number] += 1
        matrix = {name: dict(zip(self.classes, row, strict=True)) for name, row in counts.items()}
        if strangers := sorted(matrix.keys() - set(self.classes)):
            warn(
                "unknown-image-classes",
                "Not among the run's classes, so always wrong: {names}.",
                names=shorten(", ".join(strangers)),
            )
        by_class = {
            name: {"accuracy": row.get(name, 0) / sum(row.values()), "count": sum(row.values())}
            for name, row in matrix.items()
        }
        right = sum(row.get(name, 0) for name, row in matrix.items())
        shown = {"confusion": matrix} if len(self.classes) <= MAX_CLASSES_IN_A_MATRIX else {}
        return Scores(data.count, {"accuracy": right / data.count}, {"by_class": by_class} | shown)

    def validation_score(self, model: Model, valid: ImageExamples) -> float:
        chosen = self._choose_classes(model, valid)
        return (chosen == self._class_numbers(valid)).float().mean().item()

    def baseline_notes(self, train: ImageExamples) -> list[list[int]]:
        some = train.sample(PICTURES_FOR_THE_BASELINE)
        return (
            self._class_means(_make_thumbnails(some), self._class_numbers(some))
            .round()
            .int()
            .tolist()
        )

    def baselines(self, notes: Any, data: ImageExamples, options: Settings) -> dict[str, Metrics]:
        if notes is None:
            return {}
        rows = convert(notes, list[list[float]])
        fits = [*map(len, rows)] == [3 * THUMBNAIL_SIDE**2] * len(self.classes)
        require(fits, Message("damage-thumbnails", "it does not have a thumbnail for each class"))
        means = torch.tensor(rows)
        accuracy = _nearest_mean_accuracy(_make_thumbnails(data), self._class_numbers(data), means)
        return {"nearest_class_mean": {"accuracy": accuracy}}

    def preview(self, model: Model, valid: ImageExamples) -> list[str]:
        some = valid.sample(4)
        chosen = model(stack_pixels(some).to(device_of(model))).argmax(1).tolist()
        pairs = (f"{p.text} -> {self.classes[n]}" for p, n in zip(some, chosen, strict=True))
        return [shorten(", ".join(pairs), 100)]

    def _choose_classes(self, model: Model, data: ImageExamples) -> Tensor:
        batches = map(stack_pixels, chunks(data, self.inference_batch_size))
        return torch.cat([rows.argmax(1) for rows in _probabilities(model, batches)])

    def _make_prediction(self, probabilities: Tensor) -> Prediction:
        best, numbers = probabilities.topk(min(TOP_CLASSES, len(probabilities)))
        ranked = zip(numbers.tolist(), best.tolist(), strict=True)
        top = [LikelyClass(output=self.classes[number], probability=p) for number, p in ranked]
        name = self.classes[numbers[0]]
        return Prediction(name, " ".join(name.splitlines()), top=top)

    def _class_numbers(self, data: ImageExamples) -> Tensor:
        """Classes match by name. One that training never saw is -1."""
        numbers = {name: number for number, name in enumerate(self.classes)}
        return torch.tensor([numbers.get(picture.text, -1) for picture in data])

    def _class_means(self, thumbnails: Tensor, numbers: Tensor) -> Tensor:
        rows = thumbnails.flatten(1)
        sums = rows.new_zeros(len(self.classes), rows.size(1)).index_add_(0, numbers, rows)
        return sums / numbers.bincount(minlength=len(self.classes)).clamp(min=1)[:, None]

    def _survives_a_mirror(self, some: ImageExamples) -> bool:
        """A mirrored cat is a cat, but a mirrored arrow or digit looks less like its own class."""
        thumbnails = _make_thumbnails(some)
        numbers = self._class_numbers(some)
        if len(numbers) < 20:
            return True
        means = self._class_means(thumbnails[::2], numbers[::2])
        plain = _nearest_mean_accuracy(thumbnails[1::2], numbers[1::2], means)
        return _nearest_mean_accuracy(thumbnails[1::2].flip(3), numbers[1::2], means) > 0.9 * plain


def _probabilities(model: Model, batches: Iterable[Tensor]) -> Iterable[Tensor]:
    return (model(pixels.to(device_of(model))).softmax(-1).cpu() for pixels in batches)


def _make_thumbnails(data: ImageExamples) -> Tensor:
    batches = (stack_pixels(some).permute(0, 3, 1, 2).float() for some in chunks(data, 64))
    return torch.cat([F.adaptive_avg_pool2d(x, THUMBNAIL_SIDE) for x in batches])


def _nearest_mean_accuracy(thumbnails: Tensor, numbers: Tensor, means: Tensor) -> float:
    return (torch.cdist(thumbnails.flatten(1), means).argmin(1) == numbers).double().mean().item()
