"""Decide how far a run leans on its lexicon. The more pairs there are, the less it does."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from toushi.tasks.sizing import Budget

FEW_PAIRS = 10_000  # with more, the lexicon's part starts to fade
MIN_PAIRS = 300  # with fewer, the aligner is no better than a guess
MAX_PAIRS_TO_PRETRANSLATE = 20_000
MIN_WEIGHT = 0.05  # a lighter one is not worth its time in the search
RARE_USES = 4
MIN_RARE_SHARE = 0.01  # of the source words; with less, the model can learn every word by itself
PRETRANSLATED_USES = 10
CHARACTERS_IN_ALL_COPIES = 5_000_000
MAX_COPIES = 16
CHARACTERS_PER_TOKEN = 7  # of both sides, for each token of the longer side
FLOPS_PER_TOKEN = 5e6  # in training the small model that suits such data
EPOCHS_FOR_THE_PAIRS = 30  # --monolingual gets the time that is left after these
MIN_MONOLINGUAL_RATIO = 0.05


class Reliance(NamedTuple):
    """The fields of `Preprocessor` of the same names."""

    max_pretranslated_uses: int | None = None
    coverage_weight: float = 0.0
    copies: int = 1


def choose_reliance(pair_count: int, word_uses: Counter[str], characters: int) -> Reliance:
    """`word_uses` counts the source words, and `characters` the text of both sides."""
    rare_uses = sum(uses for uses in word_uses.values() if uses <= RARE_USES)
    weight = min(FEW_PAIRS / pair_count, 1) ** 2
    has_rare_words = rare_uses > MIN_RARE_SHARE * word_uses.total()
    if pair_count < MIN_PAIRS or weight < MIN_WEIGHT:
        return Reliance()
    if pair_count > MAX_PAIRS_TO_PRETRANSLATE:
        return Reliance(coverage_weight=round(weight, 2))
    if not has_rare_words:
        return Reliance()
    copies = min(max(round(CHARACTERS_IN_ALL_COPIES / characters), 2), MAX_COPIES)
    # With very few pairs, the model must be steered harder.
    strength = weight * max(FEW_PAIRS / pair_count, 1) ** 0.25
    return Reliance(round(weight * PRETRANSLATED_USES), round(strength, 2), copies)


def choose_monolingual_ratio(budget: Budget, characters: float) -> float:
    """Return how many back-translated pairs join each real one, without crowding those out."""
    if budget.epochs:  # each real pair is then read as often as it would be alone
        return 1.0
    epochs = budget.count_epochs(
        round(characters / CHARACTERS_PER_TOKEN) + 1, FLOPS_PER_TOKEN, 1024
    )
    return round(min(max(epochs / EPOCHS_FOR_THE_PAIRS - 1, MIN_MONOLINGUAL_RATIO), 1.0), 2)


def count_characters(sources: Sequence[str], targets: Sequence[str]) -> int:
    return sum(map(len, sources)) + sum(map(len, targets))
