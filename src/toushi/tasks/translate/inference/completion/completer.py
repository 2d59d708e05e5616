"""Translate a text so that the translation starts as it was typed, and return the rest."""

from collections.abc import Sequence
from dataclasses import replace

import regex

from toushi.tasks.translate.inference.completion.encoding import encode_prefix
from toushi.tasks.translate.inference.completion.locating import (
    DraftPart,
    find_typed_end,
    find_typed_part,
)
from toushi.tasks.translate.inference.completion.marks import Marks, compile_choice, finish_span
from toushi.tasks.translate.inference.copying import list_spans, release_terms, replace_segments
from toushi.tasks.translate.inference.markup.restorer import Markup
from toushi.tasks.translate.inference.memory.recall import Recalled
from toushi.tasks.translate.inference.revision import Attempt
from toushi.tasks.translate.inference.search import SegmentResult
from toushi.tasks.translate.inference.translator import Line, Translator
from toushi.tasks.translate.pipeline.arguments import find_ordered_placeholders, number_placeholders
from toushi.tasks.translate.pipeline.icu import parse_icu_message
from toushi.tasks.translate.pipeline.joining import join_parts
from toushi.tasks.translate.pipeline.normalise import normalise
from toushi.tasks.translate.pipeline.parts import Parts, Segment

_NUMBERED_PLACEHOLDER = regex.compile(r"%\d+(?:\$|\Z)|\{\d")


def complete_translation(translator: Translator, text: str, typed: str) -> str:
    """Return what follows `typed`. It is empty if there is nothing to offer."""
    is_remembered = translator.recaller and translator.recaller.recall_text(text)
    is_message = translator.segmenter and parse_icu_message(text)  # its branches share their words
    if is_remembered or is_message or not typed or not text.strip():
        (draft,) = translator.translate_texts([text])
        if draft.startswith(typed):
            return draft.removeprefix(typed)
        if is_message or not text.strip():
            return ""
    if (numbered := _NUMBERED_PLACEHOLDER.search(typed)) and numbered[0] not in text:
        (text,) = number_placeholders([text])

    marked = translator.restorer.take_out(text, None) if translator.restorer else None
    plain = marked.plain if marked else text
    parts = translator.split_text(plain)
    marks = Marks(marked.pairs if marked else (), parts.spans)
    typed = normalise(typed)
    is_cjk = translator.preprocessor.conventions.cjk_target
    span_end = finish_span(typed, parts.spans, marks, is_cjk=is_cjk)
    typed += span_end

    in_slots = {span.text for segment in parts.segments for span in segment.spans}
    words = compile_choice({*marks.texts} - in_slots).sub("", typed)
    line, start = _translate_after(translator, plain, parts, words)
    if marked and marked.pairs:
        line = line._replace(markup=Markup(marked, {}))
    output = translator.join_output(line)
    if all(map(find_ordered_placeholders, (text, typed))) and not find_ordered_placeholders(output):
        return ""  # the placeholders have changed places, so those that are typed need numbers too
    return span_end + marks.cut_rest(typed, output, find_typed_end(start, output, marks.pattern))


def _translate_after(
    translator: Translator, text: str, parts: Parts, typed: str
) -> tuple[Line, str]:
    """Return the translation, and its text up to where the typing has come.

    Only the sentence that is being typed is held to `typed`. The others keep their drafts.
    """
    filled = [item for item in parts.items if not isinstance(item, str) or item.strip()]
    if len(filled) == 1 and isinstance(filled[0], Segment):  # the usual case needs no draft
        segment, result = _search_after(translator, filled[0], typed)
        return Line(replace_segments(parts, [segment]), [result]), typed

    known = translator.recaller.recall_sentences(text, parts) if translator.recaller else parts
    (line,) = translator.translate_parts([known])
    drafts = _list_draft_parts(translator, line)
    place, typed = find_typed_part(typed, drafts)
    start = "".join(draft.text for draft in drafts[:place]) + typed
    if place == len(drafts) or drafts[place].text.startswith(typed):
        return line, start
    if not isinstance(item := parts.items[place], Segment):
        return line, start
    return _replace_item(line, place, _search_after(translator, item, typed)), start


def _search_after(translator: Translator, segment: Segment, typed: str) -> Attempt:
    """Search and revise as for any segment, so that a glossary and the checks hold here too."""

    def search_one(segment: Segment) -> SegmentResult:
        source = translator.build_source(segment)
        prefix = encode_prefix(typed, source, segment.spans, translator.preprocessor)
        searcher = replace(translator.searcher, prefix=prefix)
        return searcher.search_texts([source])[0]

    def search_again(segments: Sequence[Segment]) -> list[SegmentResult]:
        return [*map(search_one, segments)]

    if translator.glossary and translator.segmenter:
        segment = release_terms(segment, translator.segmenter)
    return translator.reviser.revise([Attempt(segment, search_one(segment))], search_again)[0]


def _replace_item(line: Line, place: int, attempt: Attempt) -> Line:
    """The item that gives way may be a segment, or a sentence from the memory."""
    items = [*line.parts.items]
    before, through = (len(Parts(items[:end]).segments) for end in (place, place + 1))
    items[place] = attempt.segment
    results = [*line.results[:before], attempt.result, *line.results[through:]]
    return Line(Parts(items, list_spans(items)), results)


def _list_draft_parts(translator: Translator, line: Line) -> list[DraftPart]:
    """Return the draft of each of the line's items."""
    conventions = translator.preprocessor.conventions
    results = iter(line.results)
    drafts = []
    for item in line.parts.items:
        outputs = [translator.decode_output(next(results))] if isinstance(item, Segment) else []
        text = join_parts(Parts([item], list_spans([item])), outputs, conventions)
        drafts.append(DraftPart(text, isinstance(item, Segment | Recalled)))
    return drafts
