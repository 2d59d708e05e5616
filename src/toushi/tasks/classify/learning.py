"""How a classifier learns from nothing: its size, its recipe, and the noise in its examples."""

import math
from dataclasses import replace

import numpy as np

from toushi.config.options import Settings
from toushi.config.recipe import Recipe
from toushi.data.batching import Examples
from toushi.models.architecture import Architecture
from toushi.tasks.classify.grams import PADDING, UNKNOWN
from toushi.tasks.sizing import ENCODERS, Budget, ScalingRule, size_to_fit

# A text teaches only one label, however long it is, so a second layer needs many more texts.
SMALLEST = Architecture(d_model=128, n_heads=4, d_ff=256, encoder_layers=1)
WEIGHTS_PER_TEXT = 5
GRAM_DROPOUT = 0.55
WORD_DROPOUT = 0.1


def plan_training(
    train: Examples, grams: int, budget: Budget, settings: Settings
) -> tuple[Architecture, Recipe]:
    def weights_of(model: Architecture) -> int:  # updating the grams' table takes time too
        return model.layer_weights() + model.d_model * grams // 10

    larger = [x for x in ENCODERS[1:] if x.layer_weights() <= WEIGHTS_PER_TEXT * len(train)]
    max_epochs = min(max(math.ceil(400_000 / len(train)), 25), 60)
    scaling = ScalingRule(weights_per_sqrt_token=1600, max_epochs=max_epochs)
    model, recipe = size_to_fit([SMALLEST, *larger], weights_of, train, budget, settings, scaling)
    # Long texts must not leave a step with only two or three labels to learn from.
    min_texts = min(16, len(train) // 16)
    tokens = max(recipe.batch_tokens or 0, min_texts * train.tokens // len(train))
    recipe = replace(recipe, lr=recipe.lr / 2, average=0.1, keep_best="loss", batch_tokens=tokens)
    return settings.override(replace(model, dropout=min(model.dropout, 0.1))), recipe


def drop_grams_and_words(ids: np.ndarray, generator: np.random.Generator) -> None:
    """Drop some of `ids`, (texts, words, grams), so that no answer depends on one of them."""
    is_word = ids[..., 0] != PADDING
    ids[generator.random(ids.shape, np.float32) < GRAM_DROPOUT] = PADDING
    ids[generator.random(is_word.shape) < WORD_DROPOUT] = PADDING
    ids[..., 0][is_word & (ids[..., 0] == PADDING)] = UNKNOWN
