"""Translate lines: split each into segments, search and revise those, and join the results."""

from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from toushi.nn import Transformer
from toushi.tasks.translate.fitting.copies import append_match
from toushi.tasks.translate.inference.checks.characters import BROKEN
from toushi.tasks.translate.inference.copying import release_terms, replace_segments
from toushi.tasks.translate.inference.fallback import fall_back
from toushi.tasks.translate.inference.markup.pairs import MAY_HAVE_PAIRS
from toushi.tasks.translate.inference.markup.restorer import Markup, Restorer
from toushi.tasks.translate.inference.memory.recall import Recaller
from toushi.tasks.translate.inference.options import Setup
from toushi.tasks.translate.inference.revision import Attempt, Reviser
from toushi.tasks.translate.inference.search import Searcher, SegmentResult
from toushi.tasks.translate.pipeline.icu import IcuMessage, parse_icu_message
from toushi.tasks.translate.pipeline.joining import join_parts
from toushi.tasks.translate.pipeline.parts import Parts, Segment
from toushi.tasks.translate.pipeline.slots import MATCH
from toushi.tasks.translate.preprocessor import Preprocessor


class Line(NamedTuple):
    parts: Parts
    results: list[SegmentResult]  # one for each of `parts.segments`
    markup: Markup | None = None  # the pairs of tags that were taken out before it was split
    message: IcuMessage | None = None
    branches: Sequence["Line"] = ()  # one for each of the message's texts

    @property
    def passes_checks(self) -> bool:
        return not any(result.faults for result in self.results)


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
        self.reviser = Reviser(preprocessor, setup.segmenter, setup.expected)
        finder = setup.segmenter.finder if setup.segmenter else None
        self.restorer = Restorer(model, preprocessor, finder) if finder else None

    def translate_texts(self, texts: Sequence[str]) -> list[str]:
        return [self.join_output(line) for line in self.translate_lines(texts)]

    def translate_lines(self, texts: Sequence[str]) -> list[Line]:
        """Each branch of an ICU message is translated as a text of its own."""
        messages = [*map(self._parse_icu_message, texts)]
        branches = [x.texts if x else [text] for text, x in zip(texts, messages, strict=True)]
        lines = iter(self._translate_marked([text for some in branches for text in some]))
        return [
            _merge_branches(message, [*islice(lines, len(some))]) if message else next(lines)
            for message, some in zip(messages, branches, strict=True)
        ]

    def join_output(self, line: Line, segment: int = 0, rank: int = 0) -> str:
        """Join each segment's best hypothesis, but take the one of `rank` for `segment`."""
        if line.message:
            translations = []
            for branch in line.branches:
                translations.append(self.join_output(branch, segment, rank))
                segment -= len(branch.results)
            return line.message.join(translations)
        chosen = [(x, rank if number == segment else 0) for number, x in enumerate(line.results)]
        outputs = [self.decode_output(*choice) for choice in chosen]
        if self.segmenter is None:
            return "".join(outputs)
        output = join_parts(line.parts, outputs, self.segmenter.conventions)
        if line.markup and self.restorer:
            return self.restorer.put_back(line.markup, output, line.parts, chosen)
        return output

    def decode_output(self, result: SegmentResult, rank: int = 0) -> str:
        """Bytes that make no character are left out. The checks give a notice for them."""
        output = self.preprocessor.vocabulary.decode(result.hypotheses[rank].tokens)
        output = result.stand_ins.restore(output)
        return output if BROKEN in result.source else output.replace(BROKEN, "")

    def _parse_icu_message(self, text: str) -> IcuMessage | None:
        message = parse_icu_message(text) if self.segmenter else None
        is_remembered = message and self.recaller and self.recaller.recall_text(text)
        return None if is_remembered else message

    def _translate_marked(self, texts: Sequence[str]) -> list[Line]:
        if self.restorer is None:
            return self._translate_plain(texts)
        marked = {
            number: self.restorer.take_out(
                text, self._split_and_recall(text) if self.memory else None
            )
            for number, text in enumerate(texts)
            if MAY_HAVE_PAIRS.search(text)
        }
        marked = {number: text for number, text in marked.items() if text.pairs}
        plain = [marked[n].plain if n in marked else text for n, text in enumerate(texts)]
        lines = self._translate_plain(plain)
        results = [result for number in marked for result in lines[number].results]
        attention = self.restorer.read_attention(results, bool(self.search.n_best))
        for number, text in marked.items():
            lines[number] = lines[number]._replace(markup=Markup(text, attention))
        return lines

    def _translate_plain(self, texts: Sequence[str]) -> list[Line]:
        return self.translate_parts([*map(self._split_and_recall, texts)])

    def translate_parts(self, split_texts: Sequence[Parts]) -> list[Line]:
        segments = [segment for parts in split_texts for segment in parts.segments]
        if self.glossary and self.segmenter:
            segments = [release_terms(segment, self.segmenter) for segment in segments]
        first_attempts = [*map(Attempt, segments, self._search_segments(segments))]
        attempts = iter(self.reviser.revise(first_attempts, self._search_segments))
        lines = []
        for parts in split_texts:
            own = [next(attempts) for _ in parts.segments]
            revised = replace_segments(parts, [attempt.segment for attempt in own])
            lines.append(Line(revised, [attempt.result for attempt in own]))
        return lines

    def _search_segments(self, segments: Sequence[Segment]) -> list[SegmentResult]:
        """Search the segments together, and each distinct one only once."""
        sources = [*map(self.build_source, segments)]
        searched = self.searcher.search_texts([*dict.fromkeys(sources)])
        min_score = self.preprocessor.min_model_score
        if self.falls_back and min_score is not None:
            searched = [fall_back(result, self.preprocessor, min_score) for result in searched]
        found = {result.source: result for result in searched}
        if self.preprocessor.is_imported:  # its fine-tuning may have been too short to edit matches
            copies = [source for source, result in found.items() if self._copies_match(result)]
            alone = self.searcher.search_texts([source.partition(MATCH)[0] for source in copies])
            found |= zip(copies, alone, strict=True)
        return [found[source] for source in sources]

    def _copies_match(self, result: SegmentResult) -> bool:
        """The match translates another source, so the output should differ from it."""
        match = result.source.partition(MATCH)[2].strip()
        return bool(match) and self.decode_output(result) == match

    def _split_and_recall(self, text: str) -> Parts:
        if not (self.recaller and self.segmenter and text.strip()):
            return self.split_text(text)
        known = self.recaller.recall_text(text)
        return known or self.recaller.recall_sentences(text, self.split_text(text))

    def split_text(self, text: str) -> Parts:
        if not text.strip():
            return Parts([text if "\n" in text else ""])
        if self.segmenter is None:
            return Parts([Segment(text.strip())])
        segmenter = self.segmenter.with_glossary(self.glossary) if self.glossary else self.segmenter
        return segmenter(text)

    def build_source(self, segment: Segment) -> str:
        """Return the model's input: the segment, and a match if the model works from matches."""
        if not (self.preprocessor.reads_matches and self.memory and self.segmenter):
            return segment.source
        match = self.memory.find_useful(segment.text)
        if match is None:
            return segment.source
        source = append_match(segment.source, (match.source, match.target), self.segmenter.finder)
        fits = self.segmenter.count_tokens(source) < self.preprocessor.max_length
        return source if fits else segment.source


def _merge_branches(message: IcuMessage, branches: Sequence[Line]) -> Line:
    parts = Parts(
        [item for branch in branches for item in branch.parts.items],
        [span for branch in branches for span in branch.parts.spans],
        foreign=any(branch.parts.foreign for branch in branches),
    )
    results = [result for branch in branches for result in branch.results]
    return Line(parts, results, message=message, branches=branches)
