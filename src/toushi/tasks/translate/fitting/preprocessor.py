"""Make a `Preprocessor`: from training pairs, from an earlier one, or for an imported model."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np

from toushi.config.options import Settings
from toushi.data.languages import base_language
from toushi.data.readers.column_names import column_language
from toushi.data.sampling import Stream, chunks
from toushi.data.tokenizers.bpe import Tokenizer, choose_vocab_size
from toushi.errors import InputError
from toushi.messages import counted, warn
from toushi.models.text_writer import TargetVocabulary
from toushi.tasks.interchange import PretrainedTranslator
from toushi.tasks.sizing import Budget
from toushi.tasks.translate.fitting.alphabet import note_new_characters
from toushi.tasks.translate.fitting.conventions import (
    infer_pretrained_conventions,
    learn_conventions,
)
from toushi.tasks.translate.fitting.copies import TextPair, slot_copied_spans
from toushi.tasks.translate.fitting.encoding import normalise_pair
from toushi.tasks.translate.fitting.lexicon import (
    CELLS_FOR_SLOTS,
    MAX_CELLS,
    add_dictionary,
    add_word_counts,
    count_words,
    learn_lexicon,
    merge_lexicons,
)
from toushi.tasks.translate.fitting.recipe import is_mostly_copied
from toushi.tasks.translate.fitting.reliance import (
    MAX_PAIRS_TO_PRETRANSLATE,
    MIN_PAIRS,
    choose_monolingual_ratio,
    choose_reliance,
    count_characters,
)
from toushi.tasks.translate.fitting.statistics import CorpusStatistics, measure_length_ratio
from toushi.tasks.translate.inference.memory.store import Memory
from toushi.tasks.translate.pipeline.conventions import Conventions
from toushi.tasks.translate.pipeline.normalise import flatten, normalise
from toushi.tasks.translate.pipeline.slots import MATCH, SLOTS, SYMBOLS
from toushi.tasks.translate.pipeline.stand_ins import SPELLINGS
from toushi.tasks.translate.preprocessor import MEMORY_FILE, Preprocessor, build_segmenter
from toushi.tasks.translate.reading.corpus import Corpus
from toushi.tasks.translate.reading.extras import read_extras
from toushi.tasks.translate.reading.pairs import Pair

DEFAULT_MAX_LENGTH = 256
PAIRS_FOR_THE_TOKENIZER = 100_000
PAIRS_FOR_THE_CONVENTIONS = 20_000
PAIRS_FOR_THE_LENGTHS = 2000
PAIRS_FOR_THE_MEMORY = 500_000
MIN_PIECES_FOR_SLOTS = 64
PRETRAINED_LENGTH_RATIO = 3.0
FINE_TUNING_MONOLINGUAL_RATIO = 0.25


class _Measurements(NamedTuple):
    vocabulary: TargetVocabulary  # with the pieces that slots bring
    conventions: Conventions
    statistics: CorpusStatistics
    length_ratio: float
    pairs: list[TextPair]  # a sample, with slots


def fit_preprocessor(train: Corpus, settings: Settings, budget: Budget) -> Preprocessor:
    sample = train.sample(PAIRS_FOR_THE_TOKENIZER)
    sources, targets = _normalise_sides(sample)
    size = settings.vocab_size or choose_vocab_size(sources + targets, sample.count / train.count)
    symbols = SYMBOLS if size >= MIN_PIECES_FOR_SLOTS else ""
    tokenizer = Tokenizer.learn(sources + targets, size, symbols=symbols)

    word_uses = count_words(sources if sample.count == train.count else _list_sources(train))
    characters = count_characters(sources, targets) * train.count // sample.count
    reliance = choose_reliance(train.count, word_uses, characters)
    if settings.tie_embeddings:
        ties_all = settings.tie_embeddings == "all"
    else:
        pretranslates = reliance.max_pretranslated_uses is not None
        ties_all = pretranslates or is_mostly_copied(sources, targets, tokenizer)
    needs_every_piece = ties_all or sample.count < train.count
    pieces = range(len(tokenizer)) if needs_every_piece else ()
    vocabulary = TargetVocabulary(tokenizer, pieces).with_pieces_of(targets)

    max_length = settings.max_length or DEFAULT_MAX_LENGTH
    measured = _measure_corpus(sample, vocabulary, max_length)
    memory = _build_memory(train, measured.conventions) if settings.memory_matches else None
    preprocessor = Preprocessor(
        vocabulary=measured.vocabulary,
        conventions=measured.conventions,
        statistics=measured.statistics,
        max_length=max_length,
        length_ratio=measured.length_ratio,
        column_names=[*train.column_names],
        languages=[*train.languages],
        suits_tied_embeddings=ties_all,
        memory=memory,
        monolingual_ratio=choose_monolingual_ratio(budget, characters),
    )
    if measured.conventions.prose:
        cells = MAX_CELLS if reliance.coverage_weight else CELLS_FOR_SLOTS
        lexicon = add_word_counts(learn_lexicon(measured.pairs, cells), word_uses)
        preprocessor = replace(preprocessor, lexicon=lexicon, **reliance._asdict())
    return _measure_pretranslated(
        _add_extras(preprocessor, settings, measured.pairs), measured.pairs
    )


def refit_preprocessor(earlier: Preprocessor, train: Corpus, settings: Settings) -> Preprocessor:
    """Extend `earlier` for fine-tuning. A run of format 1 gets slots."""
    if earlier.is_imported:
        _require_same_direction(earlier, train)
        earlier = _add_characters(earlier, train, settings)
    tokenizer = earlier.tokenizer.with_symbols(SYMBOLS)
    every_piece = range(len(tokenizer)) if earlier.writes_every_piece else ()
    vocabulary = TargetVocabulary(tokenizer, [*earlier.vocabulary.pieces, *every_piece])
    for pairs in chunks(train, PAIRS_FOR_THE_TOKENIZER):
        _, targets = _normalise_sides(pairs)
        vocabulary = vocabulary.with_pieces_of(targets)

    # A model that was trained on raw text has not learned to follow its conventions.
    conventions = None if earlier.trains_on_raw_text else earlier.conventions
    measured = _measure_corpus(
        train, vocabulary, earlier.max_length, conventions, earlier.statistics
    )
    memory = None
    if settings.memory_matches or earlier.reads_matches:
        memory = _build_memory(train, measured.conventions, earlier.memory)
    lexicon = earlier.lexicon
    if lexicon is not None:
        aligned = learn_lexicon(measured.pairs if train.count >= MIN_PAIRS else [])
        later = add_word_counts(aligned, count_words(_list_sources(train)))
        lexicon = merge_lexicons(lexicon, later)
    keeps_languages = earlier.has_given_languages and not train.languages
    preprocessor = replace(
        earlier,
        vocabulary=measured.vocabulary,
        conventions=measured.conventions,
        # An imported model knows far more than these pairs.
        statistics=None if earlier.is_imported else measured.statistics,
        length_ratio=max(measured.length_ratio, earlier.length_ratio),
        column_names=[*train.column_names],
        languages=earlier.languages if keeps_languages else [*train.languages],
        has_given_languages=keeps_languages,
        has_new_slots=not (earlier.is_imported or earlier.tokenizer.ids_of(SLOTS)),
        trains_on_raw_text=False,
        memory=memory,
        lexicon=lexicon,
        min_model_score=None,
        copies=1 if train.count > MAX_PAIRS_TO_PRETRANSLATE else earlier.copies,
        monolingual_ratio=FINE_TUNING_MONOLINGUAL_RATIO,
    )
    return _measure_pretranslated(
        _add_extras(preprocessor, settings, measured.pairs), measured.pairs
    )


def import_preprocessor(pretrained: PretrainedTranslator) -> Preprocessor:
    tokenizer = pretrained.tokenizer
    return Preprocessor(
        vocabulary=TargetVocabulary(tokenizer, range(len(tokenizer))),
        conventions=infer_pretrained_conventions(tokenizer, pretrained.given_languages),
        max_length=pretrained.max_length,
        length_ratio=PRETRAINED_LENGTH_RATIO,
        column_names=[] if pretrained.given_languages else pretrained.languages,
        languages=[*pretrained.given_languages],
        has_given_languages=bool(pretrained.given_languages),
        is_imported=True,
    )


def _add_characters(earlier: Preprocessor, train: Corpus, settings: Settings) -> Preprocessor:
    """Give an imported tokenizer a piece for each character of the data that it lacks."""
    tokenizer = earlier.tokenizer.with_pieces_for(SPELLINGS, SPELLINGS)
    for pairs in chunks(train, PAIRS_FOR_THE_TOKENIZER):
        tokenizer = tokenizer.with_pieces_for(*_normalise_sides(pairs))
    if settings.memory_matches:
        tokenizer = tokenizer.with_pieces_for([MATCH], [])
    sample = zip(*_normalise_sides(train.sample(PAIRS_FOR_THE_TOKENIZER)), strict=True)
    conventions = note_new_characters(earlier.conventions, earlier.tokenizer, tokenizer, sample)
    new = range(len(earlier.tokenizer), len(tokenizer))
    vocabulary = TargetVocabulary(tokenizer, [*earlier.vocabulary.pieces, *new])
    vocabulary = vocabulary.with_pieces_of(SPELLINGS)
    return replace(earlier, vocabulary=vocabulary, conventions=conventions)


def _require_same_direction(earlier: Preprocessor, train: Corpus) -> None:
    """The model would get each language under the other's code, and unlearn both."""
    named = [base_language(x) for x in train.languages or map(column_language, train.column_names)]
    own = [*map(base_language, earlier.languages)]
    if earlier.has_given_languages and named != own and named[::-1] == own:
        raise InputError(
            "data-in-other-direction",
            "The data goes from {target} into {source}, and --init from {source} into {target}. "
            "Swap the sides with --columns, or import the model with "
            "--languages {target},{source}.",
            source=earlier.languages[0],
            target=earlier.languages[1],
        )


def _measure_corpus(
    train: Stream[Pair],
    vocabulary: TargetVocabulary,
    max_length: int,
    earlier_conventions: Conventions | None = None,
    earlier_statistics: CorpusStatistics | None = None,
) -> _Measurements:
    """Learn the conventions, and then count the tokens of the pairs as the model will get them."""
    sample = train.sample(PAIRS_FOR_THE_CONVENTIONS)
    tokenizer = vocabulary.tokenizer
    conventions = learn_conventions(
        *_normalise_sides(sample), tokenizer.pieces, earlier_conventions
    )
    segmenter = build_segmenter(conventions, tokenizer, max_length)
    pairs = [normalise_pair(pair, segmenter) for pair in sample]
    if segmenter:
        pairs = [slot_copied_spans(pair, segmenter.finder) for pair in pairs]
    sources, targets = zip(*pairs, strict=True)
    # Beside a slot, a target may be cut into other pieces: "5th" leaves a "th".
    vocabulary = vocabulary.with_pieces_of([*targets, *(SLOTS if conventions.has_slots else "")])

    source_ids = tokenizer.encode(sources)
    target_ids = tokenizer.encode_targets(targets)
    statistics = CorpusStatistics.learn(
        sources, source_ids, target_ids, len(tokenizer), earlier_statistics
    )
    ratios = [(len(t) + 1) / (len(s) + 1) for s, t in zip(source_ids, target_ids, strict=True)]
    length_ratio = max(2.0, float(np.quantile(ratios, 0.99)))
    return _Measurements(vocabulary, conventions, statistics, length_ratio, pairs)


def _add_extras(
    preprocessor: Preprocessor, settings: Settings, pairs: Sequence[TextPair]
) -> Preprocessor:
    """Put --dictionary into the lexicon, and let the decoder write the pieces of both extras."""
    extras = read_extras(preprocessor, settings)
    if extras.monolingual and preprocessor.lexicon is None:
        raise InputError(
            "monolingual-needs-lexicon",
            "--monolingual needs a run with a lexicon. An imported model, a run of an older format "
            "and a run whose sources have no words do not have one. Leave the flag out.",
        )
    targets = [translation for _, translation in extras.dictionary] + [*extras.monolingual]
    if not targets:
        return preprocessor
    lexicon = preprocessor.lexicon
    if lexicon is not None:
        lexicon = add_dictionary(lexicon, extras.dictionary, (source for source, _ in pairs))
    vocabulary = preprocessor.vocabulary.with_pieces_of(targets)
    return replace(preprocessor, lexicon=lexicon, vocabulary=vocabulary)


def _measure_pretranslated(preprocessor: Preprocessor, pairs: Sequence[TextPair]) -> Preprocessor:
    """The search expects a length from that of the source as the model reads it."""
    if not preprocessor.pretranslates or preprocessor.statistics is None:
        return preprocessor
    tokenizer = preprocessor.tokenizer
    some = pairs[:: len(pairs) // PAIRS_FOR_THE_LENGTHS + 1]
    sources = tokenizer.encode([preprocessor.pretranslate(source) for source, _ in some])
    targets = tokenizer.encode_targets([target for _, target in some])
    ratio, spread = measure_length_ratio(sources, targets)
    statistics = replace(preprocessor.statistics, ratio=ratio, spread=spread)
    return replace(preprocessor, statistics=statistics)


def _list_sources(pairs: Iterable[Pair]) -> Iterable[str]:
    return (flatten(normalise(pair.source)) for pair in pairs)


def _build_memory(train: Corpus, conventions: Conventions, earlier: Memory | None = None) -> Memory:
    if not (conventions.prose and conventions.has_slots):
        raise InputError(
            "matches-need-slots", "--memory-matches needs sources with words, and room for slots."
        )
    earlier_pairs = earlier.targets.items() if earlier else ()
    new_pairs = ((pair.source, pair.target) for pair in train.sample(PAIRS_FOR_THE_MEMORY))
    memory = Memory(chain(earlier_pairs, new_pairs))
    warn(
        "run-keeps-pairs",
        "The run keeps {pairs} in {file}. Whoever gets the run can read them.",
        pairs=counted(len(memory), "pair"),
        file=MEMORY_FILE,
    )
    return memory


def _normalise_sides(pairs: Iterable[Pair]) -> tuple[list[str], list[str]]:
    """Return all the sources, and all the targets."""
    sources = []
    targets = []
    for pair in pairs:
        sources.append(flatten(normalise(pair.source)))
        targets.append(normalise(pair.target))
    return sources, targets
