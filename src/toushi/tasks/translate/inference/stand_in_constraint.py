"""Steer the search to outputs that have each stand-in once."""

from collections.abc import Sequence

import torch
from torch import Tensor

from toushi.decoding.scorer import Scorer
from toushi.models.text_writer import TargetVocabulary
from toushi.tasks.translate.pipeline.stand_ins import compile_stand_in

PENALTY = 8.0  # in log-probability, for each stand-in that is missing or repeated


class HasStandIns:
    """`ExactlyOnce` for plain text, which a model may spell with any of its tokens."""

    def __init__(
        self, scorer: Scorer, required: Sequence[Sequence[str]], vocabulary: TargetVocabulary
    ) -> None:
        self.scorer = scorer
        self.vocabulary = vocabulary
        # These three have an item for each row.
        self.patterns = [[*map(compile_stand_in, texts)] for texts in required]
        self.written = [b""] * len(required)
        self.repeats = [0] * len(required)  # that have been paid for

    def advance(self, tokens: Tensor) -> Tensor:
        scores = self.scorer.advance(tokens)
        tokenizer = self.vocabulary.tokenizer
        missing = [0] * len(tokens)
        new_repeats = [0] * len(tokens)
        for row, token in enumerate(tokens[:, -1].tolist()):
            if not self.patterns[row]:
                continue
            # A repeat counts one token later, since an X may be the start of a word.
            earlier = len(self.written[row].decode(errors="ignore"))
            self.written[row] += tokenizer.piece_bytes[self.vocabulary.pieces[token]]
            text = self.written[row].decode(errors="ignore")
            ends = [[x.end() for x in pattern.finditer(text)] for pattern in self.patterns[row]]
            missing[row] = ends.count([])
            repeats = sum(end <= earlier for found in ends for end in found[1:])
            new_repeats[row] = repeats - self.repeats[row]
            self.repeats[row] = repeats

        costs = PENALTY * torch.tensor([missing, new_repeats], device=scores.device)
        rows = costs.any(0).nonzero()[:, 0]
        for_missing, for_repeats = costs[:, rows]
        # A row that wants to end pays whatever it writes, or it would ramble on to save the cost.
        is_ending = scores[rows].argmax(1) == tokenizer.end
        scores[rows] -= (for_repeats + for_missing * is_ending)[:, None]
        scores[rows, tokenizer.end] -= for_missing * ~is_ending
        return scores

    def select(self, rows: Tensor, inputs: Tensor) -> None:
        kept = rows.tolist()
        self.patterns = [self.patterns[row] for row in kept]
        self.written = [self.written[row] for row in kept]
        self.repeats = [self.repeats[row] for row in kept]
        self.scorer.select(rows, inputs)
