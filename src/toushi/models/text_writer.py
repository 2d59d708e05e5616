"""What tasks share whose decoder writes text: its vocabulary, its loss and its predictions."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from toushi.data.batching import Batch
from toushi.data.tokenizers.bpe import (
    MODEL_FILE,
    SPECIAL_COUNT,
    Tokenizer,
)
from toushi.decoding.search import Hypothesis
from toushi.kernels.loss import output_loss
from toushi.messages import Message
from toushi.models.outputs import Loss, Prediction, note_cut_off
from toushi.validation import require

NEW_TOKEN_SPREAD = 0.6  # of the other tokens' standard deviation


class TargetVocabulary:
    """The tokenizer's pieces that the decoder can write, numbered anew.

    A model that translates Chinese into English never writes a Chinese piece. Leaving those out
    of the output layer, the largest matrix of a small model, makes every step cheaper.
    """

    def __init__(self, tokenizer: Tokenizer, pieces: Iterable[int] = ()) -> None:
        self.tokenizer = tokenizer
        self.pieces = list(dict.fromkeys([*range(SPECIAL_COUNT), *pieces]))
        cause = Message(
            "damage-unknown-pieces", "it names pieces that {file} lacks", file=MODEL_FILE
        )
        require(max(self.pieces) < len(tokenizer), cause)
        self._numbers = torch.full((len(tokenizer),), tokenizer.unknown)
        self._numbers[self.pieces] = torch.arange(len(self.pieces))
        self.widths = np.array([len(self.decode([number])) for number in range(len(self))])
        # A special token's number is its id.
        self.never_written = [tokenizer.pad, tokenizer.unknown, tokenizer.start]
        self.never_written += self._numbers[[*tokenizer.reserved]].tolist()
        self.blank = torch.from_numpy(self.widths == 0)

    def __len__(self) -> int:
        return len(self.pieces)

    def with_pieces_of(self, texts: Sequence[str]) -> "TargetVocabulary":
        """Return a copy that also has every piece of `texts`. Old pieces keep their numbers."""
        if len(self) == len(self.tokenizer):
            return self
        pieces = {piece for ids in self.tokenizer.encode_targets(texts) for piece in ids}
        return TargetVocabulary(self.tokenizer, [*self.pieces, *sorted(pieces)])

    def from_pieces(self, ids: Tensor) -> Tensor:
        return self._numbers[ids]

    def decode(self, numbers: Iterable[int]) -> str:
        """Return one line of text, whatever bytes the model has chosen."""
        text = self.tokenizer.decode(self.pieces[number] for number in numbers)
        return " ".join(text.splitlines()).strip()

    def labels(self, numbers: Iterable[int]) -> list[str]:
        return self.tokenizer.labels(self.pieces[number] for number in numbers)

    def label(self, number: int) -> str:
        return self.labels([number])[0]

    def teacher_forcing(self, target: Tensor) -> Batch:
        """Return the decoder's input, the places of the real tokens, and those tokens.

        input:   <s>  I   have  a    cat
        labels:  I    have  a   cat  </s>
        """
        labels = self.from_pieces(target)
        start = self.tokenizer.start
        shifted = torch.cat([torch.full_like(labels[:, :1], start), labels[:, :-1]], dim=1)
        real = torch.from_numpy(np.flatnonzero(labels.numpy() != self.tokenizer.pad))
        tokens = labels.flatten()[real]
        if lead := self.tokenizer.lead_ids:  # nothing is learned at its places
            shifted = torch.cat([torch.tensor(lead).expand(len(labels), -1), shifted], dim=1)
            real = real + len(lead) * (real // labels.size(1) + 1)
        return shifted, real, tokens


def draw_token_rows(known: Tensor, count: int) -> Tensor:
    """Start each new token near the mean of the others: unlikely, and yet unlike any other."""
    generator = torch.Generator().manual_seed(len(known))
    noise = torch.randn(count, *known.shape[1:], generator=generator).to(known.device)
    return known.mean(0) + NEW_TOKEN_SPREAD * known.std(0) * noise


def next_token_loss(
    x: Tensor,
    output: nn.Linear,
    real: Tensor,
    labels: Tensor,
    smoothing: float,
    consistency: float = 0.0,
) -> Loss:
    """`x` is the decoder's output, and `real` and `labels` come from `teacher_forcing`."""
    at_real_tokens = x.flatten(0, 1).index_select(0, real)
    return Loss(output_loss(at_real_tokens, output, labels, smoothing, consistency), len(labels))


def build_prediction(
    found: Sequence[Hypothesis],
    vocabulary: TargetVocabulary,
    n_best: int | None,
    notices: Sequence[str] = (),
) -> Prediction:
    """Return the best of `found`. A blank input has found nothing, and gives a blank output."""
    if found and not found[0].ended:
        notices = [*notices, note_cut_off(len(found[0].tokens))]
    candidates = found if n_best else found[:1]
    outputs = [(vocabulary.decode(one.tokens), one.score) for one in candidates]
    return ranked_prediction(outputs, n_best, notices, {})


def ranked_prediction(
    outputs: Sequence[tuple[str, float | None]],  # with their scores, the best first
    n_best: int | None,
    notices: Sequence[str],
    details: dict[str, Any],
) -> Prediction:
    best = ""
    if outputs:
        best, best_score = outputs[0]
        details = {"score": best_score} | details
    if not n_best:
        return Prediction(best, best, details, notices)
    scores: dict[str, float | None] = {}
    for text, score in outputs:  # different pieces can spell the same text
        scores.setdefault(text, score)
    ranked = list(scores.items())[:n_best]
    listed = [{"output": text, "score": score} for text, score in ranked]
    lines = "\n".join(f"{_format_score(score)}\t{text}" for text, score in ranked)
    return Prediction(best, lines, details | {"n_best": listed}, notices)


def _format_score(score: float | None) -> str:
    return "-" if score is None else f"{score:.4f}"
