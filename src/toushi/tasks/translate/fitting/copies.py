"""Find the spans of a training source in its target, and put slots in place of both."""

from collections.abc import Sequence

import regex

from toushi.tasks.translate.pipeline.arguments import orders_of, with_positions
from toushi.tasks.translate.pipeline.normalise import normalise
from toushi.tasks.translate.pipeline.numbers import digits_of
from toushi.tasks.translate.pipeline.slots import (
    MATCH,
    SLOTS,
    hint_for,
    numbered,
    numbered_target,
    replaced,
)
from toushi.tasks.translate.pipeline.spans import Span, SpanFinder

Texts = tuple[str, str]  # a source and its target
Place = tuple[int, int]
Link = tuple[Place, Place, str]  # in the source, in the target, and the hint

_AMOUNT = regex.compile(r"\d+(?:[.,:]\d+|[\xa0\u202f]\d{3})*")
_SAME_WORD = regex.compile(r"[\p{Latin}\d_]{2}|\d[.,:]\d")


def places_of(spans: Sequence[Span], target: str) -> list[Place | None]:
    """Where the target has each span. Equal spans are taken in order."""
    texts = [span.text for span in spans]
    if "$" in target and any(map(orders_of, texts)):
        texts = [
            new if new in target else old
            for old, new in zip(texts, with_positions(texts), strict=True)
        ]
    places: list[Place | None] = [None] * len(spans)
    for index in sorted(range(len(spans)), key=lambda index: -len(texts[index])):
        if place := _place_of(texts[index], spans[index].kind, target):
            places[index], (start, end) = place, place
            target = target[:start] + "\0" * (end - start) + target[end:]
    return places


def links_of(spans: Sequence[Span], target: str) -> list[Link]:
    both = zip(spans, places_of(spans, target), strict=True)
    return [((span.start, span.end), place, hint_for(span)) for span, place in both if place]


def slotted(pair: Texts, finder: SpanFinder) -> Texts:
    """With a slot for each span that the target copies."""
    spans = finder.kept(pair[0]) if finder.conventions.has_slots else []
    return with_slots(*pair, links_of(spans, pair[1])) if spans else pair


def with_slots(source: str, target: str, links: Sequence[Link], first: int = 0) -> Texts:
    links = sorted(links)[: len(SLOTS)]
    order = sorted(range(first, first + len(links)), key=lambda number: links[number - first][1])
    originals = [source[slice(*here)] for here, _, _ in links]
    return (
        numbered(replaced(source, [(*here, hint) for here, _, hint in links]), originals, first),
        numbered_target(replaced(target, [(*there, hint) for _, there, hint in links]), order),
    )


def _place_of(text: str, kind: str, target: str) -> Place | None:
    if kind in ("digit", "number", "decimal", "scaled") and _AMOUNT.fullmatch(text):
        amounts = _AMOUNT.finditer(target)  # 10000 may be 10,000
        return next((m.span() for m in amounts if digits_of(m[0]) == digits_of(text)), None)
    start = target.find(text)
    while start >= 0:
        end = start + len(text)
        inside = any(at and _SAME_WORD.match(target, at - 1) for at in (start, end))
        if not inside or kind == "placeholder":
            return start, end
        start = target.find(text, start + 1)
    return None


def with_match(source: str, match: Texts, finder: SpanFinder) -> str:
    """A source as the model gets it, followed by the translation of a similar one."""
    similar, translation = (" ".join(normalise(text).split()) for text in match)
    return f"{source}{MATCH} {slotted((similar, translation), finder)[1]}"
