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
from toushi.data.batching import Batch, Examples
from toushi.data.image_dataset import ImageExample, ImageExamples, table_entries, text_roles
from toushi.data.readers.tables import MAX_CELL_LENGTH
from toushi.data.sampling import chunks
from toushi.data.sequences import Sequences
from toushi.data.tokenizers.bpe import END, PAD, START, Tokenizer, choose_vocab_size
from toushi.decoding.scorer import DecoderScorer
from toushi.decoding.search import Hypothesis, Search
from toushi.errors import InputError
from toushi.messages import counted, say
from toushi.models.architecture import Architecture
from toushi.models.outputs import Loss, Metrics, Prediction, Scores, device_of
from toushi.models.text_writer import TargetVocabulary, build_prediction, next_token_loss
from toushi.tasks.explanation import Explanation, as_sentences, make_steps
from toushi.tasks.image_text import FLAGS
from toushi.tasks.image_text.model import VisionLanguageModel as Model
from toushi.tasks.saved import Saved
from toushi.tasks.sizing import Budget
from toushi.tasks.vision_base import VisionTask, batch_of, stacked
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
    ) -> ImageExamples:
        entries = []
        for path in paths:
            roles = text_roles(path, columns, bool(group), encoding)
            table = self.table(path, roles, columns, encoding, group)
            if self.asks not in (None, len(roles) == 3):
                expected = "path, question, answer" if self.asks else "path, text"
                raise InputError(f"{path} must have the run's columns: {expected}. See --columns.")
            self.asks = len(roles) == 3
            entries += table_entries(table)
        return self.decoded(paths, entries, group)

    def takes_a_question(self) -> bool:
        return bool(self.asks)

    def fit(self, train: ImageExamples, budget: Budget) -> None:
        texts = [text for p in train.sample(100_000) for text in (p.question, p.text) if text]
        self.tokenizer = Tokenizer.learn(
            texts, self.settings.vocab_size or choose_vocab_size(texts)
        )
        self.targets = TargetVocabulary(self.tokenizer)
        self.refit(train)
        self.fusion = self.settings.fusion or "cross"
        self.max_length = self.settings.max_length or 128
        say(
            f"Learning to {'answer questions' if self.asks else 'write captions'}, with "
            f"{self.fusion} fusion and {len(self.targets):,} pieces of text. Pictures are scaled "
            f"to {self.framing.size} x {self.framing.size} pixels."
        )

    def inherit(self, read: Callable[[str], bytes]) -> None:
        super().inherit(read)
        self.max_length = self.settings.max_length or self.max_length

    def refit(self, train: ImageExamples) -> bool:
        answers, questions = list({p.text for p in train}), list({p.question for p in train})
        self.targets = self.targets.with_pieces_of(answers + questions)
        self.target_pieces = self.targets.pieces
        self.longest_answer = max(map(len, self.tokenizer.encode(answers))) + 1
        return False

    def restore(self, read: Callable[[str], bytes]) -> None:
        super().restore(read)
        self.targets = TargetVocabulary(self.tokenizer, self.target_pieces)

    def examples(self, data: ImageExamples, *, training: bool) -> Examples:
        pictures, texts, limit = list(data), Sequences(), self.max_length
        prompts = self._prompts([picture.question for picture in pictures])
        answers = [[*ids, END] for ids in self.tokenizer.encode([p.text for p in pictures])]
        texts.extend([ids + answer[:limit] for ids, answer in zip(prompts, answers, strict=True)])
        prompt_lengths = torch.tensor([len(ids) for ids in prompts])
        part, files = "Training" if training else "Validation", len({p.number for p in pictures})
        say(f"{part}: {counted(len(pictures), self.unit)} about {counted(files, 'picture')}.")
        cut = sum(max(len(p) + 1, len(a)) > limit for p, a in zip(prompts, answers, strict=True))
        if cut:
            say(f"{data.name}: cut {counted(cut, 'text')} to {limit} tokens; see --max-length.")

        def batch(rows: np.ndarray, generator: np.random.Generator | None) -> Batch:
            ids = self.targets.from_pieces(texts.pad_rows(rows))
            expected = ids[:, 1:].flatten()
            in_answer = torch.arange(1, ids.size(1)) >= prompt_lengths[rows, None]
            real = (in_answer.flatten() & (expected != PAD)).nonzero()[:, 0]
            # No flips: a text may say left or right.
            return batch_of(pictures, rows, generator, False), ids[:, :-1], real, expected[real]

        return Examples(texts.lengths + self.framing.grid**2, batch)

    def plan(self, train: Examples, budget: Budget) -> tuple[Architecture, Recipe]:
        def weights_of(model: Architecture) -> float:
            return model.layer_weights() * (1 if self.fusion == "shared" else 0.7)

        architecture, recipe = self.sized(LADDER, weights_of, train, budget)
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

    def predict(self, model: Model, inputs: Sequence[str], options: Settings) -> list[Prediction]:
        search, asked = Search.from_options(options), [self._parts(t) for t in inputs if t.strip()]

        def pixels(rows: list[int]) -> Tensor:
            return self.opened(asked[row][0] for row in rows)

        found = iter(self._write(model, pixels, [question for _, question in asked], search))
        return [
            next(found) if t.strip() else build_prediction([], self.targets, search.n_best)
            for t in inputs
        ]

    def explain(self, model: Model, text: str, options: Settings) -> Explanation:
        (path, question), device = self._parts(text), device_of(model)
        pixels, (prompt,) = self.opened([path]).to(device), self._prompts([question])
        start = self.targets.from_pieces(torch.tensor([prompt])).to(device)
        best = self._search(model, pixels, start, Search.from_options(options))[0][0]
        written = [*best.tokens, END] if best.ended else best.tokens
        ids = torch.cat([start, start.new_tensor([written[:-1]])], dim=1)
        words = self.tokenizer.labels(prompt) + self.targets.labels(written[:-1])
        shared = self.fusion == "shared"
        overlay, patches = self.overlay(path, "decoder" if shared else "encoder", first=0)
        labels = {"decoder": patches + words} if shared else {"encoder": patches, "decoder": words}
        logits = model(pixels, ids)[0, -len(written) :]
        first = len(labels["decoder"]) - len(written)
        name_of, output = self.targets.label, self.targets.decode(written)
        steps = make_steps(logits, written, name_of, first)
        notices = as_sentences(self.predict(model, [text], options)[0].notices)
        return Explanation((pixels, ids), output, labels, steps, notices, overlay, name_of=name_of)

    def evaluate(self, model: Model, data: ImageExamples, options: Settings) -> Scores:
        """With the pictures shuffled, only a model that ignores them keeps its score."""
        pictures, search = list(data), Search.from_options(options)
        others = random.Random(0).sample(pictures, len(pictures))
        metrics = _metrics(self._outputs(model, pictures, pictures, search), pictures)
        shuffled = _metrics(self._outputs(model, pictures, others, search), pictures)
        return Scores(len(pictures), metrics, {"shuffled_images": shuffled})

    def validation_score(self, model: Model, valid: ImageExamples) -> float:
        pictures = list(valid.sample(500))
        metrics = _metrics(self._outputs(model, pictures, pictures, Search(1)), pictures)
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
        return {"commonest_text": _metrics(outputs, list(data))}

    def preview(self, model: Model, valid: ImageExamples) -> list[str]:
        pictures = list(valid.sample(2))
        found = zip(pictures, self._outputs(model, pictures, pictures, Search(1)), strict=True)
        return [shorten(f"{p.question} -> {text}  (wanted: {p.text})".strip()) for p, text in found]

    def generations(self, model: Model, batch: Batch) -> list[tuple[str, str]]:
        found, decode = [], self.targets.decode
        for pixels, ids in zip(*batch[:2], strict=True):
            start = ids.tolist().index(START) + 1
            ((best,),) = self._search(model, pixels[None], ids[None, :start], Search(1))
            found.append((decode(best.tokens), decode(ids[start:].tolist())))
        return found

    def _parts(self, text: str) -> tuple[str, str]:
        path, _, question = text.strip().partition("\t")
        if self.asks != bool(question.strip()):
            expected = "a path, a tab and a question" if self.asks else "a path, and no question"
            raise InputError(f"'{shorten(text)}': an input to this run is {expected}.")
        return path, question.strip()[:MAX_CELL_LENGTH]

    def _prompts(self, questions: Sequence[str]) -> list[list[int]]:
        return [[*ids[: self.max_length - 1], START] for ids in self.tokenizer.encode(questions)]

    def _outputs(
        self, model: Model, asked: list[ImageExample], shown: list[ImageExample], search: Search
    ) -> list[str]:
        def pixels(rows: list[int]) -> Tensor:
            return stacked(shown[row] for row in rows)

        found = self._write(model, pixels, [picture.question for picture in asked], search)
        return [prediction.output for prediction in found]

    def _search(
        self, model: Model, pixels: Tensor, prompts: Tensor, search: Search
    ) -> list[list[Hypothesis]]:
        scorer = DecoderScorer(model, model.encode_image(pixels))
        limit = min(self.longest_answer * 3 // 2 + 2, self.max_length)
        return search.find_hypotheses(
            scorer, self.targets, torch.full_like(prompts[:, 0], limit), prompts
        )

    def _write(
        self,
        model: Model,
        pixels: Callable[[list[int]], Tensor],
        questions: Sequence[str],
        search: Search,
    ) -> list[Prediction]:
        prompts, device, found = self._prompts(questions), device_of(model), {}
        for length in set(map(len, prompts)):  # questions of one length need no padding
            cut = length == self.max_length
            notices = [f"the question was cut to {length} tokens"] if cut else []
            alike = [row for row, ids in enumerate(prompts) if len(ids) == length]
            for rows in chunks(alike, self.inference_batch_size):
                start = self.targets.from_pieces(torch.tensor([prompts[row] for row in rows]))
                outputs = self._search(model, pixels(rows).to(device), start.to(device), search)
                for row, hypotheses in zip(rows, outputs, strict=True):
                    found[row] = build_prediction(hypotheses, self.targets, search.n_best, notices)
        return [found[row] for row in range(len(prompts))]


def _metrics(outputs: Sequence[str], pictures: Sequence[ImageExample]) -> dict[str, float]:
    expected = [picture.text for picture in pictures]
    right = sum(output == text for output, text in zip(outputs, expected, strict=True))
    return {"exact_match": right / len(expected), "chrf": corpus_chrf(outputs, [expected]).score}
