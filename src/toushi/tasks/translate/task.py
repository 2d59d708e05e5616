"""Translation: an encoder reads the source, and a decoder writes the target."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import regex
from msgspec import Meta

from toushi.console import say, shorten
from toushi.data.batching import Batch, Examples
from toushi.data.readers.tables import MAX_CELL_LENGTH
from toushi.data.sampling import Stream, chunks
from toushi.data.tokenizers.bpe import MAX_PIECE_LENGTH, Tokenizer, fitting_size
from toushi.errors import InputError
from toushi.models.outputs import notice_summaries
from toushi.models.text_writer import DEFAULT_BEAM, Search, TargetVocabulary, next_token_loss
from toushi.nn import Transformer
from toushi.tasks.base import Architecture, Loss, Prediction, Recipe, Scores, Settings, Task
from toushi.tasks.explanation import Explanation
from toushi.tasks.protocols import Metrics, Vocabularies
from toushi.tasks.saved import Saved
from toushi.tasks.sizing import Budget, size_to_fit
from toushi.tasks.translate.confidence import USUAL_WEIGHTS, Weights, fitted_weights
from toushi.tasks.translate.copies import slotted
from toushi.tasks.translate.encoding import encode_pairs, normalised
from toushi.tasks.translate.explaining import explained
from toushi.tasks.translate.exporting import for_export
from toushi.tasks.translate.familiarity import Familiarity
from toushi.tasks.translate.nearest import nearest_texts
from toushi.tasks.translate.pairs import Pair, PairFiles
from toushi.tasks.translate.pipeline.conventions import Conventions
from toushi.tasks.translate.pipeline.cutting import Cutter
from toushi.tasks.translate.pipeline.normalise import flatten, normalise
from toushi.tasks.translate.pipeline.slots import HINTS, SLOTS
from toushi.tasks.translate.scores import chrf, sentence_chrfs, translation_scores
from toushi.tasks.translate.survey import guess, survey
from toushi.tasks.translate.translator import Translator
from toushi.validation import Count, Size, convert, require

Pairs = Stream[Pair]
Model = Transformer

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
PAIRS_FOR_THE_TOKENIZER = 100_000
PAIRS_FOR_THE_BASELINE = 50_000
PAIRS_FOR_THE_SURVEY = 20_000
PAIRS_FOR_CALIBRATION = 600
SMALLEST_WITH_SLOTS = 64  # pieces


class Translate(Task[Pairs]):
    name = "translate"
    unit = "pair"

    tokenizer: Saved[Tokenizer]
    max_length: Saved[Size]
    # Target tokens per source token that nearly no training pair exceeds.
    length_ratio: Saved[Annotated[float, Meta(gt=0, le=2**20)]]
    column_names: Saved[list[str] | None] = None  # of the first data read: the training data
    target_pieces: Saved[list[Count]]
    # A run of format 1 has none of these.
    conventions: Saved[Conventions | None] = None
    familiarity: Saved[Familiarity | None] = None
    confidence_weights: Saved[Weights | None] = None  # once training has ended

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.max_length = settings.max_length or 256

    @property
    def max_characters(self) -> int:
        """A longer text is sure to have more than `max_length` tokens."""
        return max(MAX_PIECE_LENGTH * self.max_length, MAX_CELL_LENGTH)

    def read(self, paths: Sequence[Path], columns: str | None) -> Pairs:
        files = PairFiles(paths, columns, self.column_names or (), self.max_characters)
        if self.column_names is None:
            self.column_names = files.column_names
        return Stream(files.name, files, files.count, self.unit)

    def fit(self, train: Pairs, budget: Budget) -> None:
        some = train.sample(PAIRS_FOR_THE_TOKENIZER)
        sources, targets = _sides(some)
        size = self.settings.vocab_size or fitting_size(sources + targets, some.count / train.count)
        symbols = SLOTS + HINTS if size >= SMALLEST_WITH_SLOTS else ""
        self.tokenizer = Tokenizer.learn(sources + targets, size, symbols=symbols)
        every_piece = self.settings.tie_embeddings == "all" or some.count < train.count
        pieces = range(len(self.tokenizer)) if every_piece else ()
        self.targets = TargetVocabulary(self.tokenizer, pieces).extended(targets)
        self._study(some)
        say(
            f"Vocabulary: {len(self.tokenizer):,} pieces, of which the decoder can write "
            f"{len(self.targets):,}."
        )

    def inherit(self, read: Callable[[str], bytes]) -> None:
        self.restore(read)
        self.column_names, self.max_length = None, self.settings.max_length or self.max_length

    def refit(self, train: Pairs) -> bool:
        """A run that has no slots gets them now."""
        shared = len(self.targets) == len(self.tokenizer)
        self.tokenizer = self.tokenizer.with_symbols(SLOTS + HINTS)
        pieces = [*self.targets.pieces, *(range(len(self.tokenizer)) if shared else ())]
        self.targets = TargetVocabulary(self.tokenizer, pieces)
        for pairs in chunks(train, PAIRS_FOR_THE_TOKENIZER):
            self.targets = self.targets.extended(_sides(pairs)[1])
        self._study(train)
        return False

    def _study(self, train: Pairs) -> None:
        """Learn all that the pipeline and the search need, besides what `inherit` has given."""
        some = train.sample(PAIRS_FOR_THE_SURVEY)
        self.conventions = survey(*_sides(some), self.tokenizer.pieces, self.conventions)
        vars(self).pop("cutter", None)
        cutter = self.cutter
        pairs = (normalised(pair, cutter) for pair in some)
        given = (slotted(pair, cutter.finder) if cutter else pair for pair in pairs)
        sources, targets = zip(*given, strict=True)
        # Beside a slot, a target may be cut into other pieces: "5th" leaves a "th".
        written = [*targets, *(SLOTS if self.conventions.has_slots else "")]
        self.targets = self.targets.extended(written)
        source_ids, target_ids = map(self.tokenizer.encode, (sources, targets))
        ratios = [(len(t) + 1) / (len(s) + 1) for s, t in zip(source_ids, target_ids, strict=True)]
        most = max(2.0, float(np.quantile(ratios, 0.99)))
        self.length_ratio = max(most, vars(self).get("length_ratio", 0))
        self.familiarity = Familiarity.learn(
            sources, source_ids, target_ids, len(self.tokenizer), self.familiarity
        )
        self.confidence_weights = None

    def calibrate(self, model: Model, valid: Pairs) -> None:
        translator = self._translator(model, Search(DEFAULT_BEAM))
        pairs = list(valid.sample(PAIRS_FOR_CALIBRATION))
        lines = zip(translator.lines([pair.source for pair in pairs]), pairs, strict=True)
        if asked := [(line, pair.target) for line, pair in lines if line.searched]:
            chrfs = sentence_chrfs((translator.output(line), target) for line, target in asked)
            rows = translator.features([line for line, _ in asked])
            self.confidence_weights = fitted_weights(rows, np.array(chrfs) / 100)

    def files(self) -> dict[str, bytes]:
        self.target_pieces = self.targets.pieces
        return super().files()

    def restore(self, read: Callable[[str], bytes]) -> None:
        super().restore(read)
        self.targets = TargetVocabulary(self.tokenizer, self.target_pieces)
        if usual := self.familiarity:
            fits = len(usual.source_counts) == len(usual.target_counts) == len(self.tokenizer)
            require(fits, "it counts other pieces than the tokenizer has")

    def examples(self, data: Pairs, *, training: bool) -> Examples:
        cutter = self.cutter if self.conventions else None  # format 1 resumes as it began
        return encode_pairs(data, self.targets, cutter, self.max_length, training)

    def plan(self, train: Examples, budget: Budget) -> tuple[Architecture, Recipe]:
        def weights_of(model: Architecture) -> int:
            return model.layer_weights(cross_attention=True) + model.d_model * len(self.targets)

        return size_to_fit(LADDER, weights_of, train, budget, self.settings)

    def build_model(self, architecture: Architecture) -> Transformer:
        shared = len(self.targets) == len(self.tokenizer)
        require(shared or architecture.tie_embeddings != "all", "the embeddings cannot all be tied")
        return Transformer(
            len(self.tokenizer),
            len(self.targets),
            n_layers=architecture.encoder_layers,
            decoder_layers=architecture.decoder_layers,
            max_len=self.max_length,
            tie_embeddings=architecture.tie_embeddings,
            **architecture.sizes(),
        )

    def loss(self, model: Model, batch: Batch, smoothing: float) -> Loss:
        source, shifted, real, labels = batch
        mask = model.encoder.mask_for(source)
        x = model.decoder(shifted, model.encoder(source, mask), memory_mask=mask)
        return next_token_loss(x, model.output, real, labels, smoothing)

    def predict(self, model: Model, inputs: Sequence[str], options: Settings) -> list[Prediction]:
        translator = self._translator(model, Search.from_options(options), options)
        return translator.predictions(inputs, self.confidence_weights or USUAL_WEIGHTS)

    def explain(self, model: Model, text: str, options: Settings) -> Explanation:
        return explained(self._translator(model, Search.from_options(options), options), text)

    def evaluate(self, model: Model, data: Pairs, options: Settings) -> Scores:
        pairs = list(data)
        found = self.predict(model, [pair.source for pair in pairs], options)
        for summary in notice_summaries([f"line {pair.line}" for pair in pairs], found, self.unit):
            say(summary)
        outputs = [prediction.output for prediction in found]
        return translation_scores(outputs, [p.target for p in pairs], options.bleu_tokenizer)

    def validation_score(self, model: Model, valid: Pairs) -> float:
        pairs = list(valid.sample(400))
        return chrf(self._quickly(model, pairs), [pair.target for pair in pairs])

    def baseline_notes(self, train: Pairs) -> list[tuple[str, str]]:
        return [(pair.source, pair.target) for pair in train.sample(PAIRS_FOR_THE_BASELINE)]

    def baselines(self, notes: Any, data: Pairs, options: Settings) -> dict[str, Metrics]:
        if notes is None:
            return {}
        pairs, notes = list(data), convert(notes, list[tuple[str, str]])
        require(notes, "it holds no pairs")
        nearest = nearest_texts([pair.source for pair in pairs], [source for source, _ in notes])
        outputs, references = [notes[i][1] for i in nearest], [pair.target for pair in pairs]
        scores = translation_scores(outputs, references, options.bleu_tokenizer)
        return {"nearest_source": scores.metrics}

    def preview(self, model: Model, valid: Pairs) -> list[str]:
        pairs = list(valid.sample(2))
        both = zip(pairs, self._quickly(model, pairs), strict=True)
        return [f"{shorten(pair.source)} -> {shorten(output)}" for pair, output in both]

    def generations(self, model: Model, batch: Batch) -> list[tuple[str, str]]:
        found, decode = self._translator(model, Search(1)).write(batch[0]), self.targets.decode
        both = zip(found, batch[1].tolist(), strict=True)
        return [(decode(best.tokens), decode(labels)) for (best,), labels in both]

    def vocabularies(self) -> Vocabularies:
        return for_export(self.targets, self._conventions, self.max_length)

    @cached_property
    def cutter(self) -> Cutter | None:
        return self._cutter_keeping(())

    @property
    def _conventions(self) -> Conventions:
        if self.conventions:
            return self.conventions
        return guess(self.tokenizer.pieces, self.targets.pieces)

    def _cutter_keeping(self, keep: Sequence[str]) -> Cutter | None:
        def count_tokens(text: str) -> int:
            return len(self.tokenizer.encode([text])[0])

        if not (conventions := self._conventions).prose:
            return None
        try:
            return Cutter(conventions, self.tokenizer.pieces, count_tokens, self.max_length, keep)
        except regex.error as error:
            raise InputError(f"--keep {error.pattern} is no regular expression: {error}.") from None

    def _translator(
        self, model: Model, search: Search, options: Settings | None = None
    ) -> Translator:
        raw, keep = (options.raw, options.keep) if options else (False, None)
        cutter = None if raw else self._cutter_keeping(keep) if keep else self.cutter
        if keep and not cutter:
            cause = "--raw" if raw else "a run whose sources have no words"
            raise InputError(f"--keep does not go with {cause}. Leave it out.")
        limits = self.max_length, self.length_ratio
        return Translator(model, self.targets, *limits, self.familiarity, search, cutter)

    def _quickly(self, model: Model, pairs: Sequence[Pair]) -> list[str]:
        translator = self._translator(model, Search(1))
        return [translator.output(line) for line in translator.lines([p.source for p in pairs])]


def _sides(pairs: Iterable[Pair]) -> tuple[list[str], list[str]]:
    both = [(flatten(normalise(pair.source)), normalise(pair.target)) for pair in pairs]
    return [source for source, _ in both], [target for _, target in both]
