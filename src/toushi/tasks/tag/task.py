"""Tagging: an encoder alone gives each word a label, such as its part of speech."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from toushi.config.options import Settings
from toushi.config.recipe import Recipe
from toushi.console import shorten
from toushi.data.batching import Batch, Examples, group_by_length, name_part
from toushi.data.sampling import Stream
from toushi.data.tokenizers.pretrained import WordPieces
from toushi.errors import InputError
from toushi.messages import Message, counted, say
from toushi.models.architecture import Architecture
from toushi.models.outputs import (
    Loss,
    Metrics,
    Outcome,
    Outcomes,
    Prediction,
    Scores,
    device_of,
    label_loss,
    require_head,
)
from toushi.tasks.encoder_base import EncoderTask
from toushi.tasks.exhibits import Example
from toushi.tasks.explanation import (
    MAX_POSITIONS,
    Explanation,
    make_steps,
    note_hidden,
    take_passes,
)
from toushi.tasks.interchange import Graph, Pretrained, PretrainedEncoder
from toushi.tasks.saved import Saved
from toushi.tasks.sizing import ENCODERS, Budget, size_to_fit
from toushi.tasks.tag import FLAGS
from toushi.tasks.tag.conll import Sentence, check_tags, read_sentences
from toushi.tasks.tag.model import PieceTagger, Tagger
from toushi.tasks.tag.spans import (
    SpanDecoder,
    find_spans,
    marks_spans,
    span_scores,
    with_explicit_starts,
)
from toushi.tasks.tag.word_features import FEATURES_PER_WORD, PADDING, UNKNOWN, WordFeatures
from toushi.tasks.traits import Traits
from toushi.validation import convert

Sentences = Stream[Sentence]
Model = Tagger | PieceTagger

DEFAULT_MAX_LENGTH = 128  # words
MAX_IMPORTED_LENGTH = 256
MAX_EXPORTED_LENGTH = 2048
MAX_TAGS = 2000
MAX_FEATURES = 50_000
FEATURE_DROPOUT = 0.2  # made unknown in training, so that the model relies on no single one
WORDS_FOR_THE_BASELINE = 200_000
WORDS = Message("tagged-words", "words")
NO_TAG = -1  # there is nothing to learn at this position


@dataclass
class CommonestTags:
    words: dict[str, str]
    otherwise: str


class Window(NamedTuple):
    """A part of a sentence, which the model reads at once."""

    seen: slice  # the words that the model reads
    kept: slice  # those in their middle, whose tags count

    @property
    def kept_among_seen(self) -> slice:
        return slice(self.kept.start - self.seen.start, self.kept.stop - self.seen.start)


class Tag(EncoderTask[Sentences, WordFeatures]):
    name = "tag"
    unit = "word"
    flags = FLAGS
    traits = Traits(starts_from=("classify",))
    length_unit = WORDS

    tags: Saved[Sequence[str]] = ()
    clues: Saved[list[str] | None] = None  # the known word features

    def read(
        self,
        paths: Sequence[Path],
        columns: str | None,
        *,
        training: bool = True,
        encoding: str | None = None,
        group: str | None = None,
    ) -> Sentences:
        name = ", ".join(map(str, paths))
        sentences = [found for path in paths for found in read_sentences(path, columns, encoding)]
        if self.tags and not training:
            check_tags(paths[0], sentences, set(self.tags), encoding)
        if marks_spans(tag for sentence in sentences for tag in sentence.tags):
            sentences = _open_spans_with_b(name, sentences)
        return Stream(
            name,
            sentences,
            len(sentences),
            noun="sentence",
            group=lambda sentence: tuple(sentence.words),
            held_out_share=0.1,
        )

    def fit(self, train: Sentences, budget: Budget) -> None:
        self.refit(train)
        words = (word for sentence in train for word in sentence.words)
        self.tokenizer = WordFeatures.learn(words, self.settings.vocab_size or MAX_FEATURES)
        self.clues = self.tokenizer.known
        longest = max(len(sentence.words) for sentence in train)
        self.max_length = self.settings.max_length or min(max(longest, 8), DEFAULT_MAX_LENGTH)
        say(
            "tag-vocabulary",
            "Vocabulary: {size:,} words and parts of words.",
            size=len(self.tokenizer),
        )

    def refit(self, train: Sentences) -> bool:
        tags = {tag for sentence in train for tag in sentence.tags}
        if not 2 <= len(tags) <= MAX_TAGS:
            raise InputError(
                "wrong-number-of-tags",
                "{data} has {tags}, and a tagger needs 2 to {limit:,}. "
                "Say where the word and the tag are, as in --columns 1,2.",
                data=train.name,
                tags=counted(len(tags), "different tag"),
                limit=MAX_TAGS,
            )
        are_new = tags != set(self.tags)
        if are_new:
            self.tags = sorted(tags)
        names = shorten(" ".join(self.tags))
        if marks_spans(self.tags):
            say(
                "span-tags-found",
                "{count:,} tags, which mark spans: {tags}",
                count=len(tags),
                tags=names,
            )
        else:
            say("tags-found", "{count:,} tags: {tags}", count=len(tags), tags=names)
        return are_new

    def adopt(self, pretrained: Pretrained) -> bool:
        if not isinstance(pretrained, PretrainedEncoder):
            return False
        self.adopt_bert(pretrained.tokenizer)
        self.max_length = min(self.max_length, MAX_IMPORTED_LENGTH)
        self.tags = pretrained.labels
        return True

    def restore_own_tokenizer(self) -> WordFeatures:
        return WordFeatures(self.clues or [])

    def inherit(self, read: Callable[[str], bytes]) -> None:
        super().inherit(read)
        if not self.imported and self.clues is None:
            raise InputError(
                "init-is-no-tagger",
                "--init {run} is no tagger, and no imported BERT.",
                run=self.settings.init,
            )

    def examples(self, data: Sentences, *, training: bool) -> Examples:
        ids, tags, lengths = self._encode_sentences(data)
        starts = lengths.cumsum() - lengths
        say(
            "tag-data-size",
            "{part}: {sentences}, {words}.",
            part=name_part(training),
            sentences=counted(data.count, "sentence"),
            words=counted(sum(len(sentence.words) for sentence in data), "word"),
        )
        if (tags == NO_TAG).all():
            raise InputError(
                "no-known-tags",
                "{data} has none of the training data's tags. Check --columns.",
                data=data.name,
            )

        def batch(rows: np.ndarray, generator: np.random.Generator | None) -> Batch:
            steps = np.arange(lengths[rows].max())
            is_word = steps < lengths[rows, None]
            places = np.where(is_word, starts[rows, None] + steps, 0)
            given = ids[places]
            if generator is not None and isinstance(self.tokenizer, WordFeatures):
                given[generator.random(given.shape) < FEATURE_DROPOUT] = UNKNOWN
            given[~is_word] = PADDING
            real = np.flatnonzero(is_word & (tags[places] != NO_TAG))
            gold = tags[places].flat[real]
            return tuple(torch.from_numpy(array).long() for array in (given, real, gold))

        return Examples(lengths, batch)

    def plan(self, train: Examples, budget: Budget) -> tuple[Architecture, Recipe]:
        def weights_of(model: Architecture) -> int:
            neighbours = 2 * model.d_model
            table = len(self.tokenizer) // 20  # updating the features' table takes time too
            return model.layer_weights() + model.d_model * (neighbours + table)

        architecture, recipe = size_to_fit(ENCODERS, weights_of, train, budget, self.settings)
        return architecture, replace(recipe, lr=recipe.lr / 2, average=0.1, keep_best="score")

    def build_model(self, architecture: Architecture) -> Model:
        vocab_size = len(self.tokenizer)
        if self.imported:
            return PieceTagger(vocab_size, len(self.tags), self.imported.positions, architecture)
        return Tagger(vocab_size, len(self.tags), self.max_length, architecture)

    def features(self, model: Model, batch: Batch) -> tuple[Tensor, Tensor]:
        ids, real, gold = batch
        return model.encode(ids).flatten(0, 1).index_select(0, real), gold

    def loss(self, model: Model, batch: Batch, smoothing: float) -> Loss:
        vectors, gold = self.features(model, batch)
        return label_loss(model.output(vectors), gold, smoothing)

    def predict(self, model: Model, inputs: Sequence[str], options: Settings) -> list[Prediction]:
        tagged = self._tag(model, [text.split() for text in inputs])
        return [Prediction(tags, " ".join(tags)) for tags in tagged]

    def encode(self, model: Model, inputs: Sequence[str]) -> list[Tensor]:
        return self._compute_vectors(model, [text.split() for text in inputs])

    def explain(self, model: Model, text: str, options: Settings) -> Explanation:
        words = text.split()
        tags = self._tag(model, [words])[0] if self.tags else []
        windows = list(_slide_windows(len(words), self.max_length))
        passes = take_passes(self._explain_window(model, words, tags, one) for one in windows)
        shown = sum(
            min(kept.stop, seen.start + MAX_POSITIONS) - kept.start
            for seen, kept in windows[: len(passes)]
            if kept.start < seen.start + MAX_POSITIONS
        )
        notices = note_hidden(len(words), shown, WORDS)
        return replace(passes[0], output=" ".join(tags), notices=notices, passes=passes)

    def _explain_window(
        self, model: Model, words: list[str], tags: list[str], window: Window
    ) -> Explanation:
        seen, kept = window
        read = words[seen][:MAX_POSITIONS]
        ids, firsts = self.tokenizer.encode_words(read)
        inputs = torch.from_numpy(ids).long()[None].to(device_of(model))
        name_of = self.tags.__getitem__
        steps = []
        if tags:
            chosen = [self.tags.index(tag) for tag in tags[seen][: len(read)]]
            found = make_steps(model(inputs)[0, firsts], chosen, name_of)
            places = zip(found, firsts.tolist(), read, strict=True)
            steps = [step._replace(position=n, about=word) for step, n, word in places]
            steps = steps[window.kept_among_seen]
        labels = {"encoder": self.tokenizer.labels(read)}
        title = f"{kept.start + 1}–{kept.stop}: {shorten(' '.join(words[kept]), 60)}"
        output = " ".join(tags[kept])
        return Explanation((inputs,), output, labels, steps, name_of=name_of, title=title)

    def graph(self, model: Model) -> Graph:
        require_head(self.tags, self.name)
        has_no_table = isinstance(model, Tagger) and model.positions is None
        max_words = MAX_EXPORTED_LENGTH if has_no_table else self.max_length
        return self.build_graph(model, __package__, FEATURES_PER_WORD, max_words)

    def evaluate(self, model: Model, data: Sentences, options: Settings) -> Scores:
        return self._score_tags(data, self._tag(model, [sentence.words for sentence in data]))

    def outcomes(self, model: Model, data: Sentences, options: Settings) -> Outcomes:
        examples = {}
        spans = marks_spans(self.tags)
        predicted = self._tag(model, [sentence.words for sentence in data])
        for number, ((words, gold), tags) in enumerate(zip(data, predicted, strict=True)):
            right = sum(map(str.__eq__, gold, tags))
            count = len(gold)
            if spans:
                truth = find_spans(gold)
                guess = find_spans(with_explicit_starts(tags))
                right = 2 * len(truth & guess)
                count = len(truth) + len(guess)
            score = right / count if count else 1.0
            examples[number] = Outcome(
                " ".join(words), " ".join(gold), " ".join(tags), score, (right, count)
            )
        return Outcomes("f1" if spans else "accuracy", examples)

    def validation_score(self, model: Model, valid: Sentences) -> float:
        return next(iter(self.evaluate(model, valid, self.settings).metrics.values()))

    def baseline_notes(self, train: Sentences) -> dict[str, Any]:
        by_word: dict[str, Counter[str]] = defaultdict(Counter)
        for sentence in train:
            for word, tag in zip(*sentence, strict=True):
                by_word[word][tag] += 1
        common = sorted(by_word, key=lambda word: -by_word[word].total())[:WORDS_FOR_THE_BASELINE]
        return {
            "words": {word: by_word[word].most_common(1)[0][0] for word in common},
            "otherwise": Counter(tag for s in train for tag in s.tags).most_common(1)[0][0],
        }

    def baselines(self, notes: Any, data: Sentences, options: Settings) -> dict[str, Metrics]:
        if notes is None:
            return {}
        known = convert(notes, CommonestTags)
        tagged = [[known.words.get(word, known.otherwise) for word in s.words] for s in data]
        return {"commonest_tag": self._score_tags(data, tagged).metrics}

    def example(self, valid: Sentences) -> Example:
        return Example(" ".join(next(iter(valid.sample(1))).words[:100]))

    def preview(self, model: Model, valid: Sentences) -> list[str]:
        words = next(iter(valid.sample(1))).words
        tagged = zip(words, self._tag(model, [words])[0], strict=True)
        return [shorten(" ".join(f"{word}/{tag}" for word, tag in tagged))]

    def _encode_sentences(self, data: Sentences) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return all examples' ids end to end, the tag at each position, and their lengths."""
        numbers = {tag: number for number, tag in enumerate(self.tags)}
        all_ids = []
        all_tags = []
        for words, tags in data:
            for start in range(0, len(words), self.max_length):  # a long sentence is several
                part = slice(start, start + self.max_length)
                ids, firsts = self.tokenizer.encode_words(words[part])
                gold = np.full(len(ids), NO_TAG, np.int32)
                gold[firsts] = [numbers.get(tag, NO_TAG) for tag in tags[part]]
                all_ids.append(ids)
                all_tags.append(gold)
        lengths = np.array([len(ids) for ids in all_ids])
        return np.concatenate(all_ids), np.concatenate(all_tags), lengths

    def _score_tags(self, data: Sentences, predicted: list[list[str]]) -> Scores:
        gold = [sentence.tags for sentence in data]
        if marks_spans(self.tags):
            predicted = [*map(with_explicit_starts, predicted)]
        right = np.concatenate(gold) == np.concatenate(predicted)
        accuracy = {"accuracy": float(right.mean())}
        if not marks_spans(self.tags):
            return Scores(len(right), accuracy)
        overall, by_type = span_scores(gold, predicted)
        return Scores(len(right), overall | accuracy, {"by_type": by_type})

    def _tag(self, model: Model, sentences: list[list[str]]) -> list[list[str]]:
        require_head(self.tags, self.name)
        # Our own training opens every span with B. An imported head may open them with I (IOB1).
        foreign = isinstance(self.tokenizer, WordPieces) and not self.settings.init
        decoder = SpanDecoder(self.tags, i_may_open=foreign) if marks_spans(self.tags) else None
        tagged = []
        for vectors in self._compute_vectors(model, sentences):
            logits = model.observe("logits", model.output(vectors[None]))[0]
            scores = logits.log_softmax(-1).cpu().numpy()
            path = decoder.best_path(scores) if decoder and len(scores) else scores.argmax(-1)
            tagged.append([self.tags[number] for number in path])
        return tagged

    def _compute_vectors(self, model: Model, sentences: list[list[str]]) -> list[Tensor]:
        """Return (words, width) for each sentence, however long it is."""
        device = device_of(model)
        vectors = [torch.empty(len(words), model.width, device=device) for words in sentences]
        windows = [
            (number, window)
            for number, words in enumerate(sentences)
            for window in _slide_windows(len(words), self.max_length)
        ]
        if not windows:
            return vectors
        encoded = [self.tokenizer.encode_words(sentences[n][window.seen]) for n, window in windows]
        lengths = np.array([len(ids) for ids, _ in encoded])
        for rows in group_by_length(lengths, batch_tokens=4096):
            ids = [torch.from_numpy(encoded[row][0]) for row in rows]
            batch = pad_sequence(ids, batch_first=True).long().to(device)
            for row, x in zip(rows, model.encode(batch), strict=True):
                number, window = windows[row]
                _, firsts = encoded[row]
                vectors[number][window.kept] = x[firsts[window.kept_among_seen]]
        return vectors


def _slide_windows(words: int, limit: int) -> Iterator[Window]:
    """Yield windows of `limit` words that overlap by half. Each word is kept in exactly one."""
    step = limit if words <= limit else max(limit // 2, 1)
    for first in range(0, words, step):
        start = max(min(first - (limit - step) // 2, words - limit), 0)
        yield Window(slice(start, start + limit), slice(first, min(first + step, words)))


def _open_spans_with_b(name: str, sentences: list[Sentence]) -> list[Sentence]:
    opened = [Sentence(words, with_explicit_starts(tags)) for words, tags in sentences]
    changed = sum(before != after for before, after in zip(sentences, opened, strict=True))
    if changed:
        say(
            "i-opens-span",
            "{data}: in {sentences}, an I that opens a span is read as B.",
            data=name,
            sentences=counted(changed, "sentence"),
        )
    return opened
