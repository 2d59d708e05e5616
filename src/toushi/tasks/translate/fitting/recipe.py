"""Choose a translator's size and its recipe. docs/training.md has the rule."""

import math
from collections.abc import Sequence
from dataclasses import replace

from toushi.config.options import Settings
from toushi.config.recipe import Recipe
from toushi.data.batching import Examples
from toushi.data.sampling import sample
from toushi.data.tokenizers.bpe import Tokenizer
from toushi.models.architecture import Architecture
from toushi.tasks.sizing import TEXT, Budget, ScalingRule, size_to_fit

# Deep encoders and shallow decoders: the decoder runs once for every token that it writes.
LADDER = [
    Architecture(d_model=64, n_heads=2, d_ff=192, encoder_layers=2, decoder_layers=2),
    Architecture(d_model=96, n_heads=3, d_ff=288, encoder_layers=2, decoder_layers=2),
    Architecture(d_model=128, n_heads=4, d_ff=384, encoder_layers=3, decoder_layers=2),
    Architecture(d_model=192, n_heads=4, d_ff=576, encoder_layers=3, decoder_layers=2),
    Architecture(d_model=256, n_heads=4, d_ff=768, encoder_layers=4, decoder_layers=2),
    Architecture(d_model=384, n_heads=6, d_ff=1152, encoder_layers=6, decoder_layers=3),
    Architecture(d_model=512, n_heads=8, d_ff=2048, encoder_layers=6, decoder_layers=6),
]
# The lexicon holds the rare words, so a smaller model does, and swapped words keep its data new.
PRETRANSLATED = ScalingRule(weights_per_sqrt_token=500, max_epochs=200)
EPOCHS_WORTH_RUNNING_TWICE = 40
CONSISTENCY = 2.0
COPIED_SHARE = 0.35  # of the source's tokens


def plan_training(
    train: Examples, budget: Budget, settings: Settings, outputs: int, pretranslates: bool = False
) -> tuple[Architecture, Recipe]:
    def size_for(runs_per_batch: int) -> tuple[Architecture, Recipe]:
        def weights_of(model: Architecture) -> int:
            return model.layer_weights(cross_attention=True) + model.d_model * outputs

        share = replace(budget, flops=budget.flops and budget.flops / runs_per_batch)
        return size_to_fit(
            LADDER, weights_of, train, share, settings, PRETRANSLATED if pretranslates else TEXT
        )

    architecture, recipe = size_for(2 if settings.consistency else 1)
    # What follows was measured with Muon, from nothing. Such decay would erase what --init knows.
    if settings.init or settings.optimizer not in (None, "muon") or architecture.norm == "post":
        return architecture, recipe
    has_spare_time = budget.flops and recipe.expected_epochs > EPOCHS_WORTH_RUNNING_TWICE
    may_run_twice = not pretranslates and settings.consistency is None and architecture.dropout
    if has_spare_time and may_run_twice:
        architecture, recipe = size_for(2)
        recipe = replace(recipe, consistency=CONSISTENCY)
    # Learning to copy takes many steps.
    if pretranslates and recipe.batch_tokens and not budget.steps:
        recipe = replace(recipe, batch_tokens=max(recipe.batch_tokens * 2 // 3 // 128, 1) * 128)
    recipe = replace(recipe, lr=1.4 * recipe.lr, momentum=0.9, embedding_rate=2.0)
    decay = _choose_weight_decay(recipe, train, settings)
    if pretranslates:  # with more decay, the model learns to copy only when the rate has fallen
        decay = max(round(decay / 3, 2), 0.1)
    recipe = replace(recipe, weight_decay=decay)
    # That decay does a part of dropout's work, and so do swapped words.
    share = 1 / 3 if pretranslates else 2 / 3
    lighter = replace(architecture, dropout=round(share * architecture.dropout, 2))
    return settings.override(lighter), recipe


def _choose_weight_decay(recipe: Recipe, train: Examples, settings: Settings) -> float:
    """Return the decay at which 1 / (lr × decay) steps equal √epochs / 2.2 epochs.

    Weights forget within that time. It is long enough to keep what many pairs teach, and too short
    to learn each pair by heart.
    """
    tokens = settings.batch_tokens or recipe.batch_tokens or 1
    per_epoch = len(train) / settings.batch_size if settings.batch_size else train.tokens / tokens
    steps = per_epoch * math.sqrt(recipe.expected_epochs) / 2.2
    return round(min(max(1 / ((settings.lr or recipe.lr) * steps), 0.1), 1.0), 2)


def is_mostly_copied(sources: Sequence[str], targets: Sequence[str], tokenizer: Tokenizer) -> bool:
    """Tell whether targets copy much of their sources. One embedding then learns that best."""
    pairs = sample(zip(sources, targets, strict=True), 1000)
    source_sets = [set(ids) for ids in tokenizer.encode([source for source, _ in pairs])]
    target_sets = [set(ids) for ids in tokenizer.encode([target for _, target in pairs])]
    copied = sum(len(a & b) for a, b in zip(source_sets, target_sets, strict=True))
    return copied > COPIED_SHARE * sum(map(len, source_sets))
