"""Learn from the training pairs all that the pipeline and the search need."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from toushi.data.sampling import Stream
from toushi.data.tokenizers.bpe import Tokenizer
from toushi.models.text_writer import TargetVocabulary
from toushi.tasks.translate.fitting.conventions import learn_conventions
from toushi.tasks.translate.fitting.copies import slot_copied_spans
from toushi.tasks.translate.fitting.encoding import normalise_pair
from toushi.tasks.translate.fitting.statistics import CorpusStatistics
from toushi.tasks.translate.pipeline.conventions import Conventions
from toushi.tasks.translate.pipeline.normalise import flatten, normalise
from toushi.tasks.translate.pipeline.segmenter import Segmenter
from toushi.tasks.translate.pipeline.slots import SLOTS
from toushi.tasks.translate.pipeline.spans import SpanFinder
from toushi.tasks.translate.reading.pairs import Pair

PAIRS_FOR_THE_SURVEY = 20_000


class Findings(NamedTuple):
    conventions: Conventions
    statistics: CorpusStatistics
    vocabulary: TargetVocabulary  # with the pieces that slots bring
    length_ratio: float


def study(
    train: Stream[Pair],
    vocabulary: TargetVocabulary,
    max_length: int,
    conventions: Conventions | None,  # these two: of the run that is fine-tuned
    statistics: CorpusStatistics | None,
) -> Findings:
    some, tokenizer = train.sample(PAIRS_FOR_THE_SURVEY), vocabulary.tokenizer
    conventions = learn_conventions(*sides_of(some), tokenizer.pieces, conventions)
    segmenter = cutter_for(conventions, tokenizer, max_length)
    pairs = (normalise_pair(pair, segmenter) for pair in some)
    given = (slot_copied_spans(pair, segmenter.finder) if segmenter else pair for pair in pairs)
    sources, targets = zip(*given, strict=True)
    # Beside a slot, a target may be cut into other pieces: "5th" leaves a "th".
    vocabulary = vocabulary.with_pieces_of([*targets, *(SLOTS if conventions.has_slots else "")])
    source_ids, target_ids = tokenizer.encode(sources), tokenizer.encode_targets(targets)
    ratios = [(len(t) + 1) / (len(s) + 1) for s, t in zip(source_ids, target_ids, strict=True)]
    statistics = CorpusStatistics.learn(sources, source_ids, target_ids, len(tokenizer), statistics)
    return Findings(conventions, statistics, vocabulary, max(2.0, float(np.quantile(ratios, 0.99))))


def cutter_for(conventions: Conventions, tokenizer: Tokenizer, max_length: int) -> Segmenter | None:
    """None if the sources are no prose, and go to the model as they are."""
    if not conventions.prose:
        return None
    finder = SpanFinder(conventions, tokenizer.pieces)
    return Segmenter(finder, lambda text: len(tokenizer.encode([text])[0]), max_length)


def sides_of(pairs: Iterable[Pair]) -> tuple[list[str], list[str]]:
    both = [(flatten(normalise(pair.source)), normalise(pair.target)) for pair in pairs]
    return [source for source, _ in both], [target for _, target in both]
