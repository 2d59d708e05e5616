"""One translation, as the inspector shows it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Literal

from toushi.console import printable, shorten
from toushi.data.sequences import pad
from toushi.messages import Message
from toushi.models.outputs import Prediction, device_of
from toushi.tasks.explanation import (
    INPUT_TOKENS,
    MAX_POSITIONS,
    OUTPUT_TOKENS,
    Explanation,
    Transfer,
    as_sentences,
    make_steps,
    note_hidden,
    take_passes,
)
from toushi.tasks.translate.inference.memory.recall import list_recalled
from toushi.tasks.translate.inference.translator import Line, Translator
from toushi.tasks.translate.pipeline.joining import join_parts
from toushi.tasks.translate.pipeline.lexicon import FoundWord
from toushi.tasks.translate.pipeline.slots import HINT_NAMES, MATCH, SLOTS, hint_for, remove_terms
from toushi.tasks.translate.preprocessor import Preprocessor

HINT_LABELS = {hint: f"⟨{name}⟩" for hint, name in (HINT_NAMES | {MATCH: "match"}).items()}


def explain_translation(translator: Translator, text: str, prediction: Prediction) -> Explanation:
    """The model reads one segment at a time, so each segment has a pass of its own."""
    (line,) = translator.translate_lines([text])
    count = len(line.results)
    passes = take_passes(_explain_segment(translator, line, number) for number in range(count))
    notices = as_sentences(prediction.notices) + note_hidden(
        count, len(passes), Message("shown-segments", "sentences or parts")
    )
    notices += [notice for one in passes for notice in one.notices]
    return replace(
        passes[0] if passes else Explanation((), "", {}),
        output=translator.join_output(line),
        notices=[*dict.fromkeys(notices)],
        confidence=prediction.confidence,
        is_calibrated=prediction.details.get("confidence_calibrated", True),
        transfers=[*dict.fromkeys(_find_transfers(translator, line))],
        passes=passes,
    )


def _explain_segment(translator: Translator, line: Line, number: int) -> Explanation:
    model = translator.model
    vocabulary = translator.preprocessor.vocabulary
    segment = line.parts.segments[number]
    best = line.results[number].hypotheses[0]
    names = HINT_LABELS | {slot: f"⟨slot {n}⟩" for n, slot in enumerate(SLOTS, 1)}
    texts = (printable(shorten(span.text, 40)) for span in segment.spans)
    names |= dict(zip(SLOTS, texts, strict=False))

    def rename(labels: Sequence[str]) -> list[str]:
        return [names.get(label, label) for label in labels]

    def name_of(token: int) -> str:
        return rename([vocabulary.label(token)])[0]

    limit = min(translator.preprocessor.max_length, MAX_POSITIONS)
    whole = line.results[number].model_ids
    end = vocabulary.tokenizer.end
    ids = [*whole[:-1][: limit - 1], end]
    written = [*best.tokens, end] if best.ended else best.tokens
    first, *forced = [*vocabulary.tokenizer.lead_ids, vocabulary.tokenizer.start]
    written = [*forced, *written]
    given = [first, *written[:limit]][:-1]
    inputs = tuple(pad([side]).to(device_of(model)) for side in (ids, given))
    output = translator.decode_output(line.results[number])
    if translator.segmenter:
        alone = replace(line.parts, items=[segment])
        output = join_parts(alone, [output], translator.segmenter.conventions)
    return Explanation(
        inputs,
        output,
        {
            "encoder": rename(vocabulary.tokenizer.labels(ids)),
            "decoder": rename(vocabulary.labels(given)),
        },
        make_steps(model(*inputs)[0], written[:limit], name_of),
        note_hidden(len(whole), limit, INPUT_TOKENS)
        + note_hidden(len(written), limit, OUTPUT_TOKENS),
        name_of=name_of,
        title=f"{shorten(segment.text or segment.source, 60)} → {shorten(output, 60)}",
    )


def _find_transfers(translator: Translator, line: Line) -> Iterator[Transfer]:
    """Yield what came from the memory, the glossary or the lexicon, and what was copied."""
    segmenter = translator.segmenter
    if segmenter is None:
        return
    remembered = [*_find_in_memory(translator, line)]
    yield from remembered

    in_segments = {span for segment in line.parts.segments for span in segment.spans}
    stand_ins = {
        span: result.stand_ins.texts.get(slot)
        for segment, result in zip(line.parts.segments, line.results, strict=True)
        for span, slot in zip(segment.spans, SLOTS, strict=False)
    }
    for span in line.parts.spans:
        if span in in_segments and not segmenter.conventions.has_slots:
            continue  # such a model reads the span, and writes it by itself
        seen_as = (
            (stand_ins.get(span) or HINT_LABELS[hint_for(span)]) if span in in_segments else ""
        )
        if span.kind == "term":
            yield Transfer("glossary", span.original, span.text, seen_as)
        else:
            yield Transfer("copied", span.original, span.text, seen_as)

    yield from _find_in_lexicon(translator.preprocessor, line)

    targets = {transfer.target.strip() for transfer in remembered}
    for item in line.parts.items:
        if isinstance(item, str) and item.strip() not in targets and any(map(str.isalnum, item)):
            yield Transfer("copied", item.strip(), item.strip())


def _find_in_lexicon(preprocessor: Preprocessor, line: Line) -> Iterator[Transfer]:
    """Yield the words that were pretranslated, and those that nothing knows."""
    lexicon = preprocessor.lexicon
    max_uses = preprocessor.max_pretranslated_uses
    if lexicon is None or max_uses is None:
        return
    for segment in line.parts.segments:
        source = remove_terms(segment.source)
        for word in lexicon.find_words(source):
            original = source[word.start : word.end]
            if word.translation and word.form_uses <= max_uses:
                origin = _name_origin(word)
                yield Transfer(origin, original, word.translation, word.translation)
            elif not word.is_known:
                yield Transfer("unknown", original, original, original)


def _name_origin(word: FoundWord) -> Literal["lexicon", "dictionary", "similar_word"]:
    if not word.is_known:
        return "similar_word"
    return "lexicon" if word.uses else "dictionary"


def _find_in_memory(translator: Translator, line: Line) -> Iterator[Transfer]:
    memory = translator.memory
    if not memory:
        return
    for recalled in list_recalled(line.parts):
        yield Transfer("memory", recalled.source, str(recalled))
    for segment, result in zip(line.parts.segments, line.results, strict=True):
        if MATCH in result.source and (match := memory.find_useful(segment.text)):
            yield Transfer("match", match.source, match.target, HINT_LABELS[MATCH])
