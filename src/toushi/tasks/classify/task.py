"""Classification: an encoder reads a whole text, and gives it one label."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from toushi.config.options import Settings
from toushi.config.recipe import Recipe
from toushi.console import shorten
from toushi.data.batching import Batch, Examples, group_by_length, name_part
from toushi.data.sampling import chunks
from toushi.errors import InputError
from toushi.messages import Message, counted, say, warn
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
)
from toushi.tasks.classify import FLAGS, learning, linear, scores
from toushi.tasks.classify.encoding import EncodedText, encode_text, omit_each_word, pad_texts
from toushi.tasks.classify.grams import GRAMS_PER_WORD, Grams
from toushi.tasks.classify.labelled import LabelledTexts, check_labels, read_texts
from toushi.tasks.classify.model import GramClassifier, PieceClassifier
from toushi.tasks.classify.report import make_report_tables
from toushi.tasks.encoder_base import FRAME_LENGTH, EncoderTask
from toushi.tasks.exhibits import Example, ReportSections
from toushi.tasks.explanation import (
    INPUT_TOKENS,
    MAX_POSITIONS,
    Explanation,
    as_sentences,
    make_steps,
    note_hidden,
)
from toushi.tasks.interchange import Graph, Pretrained, PretrainedClassifier
from toushi.tasks.saved import Saved
from toushi.tasks.sizing import Budget
from toushi.tasks.traits import Traits
from toushi.validation import Positive, convert, require

Model = GramClassifier | PieceClassifier

UNSURE = "unsure"
DEFAULT_MAX_LENGTH = 256
MAX_LABELS = 10_000
MAX_GRAMS = 30_000
MIN_TEXTS_IN_A_CLASS = 5  # a class with fewer texts is all needed for training
MAX_STRETCHES = 48  # each costs the inspector a pass


class Classification(EncoderTask[LabelledTexts, Grams]):
    name = "classify"
    unit = "text"
    flags = FLAGS
    traits = Traits(starts_from=("tag",), scored_in_training=2000)
    length_unit = Message("bert-pieces", "pieces")

    labels: Saved[Sequence[str]] = ()
    temperature: Saved[Positive] = 1.0
    grams: Saved[list[str] | None] = None
    has_pooler: Saved[bool] = False

    def read(
        self,
        paths: Sequence[Path],
        columns: str | None,
        *,
        training: bool = True,
        encoding: str | None = None,
        group: str | None = None,
    ) -> LabelledTexts:
        texts = read_texts(paths, columns, group, self.labels, encoding)
        if not training:
            check_labels(texts, set(self.labels))
        return texts

    def split(self, data: LabelledTexts) -> tuple[LabelledTexts, LabelledTexts]:
        counts = Counter(row.label for row in data)
        rare = {data.group(row) for row in data if counts[row.label] < MIN_TEXTS_IN_A_CLASS}
        others = [row for row in data if data.group(row) not in rare]
        rest, held_out = replace(data, items=others, count=len(others)).hold_out()
        if rest is held_out:
            return data, data
        held = set(map(data.group, held_out))
        rows = [row for row in data if data.group(row) not in held]
        return replace(data, items=rows, count=len(rows)), held_out

    def identities(self, data: LabelledTexts) -> list[str]:
        return [row.text for row in data]

    def fit(self, train: LabelledTexts, budget: Budget) -> None:
        self.refit(train)
        self.max_length = self.settings.max_length or DEFAULT_MAX_LENGTH
        texts = (row.text for row in train.sample(100_000))
        self.tokenizer = Grams.learn(texts, self.max_length, self.settings.vocab_size or MAX_GRAMS)
        self.grams = self.tokenizer.known
        say(
            "classify-vocabulary",
            "Vocabulary: {size:,} words, pairs of words and runs of letters.",
            size=len(self.tokenizer),
        )

    def refit(self, train: LabelledTexts) -> bool:
        counts = Counter(row.label for row in train)
        names = shorten(", ".join(sorted(counts)))
        max_labels = min(max(0.8 * train.count, 20), MAX_LABELS)
        if not 2 <= len(counts) <= max_labels:
            raise InputError(
                "wrong-number-of-labels",
                "{data} has {labels} for {texts} ({names}). A classifier needs 2 to {limit:,}, "
                "with several texts each. Check --columns, as in --columns 2,1.",
                data=train.name,
                labels=counted(len(counts), "different label"),
                texts=counted(train.count, "text"),
                names=names,
                limit=MAX_LABELS,
            )
        say("labels-found", "{count:,} labels: {labels}", count=len(counts), labels=names)
        rare = [
            f"{label} ({count})"
            for label, count in sorted(counts.items())
            if count < MIN_TEXTS_IN_A_CLASS
        ]
        if rare:
            warn(
                "rare-labels",
                "Too rare to learn well, with under {limit} texts: {labels}.",
                limit=MIN_TEXTS_IN_A_CLASS,
                labels=shorten(", ".join(rare), 200),
            )
        are_new = counts.keys() != set(self.labels)
        if are_new:
            self.labels = sorted(counts)
        self.temperature = 1.0
        return are_new

    def adopt(self, pretrained: Pretrained) -> bool:
        if not isinstance(pretrained, PretrainedClassifier):
            return False
        self.adopt_bert(pretrained.tokenizer)
        self.labels = pretrained.labels
        self.has_pooler = True
        return True

    def restore_own_tokenizer(self) -> Grams:
        return Grams(self.grams or [])

    def inherit(self, read: Callable[[str], bytes]) -> None:
        super().inherit(read)
        if not self.imported and self.grams is None:
            raise InputError(
                "init-is-no-classifier",
                "--init {run} is no classifier, and no imported BERT.",
                run=self.settings.init,
            )

    def examples(self, data: LabelledTexts, *, training: bool) -> Examples:
        numbers = {label: number for number, label in enumerate(self.labels)}
        texts = []
        labels = []
        cut = 0
        for row in data:
            encoded = self._encode_text(row.text)
            if row.label in numbers and len(encoded.ids):
                texts.append(encoded.ids)
                labels.append(numbers[row.label])
                cut += encoded.is_cut
        if not texts:
            raise InputError(
                "no-known-labels",
                "{data} has none of the training data's labels. Add texts.",
                data=data.name,
            )
        lengths = np.array([len(ids) for ids in texts])
        targets = torch.tensor(labels)
        unit = self.length_unit if self.imported else Message("text-words", "words")
        say(
            "classify-data-size",
            "{part}: {texts} of {length:.1f} {unit}.",
            part=name_part(training),
            texts=counted(len(texts), "text"),
            length=lengths.mean(),
            unit=unit,
        )
        if cut:
            warn(
                "texts-cut",
                "{texts} cut to {limit:,} {unit}; see --max-length.",
                texts=counted(cut, "text"),
                limit=self.max_length,
                unit=unit,
            )

        def batch(rows: np.ndarray, generator: np.random.Generator | None) -> Batch:
            ids = pad_texts([texts[row] for row in rows])
            if generator is not None and not self.imported:
                learning.drop_grams_and_words(ids.numpy(), generator)
            return ids, targets[rows]

        return Examples(lengths, batch)

    def plan(self, train: Examples, budget: Budget) -> tuple[Architecture, Recipe]:
        return learning.plan_training(train, len(self.tokenizer), budget, self.settings)

    def build_model(self, architecture: Architecture) -> Model:
        require(self.labels, Message("damage-no-labels", "it has no labels"))
        vocab_size = len(self.tokenizer)
        n_labels = len(self.labels)
        if self.imported:
            positions = self.imported.positions
            return PieceClassifier(vocab_size, n_labels, positions, architecture, self.has_pooler)
        return GramClassifier(vocab_size, n_labels, self.max_length, architecture)

    def features(self, model: Model, batch: Batch) -> tuple[Tensor, Tensor]:
        ids, targets = batch
        return model.encode(ids), targets

    def loss(self, model: Model, batch: Batch, smoothing: float) -> Loss:
        ids, targets = batch
        return label_loss(model(ids), targets, smoothing)

    def calibrate(self, model: Model, valid: LabelledTexts) -> None:
        rows = [row for row in valid if row.label in self.labels]
        logits = self._compute_logits(model, [self._encode_text(row.text).ids for row in rows])
        targets = torch.tensor([self.labels.index(row.label) for row in rows])
        self.temperature = scores.fit_temperature(logits, targets)

    def predict(self, model: Model, inputs: Sequence[str], options: Settings) -> list[Prediction]:
        texts = [self._encode_text(text) for text in inputs]
        logits = self._compute_logits(model, [text.ids for text in texts]) / self.temperature
        return [
            self._make_prediction(text, probabilities, options.min_confidence or 0)
            for text, probabilities in zip(texts, logits.softmax(-1), strict=True)
        ]

    def explain(self, model: Model, text: str, options: Settings) -> Explanation:
        (answer,) = self.predict(model, [text], options)
        encoded = encode_text(
            self.tokenizer, text, min(self.max_length, MAX_POSITIONS - FRAME_LENGTH)
        )
        gaps = omit_each_word(self.tokenizer, encoded, MAX_STRETCHES)
        logits = (
            self._compute_logits(model, [encoded.ids, *(ids for _, ids in gaps)]) / self.temperature
        )
        best = int(logits[0].argmax())
        name_of = self.labels.__getitem__
        others = logits.index_fill(1, torch.tensor(best), -torch.inf).logsumexp(1)
        odds = logits[:, best] - others  # the log-odds of the answer, with and without each word
        cut = note_hidden(len(self._encode_text(text).words), len(encoded.words), INPUT_TOKENS)
        return Explanation(
            (pad_texts([encoded.ids]).to(device_of(model)),),
            answer.text,
            {"encoder": encoded.words},
            make_steps(logits[:1], [best], name_of),
            as_sentences(answer.notices) + cut,
            name_of=name_of,
            evidence=[(word, (odds[0] - odds[n]).item()) for n, (word, _) in enumerate(gaps, 1)],
            temperature=self.temperature,
            averages_positions=not (self.imported and self.has_pooler),
            confidence=answer.confidence,
        )

    def evaluate(self, model: Model, data: LabelledTexts, options: Settings) -> Scores:
        truth = [row.label for row in data]
        answers, confidence = self._classify(model, data)
        is_right = torch.tensor([*map(str.__eq__, truth, answers)])
        details = {
            "by_class": scores.score_by_class(truth, answers),
            "confusions": {f"{a} -> {b}": n for a, b, n in scores.count_confusions(truth, answers)},
            "by_confidence": scores.score_by_confidence(confidence, is_right),
        }
        return Scores(data.count, scores.compute_metrics(truth, answers), details)

    def exhibits(self, model: Model, train: LabelledTexts, valid: LabelledTexts) -> ReportSections:
        answers, confidence = self._classify(model, valid)
        return make_report_tables(train, valid, answers, confidence)

    def outcomes(self, model: Model, data: LabelledTexts, options: Settings) -> Outcomes:
        examples = {}
        answers, _ = self._classify(model, data)
        for number, (row, answer) in enumerate(zip(data, answers, strict=True)):
            score = float(answer == row.label)
            examples[number] = Outcome(row.text, row.label, answer, score, (score, 1))
        return Outcomes("accuracy", examples)

    def validation_score(self, model: Model, valid: LabelledTexts) -> float:
        return self.evaluate(model, valid, self.settings).metrics["accuracy"]

    def baseline_notes(self, train: LabelledTexts) -> list[linear.Pair]:
        return [(row.text, row.label) for row in linear.sample_texts(train)]

    def baselines(self, notes: Any, data: LabelledTexts, options: Settings) -> dict[str, Metrics]:
        if notes is None:
            return {}
        pairs = convert(notes, list[tuple[str, str]])
        cause = Message("damage-no-texts", "it lacks its texts")
        require(pairs and all(text.strip() for text, _ in pairs), cause)
        answers = linear.predict(pairs, (row.text for row in data))
        return {"tfidf_linear": scores.compute_metrics([row.label for row in data], answers)}

    def example(self, valid: LabelledTexts) -> Example:
        return Example(" ".join(next(iter(valid.sample(1))).text.split())[:1000])

    def preview(self, model: Model, valid: LabelledTexts) -> list[str]:
        some = valid.sample(2)
        pairs = zip(some, self._classify(model, some)[0], strict=True)
        return [f"{shorten(' '.join(row.text.split()), 60)} -> {answer}" for row, answer in pairs]

    def graph(self, model: Model) -> Graph:
        return self.build_graph(model, __package__, GRAMS_PER_WORD, self.max_length)

    def _encode_text(self, text: str) -> EncodedText:
        return encode_text(self.tokenizer, text, self.max_length)

    def _compute_logits(self, model: Model, texts: Sequence[np.ndarray]) -> Tensor:
        """Return (texts, labels). The logits of an empty text are all 0."""
        logits = torch.zeros(len(texts), len(self.labels))
        lengths = np.array([len(ids) for ids in texts])
        real = np.flatnonzero(lengths)
        if not len(real):
            return logits
        for rows in group_by_length(lengths[real], batch_tokens=4096):
            batch = pad_texts([texts[row] for row in real[rows]]).to(device_of(model))
            logits[real[rows]] = model(batch).float().cpu()
        return logits

    def _classify(self, model: Model, data: LabelledTexts) -> tuple[list[str], Tensor]:
        """Return each text's likeliest label, and its probability."""
        parts = ([self._encode_text(row.text).ids for row in rows] for rows in chunks(data, 2000))
        best = [
            (self._compute_logits(model, x) / self.temperature).softmax(-1).max(-1) for x in parts
        ]
        numbers = torch.cat([part.indices for part in best]).tolist()
        return [self.labels[n] for n in numbers], torch.cat([part.values for part in best])

    def _make_prediction(
        self, encoded: EncodedText, probabilities: Tensor, min_confidence: float
    ) -> Prediction:
        if not encoded.words:
            empty = Message("text-empty", "the text is empty, and gets no label")
            return Prediction("", "", notices=[empty], confidence=0.0, probabilities={})
        ranked = sorted(zip(self.labels, probabilities.tolist(), strict=True), key=lambda x: -x[1])
        label, confidence = ranked[0]
        notices: list[str] = []
        if encoded.is_cut:
            notices.append(
                Message(
                    "text-cut",
                    "the text was cut to its first {count:,} tokens",
                    count=len(encoded.words),
                )
            )
        if encoded.is_all_unknown:
            notices.append(Message("text-all-unknown", "none of its words is in the training data"))
        answer = label if confidence >= min_confidence else UNSURE
        text = " ".join(answer.splitlines())
        return Prediction(
            answer, text, notices=notices, confidence=confidence, probabilities=dict(ranked)
        )
