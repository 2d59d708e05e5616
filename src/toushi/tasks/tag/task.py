"""Tagging: an encoder alone gives each word a label, such as its part of speech."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from toushi.config.options import Settings
from toushi.config.recipe import Recipe
from toushi.console import shorten
from toushi.data.batching import Batch, Examples, group_by_length
from toushi.data.sampling import Stream
from toushi.data.tokenizers.pretrained import PieceCounts, WordPieces
from toushi.errors import InputError
from toushi.messages import counted, say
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
from toushi.tasks.base import Task
from toushi.tasks.exhibits import Example
from toushi.tasks.explanation import (
    MAX_POSITIONS,
    Explanation,
    make_steps,
    note_hidden,
    take_passes,
)
from toushi.tasks.interchange import Graph, Pretrained, PretrainedEncoder, example_program
from toushi.tasks.saved import Saved
from toushi.tasks.sizing import ENCODERS, Budget, size_to_fit
from toushi.tasks.tag import FLAGS
from toushi.tasks.tag.conll import Sentence, column_with, known_share, read_sentences
from toushi.tasks.tag.model import PieceTagger, Tagger
from toushi.tasks.tag.spans import (
    SpanDecoder,
    find_spans,
    marks_spans,
    span_scores,
    with_explicit_starts,
)
from toushi.tasks.tag.word_features import PADDING, UNKNOWN, WordFeatures
from toushi.tasks.traits import Traits
from toushi.validation import Size, convert

Sentences = Stream[Sentence]
Model = Tagger | PieceTagger

DEFAULT_MAX_LENGTH = 128  # words
MAX_IMPORTED_LENGTH = 256
MAX_EXPORTED_LENGTH = 2048
MAX_TAGS = 2000
MAX_FEATURES = 50_000
FEATURE_DROPOUT = 0.2  # made unknown in training, so that the model relies on no single one
WORDS_FOR_THE_BASELINE = 200_000


@dataclass
class CommonestTags:
    words: dict[str, str]
    otherwise: str


class Tag(Task[Sentences]):
    name = "tag"
    unit = "word"
    flags = FLAGS
    thread_safe = True
    traits = Traits(starts_from=("classify",))

    tokenizer: WordFeatures | WordPieces
    max_length: Saved[Size]  # in words
    tags: Saved[Sequence[str]] = ()
    clues: Saved[list[str] | None] = None  # the known word features
    imported: Saved[PieceCounts | None] = None
    expected_tags: set[str] | None = None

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
        written = sentences = [
            found for path in paths for found in read_sentences(path, columns, encoding)
        ]
        found = [tag for sentence in written for tag in sentence.tags]
        if self.expected_tags is None:  # the first data read is the training data
            self.expected_tags = set(found)
        elif self.expected_tags and (share := known_share(found, self.expected_tags)) < 0.5:
            self._refuse_strange_tags(paths[0], found, share, encoding)
        if marks_spans(tag for sentence in written for tag in sentence.tags):
            sentences = [Sentence(words, with_explicit_starts(tags)) for words, tags in written]
        if changed := sum(a != b for a, b in zip(written, sentences, strict=True)):
            say(f"{name}: in {counted(changed, 'sentence')}, an I that opens a span is read as B.")
        return Stream(name, sentences, len(sentences), "sentence", lambda s: tuple(s.words), 0.1)

    def fit(self, train: Sentences, budget: Budget) -> None:
        self.refit(train)
        words = (word for sentence in train for word in sentence.words)
        self.tokenizer = WordFeatures.learn(words, self.settings.vocab_size or MAX_FEATURES)
        longest = max(len(sentence.words) for sentence in train)
        self.max_length = self.settings.max_length or min(max(longest, 8), DEFAULT_MAX_LENGTH)
        say(f"Vocabulary: {len(self.tokenizer):,} words and parts of words.")

    def refit(self, train: Sentences) -> bool:
        tags = {tag for sentence in train for tag in sentence.tags}
        if not 2 <= len(tags) <= MAX_TAGS:
            raise InputError(
                f"{train.name} has {counted(len(tags), 'different tag')}, and a tagger needs "
                f"2 to {MAX_TAGS:,}. Say where the word and the tag are, as in --columns 1,2."
            )
        if differ := tags != set(self.tags):
            self.tags = sorted(tags)
        kind = ", which mark spans" if marks_spans(self.tags) else ""
        say(f"{len(self.tags):,} tags{kind}: {shorten(' '.join(self.tags))}")
        return differ

    def adopt(self, pretrained: Pretrained) -> bool:
        if isinstance(pretrained, PretrainedEncoder):
            self.tokenizer, self.tags = pretrained
            self.imported = self.tokenizer.counts
            self.max_length = min(self.tokenizer.positions - 2, MAX_IMPORTED_LENGTH)
        return isinstance(pretrained, PretrainedEncoder)

    def files(self) -> dict[str, bytes]:
        if isinstance(self.tokenizer, WordPieces):
            return self.tokenizer.files() | super().files()
        self.clues = self.tokenizer.known
        return super().files()

    def restore(self, read: Callable[[str], bytes]) -> None:
        super().restore(read)
        self.expected_tags = set(self.tags)
        if self.imported:
            self.tokenizer = self.imported.tokenizer(read)
        else:
            self.tokenizer = WordFeatures(self.clues or [])

    def inherit(self, read: Callable[[str], bytes]) -> None:
        self.restore(read)
        self.expected_tags, self.max_length = None, self.settings.max_length or self.max_length
        if self.imported:
            self.imported.require_room_for(self.max_length, "words")
        elif self.clues is None:
            raise InputError(f"--init {self.settings.init} is no tagger, and no imported BERT.")

    def examples(self, data: Sentences, *, training: bool) -> Examples:
        numbers, limit = {tag: number for number, tag in enumerate(self.tags)}, self.max_length
        parts, answers = [], []
        for words, written in data:
            for start in range(0, len(words), limit):  # a longer sentence becomes several examples
                ids, firsts = self.tokenizer.read(words[start : start + limit])
                gold = np.full(len(ids), -1, np.int32)  # -1: nothing to learn at this position
                gold[firsts] = [numbers.get(tag, -1) for tag in written[start : start + limit]]
                parts.append(ids)
                answers.append(gold)
        ids, tags = np.concatenate(parts), np.concatenate(answers)
        lengths = np.array([*map(len, parts)])
        starts, count = lengths.cumsum() - lengths, sum(len(sentence.words) for sentence in data)
        part = "Training" if training else "Validation"
        say(f"{part}: {counted(data.count, 'sentence')}, {counted(count, 'word')}.")
        if (tags < 0).all():
            raise InputError(f"{data.name} has none of the training data's tags. Check --columns.")

        def batch(rows: np.ndarray, generator: np.random.Generator | None) -> Batch:
            steps = np.arange(lengths[rows].max())
            is_word = steps < lengths[rows, None]
            places = np.where(is_word, starts[rows, None] + steps, 0)
            given = ids[places]
            if generator is not None and isinstance(self.tokenizer, WordFeatures):
                given[generator.random(given.shape) < FEATURE_DROPOUT] = UNKNOWN
            given[~is_word] = PADDING
            real = np.flatnonzero(is_word & (tags[places] >= 0))
            return tuple(torch.from_numpy(x).long() for x in (given, real, tags[places].flat[real]))

        return Examples(lengths, batch)

    def plan(self, train: Examples, budget: Budget) -> tuple[Architecture, Recipe]:
        def weights_of(model: Architecture) -> int:  # updating the features' table takes time too
            return model.layer_weights() + model.d_model * (
                2 * model.d_model + len(self.tokenizer) // 20
            )

        architecture, recipe = size_to_fit(ENCODERS, weights_of, train, budget, self.settings)
        return architecture, replace(recipe, lr=recipe.lr / 2, average=0.1, keep_best="score")

    def build_model(self, architecture: Architecture) -> Model:
        sizes = len(self.tokenizer), len(self.tags)
        if isinstance(self.tokenizer, WordFeatures):
            return Tagger(*sizes, self.max_length, architecture)
        return PieceTagger(*sizes, self.tokenizer.positions, architecture)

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
        return self._vectors(model, [text.split() for text in inputs])

    def explain(self, model: Model, text: str, options: Settings) -> Explanation:
        words = text.split()
        tags = self._tag(model, [words])[0] if self.tags else []
        windows = [*_windows(len(words), self.max_length)]
        passes = take_passes(self._explain_window(model, words, tags, *x) for x in windows)
        shown = sum(
            min(kept.stop, seen.start + MAX_POSITIONS) - kept.start
            for seen, kept in windows[: len(passes)]
            if kept.start < seen.start + MAX_POSITIONS
        )
        notices = note_hidden(len(words), shown, "words")
        return replace(passes[0], output=" ".join(tags), notices=notices, passes=passes)

    def _explain_window(
        self, model: Model, words: list[str], tags: list[str], seen: slice, kept: slice
    ) -> Explanation:
        """The model reads the words in `seen`, and its tags count for those in `kept`."""
        read = words[seen][:MAX_POSITIONS]
        ids, firsts = self.tokenizer.read(read)
        inputs = torch.from_numpy(ids).long()[None].to(device_of(model))
        answered = slice(kept.start - seen.start, kept.stop - seen.start)
        name_of = self.tags.__getitem__
        steps = []
        if tags:
            chosen = [self.tags.index(tag) for tag in tags[seen][: len(read)]]
            found = make_steps(model(inputs)[0, firsts], chosen, name_of)
            places = zip(found, firsts.tolist(), read, strict=True)
            steps = [step._replace(position=n, about=word) for step, n, word in places][answered]
        labels = {"encoder": self.tokenizer.labels(read)}
        title = f"{kept.start + 1}–{kept.stop}: {shorten(' '.join(words[kept]), 60)}"
        output = " ".join(tags[kept])
        return Explanation((inputs,), output, labels, steps, name_of=name_of, title=title)

    def graph(self, model: Model) -> Graph:
        require_head(self.tags, self.name)
        one_position = self.tokenizer.read(["a"])[0].shape[1:]

        def inputs(rows: int, length: int) -> dict[str, Tensor]:
            ids = torch.randint(1, len(self.tokenizer), (rows, length, *one_position))
            ids[1:, -1] = PADDING
            return {"ids": ids}

        if isinstance(self.tokenizer, WordPieces):
            name, longest = "export_example_imported", self.tokenizer.positions
        else:
            name = "export_example"
            longest = MAX_EXPORTED_LENGTH if model.positions is None else self.max_length
        return Graph(model, inputs, "logits", example_program(__package__, name), longest)

    def evaluate(self, model: Model, data: Sentences, options: Settings) -> Scores:
        return self._scores(data, self._tag(model, [sentence.words for sentence in data]))

    def outcomes(self, model: Model, data: Sentences, options: Settings) -> Outcomes:
        examples, spans = {}, marks_spans(self.tags)
        predicted = self._tag(model, [sentence.words for sentence in data])
        for number, ((words, gold), tags) in enumerate(zip(data, predicted, strict=True)):
            right, count = sum(map(str.__eq__, gold, tags)), len(gold)
            if spans:
                truth, guess = find_spans(gold), find_spans(with_explicit_starts(tags))
                right, count = 2 * len(truth & guess), len(truth) + len(guess)
            source, reference, output = (" ".join(x) for x in (words, gold, tags))
            score = right / count if count else 1.0
            examples[number] = Outcome(source, reference, output, score, (right, count))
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
        return {"commonest_tag": self._scores(data, tagged).metrics}

    def example(self, valid: Sentences) -> Example:
        return Example(" ".join(next(iter(valid.sample(1))).words[:100]))

    def preview(self, model: Model, valid: Sentences) -> list[str]:
        words = next(iter(valid.sample(1))).words
        tagged = zip(words, self._tag(model, [words])[0], strict=True)
        return [shorten(" ".join(f"{word}/{tag}" for word, tag in tagged))]

    def _refuse_strange_tags(
        self, path: Path, found: list[str], share: float, encoding: str | None
    ) -> None:
        known = self.expected_tags or set()
        strange = shorten(" ".join(dict.fromkeys(tag for tag in found if tag not in known)), 40)
        cause = f"{path}: its tags ({strange}) are unknown to the run"
        if column := column_with(path, known, encoding):
            raise InputError(f"{cause}. The known ones are in column {column}: see --columns.")
        if share == 0:
            raise InputError(f"{cause}, which has {shorten(' '.join(sorted(known)), 40)}.")
        say(f"{cause}, and count as wrong.")

    def _scores(self, data: Sentences, predicted: list[list[str]]) -> Scores:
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
        for vectors in self._vectors(model, sentences):
            logits = model.observe("logits", model.output(vectors[None]))[0]
            scores = logits.log_softmax(-1).cpu().numpy()
            path = decoder.best_path(scores) if decoder and len(scores) else scores.argmax(-1)
            tagged.append([self.tags[number] for number in path])
        return tagged

    def _vectors(self, model: Model, sentences: list[list[str]]) -> list[Tensor]:
        """(words, width) for each sentence, however long."""
        device = device_of(model)
        vectors = [torch.empty(len(words), model.width, device=device) for words in sentences]
        windows = [
            (number, seen, kept, *self.tokenizer.read(words[seen]))
            for number, words in enumerate(sentences)
            for seen, kept in _windows(len(words), self.max_length)
        ]
        lengths = np.array([len(window[3]) for window in windows])
        for rows in group_by_length(lengths, 4096) if windows else []:
            batch = pad_sequence([torch.from_numpy(windows[row][3]) for row in rows], True)
            for row, x in zip(rows, model.encode(batch.long().to(device)), strict=True):
                number, seen, kept, _, firsts = windows[row]
                vectors[number][kept] = x[firsts[kept.start - seen.start : kept.stop - seen.start]]
        return vectors


def _windows(words: int, limit: int) -> Iterator[tuple[slice, slice]]:
    """The words that each window sees, and those in its middle for which it answers."""
    step = limit if words <= limit else max(limit // 2, 1)
    for first in range(0, words, step):
        start = max(min(first - (limit - step) // 2, words - limit), 0)
        yield slice(start, start + limit), slice(first, min(first + step, words))
