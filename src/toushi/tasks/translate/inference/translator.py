"""Lines in, predictions out: the pipeline, the search and the confidence, put together."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain, takewhile
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from toushi.console import shorten
from toushi.data.batching import group_by_length
from toushi.data.sequences import pad
from toushi.decoding.constraints import ExactlyOnce, NotTooShort
from toushi.decoding.scorer import DecoderScorer, Scorer
from toushi.decoding.search import Hypothesis, Search
from toushi.hooks import is_watched
from toushi.kernels.linear import fast_products
from toushi.kernels.threads import start_workers
from toushi.models.outputs import Prediction, device_of
from toushi.models.text_writer import TargetVocabulary, ranked_prediction
from toushi.nn import Transformer, padding_mask
from toushi.tasks.translate.fitting.copies import append_match
from toushi.tasks.translate.fitting.statistics import CorpusStatistics
from toushi.tasks.translate.inference import confidence
from toushi.tasks.translate.inference.confidence import Weights
from toushi.tasks.translate.inference.glossary import find_unused_terms, restrict_glossary
from toushi.tasks.translate.inference.memory import Memory
from toushi.tasks.translate.pipeline.arguments import find_ordered_placeholders
from toushi.tasks.translate.pipeline.joining import find_lost_spans, join_parts
from toushi.tasks.translate.pipeline.segmenter import Parts, Segment, Segmenter
from toushi.tasks.translate.pipeline.slots import MATCH, SLOTS, SYMBOLS
from toushi.tasks.translate.pipeline.spans import Span, Terms
from toushi.tasks.translate.reading.pairs import max_characters

TOKENS_SEARCHED_AT_ONCE = 16384  # source tokens times the beam; half that for a large vocabulary
MIN_TOKENS_PER_WORKER = 8192
DOUBTED = 0.2  # the most confidence that input unlike the training data gets
FOREIGN = "the input is not in the language that this run translates from"
STRANGE = "the input is unlike the training data, and may be in another language"


class Searched(NamedTuple):
    """One segment, after the search."""

    ids: list[int]  # its own, without those of a match
    found: list[Hypothesis]
    strangeness: float
    notices: list[str]


@dataclass
class Line:
    parts: Parts
    searched: list[Searched] = field(default_factory=list)
    given: list[str] = field(default_factory=list)  # to the model, for each segment


@dataclass(frozen=True)
class Translator:
    model: Transformer
    vocabulary: TargetVocabulary
    max_length: int
    length_ratio: float  # the most target tokens per source token
    statistics: CorpusStatistics | None
    search: Search
    segmenter: Segmenter | None  # None: each line goes to the model as it is
    memory: Memory | None = None
    reads_matches: bool = False
    glossary: Terms | None = None

    def predictions(self, texts: Sequence[str], weights: Weights) -> list[Prediction]:
        lines = self.translate_lines(texts)
        expected = confidence.expected_chrf(self.features(lines), weights).tolist()
        return [self._prediction(*both) for both in zip(texts, lines, expected, strict=True)]

    def translate_lines(self, texts: Sequence[str]) -> list[Line]:
        """A term gets a slot only if the model does not use it unasked: it writes better so."""
        lines = self._searched([self._parts(text) for text in texts])
        if not (self.glossary and self.segmenter):
            return lines
        whole = [self._parts(text, self.glossary) for text in texts]
        for is_last_try in (False, True):
            again = {}
            for number, parts in enumerate(whole):
                terms = [span for span in parts.spans if span.kind == "term"]
                if missed := terms and find_unused_terms(terms, self.output(lines[number])):
                    only = restrict_glossary(self.glossary, missed)
                    again[number] = parts if is_last_try else self._parts(texts[number], only)
                if terms and not parts.segments:
                    again[number] = parts
            for number, line in zip(again, self._searched([*again.values()]), strict=True):
                lines[number] = line
        return lines

    def _searched(self, cut: Sequence[Parts]) -> list[Line]:
        """The segments of all the texts are searched together, and each only once."""
        lines = [Line(parts) for parts in cut]
        for line in lines:
            line.given = [self._given(segment) for segment in line.parts.segments]
        distinct = [*dict.fromkeys(source for line in lines for source in line.given)]
        searched = dict(zip(distinct, self._search(distinct), strict=True))
        for line in lines:
            both = zip(line.given, line.parts.segments, strict=True)
            line.searched = [self._faithful_first(searched[x], segment) for x, segment in both]
        return lines

    def _faithful_first(self, one: Searched, segment: Segment) -> Searched:
        """A model without slots cannot be made to copy, but one of its candidates may have."""
        if not (segment.spans and self.segmenter) or self.segmenter.conventions.has_slots:
            return one

        def losses(candidate: Hypothesis) -> int:
            return len(find_lost_spans(segment.spans, self.vocabulary.decode(candidate.tokens)))

        return one._replace(found=sorted(one.found, key=losses))

    def output(self, line: Line, choice: tuple[int, int] = (0, 0)) -> str:
        """From the best candidate of each segment, but for the `choice` of a segment and a rank."""
        ranks = (choice[1] if number == choice[0] else 0 for number in range(len(line.searched)))
        chosen = (one.found[rank] for one, rank in zip(line.searched, ranks, strict=True))
        outputs = [self.vocabulary.decode(hypothesis.tokens) for hypothesis in chosen]
        if self.segmenter is None:
            return "".join(outputs)
        return join_parts(line.parts, outputs, self.segmenter.conventions)

    def features(self, lines: Sequence[Line]) -> np.ndarray:
        """For `confidence`: those of each line's segments, which count by their lengths."""
        searched, vocabulary = [one for line in lines for one in line.searched], self.vocabulary
        if not searched:
            return np.zeros((len(lines), confidence.FEATURES))
        rarities = np.zeros(len(vocabulary))
        if self.statistics:
            rarities = self.statistics.rarities(vocabulary.pieces)
        outputs, strangeness = [x.found[0] for x in searched], [x.strangeness for x in searched]
        rows = confidence.features(outputs, vocabulary.widths, rarities, strangeness)
        owners = np.repeat(np.arange(len(lines)), [len(line.searched) for line in lines])
        totals = np.zeros((len(lines), confidence.FEATURES))
        np.add.at(totals, owners, rows * np.array([len(one.ids) for one in searched])[:, None])
        return totals / totals[:, :1].clip(min=1)  # the first feature is 1

    def write(self, source: Tensor) -> list[list[Hypothesis]]:
        """The candidates for each row of padded ids."""
        model, vocabulary = self.model, self.vocabulary
        mask = padding_mask(source := source.to(device_of(model)), vocabulary.tokenizer.pad)
        own, end = mask[:, 0], vocabulary.tokenizer.end
        for separator in vocabulary.tokenizer.ids_of(MATCH):
            own = own & (((source == separator).cumsum(1) == 0) | (source == end))
        sizes = own.sum(1)
        limits = (sizes * self.length_ratio + 10).long().clamp(max=self.max_length)
        slots = torch.tensor(vocabulary.tokenizer.ids_of(SLOTS), dtype=torch.long)

        def constrain(scorer: Scorer) -> Scorer:
            if self.segmenter and (usual := self.statistics):
                scorer = NotTooShort(scorer, sizes * usual.ratio, usual.spread, end)
            if len(slots):
                required = ((source * own)[..., None] == slots.to(source.device)).any(1) & bool(
                    self.segmenter
                )
                tokens = vocabulary.from_pieces(slots).to(source.device)
                scorer = ExactlyOnce(scorer, tokens, required, limits, end)
            return scorer

        with fast_products():
            memory = model.encoder(source, mask)
        scorer = DecoderScorer(model, memory, mask)
        found = self.search.find_hypotheses(scorer, vocabulary, limits, constrain=constrain)
        return [some or [Hypothesis([], -50.0, True)] for some in found]  # none if scores are NaN

    def _parts(self, text: str, terms: Terms | None = None) -> Parts:
        if not text.strip():
            return Parts([text if "\n" in text else ""], [], False)
        if self.segmenter is None:
            return Parts([Segment(text.strip())], [], False)
        if self.memory and (known := self.memory.find_exact(text)):
            return Parts([text.replace(text.strip(), known, 1)], [], False)
        parts = (self.segmenter.with_glossary(terms) if terms else self.segmenter)(text)
        replaced: set[Span] = set()
        for place, item in enumerate(parts.items if self.memory else ()):
            # A sentence of a longer line. A placeholder's number could depend on the others.
            if not isinstance(item, Segment) or item.ending is not None or item.tail:
                continue
            if (
                self.memory
                and (known := self.memory.find_exact(item.text))
                and not find_ordered_placeholders(known)
            ):
                parts.items[place] = known
                replaced.update(item.spans)
        parts.spans = [span for span in parts.spans if span not in replaced]
        return parts

    def _given(self, segment: Segment) -> str:
        if (
            self.reads_matches
            and self.memory
            and self.segmenter
            and (match := self.memory.find_useful(segment.text))
        ):
            both = append_match(segment.source, match[:2], self.segmenter.finder)
            if self.segmenter.count_tokens(both) < self.max_length:
                return both
        return segment.source

    def _search(self, texts: Sequence[str]) -> list[Searched]:
        if not texts:
            return []
        limit, longest = self.max_length, max_characters(self.max_length)
        whole = self.vocabulary.tokenizer.encode([text[:longest] for text in texts])
        end = self.vocabulary.tokenizer.end
        sources = [[*ids[: limit - 1], end] for ids in whole]
        found = self._written(sources)
        searched, slots = [], {*self.vocabulary.tokenizer.ids_of(SYMBOLS)}
        separator = self.vocabulary.tokenizer.ids_of(MATCH)
        for row, (text, ids) in enumerate(zip(texts, whole, strict=True)):
            own = [*takewhile(lambda piece: piece not in separator, sources[row][:-1]), end]
            notices, strangeness = self._faults(own, found[row][0]), 0.0
            if len(ids) >= limit:
                size = f"{'over ' if len(text) > longest else ''}{len(ids) + 1:,}"
                notices.insert(0, f"the input was cut from {size} tokens to {limit}")
            if self.statistics:
                length = min(len(text.partition(MATCH)[0]), longest)
                strangeness = self.statistics.strangeness(own[:-1], length, slots)
            searched.append(Searched(own, found[row], strangeness, notices))
        return searched

    def _written(self, sources: Sequence[list[int]]) -> dict[int, list[Hypothesis]]:
        lengths = np.array([len(ids) for ids in sources])
        room = TOKENS_SEARCHED_AT_ONCE // (1 if len(self.vocabulary) < 8192 else 2)
        most = int(lengths.sum()) * self.search.beam // MIN_TOKENS_PER_WORKER
        # Whoever listens to the model should hear one batch at a time.
        alone = is_watched(self.model) or device_of(self.model).type != "cpu"
        with start_workers(1 if alone else most) as pool:
            batches = group_by_length(lengths, room // self.search.beam // pool.count)
            filler = self.vocabulary.tokenizer.pad
            padded = [pad([sources[row] for row in rows], filler) for rows in batches]
            written = pool.map(self.write, padded)
        return dict(zip(np.concatenate(batches).tolist(), chain(*written), strict=True))

    def _faults(self, source: list[int], best: Hypothesis) -> list[str]:
        if not best.ended:
            return [f"the output was cut off at its length limit of {len(best.tokens)} tokens"]
        if confidence.repeats_itself(best.tokens, source):
            return ["the output repeats itself"]
        ratio = self.statistics.ratio if self.statistics else 0.7
        if confidence.is_too_short(best.tokens, source, ratio):
            return ["the output is far too short for its input"]
        return []

    def _prediction(self, text: str, line: Line, expected: float) -> Prediction:
        parts, searched, output = line.parts, line.searched, self.output(line)
        notices = [*dict.fromkeys(notice for one in searched for notice in one.notices)]
        if any(segment.forced for segment in parts.segments):
            notices.insert(0, "the input was cut into parts in mid-clause, to fit the model")
        has_to_copy = self.segmenter and not self.segmenter.conventions.has_slots
        if has_to_copy and (lost := find_lost_spans(parts.spans, output)):
            notices.append(f"the output has lost what it should copy: {shorten(', '.join(lost))}")
        expected = expected if searched else 1.0
        strange = sum(len(one.ids) * (1 if one.strangeness > 1 else -1) for one in searched) > 0
        if parts.foreign or strange:
            notices.insert(0, FOREIGN if parts.foreign else STRANGE)
            expected = min(expected, DOUBTED) if searched else 0.0
        candidates = self._find_candidates(line, output)
        details: dict[str, Any] = {"confidence": round(expected, 4)}
        if self.memory:
            match = self.memory.find_nearest(text)
            details["match"] = match and match._asdict()
        return ranked_prediction(candidates, self.search.n_best, notices, details)

    def _find_candidates(self, line: Line, best: str) -> list[tuple[str, float]]:
        """Outputs with their scores. Each but the best differs from it in one segment."""
        if not line.searched:
            return [(best, 0.0)] if best else []

        def size(hypothesis: Hypothesis) -> int:
            return len(hypothesis.tokens) + hypothesis.ended

        leaders = [one.found[0] for one in line.searched]
        total, count = sum(h.score * size(h) for h in leaders), sum(map(size, leaders))
        scores = {}
        for number, one in enumerate(line.searched if self.search.n_best else ()):
            leader = one.found[0]
            for rank, other in enumerate(one.found[1:], 1):
                changed = total - leader.score * size(leader) + other.score * size(other)
                score = changed / (count - size(leader) + size(other))
                scores[number, rank] = min(score, total / count)
        choices = sorted(scores, key=scores.__getitem__, reverse=True)[: 2 * self.search.beam]
        return [(best, total / count), *((self.output(line, c), scores[c]) for c in choices)]
