"""Cut a corrected pair as the translator will cut its source, so the model learns what it gets."""

from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise, takewhile

import regex

from toushi.tasks.translate.fitting.copies import TextPair, find_places, slot_copied_spans
from toushi.tasks.translate.inference.markup.pairs import MAY_HAVE_PAIRS, take_out_pairs
from toushi.tasks.translate.pipeline.icu import parse_icu_message
from toushi.tasks.translate.pipeline.normalise import normalise, unwrap
from toushi.tasks.translate.pipeline.parts import Gap, Part, Parts, Segment
from toushi.tasks.translate.pipeline.segmenter import Segmenter
from toushi.tasks.translate.pipeline.slots import replace_places

MAX_SHIFT = 0.3  # between a cut's relative places in the two texts
OTHER_MARK_SHIFT = 0.15  # is added where a sentence ends in one text, and a clause in the other

_CUT = regex.compile(
    r"""(?P<sentence> (?:[.!?]+(?=\W*\s)|[\p{Sentence_Terminal}--[.!?]]+) [\p{Pe}\p{Pf}"]*\s* |
        \s*[\t\n]\s* | \s{4,} ) |
    [,;:،؛]\s+ | [，；：]\s*""",
    regex.V1 | regex.VERBOSE,
)


def cut_correction(source: str, target: str, segmenter: Segmenter | None) -> list[TextPair]:
    """Return each segment of the source with its part of the target, both with their slots."""
    if segmenter is None:
        return [(source.strip(), target.strip())]
    messages = parse_icu_message(source), parse_icu_message(target)
    if messages[0] is None:
        return _cut_text(source, target, segmenter)
    if messages[1] is None or len(messages[0].texts) != len(messages[1].texts):
        return []  # it is not clear which branch translates which
    branches = zip(messages[0].texts, messages[1].texts, strict=True)
    return [pair for branch in branches for pair in _cut_text(*branch, segmenter)]


def _cut_text(source: str, target: str, segmenter: Segmenter) -> list[TextPair]:
    finder = segmenter.finder
    if MAY_HAVE_PAIRS.search(source):  # the translator puts these tags back after the search
        source, target = (take_out_pairs(text, finder).plain for text in (source, target))
    parts = segmenter(source)
    if not parts.segments:
        return []
    target = normalise(target)
    pieces = _cut_target(_remove_outer_spans(parts, target), parts.segments)
    if pieces is None:  # the model can still learn the words from the whole pair
        return [slot_copied_spans((segmenter.normalise_whole(source), unwrap(target)), finder)]
    places = [place for place, item in enumerate(parts.items) if isinstance(item, Segment)]
    pairs = []
    for place, segment, piece in zip(places, parts.segments, pieces, strict=True):
        before = _join_marks(reversed(parts.items[:place]))
        after = _join_marks(parts.items[place + 1 :])
        piece = _strip_marks(unwrap(piece), len(before), len(after))
        text = segment.text if finder.conventions.has_slots else segment.source
        pairs += [slot_copied_spans((text, piece), finder)] if piece else []
    return pairs


def _remove_outer_spans(parts: Parts, target: str) -> str:
    """A span at a sentence's edge, such as a list's number, never reaches the model."""
    inner = {span for segment in parts.segments for span in segment.spans}
    places = find_places([span for span in parts.spans if span not in inner], target)
    return replace_places(target, [(*place, "") for place in places if place]).strip()


def _cut_target(target: str, segments: Sequence[Segment]) -> list[str] | None:
    """Cut at the marks that stand about where the source is cut. Return None if there are none."""
    *ends, total = accumulate(len(segment.text) for segment in segments)
    marks = [mark for mark in _CUT.finditer(target) if mark.end() < len(target)]
    cuts = [0]
    for end, following in zip(ends, segments[1:], strict=True):
        shifts = {
            mark.end(): abs(mark.end() / len(target) - end / total)
            + OTHER_MARK_SHIFT * (bool(mark["sentence"]) == following.continues)
            for mark in marks
            if mark.end() > cuts[-1]
        }
        if min(shifts.values(), default=1) > MAX_SHIFT:
            return None
        cuts.append(min(shifts, key=shifts.__getitem__))
    return [target[start:end] for start, end in pairwise([*cuts, len(target)])]


def _join_marks(items: Iterable[Part]) -> str:
    """Return the bullets and quotation marks that the translator itself writes beside a segment."""
    beside = takewhile(lambda item: not isinstance(item, Gap | Segment), items)
    return "".join("".join(item.split()) for item in beside if isinstance(item, str))


def _strip_marks(text: str, before: int, after: int) -> str:
    """Remove up to so many marks from the start, and from the end."""
    text = regex.sub(rf"^(?:\s*[\p{{P}}\p{{S}}]){{0,{before}}}", "", text)
    return regex.sub(rf"(?r)(?:[\p{{P}}\p{{S}}]\s*){{0,{after}}}$", "", text, count=1).strip()
