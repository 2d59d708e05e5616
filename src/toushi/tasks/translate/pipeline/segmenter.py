"""Take a text apart: into segments for the model, and the layout and spans between them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import regex

from .edges import split_edges
from .list_markers import find_list_marker
from .normalise import IS_CJK, LETTER, flatten, from_cjk, normalise, to_cjk
from .parts import Gap, Part, Parts, Segment
from .patterns.markup import BLOCKS
from .recasing import recase
from .sentences import CLAUSE_MARKS, QUOTATION, find_clause_cut, find_word_cut, split_sentences
from .slots import (
    CLOSE,
    HINT,
    HINTS,
    MARK,
    OPEN,
    SLOTS,
    mask_spans,
    number_source_slots,
    unmask_spans,
)
from .spans import Span, SpanFinder, Terms
from .stand_ins import TOKENS_PER_STAND_IN, mark_counts

_BREAK = r"[\t-\r\x1c-\x1e\x85\u2028\u2029]"
# Edges, line breaks, and the gaps between columns.
_LAYOUT = regex.compile(rf"(^\s+|(?<!\s)(?:\s*+$|(?=\s*?{_BREAK})\s++|\s{{4,}}+))")
_COLUMN_OF_SPANS = regex.compile(rf"[{HINTS}][{HINTS}\p{{P}}\p{{S}} ]{{0,40}}(?<=  )")
_SPACES = regex.compile(r"\s+")
_BLOCK_TAG = regex.compile(rf"</?(?:{BLOCKS})[\s>]", regex.IGNORECASE)
_MARKUP = regex.compile(rf"\s*[{OPEN}{CLOSE}{MARK}][{OPEN}{CLOSE}{MARK}\s]*")
_OPENING_BRACKETS = ("(", "（")


class Segmenter:
    """Splits a text into columns and blocks, then sentences, quotations, and last into clauses.

    Below, `goes_on` means that a text ends in mid-sentence, and `continues` that it starts there.
    """

    def __init__(
        self,
        finder: SpanFinder,
        count_tokens: Callable[[str], int],
        max_tokens: int,
        glossary: Terms | None = None,
        language: str = "",
    ) -> None:
        """`language` is the source's, as a code without a region, or '' if it is not known."""
        self.conventions = finder.conventions
        self.finder = finder
        self.count_tokens = count_tokens
        self.max_tokens = max_tokens
        self.glossary = glossary
        self.language = language
        self.abbreviations = set(finder.conventions.abbreviations)

    def __call__(self, text: str) -> Parts:
        code, text = self._split_language_code(text)
        text = normalise(text)
        items: list[Part] = []
        spans: list[Span] = []
        for place, column in enumerate(_LAYOUT.split(text)):
            is_layout = place % 2 == 1  # the split keeps its separators
            if is_layout or not column:
                items.append(column)
                continue
            if not self.conventions.cjk_target and (marker := find_list_marker(column)):
                spans.append(marker)
                items.append(f"{MARK} ")
                column = column[marker.end :].lstrip()
            column = recase(flatten(column), self.finder, self.glossary)
            found = self.finder.find_kept(column, self.glossary)
            spans += found
            items += self._split_blocks(mask_spans(column, found), found)
        items = list(self._attach_spans(items, iter(spans)))
        parts = Parts(items, spans, foreign=self.finder.is_foreign(text, spans))
        if code:
            for segment in parts.segments:
                segment.source = f"{code} {segment.source}"
        return parts

    def with_glossary(self, terms: Terms) -> "Segmenter":
        return Segmenter(self.finder, self.count_tokens, self.max_tokens, terms, self.language)

    def with_keep_patterns(self, patterns: Sequence[str]) -> "Segmenter":
        finder = SpanFinder(self.conventions, self.finder.pieces, patterns)
        return Segmenter(finder, self.count_tokens, self.max_tokens, self.glossary, self.language)

    def with_spans(self, segment: Segment, spans: Sequence[Span]) -> Segment:
        """Return a copy of the segment that has these spans. Their places are in its `text`."""
        code, _ = self._split_language_code(segment.source)
        masked = replace(segment, source=mask_spans(segment.text, spans), tail=[])
        filled = self._fill_segment(masked, iter(spans))
        source = f"{code} {filled.source}" if code else filled.source
        return replace(filled, source=source, tail=segment.tail)

    def normalise_whole(self, text: str) -> str:
        """Normalise a training source as any other text, but leave it in one piece."""
        line = _SPACES.sub(" ", flatten(normalise(text))).strip()
        return recase(line, self.finder, self.glossary)

    def _split_language_code(self, text: str) -> tuple[str, str]:
        """Return the code that opens `text`, if the model knows any, and the rest."""
        for code in self.conventions.language_codes:
            if text.startswith(code):
                return code, text.removeprefix(code).lstrip()
        return "", text

    def _split_blocks(self, text: str, spans: Sequence[Span]) -> Iterator[Part]:
        """Cut at tags such as <td>, so that each word stays in its cell."""
        done = 0
        for hint, span in zip(HINT.finditer(text), spans, strict=True):
            if hint[0] in (OPEN, CLOSE) and _BLOCK_TAG.match(span.original):
                yield from self._split_column(text[done : hint.start()])
                yield hint[0]
                done = hint.end()
        yield from self._split_column(text[done:])

    def _split_column(self, text: str) -> list[Part]:
        if not LETTER.search(text):
            return [text]
        options = _COLUMN_OF_SPANS.match(text)  # "-q,  --quiet  print nothing"
        if options:
            return [options[0], *self._split_passage(text[options.end() :])]
        return list(self._split_passage(text))

    def _split_passage(self, text: str) -> Iterator[Part]:
        groups = self._pack_sentences(text)
        for number, group in enumerate(groups, 1):
            if LETTER.search(group) or not group[-1].isspace():
                yield from self._split_quotations(group.strip())
                if number < len(groups):
                    yield Gap()
            else:  # such as the "1. " of a list
                yield self._convert_punctuation(group)

    def _pack_sentences(self, text: str) -> list[str]:
        """Return the sentences. Short ones stay together if they did in the training data."""
        groups: list[str] = []
        for sentence in self._find_sentences(text):
            if groups and len(groups[-1]) + len(sentence) <= self.conventions.packed:
                groups[-1] += sentence
            else:
                groups.append(sentence)
        return groups

    def _find_sentences(self, text: str) -> list[str]:
        return split_sentences(text, self.abbreviations, self.language)

    def _split_quotations(self, text: str) -> Iterator[Part]:
        done = 0
        for quotation in self._find_separate_quotations(text):
            before = text[done : quotation.start()].strip()
            if before:
                yield from self._split_sentence(before, goes_on=True)
                yield Gap()
            is_bracketed = quotation[0].startswith(_OPENING_BRACKETS)
            marks = (
                self._convert_punctuation(quotation[0]) if is_bracketed else self.conventions.quotes
            )
            yield marks[0]
            yield from self._split_passage(quotation[0][1:-1].strip())
            yield marks[-1]
            done = quotation.end()
            if LETTER.search(text, done):
                yield Gap()
        rest = text[done:].strip()
        if rest:
            yield from self._split_sentence(rest, continues=done > 0)

    def _find_separate_quotations(self, text: str) -> Iterator[regex.Match[str]]:
        """Yield the quotations that are translated on their own, and so keep both their marks."""
        if len(text) <= self.conventions.packed:
            return
        for quotation in QUOTATION.finditer(text):
            inside = quotation[0][1:-1].strip()
            has_several_sentences = len(self._find_sentences(inside)) > 1
            is_whole_text = quotation[0] == text and not text.startswith(_OPENING_BRACKETS)
            if LETTER.search(inside) and (has_several_sentences or is_whole_text):
                yield quotation

    def _split_sentence(
        self, text: str, goes_on: bool = False, continues: bool = False
    ) -> list[Part]:
        if not LETTER.search(text):
            return [self._convert_punctuation(text)]
        head, words, tail, final, foot = split_edges(text)
        sentence = words + final if tail.strip() else words + tail + final
        parts = self._split_clauses(sentence, goes_on, continues)
        if tail.strip() and not isinstance(parts[-1], Segment):  # no segment can carry the tail
            parts = self._split_clauses(words + tail + final, goes_on, continues)
            tail = ""
        # Chinese puts no space beside an emoji, where other languages do.
        before = [Gap()] if head.endswith(MARK) and IS_CJK.match(words) else []
        after = [Gap()] if (tail or foot).startswith(MARK) and IS_CJK.match(words[-1]) else []
        if tail.strip() and isinstance(parts[-1], Segment):
            parts[-1].tail = [*after, tail]
            return [head, *before, *parts, foot]
        return [head, *before, *parts, *after, tail.strip() + foot]

    def _split_clauses(self, text: str, goes_on: bool, continues: bool) -> list[Part]:
        if not LETTER.search(text):
            return [self._convert_punctuation(text)]
        if not self.conventions.has_slots and _MARKUP.search(text):
            return self._split_at_markup(text, goes_on, continues)
        overflows = len(text) > 1 and self._overflows(text)
        is_long = overflows or len(text) > self.conventions.longest
        clause_cut = find_clause_cut(text) if is_long else None
        if clause_cut is None and not overflows:
            return [self._make_segment(text, goes_on, continues)]
        place = clause_cut or find_word_cut(text)
        first = self._split_clauses(text[:place].strip(), goes_on=True, continues=continues)
        if clause_cut is None and isinstance(first[-1], Segment):
            first[-1].forced = True
        rest = self._split_clauses(text[place:].strip(), goes_on, continues=True)
        return [*first, Gap(), *rest]

    def _split_at_markup(self, text: str, goes_on: bool, continues: bool) -> list[Part]:
        """A model without slots would lose tags and marks, so it gets the text on either side."""
        found = list(_MARKUP.finditer(text))
        markup = found[len(found) // 2]
        needs_spaces = bool(IS_CJK.search(text))
        parts = self._split_clauses(text[: markup.start()], goes_on=True, continues=continues)
        if needs_spaces and not markup[0].startswith(CLOSE):
            parts.append(Gap())
        parts.append(markup[0])
        if needs_spaces and not markup[0].endswith(OPEN) and LETTER.search(text, markup.end()):
            parts.append(Gap())
        return parts + self._split_clauses(text[markup.end() :], goes_on, continues=True)

    def _overflows(self, text: str) -> bool:
        slots = len(HINT.findall(text)) if self.conventions.has_slots else 0
        if slots > len(SLOTS) or len(text) > 2 * self.conventions.longest:
            return True
        extra = TOKENS_PER_STAND_IN * slots if self.conventions.has_stand_ins else slots
        room = self.max_tokens - extra - 1  # the end takes a token, and a character four at most
        return 4 * len(text) >= room and self.count_tokens(text) > room

    def _make_segment(self, text: str, goes_on: bool, continues: bool) -> Segment:
        """A model that has seen only whole sentences gets what looks like one.

        A clause that goes on gets a full stop in any case, since it is no heading.
        """
        text = _SPACES.sub(" ", text)
        ending = None
        full_stop = self.conventions.full_stop
        replaces_ending = goes_on or bool(full_stop)
        if replaces_ending and text[-1] in CLAUSE_MARKS:
            convert = to_cjk if self.conventions.cjk_target else from_cjk
            ending = convert(text[-1]).strip()
            text = text[:-1].rstrip()
        if replaces_ending and (text[-1].isalnum() or text[-1] in HINTS):
            if goes_on or not self.conventions.knows_phrases:
                text = text + full_stop
            ending = ending or ""
        return Segment(text, ending, continues)

    def _attach_spans(self, items: list[Part], spans: Iterator[Span]) -> Iterator[Part]:
        """Give each hint its span."""
        for item in items:
            if isinstance(item, str):
                first, *others = HINT.split(item)
                yield first
                for other in others:
                    yield next(spans)
                    yield other
            elif isinstance(item, Segment):
                yield self._fill_segment(item, spans)
            else:
                yield item

    def _fill_segment(self, segment: Segment, spans: Iterator[Span]) -> Segment:
        """Give the segment its spans. Its source gets a slot for each, or else the span's text."""
        masked = segment.source
        own = [next(spans) for _ in HINT.findall(masked)]
        source = text = unmask_spans(masked, own)
        if own and self.conventions.has_slots:
            hinted = mark_counts(masked, own) if self.conventions.has_stand_ins else masked
            source = number_source_slots(hinted, (span.original for span in own))
        tail = [*self._attach_spans(segment.tail, spans)]
        return replace(segment, source=source, text=text, masked=masked, spans=own, tail=tail)

    def _convert_punctuation(self, text: str) -> str:
        return text if self.conventions.cjk_target else from_cjk(text)
