"""Turn pairs into the examples that training takes."""

import random
from array import array
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from toushi.data.batching import Batch, Examples, name_part
from toushi.data.readers.skips import Skips
from toushi.data.sampling import chunks
from toushi.data.sequences import Sequences
from toushi.messages import Message, counted, say
from toushi.tasks.translate.fitting.augmentation import (
    MIN_PAIRS_TO_AUGMENT,
    Augmenter,
    choose_varied_share,
)
from toushi.tasks.translate.fitting.back_translation import BackTranslator
from toushi.tasks.translate.fitting.copies import TextPair, append_match, slot_copied_spans
from toushi.tasks.translate.fitting.lexicon import PAIRS_FOR_THE_LEXICON, learn_lexicon
from toushi.tasks.translate.fitting.phrases import choose_searched_share, draw_phrases
from toushi.tasks.translate.fitting.swapping import WordSwapper
from toushi.tasks.translate.pipeline.lexicon import Lexicon
from toushi.tasks.translate.pipeline.normalise import normalise, unwrap
from toushi.tasks.translate.pipeline.segmenter import Segmenter
from toushi.tasks.translate.preprocessor import Preprocessor
from toushi.tasks.translate.reading.corpus import Corpus
from toushi.tasks.translate.reading.extras import NO_EXTRAS, Extras
from toushi.tasks.translate.reading.pairs import Pair

PAIRS_AT_ONCE = 10_000
RAW_SHARE = 0.05  # of the sources that are not pretranslated, so that --raw still works

IdPair = tuple[list[int], list[int]]  # a source and its target, each with the end token


def encode_pairs(
    data: Corpus, preprocessor: Preprocessor, *, training: bool, extras: Extras = NO_EXTRAS
) -> Examples:
    encoder = _build_encoder(data, preprocessor, training)
    sources = Sequences()
    targets = Sequences()

    def add_rows(rows: Sequence[IdPair]) -> None:
        sources.extend([source for source, _ in rows])
        targets.extend([target for _, target in rows])

    skips = Skips(data.name, data.noun)
    too_long = Message("pair-too-long", "longer than {limit} tokens", limit=preprocessor.max_length)
    lengths = array("i")  # of each source and target, before any augmentation
    for pairs in chunks(data, PAIRS_AT_ONCE):
        usual, rows = encoder.encode_chunk(pairs)
        add_rows(rows)
        for pair, ids in zip(pairs, usual, strict=True):
            if ids is None:
                skips.add(pair.line, too_long)
            else:
                lengths.extend(map(len, ids))
    remedy = Message("shorten-pairs", "Raise --max-length, or split them into sentences.")
    skips.report(len(lengths) // 2, remedy)
    _report_lengths(np.reshape(lengths, (-1, 2)), training)
    extra_rows = 0
    for extra_pairs in chunks(encoder.make_extra_pairs(extras, len(data)), PAIRS_AT_ONCE):
        rows = [ids for ids in encoder.tokenize(extra_pairs) if ids]
        add_rows(rows)
        extra_rows += len(rows)
    if extras.monolingual or extra_rows:
        say(
            "extra-pairs",
            "Each epoch also has {pairs} made from --monolingual or --dictionary.",
            pairs=counted(round(extra_rows / encoder.copies), "pair"),
        )

    def make_batch(rows: np.ndarray, generator: np.random.Generator | None) -> Batch:
        source = sources.pad_rows(rows, preprocessor.tokenizer.pad)
        target = targets.pad_rows(rows, preprocessor.tokenizer.pad)
        return source, *preprocessor.vocabulary.teacher_forcing(target)

    row_lengths = np.stack([sources.lengths, targets.lengths], axis=1)
    return Examples(row_lengths, make_batch, copies=encoder.copies)


def normalise_pair(pair: Pair, segmenter: Segmenter | None) -> TextPair:
    """Normalise both sides, and put each on one line, as a segment is."""
    if segmenter is None:
        return pair.source, pair.target
    return segmenter.normalise_whole(pair.source), unwrap(normalise(pair.target))


@dataclass(frozen=True)
class _PairEncoder:
    preprocessor: Preprocessor
    segmenter: Segmenter | None  # None: the pairs are taken as they are
    augmenter: Augmenter | None
    copies: int  # of each pair; with more than one, each has other words swapped
    phrase_share: float  # of the pairs, from which phrases are cut
    generator: random.Random

    def encode_chunk(self, pairs: Sequence[Pair]) -> tuple[list[IdPair | None], list[IdPair]]:
        """Return the ids of each pair as it is, and the rows to train on."""
        texts = [normalise_pair(pair, self.segmenter) for pair in pairs]
        slotted = self._insert_slots(texts)
        usual = self.tokenize(slotted)
        matches = self._find_matches(pairs)
        swapper = None
        if self.copies > 1 and self.preprocessor.lexicon:
            swapper = WordSwapper(slotted, self.preprocessor.lexicon)

        rows = []
        for _ in range(self.copies):
            changed = swapper.swap_words(self.generator) if swapper else {}
            changed |= self.augmenter(texts) if self.augmenter else {}
            for index, match in matches.items():
                source, target = changed.get(index, slotted[index])
                changed[index] = source + match, target
            encoded = self.tokenize(changed.values(), RAW_SHARE if swapper else 0.0)
            changed_ids = dict(zip(changed, encoded, strict=True))
            rows += [changed_ids.get(index) or ids for index, ids in enumerate(usual) if ids]
            rows += [ids for ids in self.tokenize(self._draw_phrases(texts)) if ids]
        return usual, rows

    def make_extra_pairs(self, extras: Extras, pair_count: int) -> Iterator[TextPair]:
        """Yield what --dictionary and --monolingual add to the pairs."""
        preprocessor = self.preprocessor
        if not preprocessor.pretranslates:  # otherwise the model gets these words from the lexicon
            yield from extras.dictionary
        if extras.monolingual and self.segmenter and preprocessor.lexicon:
            translator = BackTranslator(extras.monolingual, preprocessor.lexicon, self.segmenter)
            count = round(preprocessor.monolingual_ratio * pair_count)
            for _ in range(self.copies):
                yield from translator.draw_pairs(count, self.generator)

    def tokenize(self, pairs: Collection[TextPair], raw_share: float = 0.0) -> list[IdPair | None]:
        """Return the ids of each pair, or None for a pair that is too long."""
        preprocessor = self.preprocessor
        tokenizer = preprocessor.tokenizer
        pairs = [preprocessor.insert_stand_ins(*pair) for pair in pairs]
        texts = [source for source, _ in pairs]
        if preprocessor.pretranslates:
            texts = [
                text if self.generator.random() < raw_share else preprocessor.pretranslate(text)
                for text in texts
            ]
        sources = tokenizer.encode(texts)
        targets = tokenizer.encode_targets([target for _, target in pairs])
        encoded: list[IdPair | None] = []
        for source, target in zip(sources, targets, strict=True):
            fits = max(len(source), len(target)) < preprocessor.max_length
            encoded.append(([*source, tokenizer.end], [*target, tokenizer.end]) if fits else None)
        return encoded

    def _insert_slots(self, texts: list[TextPair]) -> list[TextPair]:
        if self.segmenter is None:
            return texts
        return [slot_copied_spans(pair, self.segmenter.finder) for pair in texts]

    def _draw_phrases(self, texts: Sequence[TextPair]) -> list[TextPair]:
        if not (self.augmenter and self.phrase_share):
            return []
        phrases = draw_phrases(texts, self.augmenter.lexicon, self.phrase_share, self.generator)
        return self._insert_slots(phrases)

    def _find_matches(self, pairs: Sequence[Pair]) -> dict[int, str]:
        """Return, by index, what follows a source for which the memory has a useful match."""
        memory = self.preprocessor.memory
        if memory is None or self.segmenter is None:
            return {}
        found = {index: memory.find_useful(pair.source) for index, pair in enumerate(pairs)}
        return {
            index: append_match("", (match.source, match.target), self.segmenter.finder)
            for index, match in found.items()
            if match
        }


def _build_encoder(data: Corpus, preprocessor: Preprocessor, training: bool) -> _PairEncoder:
    segmenter = None if preprocessor.trains_on_raw_text else preprocessor.segmenter
    has_new_slots = preprocessor.has_new_slots
    augmenter = None
    # New slots go into validation too, or the best weights might be from before they were learned.
    if segmenter and (has_new_slots or (training and len(data) >= MIN_PAIRS_TO_AUGMENT)):
        lexicon = preprocessor.lexicon or _learn_lexicon_again(data, segmenter)
        share = choose_varied_share(len(data), has_new_slots)
        augmenter = Augmenter(lexicon, segmenter.finder, share)
    copies = preprocessor.copies if training else 1
    adds_phrases = training and preprocessor.conventions.knows_phrases
    phrase_share = choose_searched_share(len(data)) if adds_phrases else 0.0
    return _PairEncoder(preprocessor, segmenter, augmenter, copies, phrase_share, random.Random(0))


def _learn_lexicon_again(data: Corpus, segmenter: Segmenter) -> Lexicon:
    """A run that keeps no lexicon still needs one to teach slots."""
    sample = (data.training_pairs or data).sample(PAIRS_FOR_THE_LEXICON)
    return learn_lexicon([normalise_pair(pair, segmenter) for pair in sample])


def _report_lengths(lengths: np.ndarray, training: bool) -> None:
    """`lengths` is (pairs, 2): the tokens of each source and target."""
    source_mean, target_mean = lengths.mean(axis=0).tolist()
    source_max, target_max = lengths.max(axis=0).tolist()
    say(
        "pair-lengths",
        "{part}: {pairs}; tokens per source {source_mean:.1f} (longest {source_max}), "
        "per target {target_mean:.1f} (longest {target_max}).",
        part=name_part(training),
        pairs=counted(len(lengths), "pair"),
        source_mean=source_mean,
        source_max=source_max,
        target_mean=target_mean,
        target_max=target_max,
    )
