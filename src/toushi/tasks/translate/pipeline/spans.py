"""Find what a translation must not change. `patterns/` says what each kind of span looks like."""

import re
from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeAlias

import regex

from toushi.unicode_scripts import CJK, UNSPACED

from .characters import CharacterClasses
from .conventions import Conventions
from .normalise import Casing, from_cjk
from .numbers import SWAP_SEPARATORS, respell_amount
from .patterns.amounts import KINDS_WITH_SYMBOLS, NUMBER, NUMBER_KINDS
from .patterns.search import PLAIN_TEXT, SPAN, SPAN_IN_PLAIN_TEXT

MANY = 6  # spans in one text

_FOREIGN_RUN = regex.compile(r"(?P<foreign>f(?:[fm]|[ '’.&-](?=f))*)|(?P<mark>s+)")
_LETTERS = regex.compile(rf"[{UNSPACED}]|[[\p{{L}}\p{{M}}]--[{UNSPACED}]]+", regex.V1)
_CLOSING_TAG = regex.compile(r"</([A-Za-z0-9][A-Za-z0-9_:.-]*>)")
_BARE_NUMBER = regex.compile(f"(?P<number>{NUMBER.pattern})")
_EXPONENT = regex.compile(r"<(sup|g[0-9]+)>[-−]?(?:[0-9]{1,4}|[a-z])</\1>")
_COMMA = regex.compile("[,;，；、]? ?")
_SMALL = {*map(str, range(13))}  # few enough for a model to learn each: months, hours
_NEXT_WORD = regex.compile(rf"\s?([{CJK}]|\p{{L}}*)")


@dataclass(frozen=True, eq=False)
class Span:
    start: int
    end: int
    kind: str
    text: str  # as the translation shall have it
    original: str  # as the source has it
    next_word: str = ""

    def traits(self) -> list[str]:
        """Return what it may have in common with spans in training, the most telling first."""
        unit = [f"a number before {self.next_word}"] if self.next_word else []
        return [*unit, f"{self.kind}: {self.text}", self.kind]


Terms = Callable[[str], list[Span]]  # finds a glossary's terms in a text, the longest first
_Found: TypeAlias = regex.Match[str] | re.Match[str]
_Match = tuple[int, int, str]  # a start, an end and a kind


class SpanFinder:
    def __init__(
        self, conventions: Conventions, pieces: Sequence[str], keep: Sequence[str] = ()
    ) -> None:
        """`pieces` are the tokenizer's, and `keep` has the user's own regular expressions."""
        self.conventions = conventions
        self.pieces = pieces
        self.keep = [regex.compile(pattern) for pattern in keep]
        self.casing = Casing(conventions.capitalised, pieces)
        known = set(pieces).difference(conventions.unlearned_characters)
        self.character_classes = CharacterClasses(
            conventions.scripts, known, not conventions.has_stand_ins
        )
        self.myriads = _find_myriads(pieces) if conventions.cjk_target else ""

    def find_kept(self, text: str, glossary: Terms | None = None) -> list[Span]:
        """Return the spans to copy, in order."""
        candidates = self.find_candidates(text, glossary)
        found = [self._respell(span) for span in candidates if self.is_copied(span)]
        if len(found) < 2:
            return found
        found = _add_exponents(text, found)
        has_many = len(found) > MANY
        spans: list[Span] = []
        for span in found:
            if spans and _belong_together(text, spans[-1], span, has_many):
                spans[-1] = self._merge_spans(text, spans[-1], span)
            else:
                spans.append(span)
        return spans

    def is_foreign(self, text: str, kept: Sequence[Span]) -> bool:
        """Tell whether `text` is mostly in another script, apart from its addresses and code."""
        classes = text.translate(self.character_classes)
        if "f" not in classes:
            return False
        classes = classes.replace("u", "n")
        sizes = Counter[str]()  # in bytes, so that a Chinese character counts as three letters
        for character, kind in zip(text, classes, strict=True):
            sizes[kind] += len(character.encode(errors="replace"))
        code = "".join(span.original for span in kept if span.kind != "foreign")
        foreign_in_code = code.translate(self.character_classes).count("f")
        return sizes["f"] - foreign_in_code > 3 * sizes["n"]

    def is_copied(self, span: Span) -> bool:
        """Tell whether the training targets copy spans like this one."""
        if self.conventions.has_stand_ins:
            if not all(map(self.character_classes.can_read, span.original)):
                return True
            if span.kind in (
                *NUMBER_KINDS,
                *KINDS_WITH_SYMBOLS,
            ):  # it knows them, and the checks watch it
                return False
        copied = self.conventions.copied
        for trait in span.traits():
            if trait in copied:
                return copied[trait]
        return span.kind != "emphasis"

    def find_candidates(self, text: str, glossary: Terms | None = None) -> list[Span]:
        """Return every span, copied or not. Each search looks only between the earlier finds."""
        spans: list[Span] = []
        for pattern in self.keep:
            spans = _add_matches(spans, text, partial(_find_matches, pattern, text))
        if spans or not PLAIN_TEXT.fullmatch(text):
            closed = {f"<{name}" for name in _CLOSING_TAG.findall(text)}
            spans = _add_matches(spans, text, partial(self._find_built_in, text, closed))
        else:
            matches = self._narrow_amounts(SPAN_IN_PLAIN_TEXT.finditer(text))
            numbers = (self._refine_kind(match, ()) for match in matches)
            spans = [_make_span(text, number) for number in numbers if number]
        if glossary:
            spans = _add_terms(spans, glossary(text))
        classes = text.translate(self.character_classes)
        if "f" in classes or "s" in classes:
            spans = _add_matches(spans, text, partial(_find_matches, _FOREIGN_RUN, classes))
        if "u" in classes:
            spans = _add_matches(spans, text, partial(_find_unreadable_words, text, classes))
        return spans

    def _find_built_in(self, text: str, closed: set[str], start: int, end: int) -> Iterator[_Match]:
        for match in self._narrow_amounts(SPAN.finditer(text, start, end)):
            if found := self._refine_kind(match, closed):
                yield found

    def _narrow_amounts(self, matches: Iterable[_Found]) -> Iterator[_Found]:
        """Keep only the digits of an amount whose scale or symbol the model should translate."""
        for match in matches:
            kind = match.lastgroup
            if kind == "scaled":  # a language that counts in 万 has no million, and the reverse
                is_whole = match[0][-1].islower() == self.conventions.cjk_target
            else:
                is_whole = kind not in KINDS_WITH_SYMBOLS or self.conventions.copied.get(kind, True)
            yield from [match] if is_whole else _BARE_NUMBER.finditer(match.string, *match.span())

    def _refine_kind(self, match: _Found, closed: Container[str]) -> _Match | None:
        """Tell apart the kinds that one pattern finds. None means that the match is no span."""
        first, last = match.span()
        found = match[0]
        kind = str(match.lastgroup)
        if kind == "number" and (len(found) == 1 or "." in found or "," in found):
            kind = "digit" if len(found) == 1 else "decimal"
        elif kind == "bracketed" and found in closed:
            kind = "tag"
        elif kind == "capitals" and self.character_classes[ord(found[0])] == "f":
            return None
        elif kind == "capitals" and len(found) > 2 and self.casing.is_common(found):
            kind = "emphasis"
        return first, last, kind

    def _merge_spans(self, text: str, first: Span, second: Span) -> Span:
        between = text[first.end : second.start]
        if not self.conventions.cjk_target:
            between = from_cjk(between)
        return Span(
            start=first.start,
            end=second.end,
            kind=second.kind if first.kind == "mark" else first.kind,
            text=first.text + between + second.text,
            original=text[first.start : second.end],
        )

    def _respell(self, span: Span) -> Span:
        if span.kind == "scaled":
            text = respell_amount(span.text, self.conventions.thousands, self.myriads)
            return replace(span, text=text)
        is_amount = span.kind in KINDS_WITH_SYMBOLS or (
            span.kind == "decimal" and _is_amount(span.text)
        )
        if is_amount and self.conventions.swaps_separators:
            return replace(span, text=span.text.translate(SWAP_SEPARATORS))
        return span


def _add_exponents(text: str, spans: list[Span]) -> list[Span]:
    """10<sup>3</sup> is one span, or the model could put words between its parts."""
    joined: list[Span] = []
    for span in spans:
        if joined and span.start < joined[-1].end:
            continue
        if span.kind in (*NUMBER_KINDS, "measure") and (power := _EXPONENT.match(text, span.end)):
            original = span.original + power[0]
            span = replace(span, end=power.end(), text=span.text + power[0], original=original)
        joined.append(span)
    return joined


def _belong_together(text: str, first: Span, second: Span, has_many: bool) -> bool:
    """A long list of numbers is one span. So are spans that touch, except tags and terms."""
    kinds = {first.kind, second.kind}
    if "tag" in kinds or "term" in kinds:
        return False
    between = text[first.end : second.start]
    if not between:
        return True
    if kinds == {"foreign", "identifier"}:  # iPhone Pro
        return between == " "
    return has_many and kinds.issubset(NUMBER_KINDS) and bool(_COMMA.fullmatch(between))


def _add_terms(spans: list[Span], terms: list[Span]) -> list[Span]:
    """A term may swallow a span, as "IPv6 address" does, but "file" is no term inside --file."""
    inside_a_span = {place for span in spans for place in range(span.start + 1, span.end)}
    in_a_term: set[int] = set()
    chosen = []
    for term in terms:
        places = range(term.start, term.end)
        if inside_a_span.isdisjoint((term.start, term.end)) and in_a_term.isdisjoint(places):
            in_a_term.update(places)
            chosen.append(term)
    chosen += [span for span in spans if span.start not in in_a_term]
    return sorted(chosen, key=lambda span: span.start)


def _find_myriads(pieces: Sequence[str]) -> str:
    """Return the characters for 10,000 and 100,000,000, as far as the tokenizer has them."""
    if "萬" in pieces and "万" not in pieces:
        return "萬億"
    return "万" + next((x for x in "亿億" if x in pieces), "") if "万" in pieces else ""


def _is_amount(text: str) -> bool:
    """Tell an amount from a version or a date."""
    return bool(regex.fullmatch(r"\D?\d{1,3}(?:(?:([.,])\d{3})(?:\1\d{3})*)?(?:[.,]\d+)?%?", text))


def _find_matches(pattern: regex.Pattern[str], text: str, start: int, end: int) -> Iterator[_Match]:
    """Yield each match's start, end and kind. A match of the user's pattern is "chosen"."""
    for found in pattern.finditer(text, start, end):
        if found[0].strip():
            kind = str(found.lastgroup) if pattern is _FOREIGN_RUN else "chosen"
            yield found.start(), found.end(), kind


def _find_unreadable_words(text: str, classes: str, start: int, end: int) -> Iterator[_Match]:
    """Yield each word that has a letter which the model cannot read, such as Łódź."""
    for word in _LETTERS.finditer(text, start, end):
        if "u" in classes[word.start() : word.end()]:
            yield word.start(), word.end(), "foreign"


def _add_matches(
    spans: list[Span], text: str, search: Callable[[int, int], Iterator[_Match]]
) -> list[Span]:
    """Return `spans`, and what `search` finds in the gaps between them, in order."""
    found = []
    start = 0
    for known in spans:
        found += [_make_span(text, match) for match in search(start, known.start)]
        found.append(known)
        start = known.end
    return found + [_make_span(text, match) for match in search(start, len(text))]


def _make_span(text: str, match: _Match) -> Span:
    start, end, kind = match
    found = text[start:end]
    next_word = ""
    if kind in NUMBER_KINDS and found in _SMALL:
        next_word = _NEXT_WORD.match(text, end)[1]
    return Span(start, end, kind, found, found, next_word)
