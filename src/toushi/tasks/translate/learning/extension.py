"""Give a run the characters, the words and the habits that its corrections need."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain

import torch
from torch import nn

from toushi.errors import InputError
from toushi.kernels.linear import Linear
from toushi.models.text_writer import TargetVocabulary, draw_token_rows
from toushi.nn import Transformer
from toushi.own_parts import is_copyable, modification_of
from toushi.tasks.translate.fitting.alphabet import note_new_characters
from toushi.tasks.translate.fitting.copies import TextPair, find_places
from toushi.tasks.translate.fitting.lexicon import TRUSTED_USES, count_words, learn_lexicon
from toushi.tasks.translate.learning.natural_gradient import list_token_tables
from toushi.tasks.translate.pipeline.lexicon import Entry, Lexicon
from toushi.tasks.translate.pipeline.normalise import normalise
from toushi.tasks.translate.preprocessor import Preprocessor

# The model has few pairs of the corrections' field, so it needs the lexicon as with little data.
COVERAGE_WEIGHT = 0.6
SEGMENTS_FOR_FULL_COVERAGE = 200
CELLS_TO_ALIGN = 700_000  # about 2,000 pairs, which take half a second
MAX_FALLBACK_SCORE = -0.3  # a translation that has been learned scores higher
# Spans of these kinds are words, which a correction may translate. Numbers and code stay safe.
_WORD_KINDS = ("capitals", "emphasis", "identifier", "foreign")


def stop_copying(preprocessor: Preprocessor, corrections: Sequence[TextPair]) -> Preprocessor:
    """Let the model translate each name or acronym that a correction has translated."""
    segmenter = preprocessor.segmenter
    if segmenter is None:
        return preprocessor
    translated = {}
    for source, target in corrections:
        preprocessor = _add_translated_letters(preprocessor, source, target)
        spans = segmenter.finder.find_kept(segmenter.normalise_whole(source))
        for span, place in zip(spans, find_places(spans, normalise(target)), strict=True):
            if span.kind in _WORD_KINDS and span.text.isalpha() and place is None:
                translated[span.traits()[0]] = False
    if not translated:
        return preprocessor
    conventions = preprocessor.conventions
    conventions = replace(conventions, copied=conventions.copied | translated)
    return replace(preprocessor, conventions=conventions)


def _add_translated_letters(preprocessor: Preprocessor, source: str, target: str) -> Preprocessor:
    """An imported model copies a letter that it cannot read, so it would never be given one."""
    if preprocessor.segmenter is None or not preprocessor.conventions.has_stand_ins:
        return preprocessor
    can_read = preprocessor.segmenter.finder.character_classes.can_read
    letters = {x for x in normalise(source) if x.isalpha() and x not in target and not can_read(x)}
    if not letters:
        return preprocessor
    preprocessor = extend_vocabulary(preprocessor, [(x, "") for x in (source, *sorted(letters))])
    conventions = preprocessor.conventions
    unlearned = "".join(x for x in conventions.unlearned_characters if x not in letters)
    return replace(preprocessor, conventions=replace(conventions, unlearned_characters=unlearned))


def extend_preprocessor(preprocessor: Preprocessor, pairs: Sequence[TextPair]) -> Preprocessor:
    """Add the pieces of these segments, and count them, so that they no longer look strange."""
    preprocessor = extend_vocabulary(preprocessor, pairs)
    tokenizer = preprocessor.tokenizer
    source_ids = tokenizer.encode([source for source, _ in pairs])
    target_ids = tokenizer.encode_targets([target for _, target in pairs])
    statistics = preprocessor.statistics
    if statistics:
        statistics = replace(
            statistics,
            source_counts=_add_counts(statistics.source_counts, source_ids),
            target_counts=_add_counts(statistics.target_counts, target_ids),
        )
    # The search allows ten tokens more than this ratio does.
    ratios = [(len(b) - 8) / (len(a) + 1) for a, b in zip(source_ids, target_ids, strict=True)]
    length_ratio = max([preprocessor.length_ratio, *ratios])
    return limit_fallback(replace(preprocessor, statistics=statistics, length_ratio=length_ratio))


def extend_vocabulary(preprocessor: Preprocessor, pairs: Sequence[TextPair]) -> Preprocessor:
    """Give each new character a piece, and let the decoder write the pieces of the targets."""
    earlier = preprocessor.vocabulary
    pairs = [preprocessor.insert_stand_ins(*pair) for pair in pairs]
    targets = [target for _, target in pairs]
    tokenizer = earlier.tokenizer.with_pieces_for([source for source, _ in pairs], targets)
    if preprocessor.writes_every_piece:  # as it must if one embedding serves both sides
        needed = set(range(len(tokenizer)))
    else:
        needed = {*chain.from_iterable(tokenizer.encode_targets(targets))}
    new = sorted(needed.difference(earlier.pieces))
    if tokenizer is earlier.tokenizer and not new:
        return preprocessor
    statistics = preprocessor.statistics
    if statistics:
        zeros = [0] * (len(tokenizer) - len(earlier.tokenizer))
        statistics = replace(
            statistics,
            source_counts=statistics.source_counts + zeros,
            target_counts=statistics.target_counts + zeros,
        )
    vocabulary = TargetVocabulary(tokenizer, [*earlier.pieces, *new])
    conventions = note_new_characters(preprocessor.conventions, earlier.tokenizer, tokenizer, pairs)
    return replace(
        preprocessor, vocabulary=vocabulary, statistics=statistics, conventions=conventions
    )


def limit_fallback(preprocessor: Preprocessor) -> Preprocessor:
    """A run that gives the word-for-word draft for every sentence would hide what it learns."""
    score = preprocessor.min_model_score
    if score is None or score <= MAX_FALLBACK_SCORE:
        return preprocessor
    return replace(preprocessor, min_model_score=MAX_FALLBACK_SCORE)


def extend_lexicon(
    preprocessor: Preprocessor, sources: Sequence[str], terms: Mapping[str, str], segments: int
) -> Preprocessor:
    """Add the sources' new words, and give the terms their translations.

    A known word keeps its count, since that decides how the model reads it. `segments` is the
    number that have been corrected so far.
    """
    lexicon = preprocessor.lexicon
    if lexicon is None:
        return preprocessor
    words = {word.lower() for word in count_words(sources)} - lexicon.entries.keys()
    entries = dict.fromkeys(words, Entry("", 1))
    for term, translation in terms.items():
        entries[term] = lexicon.entries.get(term, Entry("", 1))._replace(translation=translation)
    if entries:
        lexicon = Lexicon(lexicon.entries | entries)
    weight = preprocessor.coverage_weight
    if weight:  # a model of much data does better without
        share = min(segments / SEGMENTS_FOR_FULL_COVERAGE, 1)
        weight = max(weight, round(share * COVERAGE_WEIGHT, 2))
    return replace(preprocessor, lexicon=lexicon, coverage_weight=weight)


def require_growable(model: Transformer) -> None:
    """A user's own layers may learn, if new tokens need nothing but rows in toushi's tables."""
    if modification_of(model) is None:
        return
    parts = dict(model.named_modules())
    kinds = [type(parts.get(f"{side}.embedding.tokens")) for side in ("encoder", "decoder")]
    has_tables = kinds == [nn.Embedding] * 2 and type(parts["output"]) in (Linear, nn.Linear)
    if not (has_tables and is_copyable(model)):
        raise InputError(
            "cannot-learn-modified",
            "Learning copies the model and adds tokens to it, which this --modify does not allow: "
            "it changes the embeddings or the output layer, or uses a hook or a closure. Train on "
            "the old and the new data together, with --init.",
        )


def align_rare_words(pairs: Sequence[TextPair], original: Lexicon) -> dict[str, str]:
    """Return translations for the words that these pairs have more often than training had."""
    translations = {}
    for word, entry in learn_lexicon(pairs, CELLS_TO_ALIGN).entries.items():
        old = original.entries.get(word, Entry("", 0))
        if old.uses <= TRUSTED_USES and (not old.translation or entry.uses >= old.uses + 2):
            translations[word] = entry.translation
    return translations


@torch.no_grad()
def grow_model(model: Transformer, preprocessor: Preprocessor) -> None:
    """Add a row for each new token."""
    read = len(preprocessor.tokenizer)
    written = len(preprocessor.vocabulary)
    weights = [*list_token_tables(model), model.output.bias]
    for weight, size in zip(weights, (read, written, written, written), strict=True):
        if weight is not None and len(weight) < size:
            new_rows = draw_token_rows(weight, size - len(weight))
            weight.data = torch.cat([weight, new_rows])  # so that tied weights stay one
    model.encoder.embedding.tokens.num_embeddings = read
    model.decoder.embedding.tokens.num_embeddings = model.output.out_features = written


def _add_counts(counts: Sequence[int], texts: Sequence[Sequence[int]]) -> list[int]:
    totals = [*counts]
    for piece, count in Counter(chain.from_iterable(texts)).items():
        totals[piece] += count
    return totals
