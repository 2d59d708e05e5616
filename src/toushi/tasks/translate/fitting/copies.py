"""Find the spans of a training source in its target, and put slots in place of both."""

import re
from collections.abc import Sequence

import regex

from toushi.tasks.translate.pipeline.arguments import find_ordered_placeholders, number_placeholders
from toushi.tasks.translate.pipeline.normalise import normalise
from toushi.tasks.translate.pipeline.numbers import strip_separators
from toushi.tasks.translate.pipeline.slots import (
    MATCH,
    SLOTS,
    hint_for,
    number_source_slots,
    number_target_slots,
    replace_places,
)
from toushi.tasks.translate.pipeline.spans import Span, SpanFinder

TextPair = tuple[str, str]  # a source and its target
Place = tuple[int, int]
SpanLink = tuple[Place, Place, str]  # in the source, in the target, and the hint

_AMOUNT = re.compile(r"\d+(?:[.,:]\d+|[\xa0\u202f]\d{3})*")
_SAME_WORD = regex.compile(r"[\p{Latin}\d_]{2}|\d[.,:]\d")


def find_places(spans: Sequence[Span], target: str) -> list[Place | None]:
    """Return where the target has each span. Equal spans are taken in order."""
    texts = [span.text for span in spans]
    if "$" in target and any(map(find_ordered_placeholders, texts)):
        texts = [
            new if new in target else old
            for old, new in zip(texts, number_placeholders(texts), strict=True)
        ]
    if len(spans) == 1:
        return [_find_place(texts[0], spans[0].kind, target)]
    places: list[Place | None] = [None] * len(spans)
    for index in sorted(range(len(spans)), key=lambda index: -len(texts[index])):
        if place := _find_place(texts[index], spans[index].kind, target):
            places[index] = place
            start, end = place
            target = target[:start] + "\0" * (end - start) + target[end:]
    return places


def find_links(spans: Sequence[Span], target: str) -> list[SpanLink]:
    both = zip(spans, find_places(spans, target), strict=True)
    return [((span.start, span.end), place, hint_for(span)) for span, place in both if place]


def slot_copied_spans(pair: TextPair, finder: SpanFinder) -> TextPair:
    """Return the pair with a slot for each span that the target copies."""
    spans = finder.find_kept(pair[0]) if finder.conventions.has_slots else []
    return insert_slots(*pair, find_links(spans, pair[1])) if spans else pair


def insert_slots(source: str, target: str, links: Sequence[SpanLink], first: int = 0) -> TextPair:
    originals = []
    in_source = []
    in_target = []
    numbers = []  # of the slots, each with its place in the target
    for number, ((start, end), there, hint) in enumerate(sorted(links)[: len(SLOTS)], first):
        originals.append(source[start:end])
        in_source.append((start, end, hint))
        in_target.append((*there, hint))
        numbers.append((there, number))
    order = [number for _, number in sorted(numbers)]
    source = number_source_slots(replace_places(source, in_source), originals, first)
    target = number_target_slots(replace_places(target, in_target), order)
    return source, target


def _find_place(text: str, kind: str, target: str) -> Place | None:
    if kind in ("digit", "number", "decimal", "scaled") and _AMOUNT.fullmatch(text):
        digits = strip_separators(text)  # 10000 may be 10,000
        for amount in _AMOUNT.finditer(target):
            if strip_separators(amount[0]) == digits:
                return amount.span()
        return None
    start = target.find(text)
    while start >= 0:
        end = start + len(text)
        inside = any(at and _SAME_WORD.match(target, at - 1) for at in (start, end))
        if not inside or kind == "placeholder":
            return start, end
        start = target.find(text, start + 1)
    return None


def append_match(source: str, match: TextPair, finder: SpanFinder) -> str:
    """Return a source that is ready for the model, followed by a similar one's translation."""
    similar, translation = (" ".join(normalise(text).split()) for text in match)
    return f"{source}{MATCH} {slot_copied_spans((similar, translation), finder)[1]}"
