"""Translation: an encoder reads the source, and a decoder writes the target."""

from array import array
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from msgspec import Meta
from torch import Tensor

from toushi.console import counted, say, shorten
from toushi.data.batching import Batch, Examples, group_by_length
from toushi.data.readers.skips import Skips
from toushi.data.readers.tables import MAX_CELL_LENGTH
from toushi.data.sampling import Stream, chunks
from toushi.data.sequences import Sequences, pad
from toushi.data.tokenizers.bpe import END, MAX_PIECE_LENGTH, START, Tokenizer, fitting_size
from toushi.decoding.scorer import DecoderScorer
from toushi.decoding.search import Hypothesis
from toushi.models.outputs import device_of
from toushi.models.text_writer import Search, TargetVocabulary, next_token_loss
from toushi.nn import Transformer, padding_mask
from toushi.tasks.base import Architecture, Loss, Prediction, Recipe, Scores, Settings, Task
from toushi.tasks.explanation import MAX_POSITIONS, Explanation, capped, steps_of
from toushi.tasks.protocols import Metrics, Vocabularies, example_program
from toushi.tasks.saved import Saved
from toushi.tasks.sizing import Budget, size_to_fit
from toushi.tasks.translate.alignment import find_shift
from toushi.tasks.translate.nearest import nearest_texts
from toushi.tasks.translate.pairs import Pair, PairFiles
from toushi.tasks.translate.scores import chrf, translation_scores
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
TOKENS_SEARCHED_AT_ONCE = 8192  # source tokens times the beam


class Translate(Task[Pairs]):
    name = "translate"
    unit = "pair"

    tokenizer: Saved[Tokenizer]
    max_length: Saved[Size]
    # Target tokens per source token that nearly no training pair exceeds.
    length_ratio: Saved[Annotated[float, Meta(gt=0, le=2**20)]]
    column_names: Saved[list[str] | None] = None  # of the first data read: the training data
    target_pieces: Saved[list[Count]]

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
        sources, targets = [pair.source for pair in some], [pair.target for pair in some]
        size = self.settings.vocab_size or fitting_size(sources + targets, some.count / train.count)
        self.tokenizer = Tokenizer.learn(sources + targets, size)

        encoded = self._encode(targets)
        ratios = [len(t) / len(s) for s, t in zip(self._encode(sources), encoded, strict=True)]
        self.length_ratio = max(2.0, float(np.quantile(ratios, 0.99)))
        every_piece = self.settings.tie_embeddings == "all" or some.count < train.count
        pieces = range(len(self.tokenizer)) if every_piece else ()
        self.targets = TargetVocabulary(self.tokenizer, pieces).extended(targets)
        say(
            f"Vocabulary: {len(self.tokenizer):,} pieces, of which the decoder can write "
            f"{len(self.targets):,}."
        )

    def inherit(self, read: Callable[[str], bytes]) -> None:
        self.restore(read)
        self.column_names, self.max_length = None, self.settings.max_length or self.max_length

    def refit(self, train: Pairs) -> bool:
        for pairs in chunks(train, PAIRS_FOR_THE_TOKENIZER):
            self.targets = self.targets.extended([pair.target for pair in pairs])
        return False

    def files(self) -> dict[str, bytes]:
        self.target_pieces = self.targets.pieces
        return super().files()

    def restore(self, read: Callable[[str], bytes]) -> None:
        super().restore(read)
        self.targets = TargetVocabulary(self.tokenizer, self.target_pieces)

    def examples(self, data: Pairs, *, training: bool) -> Examples:
        sources, targets, skips = Sequences(), Sequences(), Skips(data.name, self.unit)
        lines = array("q")
        for pairs in chunks(data, 10_000):
            source_ids = self._encode([pair.source for pair in pairs])
            target_ids = self._encode([pair.target for pair in pairs])
            kept = []
            for index, pair in enumerate(pairs):
                if max(len(source_ids[index]), len(target_ids[index])) > self.max_length:
                    skips.add(pair.line, f"longer than {self.max_length} tokens")
                else:
                    kept.append(index)
                    lines.append(pair.line)
            sources.extend([source_ids[index] for index in kept])
            targets.extend([target_ids[index] for index in kept])
        skips.report(len(sources.lengths), "Raise --max-length, or split them into sentences.")
        lengths = np.stack([sources.lengths, targets.lengths], axis=1)
        mean, longest = lengths.mean(0), lengths.max(0)
        say(
            f"{'Training' if training else 'Validation'}: {counted(len(lengths), self.unit)}; "
            f"tokens per source {mean[0]:.1f} (longest {longest[0]}), "
            f"per target {mean[1]:.1f} (longest {longest[1]})."
        )

        def batch(rows: np.ndarray, generator: np.random.Generator | None) -> Batch:
            return sources.padded(rows), *self.targets.teacher_forcing(targets.padded(rows))

        shift = find_shift(sources, targets, np.asarray(lines)) if training else None
        return Examples(lengths, batch, shift)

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
        return self._translate(model, inputs, Search.from_options(options))

    def _translate(self, model: Model, inputs: Sequence[str], search: Search) -> list[Prediction]:
        predictions = [search.prediction([], self.targets)] * len(inputs)
        places = [index for index, text in enumerate(inputs) if text.strip()]
        if not places:
            return predictions
        texts = [inputs[index].strip() for index in places]
        whole = self._encode([text[: self.max_characters] for text in texts])
        sources = [[*ids[:-1][: self.max_length - 1], END] for ids in whole]
        lengths = np.array([len(ids) for ids in sources])
        for rows in group_by_length(lengths, TOKENS_SEARCHED_AT_ONCE // search.beam):
            outputs = self._write(model, pad([sources[row] for row in rows]), search)
            for row, found in zip(rows, outputs, strict=True):
                tokens = len(whole[row])
                over = "over " if len(texts[row]) > self.max_characters else ""
                cut = f"the input was cut from {over}{tokens:,} tokens to {self.max_length}"
                notices = [cut] if tokens > self.max_length else []
                predictions[places[row]] = search.prediction(found, self.targets, notices)
        return predictions

    def explain(self, model: Model, text: str, options: Settings) -> Explanation:
        (whole,) = self._encode([text.strip()[: self.max_characters]])
        limit = min(self.max_length, MAX_POSITIONS)
        ids = [*whole[:-1][: limit - 1], END]
        source = pad([ids]).to(device_of(model))
        best = self._write(model, source, Search.from_options(options))[0][0]
        written = [*best.tokens, END] if best.ended else best.tokens
        given = [START, *written[:limit]][:-1]
        inputs = source, pad([given]).to(source.device)
        return Explanation(
            inputs,
            self.targets.decode(written),
            {"encoder": self.tokenizer.labels(ids), "decoder": self.targets.labels(given)},
            steps_of(model(*inputs)[0], self.targets.labels(written[:limit]), self.targets.label),
            capped(len(whole), limit, "input tokens")
            + capped(len(written), limit, "output tokens"),
        )

    def evaluate(self, model: Model, data: Pairs, options: Settings) -> Scores:
        pairs = list(data)
        found = self.predict(model, [p.source for p in pairs], options)
        if cut := [(p.line, f.notices[0]) for p, f in zip(pairs, found, strict=True) if f.notices]:
            line, notice = cut[0]
            say(f"{counted(len(cut), 'pair')} met a length limit. At line {line}, {notice}.")
        outputs = [prediction.output for prediction in found]
        return translation_scores(outputs, [p.target for p in pairs], options.bleu_tokenizer)

    def validation_score(self, model: Model, valid: Pairs) -> float:
        pairs = list(valid.sample(400))
        found = self._translate(model, [pair.source for pair in pairs], Search(1))
        return chrf([prediction.output for prediction in found], [pair.target for pair in pairs])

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
        sources = [pair.source for pair in valid.sample(2)]
        found = self._translate(model, sources, Search(1))
        return [f"{shorten(s)} -> {shorten(f.text)}" for s, f in zip(sources, found, strict=True)]

    def generations(self, model: Model, batch: Batch) -> list[tuple[str, str]]:
        found, decode = self._write(model, batch[0], Search(1)), self.targets.decode
        both = zip(found, batch[1].tolist(), strict=True)
        return [(decode(best.tokens), decode(labels)) for (best,), labels in both]

    def vocabularies(self) -> Vocabularies:
        pieces = self.tokenizer.pieces
        written = [pieces[index] for index in self.targets.pieces]
        return Vocabularies(pieces, written, END, pieces[END], example_program(__package__))

    def _write(self, model: Model, source: Tensor, search: Search) -> list[list[Hypothesis]]:
        mask = padding_mask(source := source.to(device_of(model)))
        limits = (mask.sum((1, 2)) * self.length_ratio + 10).long().clamp(max=self.max_length)
        scorer = DecoderScorer(model.decoder, model.output, model.encoder(source, mask), mask)
        return search.write(scorer, self.targets, limits)

    def _encode(self, texts: Sequence[str]) -> list[list[int]]:
        return [[*ids, END] for ids in self.tokenizer.encode(texts)]
