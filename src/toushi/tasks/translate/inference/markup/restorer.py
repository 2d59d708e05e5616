"""The two steps that a translator takes: before its search, and after it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from toushi.data.contexts import TextInContext, context_of
from toushi.nn import Transformer
from toushi.tasks.translate.inference.markup.alignment import Translated, align_output
from toushi.tasks.translate.inference.markup.attention import Attention, Sentence, read_attention
from toushi.tasks.translate.inference.markup.pairs import MarkedText, find_pairs, take_out_pairs
from toushi.tasks.translate.inference.markup.placing import put_back_pairs
from toushi.tasks.translate.inference.memory.recall import Recalled, list_recalled
from toushi.tasks.translate.inference.search import SegmentResult
from toushi.tasks.translate.pipeline.parts import Gap, Part, Parts, Segment
from toushi.tasks.translate.pipeline.spans import Span, SpanFinder
from toushi.tasks.translate.preprocessor import Preprocessor


class Markup(NamedTuple):
    text: MarkedText
    attention: Attention  # of its segments, and perhaps of others


@dataclass(frozen=True)
class Restorer:
    model: Transformer
    preprocessor: Preprocessor
    finder: SpanFinder

    def take_out(self, text: str, recalled: Parts | None) -> MarkedText:
        """A sentence that the memory has with its pairs keeps them."""
        staying = {
            known.source[pair.outer]
            for known in (list_recalled(recalled) if recalled else ())
            for pair in find_pairs(known.source, self.finder.find_candidates(known.source))
        }
        marked = take_out_pairs(text, self.finder, staying)
        plain = TextInContext(marked.plain, context_of(text)._replace(place=""))
        return marked._replace(plain=plain)

    def read_attention(self, results: Sequence[SegmentResult], n_best: bool) -> Attention:
        """Do for many segments at once what `put_back` would do for each, more slowly."""
        sentences = (
            self._make_sentence(result, rank)
            for result in results
            for rank in range(len(result.hypotheses) if n_best else 1)
        )
        return read_attention(self.model, self.preprocessor, sentences)

    def put_back(
        self,
        markup: Markup,
        output: str,
        parts: Parts,
        chosen: Sequence[tuple[SegmentResult, int]],  # each segment's, and a hypothesis's rank
    ) -> str:
        marked, attention = markup
        if output == marked.plain:
            return marked.original
        listed = [*self._list_parts(parts.items, iter(chosen))]
        needed = [part.sentence for part in listed if isinstance(part, Translated)]
        missing = (sentence for sentence in needed if sentence not in attention)
        weights = read_attention(self.model, self.preprocessor, missing)
        weights |= {sentence: attention[sentence] for sentence in needed if sentence in attention}
        units = align_output(marked.plain, output, listed, weights, self.preprocessor, self.finder)
        return put_back_pairs(marked, output, units, self.finder)

    def _make_sentence(self, result: SegmentResult, rank: int) -> Sentence:
        pieces = self.preprocessor.vocabulary.pieces
        target = (pieces[token] for token in result.hypotheses[rank].tokens)
        return Sentence(tuple(result.model_ids), tuple(target))

    def _list_parts(
        self, items: Sequence[Part], chosen: Iterator[tuple[SegmentResult, int]]
    ) -> Iterator[Translated | str]:
        tokenizer = self.preprocessor.tokenizer
        for item in items:
            if isinstance(item, Segment):
                result, rank = next(chosen)
                yield Translated(self._make_sentence(result, rank), item.spans, result.stand_ins)
                yield from self._list_parts(item.tail, chosen)
            elif isinstance(item, Recalled):  # the model reads it as if it had written it
                (source,) = tokenizer.encode([item.source])
                (target,) = tokenizer.encode_targets([str(item)])
                yield Translated(Sentence((*source, tokenizer.end), tuple(target)))
            elif not isinstance(item, Gap):
                yield item.original if isinstance(item, Span) else item
