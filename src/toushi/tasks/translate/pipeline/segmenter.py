"""Take a text apart: into segments for the model, and the layout and spans between them."""

import copy
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import regex

from .normalise import IS_CJK, LETTER, flatten, from_cjk, normalise, to_cjk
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

_BREAK = r"[\t-\r\x1c-\x1e\x85\u2028\u2029]"
# Edges, line breaks, and the gaps between columns.
_LAYOUT = regex.compile(rf"(^\s+|(?<!\s)(?:\s*+$|(?=\s*?{_BREAK})\s++|\s{{4,}}+))")
_COLUMN_OF_SPANS = regex.compile(rf"[{HINTS}][{HINTS}\p{{P}}\p{{S}} ]{{0,40}}(?<=  )")
_SPACES = regex.compile(r"\s+")
_TAG = regex.compile(f"[{OPEN}{CLOSE}]")
_MARKUP = regex.compile(rf"\s*[{OPEN}{CLOSE}{MARK}][{OPEN}{CLOSE}{MARK}\s]*")
_BULLET = r"(?:[-*+•·>–—]|\#+|\(?[a-z]\))\s"
_EDGES = [
    (
        regex.compile(rf"(?:{_BULLET})?[{marks}\s]*"),
        regex.compile(rf"(?r)(?:([{marks}\s]*)(\p{{Sentence_Terminal}}+))?([{marks}\s]*)"),
    )
    for marks in (MARK + OPEN + CLOSE, MARK)
]


class Gap:
    """Between two sentences: a space, unless the target's script does without."""


@dataclass
class Segment:
    source: str  # as the model gets it
    ending: str | None = None  # takes the place of the output's full stop
    continues: bool = False  # it starts in mid-sentence
    forced: bool = False  # it ends where no clause does
    text: str = ""  # with its spans in place of their slots
    spans: list[Span] = field(default_factory=list)
    tail: list["Part"] = field(default_factory=list)  # goes before the output's final mark


Part = str | Span | Gap | Segment


@dataclass
class Parts:
    items: list[Part]
    spans: list[Span] = field(default_factory=list)  # all of them, in the source's order
    foreign: bool = False  # most of the text is in a script that the training sources lack

    @property
    def segments(self) -> list[Segment]:
        return [item for item in self.items if isinstance(item, Segment)]


class Segmenter:
    def __init__(
        self,
        finder: SpanFinder,
        count_tokens: Callable[[str], int],
        max_tokens: int,
    ) -> None:
        self.conventions = finder.conventions
        self.finder = finder
        self.count_tokens = count_tokens
        self.max_tokens = max_tokens
        self.abbreviations = set(finder.conventions.abbreviations)

    def __call__(self, text: str) -> Parts:
        items: list[Part] = []
        spans: list[Span] = []
        code, text = self._split_language_code(text)
        text = normalise(text)
        for place, column in enumerate(_LAYOUT.split(text)):
            if place % 2 or not column:
                items.append(column)
                continue
            column = recase(flatten(column), self.finder)
            found = self.finder.find_kept(column)
            spans += found
            rest = mask_spans(column, found)
            if not LETTER.search(rest):
                items.append(rest)
                continue
            if options := _COLUMN_OF_SPANS.match(rest):  # "-q,  --quiet  print nothing"
                items.append(options[0])
            items += self._split_passage(rest[options.end() if options else 0 :])
        foreign = self.finder.is_foreign(text, spans)
        parts = Parts([*self._attach_spans(items, iter(spans))], spans, foreign)
        for segment in parts.segments if code else ():
            segment.source = f"{code} {segment.source}"
        return parts

    def with_glossary(self, terms: Terms) -> "Segmenter":
        finder = copy.copy(self.finder)
        finder.glossary = terms
        return Segmenter(finder, self.count_tokens, self.max_tokens)

    def with_keep_patterns(self, patterns: Sequence[str]) -> "Segmenter":
        finder = copy.copy(self.finder)
        finder.keep = [regex.compile(pattern) for pattern in patterns]
        return Segmenter(finder, self.count_tokens, self.max_tokens)

    def normalise_whole(self, text: str) -> str:
        """Normalise a training source as any other text, but leave it in one piece."""
        return recase(_SPACES.sub(" ", flatten(normalise(text))).strip(), self.finder)

    def _split_language_code(self, text: str) -> tuple[str, str]:
        """Return the code that opens `text`, if the model knows any, and the rest."""
        code = next(filter(text.startswith, self.conventions.language_codes), "")
        return code, text.removeprefix(code).lstrip() if code else text

    def _split_passage(self, text: str) -> Iterator[Part]:
        groups: list[str] = []
        for sentence in split_sentences(text, self.abbreviations):
            if groups and len(groups[-1]) + len(sentence) <= self.conventions.packed:
                groups[-1] += sentence
            else:
                groups.append(sentence)
        for number, group in enumerate(groups, 1):
            if LETTER.search(group) or not group[-1].isspace():
                yield from self._split_quotations(group.strip())
                if number < len(groups):
                    yield Gap()
            else:  # such as the "1. " of a list
                yield self._convert_punctuation(group)

    def _split_quotations(self, text: str) -> Iterator[Part]:
        """A quotation of several sentences is translated on its own, and so keeps both marks."""
        done = 0
        for found in QUOTATION.finditer(text) if len(text) > self.conventions.packed else ():
            inside = found[0][1:-1].strip()
            several = len(split_sentences(inside, self.abbreviations)) > 1
            bracketed = found[0][0] in "(（"
            if LETTER.search(inside) and (several or (found[0] == text and not bracketed)):
                if before := text[done : found.start()].strip():
                    yield from (*self._split_sentence(before, goes_on=True), Gap())
                marks = (
                    self._convert_punctuation(found[0]) if bracketed else self.conventions.quotes
                )
                yield from (marks[0], *self._split_passage(inside), marks[-1])
                done = found.end()
                if LETTER.search(text, done):
                    yield Gap()
        if rest := text[done:].strip():
            yield from self._split_sentence(rest, continues=done > 0)

    def _split_sentence(
        self, text: str, goes_on: bool = False, continues: bool = False
    ) -> list[Part]:
        """Take bullets and marks off the edges, or the model would try to make words of them."""
        if not LETTER.search(text):
            return [self._convert_punctuation(text)]
        for left, right in _EDGES:
            head = left.match(text)[0]
            ends = right.match(text)
            words = text[len(head) : ends.start()]
            tail, final, foot = ends.groups("")
            if not _TAG.search(words):  # a tag whose partner is inside belongs to the sentence
                break
        if words.endswith(tuple(CLAUSE_MARKS)):  # a tail would come back before that mark
            words += tail
            tail = ""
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
        if not self.conventions.has_slots and (markup := [*_MARKUP.finditer(text)]):
            # Such a model would lose them, so it gets the text on either side.
            marks = markup[len(markup) // 2]
            first = self._split_clauses(text[: marks.start()], True, continues)
            gap = [Gap()] if IS_CJK.search(text) else []
            before = [] if marks[0].startswith(CLOSE) else gap
            after = [] if marks[0].endswith(OPEN) else gap
            after = after if LETTER.search(text, marks.end()) else []
            rest = self._split_clauses(text[marks.end() :], goes_on, True)
            return [*first, *before, marks[0], *after, *rest]
        overflows = len(text) > 1 and self._overflows(text)
        cut = find_clause_cut(text) if overflows or len(text) > self.conventions.longest else None
        if cut is None and not overflows:
            return [self._make_segment(text, goes_on, continues)]
        place = cut or find_word_cut(text)
        first = self._split_clauses(text[:place].strip(), True, continues)
        if cut is None and isinstance(first[-1], Segment):
            first[-1].forced = True
        return [*first, Gap(), *self._split_clauses(text[place:].strip(), goes_on, True)]

    def _overflows(self, text: str) -> bool:
        slots = len(HINT.findall(text)) if self.conventions.has_slots else 0
        if slots > len(SLOTS) or len(text) > 2 * self.conventions.longest:
            return True
        room = self.max_tokens - slots - 1  # the end takes a token, and a character four at most
        return 4 * len(text) >= room and self.count_tokens(text) > room

    def _make_segment(self, text: str, goes_on: bool, continues: bool) -> Segment:
        """A model that has seen only whole sentences gets what looks like one."""
        text = _SPACES.sub(" ", text)
        ending = None
        full_stop = self.conventions.full_stop
        if (goes_on or full_stop) and text[-1] in CLAUSE_MARKS:
            convert = to_cjk if self.conventions.cjk_target else from_cjk
            ending = convert(text[-1]).strip()
            text = text[:-1].rstrip()
        if (goes_on or full_stop) and (text[-1].isalnum() or text[-1] in HINTS):
            text = text + full_stop
            ending = ending or ""
        return Segment(text, ending, continues)

    def _attach_spans(self, items: list[Part], spans: Iterator[Span]) -> Iterator[Part]:
        """Give each hint its span."""
        for item in items:
            if isinstance(item, str):
                first, *others = HINT.split(item) if item else [""]
                yield from (first, *(part for other in others for part in (next(spans), other)))
                continue
            if isinstance(item, Segment):
                item.spans = [next(spans) for _ in HINT.findall(item.source)]
                item.tail = [*self._attach_spans(item.tail, spans)]
                item.text = unmask_spans(item.source, item.spans) if item.spans else item.source
                has_slots = item.spans and self.conventions.has_slots
                originals = (span.original for span in item.spans)
                item.source = (
                    number_source_slots(item.source, originals) if has_slots else item.text
                )
            yield item

    def _convert_punctuation(self, text: str) -> str:
        return text if self.conventions.cjk_target else from_cjk(text)
