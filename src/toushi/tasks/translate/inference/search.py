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
from toushi.decoding.coverage import Coverage
from toushi.decoding.fused import build_scorer
from toushi.decoding.prefix import Prefix, StartsWith
from toushi.decoding.scorer import Scorer
from toushi.decoding.search import Hypothesis, Search
from toushi.hooks import is_watched
from toushi.kernels.linear import fast_products
from toushi.kernels.threads import start_workers
from toushi.models.outputs import device_of
from toushi.nn import Transformer, padding_mask
from toushi.own_parts import modification_of
from toushi.tasks.translate.inference.checks.faults import Fault
from toushi.tasks.translate.inference.drafts import Draft, encode_drafts, stack_drafts
from toushi.tasks.translate.inference.notices import check_input_length
from toushi.tasks.translate.inference.stand_in_constraint import HasStandIns
from toushi.tasks.translate.pipeline.slots import MATCH, SLOTS, SYMBOLS
from toushi.tasks.translate.pipeline.stand_ins import NO_STAND_INS, StandIns
from toushi.tasks.translate.preprocessor import Preprocessor
from toushi.tasks.translate.reading.pairs import max_characters

TOKENS_SEARCHED_AT_ONCE = 16384  # source tokens times the beam; half that for a large vocabulary
LARGE_VOCABULARY = 8192
MIN_TOKENS_PER_WORKER = 8192


class SegmentResult(NamedTuple):
    source: str  # with any match, and before it is pretranslated
    model_ids: list[int]  # what the model got
    ids: list[int]  # of the segment alone, without the match
    hypotheses: list[Hypothesis]  # the best first
    strangeness: float  # above 1 for a source that is unlike the training data
    input_notices: list[str]
    output_notices: Sequence[str] = ()
    faults: Sequence[Fault] = ()  # of the best hypothesis, once it has been checked
    stand_ins: StandIns = NO_STAND_INS  # what an imported model got in place of the slots


@dataclass(frozen=True)
class Searcher:
    model: Transformer
    preprocessor: Preprocessor
    search: Search
    is_raw: bool  # the sources have skipped the pipeline, so no slot or length is asked for
    prefix: Prefix | None = None  # how each output must start

    def search_texts(self, texts: Sequence[str]) -> list[SegmentResult]:
        """Where an imported model has lost or repeated a stand-in, it gets others to try."""
        results = self._search_once(texts)
        failed = [n for n, x in enumerate(results) if self._count_errors(x) and not self.prefix]
        retries = self._search_once([texts[number] for number in failed], is_retry=True)
        for number, retry in zip(failed, retries, strict=True):
            results[number] = min(results[number], retry, key=self._count_errors)
        return results

    def _count_errors(self, result: SegmentResult) -> int:
        if not result.stand_ins.texts:
            return 0
        output = self.preprocessor.vocabulary.decode(result.hypotheses[0].tokens)
        return result.stand_ins.count_errors(output)

    def _search_once(self, texts: Sequence[str], is_retry: bool = False) -> list[SegmentResult]:
        if not texts:
            return []
        tokenizer = self.preprocessor.tokenizer
        statistics = self.preprocessor.statistics
        max_length = self.preprocessor.max_length
        longest = max_characters(max_length)
        stand_ins = [
            self.preprocessor.choose_stand_ins("" if self.is_raw else text, is_retry=is_retry)
            for text in texts
        ]
        inserted = map(StandIns.insert, stand_ins, texts)
        encoded = tokenizer.encode([text[:longest] for text in inserted])
        sources = [[*ids[: max_length - 1], tokenizer.end] for ids in encoded]
        model_ids = self._pretranslate(texts, sources)
        found = self._search_in_batches(model_ids, self._encode_drafts(texts), stand_ins)

        symbols = {*tokenizer.ids_of(SYMBOLS)}
        separators = tokenizer.ids_of(MATCH)
        results = []
        rows = zip(texts, encoded, sources, model_ids, found, stand_ins, strict=True)
        for text, ids, source, given, hypotheses, used in rows:
            words = [*takewhile(lambda piece: piece not in separators, source[:-1])]
            own_ids = [*words, tokenizer.end]
            cut = check_input_length(len(ids) + 1, max_length, len(text) > longest)
            strangeness = 0.0
            if statistics:
                characters = min(len(text.partition(MATCH)[0]), longest)
                strangeness = statistics.strangeness(words, characters, symbols)
            results.append(
                SegmentResult(text, given, own_ids, hypotheses, strangeness, cut, stand_ins=used)
            )
        return results

    def search_batch(
        self, source: Tensor, drafts: Sequence[Draft] = (), stand_ins: Sequence[StandIns] = ()
    ) -> list[list[Hypothesis]]:
        """Return the hypotheses for each row of padded ids, which should cover its draft."""
        preprocessor = self.preprocessor
        vocabulary = preprocessor.vocabulary
        tokenizer = preprocessor.tokenizer
        source = source.to(device_of(self.model))
        mask = padding_mask(source, tokenizer.pad)
        is_own = mask[:, 0]  # (batch, length): neither padding nor a part of a match
        for separator in tokenizer.ids_of(MATCH):
            is_own = is_own & (((source == separator).cumsum(1) == 0) | (source == tokenizer.end))
        lengths = is_own.sum(1)
        longest = (lengths * preprocessor.length_ratio).clamp(min=len(self.prefix or ()))
        limits = (longest + 10).long().clamp(max=preprocessor.max_length)
        slots = torch.tensor(tokenizer.ids_of(SLOTS), dtype=torch.long)

        def constrain(scorer: Scorer) -> Scorer:
            statistics = preprocessor.statistics
            if statistics and not self.is_raw:
                expected = lengths * statistics.ratio
                if drafts:
                    stacked = stack_drafts(drafts, expected.cpu().numpy(), preprocessor)
                    scorer = Coverage(scorer, stacked, preprocessor.coverage_weight, tokenizer.end)
                scorer = NotTooShort(scorer, expected, statistics.spread, tokenizer.end)
            if len(slots):
                is_in_source = ((source * is_own)[..., None] == slots.to(source.device)).any(1)
                required = is_in_source & (not self.is_raw)  # (batch, slots)
                tokens = vocabulary.from_pieces(slots).to(source.device)
                scorer = ExactlyOnce(scorer, tokens, required, limits, tokenizer.end)
            if any(one.texts for one in stand_ins):
                scorer = HasStandIns(scorer, [one.required for one in stand_ins], vocabulary)
            return StartsWith(scorer, self.prefix) if self.prefix else scorer

        with fast_products():
            encoded = self.model.encoder(source, mask)
        scorer = build_scorer(self.model, encoded, mask)
        for token in tokenizer.lead_ids:
            scorer.advance(torch.full_like(source[:, :1], token))
        # Raw, a published model writes just what it writes in other engines.
        allowed = [tokenizer.unknown] if self.is_raw and preprocessor.is_imported else []
        found = self.search.find_hypotheses(
            scorer, vocabulary, limits, constrain=constrain, allowed=allowed
        )
        # The search finds nothing if the model's scores are NaN.
        return [hypotheses or [Hypothesis([], -50.0, True)] for hypotheses in found]

    def _pretranslate(self, texts: Sequence[str], sources: list[list[int]]) -> list[list[int]]:
        """Return the ids of the pretranslated texts. One that would not fit stays as it is."""
        preprocessor = self.preprocessor
        if self.is_raw or not preprocessor.pretranslates:
            return sources
        tokenizer = preprocessor.tokenizer
        encoded = tokenizer.encode([preprocessor.pretranslate(text) for text in texts])
        return [
            [*ids, tokenizer.end] if len(ids) < preprocessor.max_length else source
            for ids, source in zip(encoded, sources, strict=True)
        ]

    def _encode_drafts(self, texts: Sequence[str]) -> list[Draft]:
        """Return each text's word-for-word draft, or nothing if the search does not use them."""
        lexicon = self.preprocessor.lexicon
        if self.is_raw or lexicon is None or not self.preprocessor.coverage_weight:
            return []
        return encode_drafts(texts, lexicon, self.preprocessor)

    def _search_in_batches(
        self, sources: Sequence[list[int]], drafts: Sequence[Draft], stand_ins: Sequence[StandIns]
    ) -> list[list[Hypothesis]]:
        lengths = np.array([len(ids) for ids in sources])
        room = TOKENS_SEARCHED_AT_ONCE
        if len(self.preprocessor.vocabulary) >= LARGE_VOCABULARY:
            room //= 2
        max_workers = int(lengths.sum()) * self.search.beam // MIN_TOKENS_PER_WORKER
        # A hook on the model, or a user's own layer, should see one batch at a time.
        if modification_of(self.model):
            max_workers = 1
        if max_workers > 1 and (is_watched(self.model) or device_of(self.model).type != "cpu"):
            max_workers = 1
        filler = self.preprocessor.tokenizer.pad

        def search_rows(rows: np.ndarray) -> list[list[Hypothesis]]:
            source = pad([sources[row] for row in rows], filler)
            own_drafts = [drafts[row] for row in rows] if drafts else []
            return self.search_batch(source, own_drafts, [stand_ins[row] for row in rows])

        with start_workers(max_workers) as pool:
            batches = group_by_length(lengths, room // self.search.beam // pool.count)
            found = pool.map(search_rows, batches)
        by_row = dict(zip(np.concatenate(batches).tolist(), chain(*found), strict=True))
        return [by_row[row] for row in range(len(sources))]
