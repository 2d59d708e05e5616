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
from toushi.data.batching import Batch, Examples, group_by_length
from toushi.data.sampling import chunks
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
)
from toushi.tasks.base import Task
from toushi.tasks.classify import FLAGS, learning, linear, scores
from toushi.tasks.classify.grams import GRAMS_PER_WORD, PADDING, Grams
from toushi.tasks.classify.labelled import Texts, read_texts
from toushi.tasks.classify.model import GramClassifier, PieceClassifier
from toushi.tasks.classify.reading import Reading, Tokenizer, padded, read, without_each_word
from toushi.tasks.classify.report import report_tables
from toushi.tasks.exhibits import Example, ReportSections
from toushi.tasks.explanation import (
    MAX_POSITIONS,
    Explanation,
    as_sentences,
    make_steps,
    note_hidden,
)
from toushi.tasks.interchange import Graph, Pretrained, PretrainedClassifier, example_program
from toushi.tasks.saved import Saved
from toushi.tasks.sizing import Budget
from toushi.tasks.traits import Traits
from toushi.validation import Positive, Size, convert, require

Model = GramClassifier | PieceClassifier

UNSURE = "unsure"
DEFAULT_MAX_LENGTH = 256
MAX_LABELS = 10_000
MAX_GRAMS = 30_000
RARE = 5  # a class with fewer texts is all needed for training
MAX_STRETCHES = 48  # each costs the inspector a pass


class Classification(Task[Texts]):
    name = "classify"
    unit = "text"
    flags = FLAGS
    thread_safe = True
    traits = Traits(starts_from=("tag",), scored_in_training=2000)

    tokenizer: Tokenizer
    max_length: Saved[Size]
    labels: Saved[Sequence[str]] = ()
    temperature: Saved[Positive] = 1.0
    grams: Saved[list[str] | None] = None
    imported: Saved[PieceCounts | None] = None
    has_pooler: Saved[bool] = False
    expected_labels: Sequence[str] = ()  # their spelling holds for the files that are read later

    def read(
        self,
        paths: Sequence[Path],
        columns: str | None,
        *,
        training: bool = True,
        encoding: str | None = None,
        group: str | None = None,
    ) -> Texts:
        known = self.expected_labels or self.labels
        texts = read_texts(paths, columns, group, known, encoding)
        found = Counter(row.label for row in texts)
        if not self.expected_labels:
            self.expected_labels = [*found]
        elif strange := sorted(found.keys() - set(known)):
            count, names = sum(found[label] for label in strange), shorten(", ".join(strange))
            cause = f"{texts.name}: training never saw the label of {counted(count, 'text')}"
            if count == texts.count:
                raise InputError(f"{cause} ({names}). Check the labels, and --columns.")
            say(f"{cause} ({names}), so the answer to each is wrong.")
        return texts

    def split(self, data: Texts) -> tuple[Texts, Texts]:
        counts = Counter(row.label for row in data)
        rare = {data.group(row) for row in data if counts[row.label] < RARE}
        others = [row for row in data if data.group(row) not in rare]
        rest, held_out = replace(data, items=others, count=len(others)).hold_out()
        if rest is held_out:
            return data, data
        held = set(map(data.group, held_out))
        rows = [row for row in data if data.group(row) not in held]
        return replace(data, items=rows, count=len(rows)), held_out

    def sample(self, data: Texts, size: int) -> Texts:
        return data.sample(size)

    def identities(self, data: Texts) -> list[str]:
        return [row.text for row in data]

    def fit(self, train: Texts, budget: Budget) -> None:
        self.refit(train)
        self.max_length = self.settings.max_length or DEFAULT_MAX_LENGTH
        texts, size = (row.text for row in train.sample(100_000)), self.settings.vocab_size
        self.tokenizer = Grams.learn(texts, self.max_length, size or MAX_GRAMS)
        self.grams = self.tokenizer.known
        say(f"Vocabulary: {len(self.tokenizer):,} words, pairs of words and runs of letters.")

    def refit(self, train: Texts) -> bool:
        counts = Counter(row.label for row in train)
        names, most = shorten(", ".join(sorted(counts))), max(0.8 * train.count, 20)
        if not 2 <= len(counts) <= min(most, MAX_LABELS):
            raise InputError(
                f"{train.name} has {counted(len(counts), 'different label')} for "
                f"{counted(train.count, 'text')} ({names}). A classifier needs 2 to "
                f"{MAX_LABELS:,}, with several texts each. Check --columns, as in --columns 2,1."
            )
        say(f"{len(counts):,} labels: {names}")
        if rare := [f"{label} ({n})" for label, n in sorted(counts.items()) if n < RARE]:
            say(
                f"Too rare to learn well, with under {RARE} texts: {shorten(', '.join(rare), 200)}."
            )
        if differ := counts.keys() != set(self.labels):
            self.labels = sorted(counts)
        self.temperature = 1.0
        return differ

    def adopt(self, pretrained: Pretrained) -> bool:
        if isinstance(pretrained, PretrainedClassifier):
            self.tokenizer, self.labels = pretrained
            self.imported, self.has_pooler = self.tokenizer.counts, True
            self.max_length = self.imported.positions - 2
        return isinstance(pretrained, PretrainedClassifier)

    def files(self) -> dict[str, bytes]:
        pieces = self.tokenizer.files() if isinstance(self.tokenizer, WordPieces) else {}
        return pieces | super().files()

    def restore(self, read: Callable[[str], bytes]) -> None:
        super().restore(read)
        self.expected_labels = self.labels
        if self.imported:
            self.tokenizer = self.imported.tokenizer(read)
        else:
            self.tokenizer = Grams(self.grams or [])

    def inherit(self, read: Callable[[str], bytes]) -> None:
        self.restore(read)
        self.expected_labels, self.max_length = (), self.settings.max_length or self.max_length
        if self.imported:
            self.imported.require_room_for(self.max_length, "pieces")
        elif self.grams is None:
            raise InputError(f"--init {self.settings.init} is no classifier, and no imported BERT.")

    def examples(self, data: Texts, *, training: bool) -> Examples:
        numbers = {label: number for number, label in enumerate(self.labels)}
        texts, labels, cut = [], [], 0
        for text, label, *_ in data:
            if label in numbers and len((reading := self._read(text)).ids):
                texts.append(reading.ids)
                labels.append(numbers[label])
                cut += reading.is_cut
        if not texts:
            raise InputError(f"{data.name} has none of the training data's labels. Add texts.")
        lengths, targets = np.array([*map(len, texts)]), torch.tensor(labels)
        part = "Training" if training else "Validation"
        noun = "piece" if self.imported else "word"
        say(f"{part}: {counted(len(texts), 'text')} of {lengths.mean():.1f} {noun}s.")
        if cut:
            say(f"{counted(cut, 'text')} cut to {self.max_length:,} {noun}s; see --max-length.")

        def batch(rows: np.ndarray, generator: np.random.Generator | None) -> Batch:
            ids = padded([texts[row] for row in rows])
            if generator is not None and not self.imported:
                learning.drop_some(ids.numpy(), generator)
            return ids, targets[rows]

        return Examples(lengths, batch)

    def plan(self, train: Examples, budget: Budget) -> tuple[Architecture, Recipe]:
        return learning.plan(train, len(self.tokenizer), budget, self.settings)

    def build_model(self, architecture: Architecture) -> Model:
        sizes = len(self.tokenizer), len(self.labels)
        require(self.labels, "it has no labels")
        if self.imported:
            return PieceClassifier(*sizes, self.imported.positions, architecture, self.has_pooler)
        return GramClassifier(*sizes, self.max_length, architecture)

    def features(self, model: Model, batch: Batch) -> tuple[Tensor, Tensor]:
        return model.encode(batch[0]), batch[1]

    def loss(self, model: Model, batch: Batch, smoothing: float) -> Loss:
        return label_loss(model(batch[0]), batch[1], smoothing)

    def calibrate(self, model: Model, valid: Texts) -> None:
        rows = [row for row in valid if row.label in self.labels]
        logits = self._logits(model, [self._read(row.text).ids for row in rows])
        targets = torch.tensor([self.labels.index(row.label) for row in rows])
        self.temperature = scores.best_temperature(logits, targets)

    def predict(self, model: Model, inputs: Sequence[str], options: Settings) -> list[Prediction]:
        readings = [*map(self._read, inputs)]
        found = (self._logits(model, [r.ids for r in readings]) / self.temperature).softmax(-1)
        least = options.min_confidence or 0
        return [self._prediction(*pair, least) for pair in zip(readings, found, strict=True)]

    def explain(self, model: Model, text: str, options: Settings) -> Explanation:
        (answer,) = self.predict(model, [text], options)
        reading = read(self.tokenizer, text, min(self.max_length, MAX_POSITIONS - 2))
        gaps = without_each_word(self.tokenizer, reading, MAX_STRETCHES)
        logits = self._logits(model, [reading.ids, *(ids for _, ids in gaps)]) / self.temperature
        best, name_of = int(logits[0].argmax()), self.labels.__getitem__
        odds = logits[:, best] - logits.index_fill(1, torch.tensor(best), -torch.inf).logsumexp(1)
        cut = note_hidden(len(self._read(text).words), len(reading.words), "input tokens")
        return Explanation(
            (padded([reading.ids]).to(device_of(model)),),
            answer.text,
            {"encoder": reading.words},
            make_steps(logits[:1], [best], name_of),
            as_sentences(answer.notices) + cut,
            name_of=name_of,
            evidence=[(word, (odds[0] - odds[n]).item()) for n, (word, _) in enumerate(gaps, 1)],
            temperature=self.temperature,
            averages_positions=not (self.imported and self.has_pooler),
            confidence=answer.confidence,
        )

    def evaluate(self, model: Model, data: Texts, options: Settings) -> Scores:
        truth, (answers, confidence) = [row.label for row in data], self._answers(model, data)
        is_right = torch.tensor([*map(str.__eq__, truth, answers)])
        details = {
            "by_class": scores.by_class(truth, answers),
            "confusions": {f"{a} -> {b}": n for a, b, n in scores.confusions(truth, answers)},
            "by_confidence": scores.by_confidence(confidence, is_right),
        }
        return Scores(data.count, scores.metrics(truth, answers), details)

    def exhibits(self, model: Model, train: Texts, valid: Texts) -> ReportSections:
        return report_tables(train, valid, *self._answers(model, valid))

    def outcomes(self, model: Model, data: Texts, options: Settings) -> Outcomes:
        examples = {}
        for number, (row, answer) in enumerate(
            zip(data, self._answers(model, data)[0], strict=True)
        ):
            score = float(answer == row.label)
            examples[number] = Outcome(row.text, row.label, answer, score, (score, 1))
        return Outcomes("accuracy", examples)

    def validation_score(self, model: Model, valid: Texts) -> float:
        return self.evaluate(model, valid, self.settings).metrics["accuracy"]

    def baseline_notes(self, train: Texts) -> list[linear.Pair]:
        return [(row.text, row.label) for row in linear.affordable(train)]

    def baselines(self, notes: Any, data: Texts, options: Settings) -> dict[str, Metrics]:
        if notes is None:
            return {}
        pairs = convert(notes, list[tuple[str, str]])
        require(pairs and all(text.strip() for text, _ in pairs), "it lacks its texts")
        answers = linear.predict(pairs, (row.text for row in data))
        return {"tfidf_linear": scores.metrics([row.label for row in data], answers)}

    def example(self, valid: Texts) -> Example:
        return Example(" ".join(next(iter(valid.sample(1))).text.split())[:1000])

    def preview(self, model: Model, valid: Texts) -> list[str]:
        some = valid.sample(2)
        pairs = zip(some, self._answers(model, some)[0], strict=True)
        return [f"{shorten(' '.join(row.text.split()), 60)} -> {answer}" for row, answer in pairs]

    def graph(self, model: Model) -> Graph:
        def inputs(rows: int, length: int) -> dict[str, Tensor]:
            shape = (rows, length) if self.imported else (rows, length, GRAMS_PER_WORD)
            ids = torch.randint(1, len(self.tokenizer), shape)
            ids[1:, -1] = PADDING
            return {"ids": ids}

        name = "export_example_imported" if self.imported else "export_example"
        longest = self.imported.positions if self.imported else self.max_length
        return Graph(model, inputs, "logits", example_program(__package__, name), longest)

    def _read(self, text: str) -> Reading:
        return read(self.tokenizer, text, self.max_length)

    def _logits(self, model: Model, texts: Sequence[np.ndarray]) -> Tensor:
        """(texts, labels). Those of an empty text are all 0."""
        logits, lengths = torch.zeros(len(texts), len(self.labels)), np.array([*map(len, texts)])
        real = np.flatnonzero(lengths)
        for rows in group_by_length(lengths[real], 4096) if len(real) else []:
            batch = padded([texts[row] for row in real[rows]]).to(device_of(model))
            logits[real[rows]] = model(batch).float().cpu()
        return logits

    def _answers(self, model: Model, data: Texts) -> tuple[list[str], Tensor]:
        """Each text's likeliest label, and its probability."""
        parts = ([self._read(row.text).ids for row in rows] for rows in chunks(data, 2000))
        best = [(self._logits(model, x) / self.temperature).softmax(-1).max(-1) for x in parts]
        numbers = torch.cat([part.indices for part in best]).tolist()
        return [self.labels[n] for n in numbers], torch.cat([part.values for part in best])

    def _prediction(self, reading: Reading, probabilities: Tensor, least: float) -> Prediction:
        if not reading.words:
            notices = ["the text is empty, and gets no label"]
            return Prediction("", "", notices=notices, confidence=0.0, probabilities={})
        ranked = sorted(zip(self.labels, probabilities.tolist(), strict=True), key=lambda x: -x[1])
        (label, confidence), notices = ranked[0], []
        if reading.is_cut:
            notices.append(f"the text was cut to its first {len(reading.words):,} tokens")
        if reading.is_foreign:
            notices.append("none of its words is in the training data")
        answer = label if confidence >= least else UNSURE
        text = " ".join(answer.splitlines())
        return Prediction(
            answer, text, notices=notices, confidence=confidence, probabilities=dict(ranked)
        )
