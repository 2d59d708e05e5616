"""Turn pairs into the examples that training takes."""

from array import array
from collections.abc import Collection, Sequence

import numpy as np

from toushi.data.batching import Batch, Examples
from toushi.data.readers.skips import Skips
from toushi.data.sampling import chunks
from toushi.data.sequences import Sequences
from toushi.messages import Message, counted, say
from toushi.tasks.translate.fitting.augmentation import Augmenter
from toushi.tasks.translate.fitting.copies import TextPair, append_match, slot_copied_spans
from toushi.tasks.translate.pipeline.normalise import normalise, unwrap
from toushi.tasks.translate.pipeline.segmenter import Segmenter
from toushi.tasks.translate.preprocessor import Preprocessor
from toushi.tasks.translate.reading.corpus import Corpus
from toushi.tasks.translate.reading.pairs import Pair

PAIRS_AT_ONCE = 10_000
PAIRS_FOR_THE_LEXICON = 15_000
MIN_PAIRS_TO_AUGMENT = 300  # a smaller corpus needs every pair as it is

IdPair = tuple[list[int], list[int]]  # a source and its target, each with the end token


def encode_pairs(data: Corpus, preprocessor: Preprocessor, *, training: bool) -> Examples:
    segmenter = None if preprocessor.trains_on_raw_text else preprocessor.segmenter
    augmenter = _choose_augmenter(data, segmenter, preprocessor.has_new_slots, training)
    sources = Sequences()
    targets = Sequences()
    skips = Skips(data.name, data.noun)
    too_long = Message("pair-too-long", "longer than {limit} tokens", limit=preprocessor.max_length)
    lines = array("q")
    lengths = array("i")  # of each source and target, before any augmentation
    for pairs in chunks(data, PAIRS_AT_ONCE):
        usual, changed = _encode_chunk(pairs, preprocessor, segmenter, augmenter)
        kept = []
        for index, (pair, ids) in enumerate(zip(pairs, usual, strict=True)):
            if ids is None:
                skips.add(pair.line, too_long)
                continue
            kept.append(changed.get(index) or ids)
            lines.append(pair.line)
            lengths.extend(map(len, ids))
        sources.extend([source for source, _ in kept])
        targets.extend([target for _, target in kept])
    remedy = Message("shorten-pairs", "Raise --max-length, or split them into sentences.")
    skips.report(len(lines), remedy)
    _report_lengths(np.reshape(lengths, (-1, 2)), training)

    def make_batch(rows: np.ndarray, generator: np.random.Generator | None) -> Batch:
        source = sources.pad_rows(rows, preprocessor.tokenizer.pad)
        target = targets.pad_rows(rows, preprocessor.tokenizer.pad)
        return source, *preprocessor.vocabulary.teacher_forcing(target)

    return Examples(np.stack([sources.lengths, targets.lengths], axis=1), make_batch)


def normalise_pair(pair: Pair, segmenter: Segmenter | None) -> TextPair:
    """Normalise both sides, and put each on one line, as a segment is."""
    if segmenter is None:
        return pair.source, pair.target
    return segmenter.normalise_whole(pair.source), unwrap(normalise(pair.target))


def _choose_augmenter(
    data: Corpus, segmenter: Segmenter | None, has_new_slots: bool, training: bool
) -> Augmenter | None:
    # New slots go into validation too, or the best weights might be from before they were learned.
    is_wanted = has_new_slots or (training and len(data) >= MIN_PAIRS_TO_AUGMENT)
    if segmenter is None or not is_wanted:
        return None
    sample = (data.training_pairs or data).sample(PAIRS_FOR_THE_LEXICON)
    pairs = [normalise_pair(pair, segmenter) for pair in sample]
    return Augmenter(pairs, segmenter.finder, has_new_slots)


def _encode_chunk(
    pairs: Sequence[Pair],
    preprocessor: Preprocessor,
    segmenter: Segmenter | None,
    augmenter: Augmenter | None,
) -> tuple[list[IdPair | None], dict[int, IdPair | None]]:
    """Return the ids of each pair, and by index those of the pairs that are augmented."""
    texts = [normalise_pair(pair, segmenter) for pair in pairs]
    if segmenter is None:
        return _tokenize_pairs(texts, preprocessor), {}
    usual = [slot_copied_spans(pair, segmenter.finder) for pair in texts]
    changed = augmenter(texts) if augmenter else {}
    if memory := preprocessor.memory:
        for index, pair in enumerate(pairs):
            if match := memory.find_useful(pair.source):
                source, target = changed.get(index, usual[index])
                source = append_match(source, (match.source, match.target), segmenter.finder)
                changed[index] = source, target
    changed_ids = _tokenize_pairs(changed.values(), preprocessor)
    return _tokenize_pairs(usual, preprocessor), dict(zip(changed, changed_ids, strict=True))


def _tokenize_pairs(pairs: Collection[TextPair], preprocessor: Preprocessor) -> list[IdPair | None]:
    """Return the ids of each pair, or None for a pair that is too long."""
    tokenizer = preprocessor.tokenizer
    sources = tokenizer.encode([source for source, _ in pairs])
    targets = tokenizer.encode_targets([target for _, target in pairs])
    encoded: list[IdPair | None] = []
    for source, target in zip(sources, targets, strict=True):
        fits = max(len(source), len(target)) < preprocessor.max_length
        encoded.append(([*source, tokenizer.end], [*target, tokenizer.end]) if fits else None)
    return encoded


def _report_lengths(lengths: np.ndarray, training: bool) -> None:
    """`lengths` is (pairs, 2): the tokens of each source and target."""
    if training:
        part = Message("training-pairs", "Training")
    else:
        part = Message("validation-pairs", "Validation")
    source_mean, target_mean = lengths.mean(axis=0).tolist()
    source_max, target_max = lengths.max(axis=0).tolist()
    say(
        "pair-lengths",
        "{part}: {pairs}; tokens per source {source_mean:.1f} (longest {source_max}), "
        "per target {target_mean:.1f} (longest {target_max}).",
        part=part,
        pairs=counted(len(lengths), "pair"),
        source_mean=source_mean,
        source_max=source_max,
        target_mean=target_mean,
        target_max=target_max,
    )
