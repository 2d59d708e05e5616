"""Tagging: an encoder alone gives each word a label, such as its part of speech."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from torch import Tensor

from toushi.config.options import Settings
from toushi.config.recipe import Recipe
from toushi.console import shorten
from toushi.data.batching import Batch, Examples, name_part
from toushi.data.sampling import Stream
from toushi.data.tokenizers.pretrained import WordPieces
from toushi.errors import InputError
from toushi.messages import counted, say
from toushi.models.architecture import Architecture
from toushi.models.outputs import (
    Loss,
    Metrics,
    Outcomes,
    Prediction,
    Scores,
    label_loss,
    require_head,
)
from toushi.tasks.encoder_base import EncoderTask
from toushi.tasks.exhibits import Example
from toushi.tasks.explanation import (
    Explanation,
)
from toushi.tasks.interchange import Graph, Pretrained, PretrainedEncoder
from toushi.tasks.saved import Saved
from toushi.tasks.sizing import ENCODERS, Budget, size_to_fit
from toushi.tasks.tag import FLAGS
from toushi.tasks.tag.conll import Sentence, check_tags, read_sentences
from toushi.tasks.tag.encoding import make_examples
from toushi.tasks.tag.model import Model, PieceTagger, Tagger
from toushi.tasks.tag.scores import (
    CommonestTags,
    find_commonest_tags,
    score_each_sentence,
    score_tags,
)
from toushi.tasks.tag.spans import (
    SpanDecoder,
    marks_spans,
    with_explicit_starts,
)
from toushi.tasks.tag.splitting import (
    CharacterLevel,
    find_character_level,
    note_unsplit_text,
    split_input,
)
from toushi.tasks.tag.windows import WORDS, compute_vectors, explain_tags
from toushi.tasks.tag.word_features import FEATURES_PER_WORD, WordFeatures
from toushi.tasks.traits import Traits
from toushi.validation import convert

Sentences = Stream[Sentence]

DEFAULT_MAX_LENGTH = 128  # words
MAX_IMPORTED_LENGTH = 256
MAX_EXPORTED_LENGTH = 2048
MAX_TAGS = 2000
MAX_FEATURES = 50_000


class Tag(EncoderTask[Sentences, WordFeatures]):
    name = "tag"
    unit = "word"
    flags = FLAGS
    traits = Traits(starts_from=("classify",))
    length_unit = WORDS

    tags: Saved[Sequence[str]] = ()
    clues: Saved[list[str] | None] = None  # the known word features
    character_level: Saved[CharacterLevel | None] = None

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
        words = (word for sentence in train for word in sentence.words)
        self.character_level = find_character_level(words)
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
        say(
            "tag-data-size",
            "{part}: {sentences}, {words}.",
            part=name_part(training),
            sentences=counted(data.count, "sentence"),
            words=counted(sum(len(sentence.words) for sentence in data), "word"),
        )
        return make_examples(data, self.tokenizer, self.tags, self.max_length)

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
        sentences = [split_input(text, self.character_level) for text in inputs]
        return [
            Prediction(tags, " ".join(tags), notices=note_unsplit_text(words))
            for words, tags in zip(sentences, self._tag_sentences(model, sentences), strict=True)
        ]

    def encode(self, model: Model, inputs: Sequence[str]) -> list[Tensor]:
        sentences = [split_input(text, self.character_level) for text in inputs]
        return compute_vectors(model, self.tokenizer, sentences, self.max_length)

    def explain(self, model: Model, text: str, options: Settings) -> Explanation:
        words = split_input(text, self.character_level)
        tags = self._tag_sentences(model, [words])[0] if self.tags else []
        return explain_tags(model, self.tokenizer, self.tags, words, tags, self.max_length)

    def graph(self, model: Model) -> Graph:
        require_head(self.tags, self.name)
        has_no_table = isinstance(model, Tagger) and model.positions is None
        max_words = MAX_EXPORTED_LENGTH if has_no_table else self.max_length
        return self.build_graph(model, __package__, FEATURES_PER_WORD, max_words)

    def evaluate(self, model: Model, data: Sentences, options: Settings) -> Scores:
        predicted = self._tag_sentences(model, [sentence.words for sentence in data])
        return score_tags(data, predicted, spans=marks_spans(self.tags))

    def outcomes(self, model: Model, data: Sentences, options: Settings) -> Outcomes:
        predicted = self._tag_sentences(model, [sentence.words for sentence in data])
        return score_each_sentence(data, predicted, spans=marks_spans(self.tags))

    def validation_score(self, model: Model, valid: Sentences) -> float:
        return next(iter(self.evaluate(model, valid, self.settings).metrics.values()))

    def baseline_notes(self, train: Sentences) -> dict[str, Any]:
        return asdict(find_commonest_tags(train))

    def baselines(self, notes: Any, data: Sentences, options: Settings) -> dict[str, Metrics]:
        if notes is None:
            return {}
        known = convert(notes, CommonestTags)
        tagged = [[known.words.get(word, known.otherwise) for word in s.words] for s in data]
        return {"commonest_tag": score_tags(data, tagged, spans=marks_spans(self.tags)).metrics}

    def example(self, valid: Sentences) -> Example:
        return Example(" ".join(next(iter(valid.sample(1))).words[:100]))

    def preview(self, model: Model, valid: Sentences) -> list[str]:
        words = next(iter(valid.sample(1))).words
        tagged = zip(words, self._tag_sentences(model, [words])[0], strict=True)
        return [shorten(" ".join(f"{word}/{tag}" for word, tag in tagged))]

    def _tag_sentences(self, model: Model, sentences: list[list[str]]) -> list[list[str]]:
        require_head(self.tags, self.name)
        # Our own training opens every span with B. An imported head may open them with I (IOB1).
        foreign = isinstance(self.tokenizer, WordPieces) and not self.settings.init
        decoder = SpanDecoder(self.tags, i_may_open=foreign) if marks_spans(self.tags) else None
        tagged = []
        for vectors in compute_vectors(model, self.tokenizer, sentences, self.max_length):
            logits = model.observe("logits", model.output(vectors[None]))[0]
            scores = logits.log_softmax(-1).cpu().numpy()
            path = decoder.best_path(scores) if decoder and len(scores) else scores.argmax(-1)
            tagged.append([self.tags[number] for number in path])
        return tagged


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
