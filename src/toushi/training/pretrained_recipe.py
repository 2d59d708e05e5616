"""Choose how to fine-tune a pretrained translator, from the budget and the free memory.

docs/pretrained.md states the rule in words.
"""

import math
import statistics
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import torch

from toushi.config.options import Settings
from toushi.config.recipe import Recipe
from toushi.data.batching import Examples
from toushi.errors import InputError
from toushi.messages import Message, say, warn
from toushi.models.architecture import Architecture
from toushi.tasks.base import Task
from toushi.tasks.sizing import Budget, choose_batch_tokens, choose_dropout
from toushi.training.distributed import World
from toushi.training.finetuning import LORA_RATE, MAX_ADAM_EPOCHS, InitialRun
from toushi.training.hardware import Hardware
from toushi.training.lora import MIN_LARGE_TABLE
from toushi.training.planning import batch_order, time_limit_in_seconds

RELATIVE_RATE = 0.002  # Adam moves each weight by about the rate, so it must suit their size
MAX_LORA_RATE = 0.003
LORA_RANK = 8
MAX_DROPOUT = 0.1
USUAL_BATCH_TOKENS = 512  # with fewer, the optimizer takes much of each step's time
BATCH_PARTS = (1, 2, 4, 8)
USABLE_MEMORY_SHARE = 0.9
EXAMPLES_READ_PER_SCORED = 60
MIN_SCORED_EXAMPLES = 40


@dataclass(frozen=True)
class ModelSize:
    """What a recipe depends on. The counts are of weights."""

    total: int
    output: int
    tables: dict[str, int]  # embeddings and the output layer, by name
    new_rows: dict[str, int]  # of each table that has gained tokens
    typical_weight: float  # the median of the root mean squares of the layers' matrices

    def count_trained(self, recipe: Recipe) -> int:
        if recipe.lora:
            return sum(self.tables[x] for x in self.new_rows if self.tables[x] < MIN_LARGE_TABLE)
        return self.total - sum(self.tables[name] for name in recipe.frozen_weights or ())


@dataclass(frozen=True)
class PretrainedPlanner:
    settings: Settings
    architecture: Architecture
    size: ModelSize
    train: Examples
    dtype: torch.dtype
    free_bytes: float

    def plan(self, budget: Budget) -> tuple[Architecture, Recipe]:
        """Return the first recipe that fits in memory."""
        recipes = list(self._list_recipes(budget))
        recipe = next((x for x in recipes if self.estimate_bytes(x) <= self.free_bytes), None)
        if recipe is None:
            raise self._no_memory_error(min(map(self.estimate_bytes, recipes)))
        epochs = self._count_epochs(recipe, budget)
        scored = round(epochs * len(self.train) / EXAMPLES_READ_PER_SCORED)
        recipe = replace(
            recipe, expected_epochs=epochs, valid_examples=max(scored, MIN_SCORED_EXAMPLES)
        )
        dropout = min(choose_dropout(epochs), MAX_DROPOUT)
        return self.settings.override(replace(self.architecture, dropout=dropout)), recipe

    def estimate_bytes(self, recipe: Recipe) -> float:
        """Return the memory that the run adds to the program's own, at its peak."""
        model = self.architecture
        total = self.size.total
        # A trained weight has a gradient and two running averages. Loading and saving copy all.
        weights = 4 * total + max(12 * self.size.count_trained(recipe), 4 * total)
        narrow_copies = 2 * total if self.dtype != torch.float32 else 0
        longest = int(self.train.lengths.max())
        tokens = max((recipe.batch_size or 0) * longest or recipe.batch_tokens or 0, longest)
        per_token = (model.encoder_layers + model.decoder_layers) * (8 * model.d_model + model.d_ff)
        activations = 2 * self.dtype.itemsize * min(tokens, self.train.tokens) * per_token
        return weights + narrow_copies + activations

    def announce(self, recipe: Recipe, processes: int) -> None:
        """Say what is trained, and warn if the budget ends before the data does."""
        say(
            "plan-finetuning",
            "Fine-tuning {part}, in about {needed:.1f} GB of the {free:.1f} GB that can be used.",
            part=_describe_trained_part(recipe),
            needed=self.estimate_bytes(recipe) / 1e9,
            free=self.free_bytes / 1e9,
        )
        steps = math.ceil(batch_order(recipe, self.train).per_epoch / recipe.accumulate / processes)
        if self.settings.steps:
            share, enough = self.settings.steps / steps, f"--steps {steps}"
        elif self.settings.epochs:
            return
        else:
            share = recipe.expected_epochs
            enough = f"--minutes {math.ceil(time_limit_in_seconds(self.settings) / 60 / share)}"
        if share < 1:
            warn(
                "less-than-one-epoch",
                "This budget reads about {share:.0%} of the training data. To read it all once, "
                "give {enough}, or start from a smaller model.",
                share=share,
                enough=enough,
            )

    def _list_recipes(self, budget: Budget) -> Iterator[Recipe]:
        """Yield the recipes, the best first. The user's settings win in each."""
        whole = Recipe(
            expected_epochs=0,
            most_epochs=MAX_ADAM_EPOCHS,
            batch_tokens=USUAL_BATCH_TOKENS,
            optimizer="adamw",
            lr=float(f"{RELATIVE_RATE * self.size.typical_weight:.2g}"),
            weight_decay=0.0,
            # Smoothing would spend the first steps on making a confident model less so.
            label_smoothing=0.0,
        )
        layers = replace(whole, frozen_weights=tuple(self.size.tables), new_rows=self.size.new_rows)
        lora = replace(whole, lora=LORA_RANK, lr=min(LORA_RATE * whole.lr, MAX_LORA_RATE))
        epochs = self._count_epochs(whole, budget)
        if self.settings.lora:
            choices = [lora]
        elif budget.flops and epochs < MAX_ADAM_EPOCHS:  # time is short, and this saves some
            choices = [layers, lora]
        else:
            choices = [whole, layers, lora]

        train = self.train
        tokens = choose_batch_tokens(
            max(epochs * train.tokens, USUAL_BATCH_TOKENS**2), train.tokens
        )
        tokens = max(tokens, 4 * train.tokens // len(train))
        for choice in choices:
            for parts in BATCH_PARTS:
                recipe = replace(choice, batch_tokens=tokens // parts, accumulate=parts)
                yield self.settings.override(recipe)

    def _count_epochs(self, recipe: Recipe, budget: Budget) -> float:
        size = self.size
        layers = self.architecture.layer_weights(cross_attention=True)
        # A frozen weight needs no gradient, which is a third of the arithmetic.
        trains_output = size.count_trained(recipe) if recipe.lora else not recipe.frozen_weights
        cost = (4 if recipe.lora else 6) * layers + (6 if trains_output else 4) * size.output
        rows = (recipe.batch_size or 0) * self.train.tokens / len(self.train)
        step = (rows or recipe.batch_tokens or 0) * recipe.accumulate
        epochs = budget.count_epochs(self.train.tokens, cost, step)
        return min(epochs, recipe.most_epochs) if budget.flops else epochs

    def _no_memory_error(self, needed: float) -> InputError:
        return InputError(
            "no-memory-to-fine-tune",
            "Fine-tuning this model ({weights:,} weights) needs about {needed:,.1f} GB of memory, "
            "even with LoRA, and {free:,.1f} GB can be used. Free {missing:,.1f} GB more, lower "
            "--max-length or any batch that you gave, or start from a model of about "
            "{fitting:,.0f} million weights or fewer.",
            weights=self.size.total,
            needed=needed / 1e9,
            free=self.free_bytes / 1e9,
            missing=math.ceil((needed - self.free_bytes) / USABLE_MEMORY_SHARE / 1e8) / 10,
            fitting=self.size.total * self.free_bytes / needed / 1e6,
        )


def build_planner(
    task: Task[Any], initial: InitialRun, train: Examples, hardware: Hardware, world: World
) -> PretrainedPlanner:
    architecture = initial.config.architecture
    free = world.broadcast(hardware.free_bytes)
    if hardware.device.type != "cuda":
        # The starting weights are in memory now, and will make way. Processes share the rest.
        free = free // world.world_size + sum(x.nbytes for x in initial.weights.values())
    return PretrainedPlanner(
        task.settings,
        architecture,
        _measure_model(task, initial),
        train,
        hardware.for_width(architecture.d_model, task.settings).dtype,
        USABLE_MEMORY_SHARE * free,
    )


def _measure_model(task: Task[Any], initial: InitialRun) -> ModelSize:
    with torch.device("meta"):  # only shapes, in no memory
        model = task.build_model(initial.config.architecture)
    weights = dict(model.named_parameters())
    tables = {
        name: x
        for name, x in weights.items()
        if x.dim() == 2 and ".layers." not in name and name in initial.weights
    }
    gained = {name: len(table) - len(initial.weights[name]) for name, table in tables.items()}
    matrices = [x for name, x in initial.weights.items() if x.dim() == 2 and ".layers." in name]
    return ModelSize(
        total=sum(x.numel() for x in weights.values()),
        output=model.get_parameter("output.weight").numel(),
        tables={name: table.numel() for name, table in tables.items()},
        new_rows={name: rows for name, rows in gained.items() if rows > 0},
        typical_weight=statistics.median(x.norm().item() / x.numel() ** 0.5 for x in matrices),
    )


def _describe_trained_part(recipe: Recipe) -> Message:
    if recipe.lora:
        return Message("trains-lora", "with LoRA of rank {rank}", rank=recipe.lora)
    if recipe.frozen_weights:
        return Message("trains-layers", "with frozen embeddings")
    return Message("trains-all", "all weights")
