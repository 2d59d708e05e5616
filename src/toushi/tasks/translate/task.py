"""Translation: an encoder reads the source, and a decoder writes the target."""

import json
import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import Any

import torch

from toushi.config.options import Settings
from toushi.config.recipe import Recipe
from toushi.console import shorten
from toushi.data.batching import Batch, Examples
from toushi.data.places import name_line
from toushi.data.readers.column_names import are_languages
from toushi.data.readers.sides import Side
from toushi.decoding.search import DEFAULT_BEAM, Search
from toushi.errors import InputError
from toushi.messages import say, warn
from toushi.models.architecture import Architecture
from toushi.models.outputs import Loss, Metrics, Outcomes, Prediction, Scores, notice_summaries
from toushi.nn import Transformer
from toushi.tasks.abilities import History, Student
from toushi.tasks.base import Task
from toushi.tasks.exhibits import Example
from toushi.tasks.explanation import Explanation
from toushi.tasks.interchange import PretrainedTranslator, Vocabularies
from toushi.tasks.saved import TASK_FILE, Saved
from toushi.tasks.sizing import Budget
from toushi.tasks.traits import Traits
from toushi.tasks.translate import FLAGS
from toushi.tasks.translate.baselines import sample_known_pairs, score_baselines
from toushi.tasks.translate.exporting import describe_export
from toushi.tasks.translate.fitting.encoding import encode_pairs
from toushi.tasks.translate.fitting.preprocessor import (
    DEFAULT_MAX_LENGTH,
    fit_preprocessor,
    import_preprocessor,
    refit_preprocessor,
)
from toushi.tasks.translate.fitting.recipe import plan_training
from toushi.tasks.translate.inference.calibration import calibrate
from toushi.tasks.translate.inference.completion.completer import complete_translation
from toushi.tasks.translate.inference.confidence import ConfidenceWeights
from toushi.tasks.translate.inference.expectations import (
    build_expectations,
    fit_checks,
    guess_direction,
)
from toushi.tasks.translate.inference.explaining import explain_translation
from toushi.tasks.translate.inference.options import (
    PreparedOptions,
    Setup,
    add_to_memory,
    build_setup,
    replace_segmenter,
    require_words,
)
from toushi.tasks.translate.inference.predictions import build_predictions
from toushi.tasks.translate.inference.translator import Translator
from toushi.tasks.translate.learning.reading import keep_latest_pairs, put_in_direction
from toushi.tasks.translate.learning.student import TranslationStudent
from toushi.tasks.translate.migrations import migrate_files
from toushi.tasks.translate.model import build_transformer, repeat_for_rdrop, translation_loss
from toushi.tasks.translate.preprocessor import Preprocessor
from toushi.tasks.translate.reading.bitexts.unit import named_language
from toushi.tasks.translate.reading.corpus import Corpus, read_corpus
from toushi.tasks.translate.reading.correction_files import read_correction_file
from toushi.tasks.translate.reading.direction import (
    Direction,
    describe_direction,
    find_direction,
)
from toushi.tasks.translate.reading.extras import NO_EXTRAS, read_extras
from toushi.tasks.translate.reading.other_languages import warn_of_other_languages
from toushi.tasks.translate.scores import chrf, score_each_translation, score_translations

PAIRS_FOR_CALIBRATION = 600
CHARACTERS_FOR_CALIBRATION = 40_000
PAIRS_FOR_VALIDATION_SCORE = 400


class Translate(Task[Corpus]):
    name = "translate"
    unit = "pair"
    flags = FLAGS
    thread_safe = True
    traits = Traits(scoring_cost=12, shows_starting_model=True)

    preprocessor: Preprocessor  # set by `fit`, `adopt` or `restore`
    confidence_weights: Saved[ConfidenceWeights | None] = None  # set when training has ended
    keeps_shifted_pairs: Saved[bool] = False  # a run of an older format began with them

    # Reading data

    def read(
        self,
        paths: Sequence[Path],
        columns: str | None,
        *,
        training: bool = True,
        encoding: str | None = None,
        group: str | None = None,
    ) -> Corpus:
        if not training:
            data = self._read_other_data(paths, columns, encoding, group)
            # The columns of the training table need not be those of this one.
            if columns == self.settings.columns and not any(data.named_languages):
                with suppress(InputError):  # a file in other scripts may be scored on purpose
                    data = put_in_direction(data, self._direction)
            self._warn_of_other_languages(data)
            return data
        if hasattr(self, "preprocessor"):  # with --init, or when a run is resumed
            max_length = self.preprocessor.max_length
        else:
            max_length = self.settings.max_length or DEFAULT_MAX_LENGTH
        checks_alignment = not self.keeps_shifted_pairs
        return read_corpus(
            paths, columns, [], max_length, group, encoding, checks_alignment=checks_alignment
        )

    def _read_other_data(
        self, paths: Sequence[Path], columns: str | None, encoding: str | None, group: str | None
    ) -> Corpus:
        known = self.preprocessor
        if known.has_languages_of_data and columns == self.settings.columns:
            columns = None  # in training it chose languages, which need not be this file's columns
        return read_corpus(paths, columns, known.column_names, known.max_length, group, encoding)

    def _warn_of_other_languages(self, data: Corpus) -> None:
        if any(data.named_languages):
            own = guess_direction(self.preprocessor, is_fine_tuned=bool(self.settings.init))
            warn_of_other_languages(data.name, data.named_languages, own.languages)

    def split(self, data: Corpus) -> tuple[Corpus, Corpus]:
        train, valid = super().split(data)
        return train, (valid if valid is train else self.continued(train, valid))

    def continued(self, train: Corpus, valid: Corpus) -> Corpus:
        return replace(valid, training_pairs=train)

    def identities(self, data: Corpus) -> Iterable[str]:
        return (pair.source for pair in data)

    # Fitting

    def fit(self, train: Corpus, budget: Budget) -> None:
        self.preprocessor = fit_preprocessor(train, self.settings, budget)

    def inherit(self, read: Callable[[str], bytes]) -> None:
        self.restore(read)
        self.keeps_shifted_pairs = False
        if self.settings.max_length:
            self.preprocessor = replace(self.preprocessor, max_length=self.settings.max_length)

    def refit(self, train: Corpus) -> bool:
        refitted = refit_preprocessor(self.preprocessor, train, self.settings)
        self._warn_of_other_languages(train)
        self.preprocessor = refitted
        self.confidence_weights = None
        return False

    def adopt(self, pretrained: object) -> bool:
        if not isinstance(pretrained, PretrainedTranslator):
            return False
        self.preprocessor = import_preprocessor(pretrained)
        say(
            "confidence-uncalibrated",
            "The confidence of this run is not calibrated: it ranks translations, but its scale is "
            "a guess. Fine-tuning with `toushi train translate --init` calibrates it.",
        )
        return True

    def is_pretrained(self) -> bool:
        return self.preprocessor.is_imported

    # Training

    def examples(self, data: Corpus, *, training: bool) -> Examples:
        if training:
            say(
                "translator-vocabulary",
                "Vocabulary: {pieces:,} pieces, of which the decoder can write {written:,}.",
                pieces=len(self.preprocessor.tokenizer),
                written=len(self.preprocessor.vocabulary),
            )
        extras = read_extras(self.preprocessor, self.settings) if training else NO_EXTRAS
        examples = encode_pairs(data, self.preprocessor, training=training, extras=extras)
        return replace(examples, shift=data.shift, left_out=data.left_out)

    def plan(self, train: Examples, budget: Budget) -> tuple[Architecture, Recipe]:
        preprocessor = self.preprocessor
        architecture, recipe = plan_training(
            train, budget, self.settings, len(preprocessor.vocabulary), preprocessor.pretranslates
        )
        if preprocessor.suits_tied_embeddings:
            architecture = replace(architecture, tie_embeddings="all")
        if preprocessor.has_new_slots:  # the score is that of ordinary sentences, with few slots
            recipe = replace(recipe, keep_best="loss")
        return architecture, recipe

    def build_model(self, architecture: Architecture) -> Transformer:
        return build_transformer(architecture, self.preprocessor)

    def loss(self, model: Transformer, batch: Batch, smoothing: float) -> Loss:
        return translation_loss(model, batch, smoothing)

    def consistency_loss(
        self, model: Transformer, batch: Batch, smoothing: float, weight: float
    ) -> Loss:
        return translation_loss(model, repeat_for_rdrop(batch), smoothing, weight)

    def validation_score(self, model: Transformer, valid: Corpus) -> float:
        pairs = list(valid.sample(PAIRS_FOR_VALIDATION_SCORE))
        outputs = self._default_translator(model, beam=1).translate_texts(
            [pair.source for pair in pairs]
        )
        return chrf(outputs, [pair.target for pair in pairs])

    def calibrate(self, model: Transformer, valid: Corpus) -> None:
        pairs = list(valid.sample(PAIRS_FOR_CALIBRATION))
        self.preprocessor = fit_checks(self.preprocessor, self._guessed_direction, pairs)
        characters = sum(len(pair.target) for pair in pairs)
        pairs = pairs[:: math.ceil(characters / CHARACTERS_FOR_CALIBRATION)]
        fitted = calibrate(self._default_translator(model, DEFAULT_BEAM), pairs)
        self.confidence_weights = fitted.confidence_weights
        self.preprocessor = replace(self.preprocessor, min_model_score=fitted.min_model_score)

    # Judging a model

    def evaluate(self, model: Transformer, data: Corpus, options: Settings) -> Scores:
        pairs = list(data)
        found = self.predict(model, [pair.source for pair in pairs], options)
        places = [name_line(pair.line) for pair in pairs]
        for summary in notice_summaries(places, found, self.unit):
            warn(summary)
        outputs = [prediction.output for prediction in found]
        references = [pair.target for pair in pairs]
        scores = score_translations(outputs, references, options.bleu_tokenizer)
        if verdicts := [one.checks_passed for one in found if one.checks_passed is not None]:
            scores.metrics["checks_passed"] = fmean(verdicts)
        return scores

    def outcomes(self, model: Transformer, data: Corpus, options: Settings) -> Outcomes:
        sources, references, *_ = zip(*data, strict=True)
        outputs = [prediction.output for prediction in self.predict(model, sources, options)]
        return score_each_translation(sources, outputs, references, options.bleu_tokenizer)

    def baseline_notes(self, train: Corpus) -> list[tuple[str, str]]:
        return sample_known_pairs(train)

    def baselines(self, notes: Any, data: Corpus, options: Settings) -> dict[str, Metrics]:
        return score_baselines(notes, self.preprocessor, data, options.bleu_tokenizer)

    def preview(self, model: Transformer, valid: Corpus) -> list[str]:
        sources = [pair.source for pair in valid.sample(2)]
        outputs = self._default_translator(model, beam=1).translate_texts(sources)
        pairs = zip(sources, outputs, strict=True)
        return [f"{shorten(source)} -> {shorten(output)}" for source, output in pairs]

    def generations(self, model: Transformer, batch: Batch) -> list[tuple[str, str]]:
        decode = self.preprocessor.vocabulary.decode
        found = self._default_translator(model, beam=1).searcher.search_batch(batch[0])
        pairs = zip(found, batch[1].tolist(), strict=True)
        return [(decode(best.tokens), decode(target)) for (best,), target in pairs]

    # Predicting

    def prepare_options(self, options: Settings) -> PreparedOptions:
        if isinstance(options, PreparedOptions):
            return options
        expected = build_expectations(self.preprocessor, self._guessed_direction)
        setup = build_setup(options, self.preprocessor, self.settings, expected)
        return PreparedOptions(options, setup)

    def predict(
        self, model: Transformer, inputs: Sequence[str], options: Settings
    ) -> list[Prediction]:
        translator = self._build_translator(model, options)
        lines = translator.translate_lines(inputs)
        return build_predictions(translator, inputs, lines, self.confidence_weights)

    def complete(self, model: Transformer, text: str, typed: str, options: Settings) -> str:
        return complete_translation(self._build_translator(model, options), text, typed)

    def remember(self, pairs: Iterable[tuple[str, str]], options: Settings) -> Settings:
        setup = self.prepare_options(options).setup
        return PreparedOptions(options, add_to_memory(setup, pairs, self.preprocessor))

    def adapt_options(self, options: Settings) -> Settings:
        return replace_segmenter(self.prepare_options(options), self.preprocessor)

    def read_correction_file(
        self, path: Path | None, languages: Sequence[str]
    ) -> tuple[list[str], list[tuple[str, str]]]:
        require_words(self.preprocessor, "corrections")
        return read_correction_file(path, self._guessed_direction, languages)

    def explain(self, model: Transformer, text: str, options: Settings) -> Explanation:
        prepared = self.prepare_options(options)
        (prediction,) = self.predict(model, [text], prepared)
        return explain_translation(self._build_translator(model, prepared), text, prediction)

    def example(self, valid: Corpus) -> Example:
        return Example("\n".join(" ".join(pair.source.split()) for pair in valid.sample(3)))

    def describe_input(self, lang: str) -> str:
        return describe_direction(self._guessed_direction, lang)

    def guess_languages(self) -> list[str]:
        codes = self._guessed_direction.languages
        return codes if all(codes) and codes[0] != codes[1] else []

    def source_side(self) -> Side:
        return self._direction.source

    def target_side(self) -> Side:
        return self._direction.target

    def language_pair(self) -> list[str]:
        if codes := self.preprocessor.languages:
            return codes if len(codes) == 2 and all(map(named_language, codes)) else []
        names = self.preprocessor.column_names
        return names if len(names) == 2 and are_languages(names) else []

    @property
    def _direction(self) -> Direction:
        return find_direction(self.preprocessor, is_fine_tuned=bool(self.settings.init))

    @cached_property
    def _guessed_direction(self) -> Direction:
        """It reads the whole vocabulary, which takes longer than to translate a sentence."""
        return guess_direction(self.preprocessor, is_fine_tuned=bool(self.settings.init))

    def _build_translator(self, model: Transformer, options: Settings) -> Translator:
        return Translator(model, self.preprocessor, self.prepare_options(options).setup)

    def _default_translator(self, model: Transformer, beam: int) -> Translator:
        setup = Setup(Search(beam), self.preprocessor.segmenter, self.preprocessor.memory)
        # Training judges the model itself, also when a finished run is resumed.
        return Translator(model, self.preprocessor, setup._replace(falls_back=False))

    # Learning from corrections

    def read_corrections(
        self, paths: Sequence[Path], columns: str | None, encoding: str | None
    ) -> Corpus:
        data = self._read_other_data(paths, columns or self.settings.columns, encoding, None)
        if not columns:
            data = put_in_direction(data, self._direction)
        self._warn_of_other_languages(data)
        return keep_latest_pairs(data)

    def start_learning(self, model: Transformer, history: History, dtype: torch.dtype) -> Student:
        return TranslationStudent(self, model, history, dtype)

    # Saving and exporting

    def files(self) -> dict[str, bytes]:
        files = super().files() | self.preprocessor.to_files()
        values = json.loads(files[TASK_FILE]) | self.preprocessor.to_task_values()
        return files | {TASK_FILE: json.dumps(values, ensure_ascii=False).encode()}

    def restore(self, read: Callable[[str], bytes]) -> None:
        super().restore(read)
        self.preprocessor = Preprocessor.load(read)

    @classmethod
    def migrate(cls, version: int, read: Callable[[str], bytes]) -> dict[str, bytes]:
        return migrate_files(read) if version < 4 else {}

    def vocabularies(self) -> Vocabularies:
        return describe_export(self.preprocessor)
