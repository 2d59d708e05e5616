"""Run the search on sources that are ready for the model, in batches and under constraints."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, takewhile
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from toushi.data.batching import group_by_length
from toushi.data.sequences import pad
from toushi.decoding.constraints import ExactlyOnce, NotTooShort
from toushi.decoding.fused import build_scorer
from toushi.decoding.scorer import Scorer
from toushi.decoding.search import Hypothesis, Search
from toushi.hooks import is_watched
from toushi.kernels.linear import fast_products
from toushi.kernels.threads import start_workers
from toushi.models.outputs import device_of
from toushi.nn import Transformer, padding_mask
from toushi.tasks.translate.inference.checks import check_input_length, check_output
from toushi.tasks.translate.pipeline.slots import MATCH, SLOTS, SYMBOLS
from toushi.tasks.translate.preprocessor import Preprocessor
from toushi.tasks.translate.reading.pairs import max_characters

TOKENS_SEARCHED_AT_ONCE = 16384  # source tokens times the beam; half that for a large vocabulary
LARGE_VOCABULARY = 8192
MIN_TOKENS_PER_WORKER = 8192


class SegmentResult(NamedTuple):
    source: str  # as the model got it, with any match
    ids: list[int]  # of the segment alone, without the match
    hypotheses: list[Hypothesis]  # the best first
    strangeness: float  # above 1 for a source that is unlike the training data
    notices: list[str]


@dataclass(frozen=True)
class Searcher:
    model: Transformer
    preprocessor: Preprocessor
    search: Search
    is_raw: bool  # the sources have skipped the pipeline, so no slot or length is asked for

    def search_texts(self, texts: Sequence[str]) -> list[SegmentResult]:
        if not texts:
            return []
        tokenizer = self.preprocessor.tokenizer
        statistics = self.preprocessor.statistics
        max_length = self.preprocessor.max_length
        longest = max_characters(max_length)
        encoded = tokenizer.encode([text[:longest] for text in texts])
        sources = [[*ids[: max_length - 1], tokenizer.end] for ids in encoded]
        found = self._search_in_batches(sources)

        symbols = {*tokenizer.ids_of(SYMBOLS)}
        separators = tokenizer.ids_of(MATCH)
        results = []
        for text, ids, source, hypotheses in zip(texts, encoded, sources, found, strict=True):
            words = [*takewhile(lambda piece: piece not in separators, source[:-1])]
            own_ids = [*words, tokenizer.end]
            notices = check_input_length(len(ids) + 1, max_length, len(text) > longest)
            notices += check_output(hypotheses[0], own_ids, statistics)
            strangeness = 0.0
            if statistics:
                characters = min(len(text.partition(MATCH)[0]), longest)
                strangeness = statistics.strangeness(words, characters, symbols)
            results.append(SegmentResult(text, own_ids, hypotheses, strangeness, notices))
        return results

    def search_batch(self, source: Tensor) -> list[list[Hypothesis]]:
        """Return the hypotheses for each row of padded ids."""
        preprocessor = self.preprocessor
        vocabulary = preprocessor.vocabulary
        tokenizer = preprocessor.tokenizer
        source = source.to(device_of(self.model))
        mask = padding_mask(source, tokenizer.pad)
        is_own = mask[:, 0]  # (batch, length): neither padding nor a part of a match
        for separator in tokenizer.ids_of(MATCH):
            is_own = is_own & (((source == separator).cumsum(1) == 0) | (source == tokenizer.end))
        lengths = is_own.sum(1)
        limits = (
            (lengths * preprocessor.length_ratio + 10).long().clamp(max=preprocessor.max_length)
        )
        slots = torch.tensor(tokenizer.ids_of(SLOTS), dtype=torch.long)

        def constrain(scorer: Scorer) -> Scorer:
            statistics = preprocessor.statistics
            if statistics and not self.is_raw:
                scorer = NotTooShort(
                    scorer, lengths * statistics.ratio, statistics.spread, tokenizer.end
                )
            if len(slots):
                is_in_source = ((source * is_own)[..., None] == slots.to(source.device)).any(1)
                required = is_in_source & (not self.is_raw)  # (batch, slots)
                tokens = vocabulary.from_pieces(slots).to(source.device)
                scorer = ExactlyOnce(scorer, tokens, required, limits, tokenizer.end)
            return scorer

        with fast_products():
            encoded = self.model.encoder(source, mask)
        scorer = build_scorer(self.model, encoded, mask)
        found = self.search.find_hypotheses(scorer, vocabulary, limits, constrain=constrain)
        # The search finds nothing if the model's scores are NaN.
        return [hypotheses or [Hypothesis([], -50.0, True)] for hypotheses in found]

    def _search_in_batches(self, sources: Sequence[list[int]]) -> list[list[Hypothesis]]:
        lengths = np.array([len(ids) for ids in sources])
        room = TOKENS_SEARCHED_AT_ONCE
        if len(self.preprocessor.vocabulary) >= LARGE_VOCABULARY:
            room //= 2
        max_workers = int(lengths.sum()) * self.search.beam // MIN_TOKENS_PER_WORKER
        # A hook on the model should see one batch at a time.
        if max_workers > 1 and (is_watched(self.model) or device_of(self.model).type != "cpu"):
            max_workers = 1
        with start_workers(max_workers) as pool:
            batches = group_by_length(lengths, room // self.search.beam // pool.count)
            filler = self.preprocessor.tokenizer.pad
            padded = [pad([sources[row] for row in rows], filler) for rows in batches]
            found = pool.map(self.search_batch, padded)
        by_row = dict(zip(np.concatenate(batches).tolist(), chain(*found), strict=True))
        return [by_row[row] for row in range(len(sources))]
