"""Translation: an encoder reads the source, and a decoder writes the target."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np
from msgspec import Meta

from toushi.config.options import Settings
from toushi.config.recipe import Recipe
from toushi.console import shorten
from toushi.data.batching import Batch, Examples
from toushi.data.nearest import nearest_texts
from toushi.data.readers.sides import Side
from toushi.data.readers.tables import are_languages
from toushi.data.sampling import Stream, chunks
from toushi.data.tokenizers.bpe import MODEL_FILE, Tokenizer, choose_vocab_size
from toushi.data.tokenizers.marian import MarianPieces
from toushi.decoding.search import DEFAULT_BEAM, Search
from toushi.errors import InputError
from toushi.messages import counted, say
from toushi.models.architecture import Architecture
from toushi.models.outputs import Loss, Metrics, Outcomes, Prediction, Scores, notice_summaries
from toushi.models.text_writer import TargetVocabulary
from toushi.nn import Transformer
from toushi.tasks.base import Task
from toushi.tasks.exhibits import Example
from toushi.tasks.explanation import Explanation
from toushi.tasks.interchange import PretrainedTranslator, Vocabularies
from toushi.tasks.saved import Saved
from toushi.tasks.sizing import Budget
from toushi.tasks.translate import FLAGS
from toushi.tasks.translate.exporting import describe_export
from toushi.tasks.translate.fitting.augmentation import Augmenter
from toushi.tasks.translate.fitting.conventions import (
    infer_conventions,
    infer_pretrained_conventions,
)
from toushi.tasks.translate.fitting.encoding import encode_pairs, normalise_pair
from toushi.tasks.translate.fitting.preprocessor import cutter_for, sides_of, study
from toushi.tasks.translate.fitting.recipe import (
    is_mostly_copied,
    plan_training,
    repeat_for_rdrop,
    translation_loss,
)
from toushi.tasks.translate.fitting.statistics import CorpusStatistics
from toushi.tasks.translate.inference.confidence import USUAL_WEIGHTS, Weights, fit_weights
from toushi.tasks.translate.inference.explaining import explain_translation
from toushi.tasks.translate.inference.memory import Memory
from toushi.tasks.translate.inference.options import Aids
from toushi.tasks.translate.inference.translator import Translator
from toushi.tasks.translate.pipeline.conventions import Conventions
from toushi.tasks.translate.pipeline.segmenter import Segmenter
from toushi.tasks.translate.pipeline.slots import SLOTS, SYMBOLS
from toushi.tasks.translate.reading.bitexts.unit import UNKNOWN
from toushi.tasks.translate.reading.direction import Direction, find_direction
from toushi.tasks.translate.reading.pairs import Pair, PairFiles, max_characters
from toushi.tasks.translate.scores import (
    chrf,
    score_each_translation,
    score_translations,
    sentence_chrfs,
)
from toushi.validation import Count, Size, convert, parse, require

Pairs = Stream[Pair]
Model = Transformer

PAIRS_FOR_THE_TOKENIZER = 100_000
PAIRS_FOR_THE_BASELINE = 50_000
PAIRS_FOR_THE_LEXICON = 15_000
MIN_PAIRS_TO_AUGMENT = 300  # a smaller corpus needs every pair as it is
PAIRS_FOR_CALIBRATION = 600
PAIRS_FOR_THE_MEMORY = 500_000
MEMORY_FILE = "memory.json"
SMALLEST_WITH_SLOTS = 64  # pieces
PRETRAINED_LENGTH_RATIO = 3.0


class Translate(Task[Pairs]):
    name = "translate"
    unit = "pair"
    flags = FLAGS
    thread_safe = True

    tokenizer: Tokenizer
    max_length: Saved[Size]
    # Target tokens per source token that nearly no training pair exceeds.
    length_ratio: Saved[Annotated[float, Meta(gt=0, le=2**20)]]
    column_names: Saved[list[str] | None] = None  # of the first data read: the training data
    target_pieces: Saved[list[Count]]
    # A run of format 1 has none of these.
    conventions: Saved[Conventions | None] = None
    statistics: Saved[CorpusStatistics | None] = None
    confidence_weights: Saved[Weights | None] = None  # once training has ended
    languages: Saved[Annotated[list[str], Meta(max_length=2)] | None] = None  # of TMX, PO or XLIFF
    learns_slots_late: Saved[bool] = False  # it was fine-tuned from a run that had none
    reads_matches: Saved[bool] = False
    is_imported: Saved[bool] = False
    memory: Memory | None = None  # of the training pairs, if it reads matches
    _augmenter: Augmenter | None = None
    _ties_all = False

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.max_length = settings.max_length or 256

    def read(
        self,
        paths: Sequence[Path],
        columns: str | None,
        *,
        training: bool = True,
        encoding: str | None = None,
        group: str | None = None,
    ) -> Pairs:
        if self.languages and columns == self.settings.columns and self.column_names is not None:
            columns = None  # they chose languages, by which other files need not be laid out
        familiar, longest = self.column_names or (), max_characters(self.max_length)
        files = PairFiles(paths, columns, familiar, longest, group, encoding)
        if self.column_names is None:
            self.column_names, self.languages = files.column_names, files.languages or None
        return Stream(files.name, files, files.count, self.unit, lambda x: x.group or x.source)

    def fit(self, train: Pairs, budget: Budget) -> None:
        some = train.sample(PAIRS_FOR_THE_TOKENIZER)
        sources, targets = sides_of(some)
        size = self.settings.vocab_size or choose_vocab_size(
            sources + targets, some.count / train.count
        )
        symbols = SYMBOLS if size >= SMALLEST_WITH_SLOTS else ""
        self.tokenizer = Tokenizer.learn(sources + targets, size, symbols=symbols)
        tying = self.settings.tie_embeddings
        self._ties_all = (
            tying == "all" if tying else is_mostly_copied(sources, targets, self.tokenizer)
        )
        every_piece = self._ties_all or some.count < train.count
        pieces = range(len(self.tokenizer)) if every_piece else ()
        self.targets = TargetVocabulary(self.tokenizer, pieces).with_pieces_of(targets)
        self._study(some)
        self._remember(train)

    def adopt(self, pretrained: object) -> bool:
        if not isinstance(pretrained, PretrainedTranslator):
            return False
        tokenizer, self.max_length, languages = pretrained
        self.tokenizer, self.column_names, self.is_imported = tokenizer, languages or None, True
        self.targets = TargetVocabulary(tokenizer, range(len(tokenizer)))
        self.conventions, self.length_ratio = (
            infer_pretrained_conventions(tokenizer),
            PRETRAINED_LENGTH_RATIO,
        )
        return True

    def inherit(self, read: Callable[[str], bytes]) -> None:
        self.restore(read)
        self.column_names, self.max_length = None, self.settings.max_length or self.max_length

    def refit(self, train: Pairs) -> bool:
        """A run that has no slots gets them now, unless it was imported."""
        shared = len(self.targets) == len(self.tokenizer)
        self.learns_slots_late = not (self.is_imported or self.tokenizer.ids_of(SLOTS))
        self.tokenizer = self.tokenizer.with_symbols(SYMBOLS)
        pieces = [*self.targets.pieces, *(range(len(self.tokenizer)) if shared else ())]
        self.targets = TargetVocabulary(self.tokenizer, pieces)
        for pairs in chunks(train, PAIRS_FOR_THE_TOKENIZER):
            self.targets = self.targets.with_pieces_of(sides_of(pairs)[1])
        self._study(train)
        self._remember(train)
        return False

    def _study(self, train: Pairs) -> None:
        found = study(train, self.targets, self.max_length, self.conventions, self.statistics)
        self.conventions, self.statistics, self.targets, ratio = found
        self.length_ratio = max(ratio, vars(self).get("length_ratio", 0))  # or what it inherited
        self.confidence_weights = None
        if self.is_imported:  # it knows far more than these pairs
            self.statistics = None

    def _remember(self, train: Pairs) -> None:
        if not (self.settings.memory_matches or self.reads_matches):
            return
        if not (self.segmenter and self.segmenter.conventions.has_slots):
            raise InputError("--memory-matches needs sources with words, and room for slots.")
        earlier = self.memory.targets.items() if self.memory else ()
        pairs = (pair[:2] for pair in train.sample(PAIRS_FOR_THE_MEMORY))
        self.memory, self.reads_matches = Memory(chain(earlier, pairs)), True
        say(
            f"The run keeps {counted(len(self.memory), self.unit)} in {MEMORY_FILE}. "
            "Whoever gets the run can read them."
        )

    def calibrate(self, model: Model, valid: Pairs) -> None:
        translator = self._translator(model, Search(DEFAULT_BEAM))
        pairs = list(valid.sample(PAIRS_FOR_CALIBRATION))
        lines = zip(translator.translate_lines([pair.source for pair in pairs]), pairs, strict=True)
        if asked := [(line, pair.target) for line, pair in lines if line.searched]:
            chrfs = sentence_chrfs((translator.output(line), target) for line, target in asked)
            rows = translator.features([line for line, _ in asked])
            self.confidence_weights = fit_weights(rows, np.array(chrfs) / 100)

    def files(self) -> dict[str, bytes]:
        self.target_pieces = self.targets.pieces
        kept = {MEMORY_FILE: msgspec.json.encode(self.memory.targets)} if self.memory else {}
        return self.tokenizer.files() | super().files() | kept

    def restore(self, read: Callable[[str], bytes]) -> None:
        super().restore(read)
        self.tokenizer = (
            MarianPieces.restore(read) if self.is_imported else Tokenizer(read(MODEL_FILE))
        )
        self.targets = TargetVocabulary(self.tokenizer, self.target_pieces)
        if usual := self.statistics:
            fits = len(usual.source_counts) == len(usual.target_counts) == len(self.tokenizer)
            require(fits, "it counts other pieces than the tokenizer has")
        if self.reads_matches:
            self.memory = Memory(parse(read(MEMORY_FILE), dict[str, str]).items())

    def examples(self, data: Pairs, *, training: bool) -> Examples:
        if training:
            say(
                f"Vocabulary: {len(self.tokenizer):,} pieces, of which the decoder can write "
                f"{len(self.targets):,}."
            )
        segmenter = self.segmenter if self.conventions else None  # format 1 resumes as it began
        if training and segmenter and (len(data) >= MIN_PAIRS_TO_AUGMENT or self.learns_slots_late):
            some = [normalise_pair(pair, segmenter) for pair in data.sample(PAIRS_FOR_THE_LEXICON)]
            self._augmenter = Augmenter(some, segmenter.finder, self.learns_slots_late)
        # Without slots in validation, the best weights might be those from before it knew any.
        augmenter = self._augmenter if training or self.learns_slots_late else None
        parts = self.targets, segmenter, self.max_length
        return encode_pairs(data, *parts, training, augmenter, self.memory)

    def plan(self, train: Examples, budget: Budget) -> tuple[Architecture, Recipe]:
        architecture, recipe = plan_training(train, budget, self.settings, len(self.targets))
        architecture = (
            replace(architecture, tie_embeddings="all") if self._ties_all else architecture
        )
        # The score is that of ordinary sentences, and so is blind to slots.
        return architecture, replace(recipe, keep_best="loss") if self.learns_slots_late else recipe

    def build_model(self, architecture: Architecture) -> Transformer:
        shared = len(self.targets) == len(self.tokenizer)
        require(shared or architecture.tie_embeddings != "all", "the embeddings cannot all be tied")
        model = Transformer(
            len(self.tokenizer),
            len(self.targets),
            n_layers=architecture.encoder_layers,
            decoder_layers=architecture.decoder_layers,
            decoder_heads=architecture.decoder_heads,
            decoder_d_ff=architecture.decoder_d_ff,
            max_len=self.max_length,
            pad_id=self.tokenizer.pad,
            tie_embeddings=architecture.tie_embeddings,
            **architecture.sizes(),
        )
        if self.tokenizer.start == self.tokenizer.pad:  # to hide the padding would hide the start
            model.decoder.pad_id = None
        return model

    def loss(self, model: Model, batch: Batch, smoothing: float) -> Loss:
        return translation_loss(model, batch, smoothing)

    def consistency_loss(self, model: Model, batch: Batch, smoothing: float, weight: float) -> Loss:
        return translation_loss(model, repeat_for_rdrop(batch), smoothing, weight)

    def predict(self, model: Model, inputs: Sequence[str], options: Settings) -> list[Prediction]:
        translator = self._translator(model, Search.from_options(options), options)
        return translator.predictions(inputs, self.confidence_weights or USUAL_WEIGHTS)

    def explain(self, model: Model, text: str, options: Settings) -> Explanation:
        translator = self._translator(model, Search.from_options(options), options)
        (prediction,) = self.predict(model, [text], options)
        return explain_translation(translator, text, prediction)

    def evaluate(self, model: Model, data: Pairs, options: Settings) -> Scores:
        pairs = list(data)
        found = self.predict(model, [pair.source for pair in pairs], options)
        for summary in notice_summaries([f"line {pair.line}" for pair in pairs], found, self.unit):
            say(summary)
        outputs = [prediction.output for prediction in found]
        return score_translations(outputs, [p.target for p in pairs], options.bleu_tokenizer)

    def outcomes(self, model: Model, data: Pairs, options: Settings) -> Outcomes:
        sources, references, *_ = zip(*data, strict=True)
        outputs = [prediction.output for prediction in self.predict(model, sources, options)]
        return score_each_translation(sources, outputs, references, options.bleu_tokenizer)

    def validation_score(self, model: Model, valid: Pairs) -> float:
        pairs = list(valid.sample(400))
        return chrf(self._quickly(model, pairs), [pair.target for pair in pairs])

    def identities(self, data: Pairs) -> Iterable[str]:
        return (pair.source for pair in data)

    def source_side(self) -> Side:
        return self._direction.source

    def language_pair(self) -> list[str]:
        names = self.languages or self.column_names or []
        known = UNKNOWN not in names if self.languages else are_languages(names)
        return names if known and len(names) == 2 else []

    def baseline_notes(self, train: Pairs) -> list[tuple[str, str]]:
        return [(pair.source, pair.target) for pair in train.sample(PAIRS_FOR_THE_BASELINE)]

    def baselines(self, notes: Any, data: Pairs, options: Settings) -> dict[str, Metrics]:
        if notes is None:
            return {}
        pairs, notes = list(data), convert(notes, list[tuple[str, str]])
        require(notes, "it holds no pairs")
        nearest = nearest_texts([pair.source for pair in pairs], [source for source, _ in notes])
        outputs, references = [notes[i][1] for i in nearest], [pair.target for pair in pairs]
        scores = score_translations(outputs, references, options.bleu_tokenizer)
        return {"nearest_source": scores.metrics}

    def example(self, valid: Pairs) -> Example:
        return Example("\n".join(" ".join(pair.source.split()) for pair in valid.sample(3)))

    def preview(self, model: Model, valid: Pairs) -> list[str]:
        pairs = list(valid.sample(2))
        both = zip(pairs, self._quickly(model, pairs), strict=True)
        return [f"{shorten(pair.source)} -> {shorten(output)}" for pair, output in both]

    def generations(self, model: Model, batch: Batch) -> list[tuple[str, str]]:
        found, decode = self._translator(model, Search(1)).write(batch[0]), self.targets.decode
        both = zip(found, batch[1].tolist(), strict=True)
        return [(decode(best.tokens), decode(labels)) for (best,), labels in both]

    def vocabularies(self) -> Vocabularies:
        return describe_export(self.targets, self._conventions, self.max_length)

    @cached_property
    def segmenter(self) -> Segmenter | None:
        return cutter_for(self._conventions, self.tokenizer, self.max_length)

    @property
    def _conventions(self) -> Conventions:
        return self.conventions or infer_conventions(self.tokenizer.pieces, self.targets.pieces)

    @cached_property
    def _aids(self) -> Aids:
        columns = None if self.languages else self.settings.columns
        longest = max_characters(self.max_length)
        return Aids(self.segmenter, self.memory, self._direction, columns, longest)

    @cached_property
    def _direction(self) -> Direction:
        # A fine-tuned run also counts its first data, which may have been in other languages.
        counts = None if self.settings.init else self.statistics
        names, languages = self.column_names or (), self.languages or ()
        return find_direction(names, languages, self._conventions, self.tokenizer.pieces, counts)

    def _translator(
        self, model: Model, search: Search, options: Settings | None = None
    ) -> Translator:
        segmenter, memory, glossary = self._aids.chosen(options.given_values() if options else {})
        parts = self.max_length, self.length_ratio, self.statistics, search, segmenter
        return Translator(model, self.targets, *parts, memory, self.reads_matches, glossary)

    def _quickly(self, model: Model, pairs: Sequence[Pair]) -> list[str]:
        translator = self._translator(model, Search(1))
        return [
            translator.output(line)
            for line in translator.translate_lines([p.source for p in pairs])
        ]
