"""Change what a segment copies: less at the first try, and more after a check has failed."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from toushi.tasks.translate.inference.checks.faults import Repair
from toushi.tasks.translate.pipeline.parts import Part, Parts, Segment
from toushi.tasks.translate.pipeline.segmenter import Segmenter
from toushi.tasks.translate.pipeline.slots import HINT, SLOTS, replace_places
from toushi.tasks.translate.pipeline.spans import Span

_SPAN_KINDS = {"term": "term", "amount": "number", "name": "identifier", "mark": "mark"}
_NEVER_DROPPED = ("tag", "placeholder", "chosen")


def release_terms(segment: Segment, segmenter: Segmenter) -> Segment:
    """Make the glossary's terms words again: a model writes better around a word than a slot."""
    if not any(span.kind == "term" for span in segment.spans):
        return segment
    spans = []
    for span in _locate_spans(segment):
        if span.kind == "term":  # "IPv6 address" has a span of its own
            inside = segmenter.finder.find_kept(span.original)
            spans += [_move_span(one, span.start + one.start) for one in inside]
        else:
            spans.append(span)
    return segmenter.with_spans(segment, spans) if len(spans) <= len(SLOTS) else segment


def add_repairs(earlier: Sequence[Repair], new: Iterable[Repair]) -> list[Repair]:
    """Return the earlier repairs, and each new one that overlaps none before it."""
    repairs = [*earlier]
    for repair in new:
        if not any(_overlap(repair, other) for other in repairs):
            repairs.append(repair)
    return repairs


def apply_repairs(segment: Segment, repairs: Sequence[Repair], segmenter: Segmenter) -> Segment:
    """Give each repair a slot. A model without slots finds its text in the source, to copy."""
    if not segmenter.conventions.has_slots:
        language_code = segment.source.removesuffix(segment.text)
        text = replace_places(segment.text, [(x.start, x.end, x.text) for x in repairs])
        return replace(segment, source=language_code + text)
    spans = _locate_spans(segment)
    for repair in repairs:
        covered = [span for span in spans if _overlap(repair, span)]
        has_room = len(spans) - len(covered) < len(SLOTS)
        if has_room and all(_can_replace(repair, span) for span in covered):
            start, end, text, kind = repair
            new = Span(start, end, _SPAN_KINDS[kind], text, segment.text[start:end])
            spans = [new, *(span for span in spans if span not in covered)]
    return segmenter.with_spans(segment, sorted(spans, key=lambda span: span.start))


def replace_segments(parts: Parts, segments: Sequence[Segment]) -> Parts:
    """Return the parts with these segments in place of their own, and with their spans."""
    if all(new is old for new, old in zip(segments, parts.segments, strict=True)):
        return parts
    others = iter(segments)
    items = [next(others) if isinstance(item, Segment) else item for item in parts.items]
    return replace(parts, items=items, spans=list_spans(items))


def list_spans(items: Iterable[Part]) -> list[Span]:
    spans = []
    for item in items:
        if isinstance(item, Span):
            spans.append(item)
        elif isinstance(item, Segment):
            spans += [*item.spans, *list_spans(item.tail)]
    return spans


def _locate_spans(segment: Segment) -> list[Span]:
    """Return the segment's spans, with their places in its `text`."""
    spans = []
    growth = 0
    for hint, span in zip(HINT.finditer(segment.masked), segment.spans, strict=True):
        spans.append(_move_span(span, hint.start() + growth))
        growth += len(span.original) - 1
    return spans


def _move_span(span: Span, start: int) -> Span:
    return replace(span, start=start, end=start + len(span.original))


def _overlap(first: Repair, second: Repair | Span) -> bool:
    return first.start < second.end and second.start < first.end


def _can_replace(repair: Repair, span: Span) -> bool:
    is_inside = repair.start <= span.start and span.end <= repair.end
    return is_inside and (span.kind not in _NEVER_DROPPED or span.text in repair.text)
