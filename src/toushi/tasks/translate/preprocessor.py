"""All that a translator knows besides its weights, as one record. `fitting/` makes it."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Annotated, Any, Self

import msgspec
import numpy as np
from msgspec import Meta

from toushi.data.languages import base_language
from toushi.data.readers.column_names import column_language
from toushi.data.tokenizers.bpe import MODEL_FILE, SPECIAL_COUNT, Tokenizer
from toushi.data.tokenizers.imported import Framing, ImportedPieces
from toushi.messages import Message
from toushi.models.text_writer import TargetVocabulary
from toushi.tasks.saved import TASK_FILE
from toushi.tasks.translate.fitting.statistics import CorpusStatistics
from toushi.tasks.translate.inference.memory.store import Memory
from toushi.tasks.translate.pipeline.conventions import Conventions
from toushi.tasks.translate.pipeline.lexicon import Entry, Lexicon
from toushi.tasks.translate.pipeline.segmenter import Segmenter
from toushi.tasks.translate.pipeline.slots import MATCH
from toushi.tasks.translate.pipeline.spans import SpanFinder
from toushi.tasks.translate.pipeline.stand_ins import NO_STAND_INS, StandIns
from toushi.validation import Count, Size, parse, require

MEMORY_FILE = "memory.json"
LEXICON_FILE = "lexicon.json"
COMMON_SURPRISE = 3.0  # nats; a piece with less is a part of the grammar, which the model knows
MAX_COVERAGE_WEIGHT = 1.3


@dataclass(frozen=True, kw_only=True)
class _JsonFields:
    """The fields of a `Preprocessor` that task.json holds as they are."""

    max_length: Size
    # Target tokens per source token that nearly no training pair exceeds.
    length_ratio: Annotated[float, Meta(gt=0, le=2**20)]
    conventions: Conventions
    statistics: CorpusStatistics | None = None  # None if the model's training data is unknown
    column_names: list[str] = field(default_factory=list)  # in the training data
    # The codes that training data in TMX, PO or XLIFF gave, or else `import --languages`.
    languages: Annotated[list[str], Meta(max_length=2)] = field(default_factory=list)
    has_given_languages: bool = False  # they are those of `import --languages`
    is_imported: bool = False
    suits_tied_embeddings: bool = False  # one embedding should serve both sides and the output
    has_new_slots: bool = False  # the model is fine-tuned from one that had no slots
    trains_on_raw_text: bool = False  # training pairs skip the pipeline
    # A word with this many uses or fewer is translated by the lexicon before the model reads it.
    max_pretranslated_uses: Count | None = None
    # How strongly the search is steered to the lexicon's translations.
    coverage_weight: Annotated[float, Meta(ge=0, le=10)] = 0.0
    # An output with a lower score gives way to the word-for-word draft. It is set after training.
    min_model_score: float | None = None
    # These two fit the checks to the run. They are also set after training.
    letter_ratio: Annotated[float, Meta(ge=0, le=2**20)] = 1.0  # of a usual target to its source
    skipped_checks: list[str] = field(default_factory=list)  # the references fail them too often
    copies: Annotated[int, Meta(ge=1, le=100)] = 1  # of each training pair, with words swapped
    monolingual_ratio: Annotated[float, Meta(ge=0, le=10)] = 0.0  # back-translations to each pair


@dataclass(frozen=True, kw_only=True)
class _TaskFile(_JsonFields):
    target_pieces: list[Count]
    reads_matches: bool = False
    has_lexicon: bool = False
    framing: Framing = field(default_factory=Framing)  # of an imported tokenizer


@dataclass(frozen=True, kw_only=True)
class Preprocessor(_JsonFields):
    vocabulary: TargetVocabulary  # the pieces that the decoder can write
    memory: Memory | None = None  # the training pairs, if the model works from matches
    lexicon: Lexicon | None = None  # None if the words that the model knows are unknown

    @property
    def tokenizer(self) -> Tokenizer:
        return self.vocabulary.tokenizer

    @property
    def reads_matches(self) -> bool:
        return self.memory is not None

    @property
    def has_languages_of_data(self) -> bool:
        return bool(self.languages) and not self.has_given_languages

    @property
    def writes_every_piece(self) -> bool:
        return len(self.vocabulary) == len(self.tokenizer)

    @cached_property
    def segmenter(self) -> Segmenter | None:
        return build_segmenter(
            self.conventions, self.tokenizer, self.max_length, self.source_language
        )

    @property
    def source_language(self) -> str:
        """A code without a region, or '' if the training data named no language."""
        names = self.languages or self.column_names
        return base_language(column_language(names[0])) if names else ""

    @property
    def pretranslates(self) -> bool:
        return self.max_pretranslated_uses is not None

    @cached_property
    def piece_importances(self) -> np.ndarray:
        """How much each piece that the decoder can write counts in `Coverage`: rare ones, most."""
        pieces = self.vocabulary.pieces
        surprises = self.statistics.surprises(pieces) if self.statistics else np.zeros(len(pieces))
        weights = ((surprises - COMMON_SURPRISE) / COMMON_SURPRISE).clip(0, MAX_COVERAGE_WEIGHT)
        weights[:SPECIAL_COUNT] = 0
        return weights.astype(np.float32)

    def pretranslate(self, source: str) -> str:
        """Return a source as the model reads it: with the translations of its rare words."""
        if self.lexicon is None or self.max_pretranslated_uses is None:
            return source
        own, separator, match = source.partition(MATCH)
        return self.lexicon.translate_words(own, self.max_pretranslated_uses) + separator + match

    def choose_stand_ins(self, source: str, target: str = "", is_retry: bool = False) -> StandIns:
        """For a model that has tokens for its slots, the result changes no text."""
        if not self.conventions.has_stand_ins:
            return NO_STAND_INS
        return StandIns(source, target, is_retry=is_retry)

    def insert_stand_ins(self, source: str, target: str) -> tuple[str, str]:
        stand_ins = self.choose_stand_ins(source, target)
        return stand_ins.insert(source), stand_ins.insert(target)

    def to_task_values(self) -> dict[str, Any]:
        """Return this record's part of task.json."""
        values = {name: getattr(self, name) for name in _JsonFields.__dataclass_fields__}
        stored = _TaskFile(
            **values,
            target_pieces=self.vocabulary.pieces,
            reads_matches=self.reads_matches,
            has_lexicon=self.lexicon is not None,
        )
        if isinstance(self.tokenizer, ImportedPieces):
            stored = replace(stored, framing=self.tokenizer.framing)
        return msgspec.to_builtins(stored)

    def to_files(self) -> dict[str, bytes]:
        """Return the files that hold the rest: the tokenizer, the lexicon and the memory."""
        files = self.tokenizer.files()
        if self.memory is not None:
            files[MEMORY_FILE] = msgspec.json.encode(self.memory.targets)
        if self.lexicon is not None:
            files[LEXICON_FILE] = msgspec.json.encode(self.lexicon.entries)
        return files

    @classmethod
    def load(cls, read: Callable[[str], bytes]) -> Self:
        stored = parse(read(TASK_FILE), _TaskFile)
        tokenizer = (
            ImportedPieces.restore(read, stored.framing)
            if stored.is_imported
            else Tokenizer(read(MODEL_FILE))
        )
        vocabulary = TargetVocabulary(tokenizer, stored.target_pieces)
        if statistics := stored.statistics:
            fits = len(statistics.source_counts) == len(statistics.target_counts) == len(tokenizer)
            cause = Message("statistics-misfit", "it counts other pieces than the tokenizer has")
            require(fits, cause)
        memory = None
        if stored.reads_matches:
            memory = Memory(parse(read(MEMORY_FILE), dict[str, str]).items())
        lexicon = None
        if stored.has_lexicon:
            lexicon = Lexicon(parse(read(LEXICON_FILE), dict[str, Entry]))
        values = {name: getattr(stored, name) for name in _JsonFields.__dataclass_fields__}
        return cls(**values, vocabulary=vocabulary, memory=memory, lexicon=lexicon)


def build_segmenter(
    conventions: Conventions, tokenizer: Tokenizer, max_length: int, language: str = ""
) -> Segmenter | None:
    """Return None if the sources are not prose, and so go to the model as they are."""
    if not conventions.prose:
        return None
    finder = SpanFinder(conventions, tokenizer.pieces)
    count_tokens = partial(_count_tokens, tokenizer)  # unlike a lambda, it can be pickled
    return Segmenter(finder, count_tokens, max_length, language=language)


def _count_tokens(tokenizer: Tokenizer, text: str) -> int:
    return len(tokenizer.encode([text])[0])
