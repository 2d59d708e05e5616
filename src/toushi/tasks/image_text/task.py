"""Captions and answers: a decoder writes about a picture, after reading any question."""

import random
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from sacrebleu import corpus_chrf
from torch import Tensor

from toushi.config.options import Settings
from toushi.config.recipe import Recipe
from toushi.console import shorten
from toushi.data.batching import Batch, Examples, name_part
from toushi.data.image_dataset import (
    ImageExample,
    ImageExamples,
    find_text_roles,
    list_table_entries,
)
from toushi.data.readers.tables import MAX_CELL_LENGTH, Table
from toushi.data.sampling import chunks
from toushi.data.sequences import Sequences
from toushi.data.tokenizers.bpe import END, PAD, START, Tokenizer, choose_vocab_size
from toushi.decoding.scorer import DecoderScorer
from toushi.decoding.search import Hypothesis, Search
from toushi.errors import InputError
from toushi.messages import Message, counted, say, warn
from toushi.models.architecture import Architecture
from toushi.models.outputs import Loss, Metrics, Prediction, Scores, device_of
from toushi.models.text_writer import TargetVocabulary, build_prediction, next_token_loss
from toushi.tasks.exhibits import describe_sample
from toushi.tasks.explanation import Explanation, as_sentences, make_steps
from toushi.tasks.image_text import FLAGS
from toushi.tasks.image_text.model import VisionLanguageModel as Model
from toushi.tasks.saved import Saved
from toushi.tasks.sizing import Budget
from toushi.tasks.vision_base import Pictures, VisionTask, make_pixel_batch, stack_pixels
from toushi.validation import Count, Size, convert

# With shared fusion, the encoder's layers join the decoder's in one stack.
LADDER = [
    Architecture(d_model=64, n_heads=4, d_ff=128, encoder_layers=1, decoder_layers=2),
    Architecture(d_model=96, n_heads=4, d_ff=192, encoder_layers=1, decoder_layers=2),
    Architecture(d_model=128, n_heads=4, d_ff=256, encoder_layers=1, decoder_layers=2),
    Architecture(d_model=192, n_heads=4, d_ff=384, encoder_layers=2, decoder_layers=3),
    Architecture(d_model=256, n_heads=4, d_ff=768, encoder_layers=3, decoder_layers=4),
    Architecture(d_model=384, n_heads=6, d_ff=1536, encoder_layers=4, decoder_layers=6),
]
QUESTIONS_FOR_THE_BASELINE = 50_000
QUESTION_COLUMNS = Message("question-columns", "path, question, answer")
CAPTION_COLUMNS = Message("caption-columns", "path, text")


@dataclass
class CommonestTexts:
    questions: dict[str, str]
    otherwise: str


class ImageText(VisionTask):
    name = "image-text"
    unit = "example"
    flags = FLAGS
    thread_safe = True

    tokenizer: Saved[Tokenizer]
    target_pieces: Saved[list[Count]]
    fusion: Saved[Literal["cross", "shared"]]
    asks: Saved[bool | None] = None  # whether each picture comes with a question
    max_length: Saved[Size]  # of a question, and of an answer
    longest_answer: Saved[Count]

    def read(
        self,
        paths: Sequence[Path],
        columns: str | None,
        *,
        training: bool = True,
        encoding: str | None = None,
        group: str | None = None,
    ) -> Pictures:
        entries = []
        tables: list[Table] = []
        asks = self.asks
        for path in paths:
            roles = find_text_roles(path, columns, bool(group), encoding)
            familiar = self.familiar_names(tables, training=training)
            table = Table(path, roles, columns, familiar, group, encoding=encoding)
            has_questions = len(roles) == 3
            if asks not in (None, has_questions):
                raise InputError(
                    "other-image-text-columns",
                    "{path} must have the run's columns: {columns}. See --columns.",
                    path=path,
                    columns=QUESTION_COLUMNS if asks else CAPTION_COLUMNS,
                )
            asks = has_questions
            tables.append(table)
            entries += list_table_entries(table)
        return self.decode_pictures(paths, entries, tables, group)

    def takes_a_question(self) -> bool:
        return bool(self.asks)

    def fit(self, train: Pictures, budget: Budget) -> None:
        self.framing = train.framing
        self.asks = any(picture.question for picture in train)
        texts = [text for p in train.sample(100_000) for text in (p.question, p.text) if text]
        self.tokenizer = Tokenizer.learn(
            texts, self.settings.vocab_size or choose_vocab_size(texts)
        )
        self.targets = TargetVocabulary(self.tokenizer)
        self.refit(train)
        self.fusion = self.settings.fusion or "cross"
        self.max_length = self.settings.max_length or 128
        answering = Message("to-answer-questions", "answer questions")
        say(
            "image-text-goal",
            "Learning to {goal}, with {fusion} fusion and {pieces:,} pieces of text. Pictures are "
            "scaled to {size} x {size} pixels.",
            goal=answering if self.asks else Message("to-write-captions", "write captions"),
            fusion=self.fusion,
            pieces=len(self.targets),
            size=self.framing.size,
        )

    def inherit(self, read: Callable[[str], bytes]) -> None:
        super().inherit(read)
        self.max_length = self.settings.max_length or self.max_length

    def refit(self, train: Pictures) -> bool:
        self.column_names = train.column_names
        answers = list({picture.text for picture in train})
        questions = list({picture.question for picture in train})
        self.targets = self.targets.with_pieces_of(answers + questions)
        self.target_pieces = self.targets.pieces
        self.longest_answer = max(map(len, self.tokenizer.encode(answers))) + 1
        return False

    def restore(self, read: Callable[[str], bytes]) -> None:
        super().restore(read)
        self.targets = TargetVocabulary(self.tokenizer, self.target_pieces)

    def examples(self, data: ImageExamples, *, training: bool) -> Examples:
        pictures = list(data)
        texts = Sequences()
        limit = self.max_length
        prompts = self._encode_prompts([picture.question for picture in pictures])
        answers = [[*ids, END] for ids in self.tokenizer.encode([p.text for p in pictures])]
        texts.extend([ids + answer[:limit] for ids, answer in zip(prompts, answers, strict=True)])
        prompt_lengths = torch.tensor([len(ids) for ids in prompts])
        say(
            "image-text-data-size",
            "{part}: {examples} about {pictures}.",
            part=name_part(training),
            examples=counted(len(pictures), "example"),
            pictures=counted(len({picture.number for picture in pictures}), "picture"),
        )
        cut = sum(max(len(p) + 1, len(a)) > limit for p, a in zip(prompts, answers, strict=True))
        if cut:
            warn(
                "image-texts-cut",
                "{path}: cut {texts} to {limit} tokens; see --max-length.",
                path=data.name,
                texts=counted(cut, "text"),
                limit=limit,
            )

        def batch(rows: np.ndarray, generator: np.random.Generator | None) -> Batch:
            ids = self.targets.from_pieces(texts.pad_rows(rows))
            expected = ids[:, 1:].flatten()
            in_answer = torch.arange(1, ids.size(1)) >= prompt_lengths[rows, None]
            real = (in_answer.flatten() & (expected != PAD)).nonzero()[:, 0]
            # No flips: a text may say left or right.
            return (
                make_pixel_batch(pictures, rows, generator, False),
                ids[:, :-1],
                real,
                expected[real],
            )

        return Examples(texts.lengths + self.framing.grid**2, batch)

    def plan(self, train: Examples, budget: Budget) -> tuple[Architecture, Recipe]:
        def weights_of(model: Architecture) -> float:
            return model.layer_weights() * (1 if self.fusion == "shared" else 0.7)

        architecture, recipe = self.plan_size(LADDER, weights_of, train, budget)
        # Words alone soon explain most of the loss. At the usual rate, the faint signal from the
        # picture drowns in the noise of the updates, and the model never learns to look.
        return architecture, replace(recipe, lr=0.3 * recipe.lr)

    def build_model(self, architecture: Architecture) -> Model:
        longest = 2 * self.max_length  # a question and its answer
        return Model(self.framing, len(self.targets), longest, self.fusion, architecture)

    def loss(self, model: Model, batch: Batch, smoothing: float) -> Loss:
        pixels, ids, real, expected = batch
        x = model.decoder(ids, model.encode_image(pixels))
        return next_token_loss(x, model.output, real, expected, smoothing)

    def prepare_options(self, options: Settings) -> Settings:
        Search.from_options(options)  # refuses an --n-best that is larger than --beam
        return options

    def predict(self, model: Model, inputs: Sequence[str], options: Settings) -> list[Prediction]:
        search = Search.from_options(options)
        asked = [self._split_input(text) for text in inputs if text.strip()]

        def pixels(rows: list[int]) -> Tensor:
            return self.read_pixels(asked[row][0] for row in rows)

        found = iter(
            self._generate_predictions(model, pixels, [question for _, question in asked], search)
        )
        return [
            next(found) if t.strip() else build_prediction([], self.targets, search.n_best)
            for t in inputs
        ]

    def explain(self, model: Model, text: str, options: Settings) -> Explanation:
        path, question = self._split_input(text)
        device = device_of(model)
        pixels = self.read_pixels([path]).to(device)
        (prompt,) = self._encode_prompts([question])
        start = self.targets.from_pieces(torch.tensor([prompt])).to(device)
        best = self._find_hypotheses(model, pixels, start, Search.from_options(options))[0][0]
        written = [*best.tokens, END] if best.ended else best.tokens
        ids = torch.cat([start, start.new_tensor([written[:-1]])], dim=1)
        words = self.tokenizer.labels(prompt) + self.targets.labels(written[:-1])
        shared = self.fusion == "shared"
        overlay, patches = self.make_overlay(path, "decoder" if shared else "encoder", first=0)
        labels = {"decoder": patches + words} if shared else {"encoder": patches, "decoder": words}
        logits = model(pixels, ids)[0, -len(written) :]
        first = len(labels["decoder"]) - len(written)
        name_of = self.targets.label
        output = self.targets.decode(written)
        steps = make_steps(logits, written, name_of, first)
        notices = as_sentences(self.predict(model, [text], options)[0].notices)
        return Explanation((pixels, ids), output, labels, steps, notices, overlay, name_of=name_of)

    def evaluate(self, model: Model, data: ImageExamples, options: Settings) -> Scores:
        """With the pictures shuffled, only a model that ignores them keeps its score."""
        pictures = list(data)
        search = Search.from_options(options)
        others = random.Random(0).sample(pictures, len(pictures))
        metrics = _score_texts(self._generate_texts(model, pictures, pictures, search), pictures)
        shuffled = _score_texts(self._generate_texts(model, pictures, others, search), pictures)
        return Scores(len(pictures), metrics, {"shuffled_images": shuffled})

    def validation_score(self, model: Model, valid: ImageExamples) -> float:
        pictures = list(valid.sample(500))
        metrics = _score_texts(self._generate_texts(model, pictures, pictures, Search(1)), pictures)
        return metrics["exact_match" if self.asks else "chrf"]

    def baseline_notes(self, train: ImageExamples) -> dict[str, Any]:
        by_question: dict[str, Counter[str]] = defaultdict(Counter)
        for picture in train.sample(QUESTIONS_FOR_THE_BASELINE):
            by_question[picture.question][picture.text] += 1
        return {
            "questions": {q: texts.most_common(1)[0][0] for q, texts in by_question.items()},
            "otherwise": Counter(picture.text for picture in train).most_common(1)[0][0],
        }

    def baselines(self, notes: Any, data: ImageExamples, options: Settings) -> dict[str, Metrics]:
        if notes is None:
            return {}
        known = convert(notes, CommonestTexts)
        outputs = [known.questions.get(picture.question, known.otherwise) for picture in data]
        return {"commonest_text": _score_texts(outputs, list(data))}

    def preview(self, model: Model, valid: ImageExamples) -> list[str]:
        pictures = list(valid.sample(2))
        found = zip(
            pictures, self._generate_texts(model, pictures, pictures, Search(1)), strict=True
        )
        return [
            describe_sample(shorten(f"{picture.question} -> {text}".strip()), shorten(picture.text))
            for picture, text in found
        ]

    def generations(self, model: Model, batch: Batch) -> list[tuple[str, str]]:
        found = []
        for pixels, ids in zip(*batch[:2], strict=True):
            start = ids.tolist().index(START) + 1
            ((best,),) = self._find_hypotheses(model, pixels[None], ids[None, :start], Search(1))
            written = self.targets.decode(best.tokens)
            found.append((written, self.targets.decode(ids[start:].tolist())))
        return found

    def _split_input(self, text: str) -> tuple[str, str]:
        path, _, question = text.strip().partition("\t")
        if self.asks and not question.strip():
            raise InputError(
                "question-missing",
                "'{text}': an input to this run is a path, a tab and a question.",
                text=shorten(text),
            )
        if question.strip() and not self.asks:
            raise InputError(
                "question-unexpected",
                "'{text}': an input to this run is a path, and no question.",
                text=shorten(text),
            )
        return path, question.strip()[:MAX_CELL_LENGTH]

    def _encode_prompts(self, questions: Sequence[str]) -> list[list[int]]:
        return [[*ids[: self.max_length - 1], START] for ids in self.tokenizer.encode(questions)]

    def _generate_texts(
        self, model: Model, asked: list[ImageExample], shown: list[ImageExample], search: Search
    ) -> list[str]:
        def pixels(rows: list[int]) -> Tensor:
            return stack_pixels(shown[row] for row in rows)

        found = self._generate_predictions(
            model, pixels, [picture.question for picture in asked], search
        )
        return [prediction.output for prediction in found]

    def _find_hypotheses(
        self, model: Model, pixels: Tensor, prompts: Tensor, search: Search
    ) -> list[list[Hypothesis]]:
        scorer = DecoderScorer(model, model.encode_image(pixels))
        limit = min(self.longest_answer * 3 // 2 + 2, self.max_length)
        return search.find_hypotheses(
            scorer, self.targets, torch.full_like(prompts[:, 0], limit), prompts
        )

    def _generate_predictions(
        self,
        model: Model,
        pixels: Callable[[list[int]], Tensor],
        questions: Sequence[str],
        search: Search,
    ) -> list[Prediction]:
        prompts = self._encode_prompts(questions)
        device = device_of(model)
        found = {}
        for length in set(map(len, prompts)):  # questions of one length need no padding
            cut = Message("question-cut", "the question was cut to {limit} tokens", limit=length)
            notices: list[str] = [cut] if length == self.max_length else []
            alike = [row for row, ids in enumerate(prompts) if len(ids) == length]
            for rows in chunks(alike, self.inference_batch_size):
                start = self.targets.from_pieces(torch.tensor([prompts[row] for row in rows]))
                outputs = self._find_hypotheses(
                    model, pixels(rows).to(device), start.to(device), search
                )
                for row, hypotheses in zip(rows, outputs, strict=True):
                    found[row] = build_prediction(hypotheses, self.targets, search.n_best, notices)
        return [found[row] for row in range(len(prompts))]


def _score_texts(outputs: Sequence[str], pictures: Sequence[ImageExample]) -> dict[str, float]:
    expected = [picture.text for picture in pictures]
    right = sum(output == text for output, text in zip(outputs, expected, strict=True))
    return {"exact_match": right / len(expected), "chrf": corpus_chrf(outputs, [expected]).score}
