"""Translate lines: split each into segments, search those, and join the results."""

from collections.abc import Sequence
from typing import NamedTuple

from toushi.decoding.search import Hypothesis
from toushi.nn import Transformer
from toushi.tasks.translate.fitting.copies import append_match
from toushi.tasks.translate.inference.fallback import fall_back
from toushi.tasks.translate.inference.glossary import find_unused_terms, restrict_glossary
from toushi.tasks.translate.inference.options import Setup
from toushi.tasks.translate.inference.recall import Recaller
from toushi.tasks.translate.inference.search import Searcher, SegmentResult
from toushi.tasks.translate.pipeline.joining import find_lost_spans, join_parts
from toushi.tasks.translate.pipeline.segmenter import Parts, Segment
from toushi.tasks.translate.pipeline.spans import Terms
from toushi.tasks.translate.preprocessor import Preprocessor


class Line(NamedTuple):
    parts: Parts
    results: list[SegmentResult]  # one for each of `parts.segments`


class Translator:
    def __init__(self, model: Transformer, preprocessor: Preprocessor, setup: Setup) -> None:
        self.model = model
        self.preprocessor = preprocessor
        self.search = setup.search
        self.segmenter = setup.segmenter
        self.memory = setup.memory
        self.recaller = Recaller(setup.memory, preprocessor) if setup.memory else None
        self.glossary = setup.glossary
        self.falls_back = setup.falls_back and setup.segmenter is not None
        self.searcher = Searcher(model, preprocessor, setup.search, is_raw=setup.segmenter is None)

    @property
    def copies_without_slots(self) -> bool:
        return self.segmenter is not None and not self.segmenter.conventions.has_slots

    def translate_texts(self, texts: Sequence[str]) -> list[str]:
        return [self.join_output(line) for line in self.translate_lines(texts)]

    def translate_lines(self, texts: Sequence[str]) -> list[Line]:
        lines = self._translate_segments([self._split(text) for text in texts])
        if self.glossary is None:
            return lines
        return self._enforce_glossary(texts, lines, self.glossary)

    def join_output(self, line: Line, segment: int = 0, rank: int = 0) -> str:
        """Join each segment's best hypothesis, but take the one of `rank` for `segment`."""
        outputs = []
        for number, result in enumerate(line.results):
            hypothesis = result.hypotheses[rank if number == segment else 0]
            outputs.append(self.preprocessor.vocabulary.decode(hypothesis.tokens))
        if self.segmenter is None:
            return "".join(outputs)
        return join_parts(line.parts, outputs, self.segmenter.conventions)

    def _enforce_glossary(
        self, texts: Sequence[str], drafts: list[Line], glossary: Terms
    ) -> list[Line]:
        """Translate again, with slots for the terms that a draft lacks, and then for all its terms.

        The model writes better around a word than around a slot, so slots come only when needed.
        """
        lines = [*drafts]
        with_all_terms = [self._split(text, glossary) for text in texts]
        for is_last_try in (False, True):
            retries = {}
            for number, parts in enumerate(with_all_terms):
                terms = [span for span in parts.spans if span.kind == "term"]
                if not terms:
                    continue
                missed = find_unused_terms(terms, self.join_output(lines[number]))
                if not parts.segments or (missed and is_last_try):
                    retries[number] = parts
                elif missed:
                    retries[number] = self._split(
                        texts[number], restrict_glossary(glossary, missed)
                    )
            translated = self._translate_segments([*retries.values()])
            for number, line in zip(retries, translated, strict=True):
                lines[number] = line
        return lines

    def _translate_segments(self, split_texts: Sequence[Parts]) -> list[Line]:
        """Search the segments of all the texts together, and each distinct one only once."""
        sources = [[*map(self._build_source, parts.segments)] for parts in split_texts]
        distinct = [*dict.fromkeys(source for of_text in sources for source in of_text)]
        searched = self.searcher.search_texts(distinct)
        min_score = self.preprocessor.min_model_score
        if self.falls_back and min_score is not None:
            searched = [fall_back(result, self.preprocessor, min_score) for result in searched]
        found = {result.source: result for result in searched}
        lines = []
        for parts, of_text in zip(split_texts, sources, strict=True):
            results = [found[source] for source in of_text]
            if self.copies_without_slots:
                results = [*map(self._rank_by_copies, results, parts.segments)]
            lines.append(Line(parts, results))
        return lines

    def _rank_by_copies(self, result: SegmentResult, segment: Segment) -> SegmentResult:
        """Put first the hypotheses that have lost the fewest of the segment's spans."""
        if not segment.spans:
            return result

        def count_lost(hypothesis: Hypothesis) -> int:
            output = self.preprocessor.vocabulary.decode(hypothesis.tokens)
            return len(find_lost_spans(segment.spans, output))

        return result._replace(hypotheses=sorted(result.hypotheses, key=count_lost))

    def _split(self, text: str, terms: Terms | None = None) -> Parts:
        if not text.strip():
            return Parts([text if "\n" in text else ""])
        if self.segmenter is None:
            return Parts([Segment(text.strip())])
        if self.recaller and (known := self.recaller.recall_text(text)):
            return known
        segmenter = self.segmenter.with_glossary(terms) if terms else self.segmenter
        parts = segmenter(text)
        return self.recaller.recall_sentences(text, parts) if self.recaller else parts

    def _build_source(self, segment: Segment) -> str:
        """Return the model's input: the segment, and a match if the model works from matches."""
        if not (self.preprocessor.reads_matches and self.memory and self.segmenter):
            return segment.source
        match = self.memory.find_useful(segment.text)
        if match is None:
            return segment.source
        source = append_match(segment.source, (match.source, match.target), self.segmenter.finder)
        fits = self.segmenter.count_tokens(source) < self.preprocessor.max_length
        return source if fits else segment.source
