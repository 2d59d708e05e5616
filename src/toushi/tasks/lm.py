"""Language modelling: a decoder alone predicts each token of a text from those before it."""

import codecs
import json
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch

from toushi.console import counted, say, shorten
from toushi.data.batching import Batch, Examples
from toushi.data.corpus import Corpus
from toushi.data.sampling import chunks, sample
from toushi.data.sequences import Sequences
from toushi.data.tokenizer import SPECIAL_COUNT, Tokenizer, fitting_size
from toushi.decoding.sampling import Sampler
from toushi.decoding.scorer import WindowScorer
from toushi.errors import InputError
from toushi.kernels.loss import output_loss
from toushi.nn import LanguageModel
from toushi.settings import EvaluateOptions, PredictOptions
from toushi.tasks.base import Loss, Prediction, Scores, Task, device_of
from toushi.tasks.plan import Architecture, Budget, Recipe
from toushi.tasks.sizing import size_to_fit

LADDER = [
    Architecture(d_model=64, n_heads=2, d_ff=192, decoder_layers=2),
    Architecture(d_model=128, n_heads=2, d_ff=384, decoder_layers=2),
    Architecture(d_model=128, n_heads=2, d_ff=384, decoder_layers=4),
    Architecture(d_model=192, n_heads=3, d_ff=576, decoder_layers=5),
    Architecture(d_model=256, n_heads=4, d_ff=768, decoder_layers=6),
    Architecture(d_model=384, n_heads=6, d_ff=1536, decoder_layers=8),
    Architecture(d_model=768, n_heads=12, d_ff=3072, decoder_layers=12),
]
DEFAULT_CONTEXT = 256
DEFAULT_NEW_TOKENS = 200
FEWEST_CHARACTERS = 50
CHARACTERS_PER_EXAMPLE = 20  # what `sample` counts as one example
PIECES_FOR_THE_TOKENIZER = 500  # of about 10,000 characters


class LanguageModelling(Task[Corpus]):
    name = "lm"
    unit = "character"
    lower_is_better = True
    accepts = frozenset(
        {"vocab_size", "max_length", "decoder_layers", "tie_embeddings"}
        | {"max_new_tokens", "temperature", "top_k", "top_p", "seed", "cache"}
    )

    tokenizer: Tokenizer
    context: int  # in tokens

    def read(self, paths: Sequence[Path], columns: str | None) -> Corpus:
        if not (corpus := Corpus.open(paths)):
            raise InputError(
                f"{corpus.name} is empty. Training needs {FEWEST_CHARACTERS} characters or more, "
                "and scoring needs one."
            )
        return corpus

    def split(self, data: Corpus) -> tuple[Corpus, Corpus]:
        if len(data) < FEWEST_CHARACTERS:
            raise InputError(
                f"{data.name} has {counted(len(data), self.unit)}, and training needs at least "
                f"{FEWEST_CHARACTERS}. A model worth reading needs 100,000 or more."
            )
        # One stretch, since scattered windows would share their sentences with training ones.
        # And not the end, which says the most about whatever text comes next.
        held_out = min(max(len(data) // 20, 5), 30_000)
        say(f"Held out {held_out:,} characters from the middle; --valid names your own.")
        return data.take_out(len(data) // 2, held_out)

    def sample(self, data: Corpus, size: int) -> Corpus:
        return data.take_out(0, size * CHARACTERS_PER_EXAMPLE)[1]

    def fit(self, train: Corpus, budget: Budget) -> None:
        texts = sample(train, PIECES_FOR_THE_TOKENIZER)
        share = sum(map(len, texts)) / len(train)
        size = self.settings.vocab_size or fitting_size(texts, share, richness=0.25)
        self.tokenizer = Tokenizer.learn(texts, size, sentences=False)
        tokens = int(sum(map(len, self.tokenizer.encode(texts))) / share)
        # A short text must still give several different windows.
        context = self.settings.max_length or min(DEFAULT_CONTEXT, max(tokens // 16, 8))
        self.context = min(context, tokens)
        say(f"Vocabulary: {len(self.tokenizer):,} pieces. Context: {self.context:,} tokens.")

    def files(self) -> dict[str, bytes]:
        learned = json.dumps({"context": self.context}).encode()
        return {"tokenizer.model": self.tokenizer.model, "task.json": learned}

    def restore(self, read: Callable[[str], bytes]) -> None:
        self.tokenizer = Tokenizer(read("tokenizer.model"))
        self.context = json.loads(read("task.json"))["context"]

    def examples(self, data: Corpus, *, training: bool) -> Examples:
        ids = self._encode(data)
        tokens = len(ids) - 1
        length = min(self.context, tokens)
        part = "Training" if training else "Validation"
        say(f"{part}: {counted(len(data), self.unit)}, {counted(tokens, 'token')}.")

        def batch(rows: np.ndarray, generator: np.random.Generator | None) -> Batch:
            # Shifted at random, so that no token is always the one without context.
            shifts = 0 if generator is None else generator.integers(length, size=len(rows))
            starts = (rows * length - shifts).clip(0, tokens - length)
            return (torch.from_numpy(ids[starts[:, None] + np.arange(length + 1)]).long(),)

        windows = math.ceil(tokens / length) + training  # one more, to reach the end when shifted
        return Examples(np.full(windows, length, np.int32), batch)

    def plan(self, train: Examples, budget: Budget) -> tuple[Architecture, Recipe]:
        def weights_of(model: Architecture) -> int:
            attention = 2 * self.context * model.decoder_layers  # costs as much as these weights
            return model.layer_weights() + model.d_model * (len(self.tokenizer) + 2 * attention)

        architecture, recipe = size_to_fit(LADDER, weights_of, train, budget, self.settings)
        return architecture, replace(
            recipe, label_smoothing=0.0, weight_decay=0.2, keep_best="loss"
        )

    def build_model(self, architecture: Architecture) -> LanguageModel:
        return LanguageModel(
            len(self.tokenizer),
            n_layers=architecture.decoder_layers,
            max_len=self.context,
            tie_embeddings=architecture.tie_embeddings != "none",
            **architecture.sizes(),
        )

    def loss(self, model: LanguageModel, batch: Batch, smoothing: float) -> Loss:
        given, wanted = batch[0][:, :-1], batch[0][:, 1:].flatten()
        x = model.decoder(given).flatten(0, 1)
        return Loss(output_loss(x, model.output, wanted, smoothing), len(wanted))

    def predict(
        self, model: LanguageModel, inputs: Sequence[str], options: PredictOptions
    ) -> list[Prediction]:
        texts = ["".join(self.stream(model, prompt, options)) for prompt in inputs]
        return [Prediction(text, text) for text in texts]

    def stream(self, model: LanguageModel, text: str, options: PredictOptions) -> Iterator[str]:
        (prompt,), spelling = self.tokenizer.encode(["\n" + text]), self.tokenizer.piece_bytes
        first_choices = choices = torch.arange(len(spelling)) >= SPECIAL_COUNT
        # A space belongs to the word after it. So a prompt's last space is taken back, and the
        # model must begin with one.
        if space := text.endswith(" ") and spelling[prompt[-1]] == b" ":
            prompt.pop()
            first_choices = torch.tensor([piece.startswith(b" ") for piece in spelling])
        scorer = WindowScorer(model.decoder, model.output, self.context, options.cache)
        start = torch.tensor([prompt], device=device_of(model))
        tokens = options.override(Sampler()).tokens(scorer, start, first_choices, choices)
        # A character may take several tokens. The decoder holds its bytes until it is whole.
        characters = codecs.getincrementaldecoder("utf-8")(errors="ignore")
        count = DEFAULT_NEW_TOKENS if options.max_new_tokens is None else options.max_new_tokens
        for number, token in enumerate(islice(tokens, count)):
            yield characters.decode(spelling[token][space and number == 0 :])

    def evaluate(self, model: LanguageModel, data: Corpus, options: EvaluateOptions) -> Scores:
        """Windows overlap by half, and each scores only the tokens that no earlier one did."""
        ids, device = self._encode(data), device_of(model)
        tokens = len(ids) - 1
        length = min(self.context, tokens)
        ends = np.array([*range(length, tokens, max(length // 2, 1)), tokens])
        fresh, nats = np.diff(ends, prepend=0), 0.0
        for rows in chunks(range(len(ends)), max(4096 // length, 1)):
            window = torch.from_numpy(ids[ends[rows, None] + np.arange(-length, 1)]).long()
            scored = torch.from_numpy(np.arange(length) >= length - fresh[rows, None])
            window, scored = window.to(device), scored.to(device)
            x = model.decoder(window[:, :-1])[scored]
            nats += output_loss(x, model.output, window[:, 1:][scored]).item()
        return Scores(len(data), _metrics(nats, data, tokens))

    def baseline_notes(self, train: Corpus) -> list[int]:
        encoded = self.tokenizer.encode(sample(train, PIECES_FOR_THE_TOKENIZER))
        return np.bincount(np.concatenate(encoded), minlength=len(self.tokenizer)).tolist()

    def baselines(
        self, notes: Any, data: Corpus, options: EvaluateOptions
    ) -> dict[str, dict[str, float]]:
        if notes is None:
            return {}
        counts, ids = np.array(notes) + 1, self._encode(data)[1:]
        nats = -np.log(counts / counts.sum())[ids].sum()
        return {"token_frequencies": _metrics(float(nats), data, len(ids))}

    def preview(self, model: LanguageModel, valid: Corpus) -> list[str]:
        (found,) = self.predict(model, [""], PredictOptions(max_new_tokens=40))
        return [shorten(found.text.replace("\n", " / "))]

    def _encode(self, data: Corpus) -> np.ndarray:
        """A line break comes first, so that the first character too is predicted from something."""
        sequences = Sequences()
        sequences.extend(self.tokenizer.encode(["\n"]))
        for texts in chunks(data, 100):
            sequences.extend(self.tokenizer.encode(texts))
        return sequences.ids


def _metrics(nats: float, data: Corpus, tokens: int) -> dict[str, float]:
    return {
        "nats_per_char": nats / len(data),
        "bits_per_byte": nats / math.log(2) / sum(len(text.encode()) for text in data),
        "perplexity": math.exp(min(nats / tokens, 700)),
    }
