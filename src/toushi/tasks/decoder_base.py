"""What tasks share whose model is a decoder alone: its tokenizer, size and explanation."""

import codecs
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, dataclass, replace

import torch

from toushi.config.recipe import Recipe
from toushi.console import shorten
from toushi.data.batching import Examples
from toushi.data.tokenizers.bpe import MODEL_FILE, Tokenizer
from toushi.data.tokenizers.pretrained import TOKENIZER_FILE, BytePieces
from toushi.decoding.sampling import Sampler
from toushi.decoding.scorer import window_length
from toushi.models.architecture import Architecture
from toushi.models.outputs import device_of
from toushi.nn import LanguageModel
from toushi.tasks.base import Data, Task
from toushi.tasks.explanation import (
    MAX_POSITIONS,
    OUTPUT_TOKENS,
    PROMPT_TOKENS,
    Explanation,
    make_steps,
    note_hidden,
    take_passes,
)
from toushi.tasks.interchange import PretrainedDecoder
from toushi.tasks.saved import Saved
from toushi.tasks.sizing import Budget, size_to_fit
from toushi.tasks.traits import Traits
from toushi.validation import Count, Size

LADDER = [
    Architecture(d_model=64, n_heads=2, d_ff=192, decoder_layers=2),
    Architecture(d_model=128, n_heads=2, d_ff=384, decoder_layers=2),
    Architecture(d_model=128, n_heads=2, d_ff=384, decoder_layers=4),
    Architecture(d_model=192, n_heads=3, d_ff=576, decoder_layers=5),
    Architecture(d_model=256, n_heads=4, d_ff=768, decoder_layers=6),
    Architecture(d_model=384, n_heads=6, d_ff=1536, decoder_layers=8),
    Architecture(d_model=768, n_heads=12, d_ff=3072, decoder_layers=12),
]
DEFAULT_NEW_TOKENS = 200


@dataclass
class ImportedTokenizer:
    size: Size
    end_of_text: Count | None


class DecoderTask(Task[Data]):
    thread_safe = True
    traits = Traits(reads_a_source=False)

    tokenizer: Tokenizer | BytePieces
    context: Saved[Size]  # in tokens
    imported: Saved[ImportedTokenizer | None] = None

    def adopt_decoder(self, pretrained: PretrainedDecoder) -> None:
        self.tokenizer, self.context = pretrained
        self.imported = ImportedTokenizer(len(self.tokenizer), self.tokenizer.end_of_text)

    def files(self) -> dict[str, bytes]:
        return self.tokenizer.files() | super().files()

    def restore(self, read: Callable[[str], bytes]) -> None:
        super().restore(read)
        if self.imported:
            self.tokenizer = BytePieces(read(TOKENIZER_FILE), **asdict(self.imported))
        else:
            self.tokenizer = Tokenizer(read(MODEL_FILE))

    def inherit(self, read: Callable[[str], bytes]) -> None:
        """A smaller --max-length shortens what training reads, and the model keeps its reach."""
        self.restore(read)
        self.context = max(self.context, self.settings.max_length or 0)

    def plan(self, train: Examples, budget: Budget) -> tuple[Architecture, Recipe]:
        def weights_of(model: Architecture) -> int:
            attention = 2 * self.context * model.decoder_layers  # costs as much as these weights
            return model.layer_weights() + model.d_model * (len(self.tokenizer) + 2 * attention)

        architecture, recipe = size_to_fit(LADDER, weights_of, train, budget, self.settings)
        recipe = replace(recipe, label_smoothing=0.0, weight_decay=0.2, keep_best="loss")
        return architecture, recipe

    def build_model(self, architecture: Architecture) -> LanguageModel:
        return LanguageModel(
            len(self.tokenizer),
            n_layers=architecture.decoder_layers,
            max_len=self.context,
            tie_embeddings=architecture.tie_embeddings != "none",
            **architecture.sizes(),
        )

    def explain_generation(
        self,
        model: LanguageModel,
        prompt: list[int],
        written: list[int],
        output: str,
        sampler: Sampler,
    ) -> Explanation:
        """Explain how `written` followed the prompt, with a pass for each time the window moved."""
        passes = take_passes(self._explain_windows(model, prompt, written))
        first = passes[0]
        prompt_shown = first.steps[0].position + 1 if first.steps else first.length
        steps_shown = sum(len(one.steps) for one in passes)
        notices = note_hidden(len(prompt), prompt_shown, PROMPT_TOKENS)
        notices += note_hidden(len(written), steps_shown, OUTPUT_TOKENS)
        return replace(
            first,
            output=output,
            notices=notices,
            sampler=sampler if sampler.temperature and sampler.top_k != 1 else None,
            passes=passes,
        )

    def _explain_windows(
        self, model: LanguageModel, prompt: list[int], written: list[int]
    ) -> Iterator[Explanation]:
        limit = min(self.context, MAX_POSITIONS)
        done = 0
        while True:
            before = prompt + written[:done]
            before = before[-window_length(len(before), self.context) :]
            if len(before) > limit:
                before = before[-limit // 2 :]
            shown = written[done : done + limit - len(before) + 1]
            ids = before + shown[:-1]
            inputs = torch.tensor([ids], device=device_of(model))
            first = len(before) - 1
            logits = model(inputs)[0, first : first + len(shown)]
            output = "".join(self.decode_stream(shown))
            yield Explanation(
                (inputs,),
                output,
                {"decoder": self.tokenizer.labels(ids)},
                make_steps(logits, shown, self._label, first),
                name_of=self._label,
                title=f"{done + 1}–{done + len(shown)}: {shorten(output, 60)}",
            )
            done += len(shown)
            # With a longer context, the model wrote the rest from more than a pass can show.
            if done == len(written) or self.context > limit:
                return

    def decode_stream(self, tokens: Iterable[int], skip_space: bool = False) -> Iterator[str]:
        """Yield the text of each token. `skip_space` drops the space that opens the first."""
        # A character may take several tokens. The decoder holds its bytes until it is whole.
        characters = codecs.getincrementaldecoder("utf-8")(errors="ignore")
        for number, token in enumerate(tokens):
            piece = self.tokenizer.piece_bytes[token]
            yield characters.decode(piece[1:] if skip_space and number == 0 else piece)

    def _label(self, token: int) -> str:
        return self.tokenizer.labels([token])[0]
