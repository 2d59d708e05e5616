"""Language modelling: a decoder alone predicts each token of a text from those before it."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice, takewhile
from pathlib import Path
from typing import Any

import numpy as np
import torch

from toushi.config.options import Settings
from toushi.console import shorten
from toushi.data.batching import Batch, Examples, name_part
from toushi.data.sampling import chunks, sample
from toushi.data.sequences import Sequences
from toushi.data.tokenizers.bpe import END, Tokenizer, choose_vocab_size
from toushi.data.tokenizers.pretrained import BytePieces
from toushi.decoding.sampling import Sampler
from toushi.decoding.scorer import WindowScorer
from toushi.errors import InputError
from toushi.kernels.loss import output_loss
from toushi.messages import Message, counted, say
from toushi.models.outputs import Loss, Metrics, Outcome, Outcomes, Prediction, Scores, device_of
from toushi.nn import LanguageModel
from toushi.tasks import settings_for
from toushi.tasks.decoder_base import DEFAULT_NEW_TOKENS, DecoderTask
from toushi.tasks.exhibits import Example
from toushi.tasks.explanation import Explanation
from toushi.tasks.interchange import DecoderText, PretrainedDecoder, Vocabularies, example_program
from toushi.tasks.lm import FLAGS
from toushi.tasks.lm.corpus import Corpus
from toushi.tasks.sizing import Budget
from toushi.tasks.traits import Traits
from toushi.validation import Count, convert, require

Model = LanguageModel
DEFAULT_CONTEXT = 256
MIN_CHARACTERS = 50
CHARACTERS_PER_EXAMPLE = 20  # what `sample` counts as one example
BLOCKS_FOR_THE_TOKENIZER = 500  # of about 10,000 characters
COMPARED_STRETCHES = 100


class LanguageModelling(DecoderTask[Corpus]):
    name = "lm"
    unit = "character"
    flags = FLAGS
    lower_is_better = True
    traits = Traits(
        reads_a_source=False,
        starts_from=("chat",),
        keeps_baseline_notes=True,  # a count for each piece
    )

    def read(
        self,
        paths: Sequence[Path],
        columns: str | None,
        *,
        training: bool = True,
        encoding: str | None = None,
        group: str | None = None,
    ) -> Corpus:
        corpus = Corpus.open(paths, encoding)
        if not corpus:
            raise InputError(
                "corpus-empty",
                "{data} is empty. Training needs {minimum} characters or more, "
                "and scoring needs one.",
                data=corpus.name,
                minimum=MIN_CHARACTERS,
            )
        return corpus

    def split(self, data: Corpus) -> tuple[Corpus, Corpus]:
        if len(data) < MIN_CHARACTERS:
            raise InputError(
                "corpus-too-short",
                "{data} has {characters}, and training needs at least "
                "{minimum}. A model worth reading needs 100,000 or more.",
                data=data.name,
                characters=counted(len(data), "character"),
                minimum=MIN_CHARACTERS,
            )
        # One stretch, since scattered windows would share their sentences with training ones.
        # And not the end, which says the most about whatever text comes next.
        held_out = min(max(len(data) // 20, 5), 30_000)
        say(
            "held-out-characters",
            "Held out {count:,} characters from the middle; --valid names your own.",
            count=held_out,
        )
        return data.take_out(len(data) // 2, held_out)

    def sample(self, data: Corpus, size: int) -> Corpus:
        return data.take_out(0, size * CHARACTERS_PER_EXAMPLE)[1]

    def fit(self, train: Corpus, budget: Budget) -> None:
        texts = sample(train, BLOCKS_FOR_THE_TOKENIZER)
        share = sum(map(len, texts)) / len(train)
        size = self.settings.vocab_size or choose_vocab_size(texts, share, richness=0.25)
        self.tokenizer = Tokenizer.learn(texts, size, sentences=False)
        tokens = int(sum(map(len, self.tokenizer.encode(texts))) / share)
        # A short text must still give several different windows.
        context = self.settings.max_length or min(DEFAULT_CONTEXT, max(tokens // 16, 8))
        self.context = min(context, tokens)
        say("lm-vocabulary", "Vocabulary: {size:,} pieces.", size=len(self.tokenizer))
        say(
            "lm-context",
            "Context: {tokens:,} tokens; --max-length sets another.",
            tokens=self.context,
        )

    def adopt(self, pretrained: object) -> bool:
        if not isinstance(pretrained, PretrainedDecoder):
            return False
        self.adopt_decoder(pretrained)
        return True

    def examples(self, data: Corpus, *, training: bool) -> Examples:
        ids = self._encode_corpus(data)
        tokens = len(ids) - 1
        length = min(self.context, self.settings.max_length or DEFAULT_CONTEXT, tokens)
        say(
            "lm-data-size",
            "{part}: {characters}, {tokens}.",
            part=name_part(training),
            characters=counted(len(data), "character"),
            tokens=counted(tokens, "token"),
        )

        def batch(rows: np.ndarray, generator: np.random.Generator | None) -> Batch:
            # Shifted at random, so that no token is always the one without context.
            shifts = 0 if generator is None else generator.integers(length, size=len(rows))
            starts = (rows * length - shifts).clip(0, tokens - length)
            return (torch.from_numpy(ids[starts[:, None] + np.arange(length + 1)]).long(),)

        # Training has one more, to reach the end when shifted.
        windows = math.ceil(tokens / length) + (1 if training else 0)
        return Examples(np.full(windows, length, np.int32), batch)

    def loss(self, model: Model, batch: Batch, smoothing: float) -> Loss:
        (windows,) = batch
        targets = windows[:, 1:].flatten()
        x = model.decoder(windows[:, :-1]).flatten(0, 1)
        return Loss(output_loss(x, model.output, targets, smoothing), len(targets))

    def predict(self, model: Model, inputs: Sequence[str], options: Settings) -> list[Prediction]:
        texts = ["".join(self.stream(model, prompt, options)) for prompt in inputs]
        return [Prediction(text, text) for text in texts]

    def stream(self, model: Model, text: str, options: Settings) -> Iterator[str]:
        prompt, owes_space = self._encode_prompt(text)
        return self.decode_stream(self._generate(model, prompt, owes_space, options), owes_space)

    def explain(self, model: Model, text: str, options: Settings) -> Explanation:
        prompt, owes_space = self._encode_prompt(text)
        written = list(self._generate(model, prompt, owes_space, options))
        output = "".join(self.decode_stream(written, owes_space))
        return self.explain_generation(model, prompt, written, output, options.override(Sampler()))

    def evaluate(self, model: Model, data: Corpus, options: Settings) -> Scores:
        """Windows overlap by half, and each scores only the tokens that no earlier one did."""
        ids = self._encode_corpus(data)
        device = device_of(model)
        tokens = len(ids) - 1
        length = min(self.context, tokens)
        ends = np.array([*range(length, tokens, max(length // 2, 1)), tokens])
        fresh = np.diff(ends, prepend=0)  # how many tokens each window scores
        nats = 0.0
        for rows in chunks(range(len(ends)), max(4096 // length, 1)):
            window = torch.from_numpy(ids[ends[rows, None] + np.arange(-length, 1)]).long()
            scored = torch.from_numpy(np.arange(length) >= length - fresh[rows, None])
            window = window.to(device)
            scored = scored.to(device)
            x = model.decoder(window[:, :-1])[scored]
            nats += output_loss(x, model.output, window[:, 1:][scored]).item()
        return Scores(len(data), _compute_metrics(nats, data, tokens))

    def outcomes(self, model: Model, data: Corpus, options: Settings) -> Outcomes:
        """Two runs may cut text into other tokens, so the examples are stretches of characters."""
        size = max(len(data) // COMPARED_STRETCHES + 1, 200)
        examples = {}
        for start in range(0, len(data), size):
            part = replace(data, stretches=[range(start, min(start + size, len(data)))])
            nats = self.evaluate(model, part, options).metrics["nats_per_char"]
            text = shorten("".join(part), 200)
            examples[start] = Outcome(text, "", "", nats, (nats * len(part), len(part)))
        return Outcomes("nats_per_char", examples)

    def baseline_notes(self, train: Corpus) -> list[int]:
        encoded = self.tokenizer.encode(sample(train, BLOCKS_FOR_THE_TOKENIZER))
        return np.bincount(np.concatenate(encoded), minlength=len(self.tokenizer)).tolist()

    def baselines(self, notes: Any, data: Corpus, options: Settings) -> dict[str, Metrics]:
        if notes is None:
            return {}
        counts = np.array(convert(notes, list[Count])) + 1
        ids = self._encode_corpus(data)[1:]
        cause = Message("damage-piece-counts", "it does not have a count for each piece")
        require(len(counts) == len(self.tokenizer), cause)
        nats = -np.log(counts / counts.sum())[ids].sum()
        return {"token_frequencies": _compute_metrics(float(nats), data, len(ids))}

    def example(self, valid: Corpus) -> Example:
        """Return the start of a line. The first line is passed over, since it may be cut."""
        lines = next(iter(valid)).strip().splitlines() or [""]
        return Example(max(lines[1:9] or lines, key=len)[:40].rsplit(" ", 1)[0])

    def preview(self, model: Model, valid: Corpus) -> list[str]:
        (found,) = self.predict(model, [""], _make_options(max_new_tokens=40))
        return [shorten(found.text.replace("\n", " / "))]

    def identities(self, data: Corpus) -> Iterable[str]:
        """Yield passages of three lines, since a single line may well come twice by chance."""
        for block in data:
            lines = [line.strip() for line in block.split("\n") if line.strip()]
            yield from map("\n".join, zip(lines, lines[1:], lines[2:], strict=False))

    def generations(self, model: Model, batch: Batch) -> list[tuple[str, str]]:
        """Sample, as `predict` does: even a good model loops when it is greedy."""
        found = []
        for seed, ids in enumerate(batch[0][:8].tolist()):
            tokens = self._sample_endlessly(
                model, ids[: len(ids) // 2], False, _make_options(seed=seed)
            )
            written = self.tokenizer.decode(islice(tokens, 60))
            found.append((written, self.tokenizer.decode(ids)))
        return found

    def vocabularies(self) -> Vocabularies:
        tokenizer = self.tokenizer
        pieces = tokenizer.pieces
        end = pieces[END if tokenizer.end_of_text is None else tokenizer.end_of_text]
        name = "export_example_imported" if isinstance(tokenizer, BytePieces) else "export_example"
        example = example_program(__package__, name)
        return Vocabularies([], pieces, range(tokenizer.first_writable), end, example)

    def decoder_text(self) -> DecoderText:
        end = self.tokenizer.end_of_text
        return DecoderText(self.tokenizer, self.context, [] if end is None else [end])

    def _encode_prompt(self, text: str) -> tuple[list[int], bool]:
        """Return the prompt's ids, and whether the next token must start with a space.

        A space belongs to the word after it, so a space at the prompt's end is left to that word.
        """
        text = text[-max(self.context * 100, 10_000) :]  # far more than the context can hold
        if isinstance(self.tokenizer, BytePieces):  # an imported model gets just what was typed
            ids = self.tokenizer.start + self.tokenizer.encode([text])[0]
            return ids or [self.tokenizer.end_of_text or 0], False
        (ids,) = self.tokenizer.encode(["\n" + text])
        owes_space = text.endswith(" ") and self.tokenizer.piece_bytes[ids[-1]] == b" "
        return ids[:-1] if owes_space else ids, owes_space

    def _generate(
        self, model: Model, prompt: list[int], owes_space: bool, options: Settings
    ) -> Iterator[int]:
        count = DEFAULT_NEW_TOKENS if options.max_new_tokens is None else options.max_new_tokens
        tokens = islice(self._sample_endlessly(model, prompt, owes_space, options), count)
        return takewhile(lambda token: token != self.tokenizer.end_of_text, tokens)

    def _sample_endlessly(
        self, model: Model, prompt: list[int], owes_space: bool, options: Settings
    ) -> Iterator[int]:
        spelling = self.tokenizer.piece_bytes
        first_choices = choices = torch.arange(len(spelling)) >= self.tokenizer.first_writable
        if owes_space:
            first_choices = torch.tensor([piece.startswith(b" ") for piece in spelling])
        scorer = WindowScorer(model, self.context, options.cache)
        start = torch.tensor([prompt], device=device_of(model))
        return options.override(Sampler()).continue_prompt(scorer, start, first_choices, choices)

    def _encode_corpus(self, data: Corpus) -> np.ndarray:
        """Return the ids, after a line break from which the first character is predicted."""
        sequences = Sequences()
        sequences.extend(self.tokenizer.encode(["\n"]))
        for texts in chunks(data, 100):
            sequences.extend(self.tokenizer.encode(texts))
        return sequences.ids


def _make_options(**values: Any) -> Settings:
    return settings_for(LanguageModelling.name, "predict", values)


def _compute_metrics(nats: float, data: Corpus, tokens: int) -> dict[str, float]:
    return {
        "nats_per_char": nats / len(data),
        "bits_per_byte": nats / math.log(2) / sum(len(text.encode()) for text in data),
        "perplexity": math.exp(min(nats / tokens, 700)),
    }
