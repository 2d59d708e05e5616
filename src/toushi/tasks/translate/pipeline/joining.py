"""Put the model's outputs, the spans and the layout together again."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import pairwise

import regex

from .arguments import find_ordered_placeholders, number_placeholders
from .conventions import Conventions
from .normalise import IS_CJK, unfold_punctuation
from .numbers import strip_separators
from .parts import Gap, Part, Parts, Segment
from .patterns.amounts import KINDS_WITH_SYMBOLS, NUMBER_KINDS
from .slots import HINT, fill_slots
from .spans import Span

_FULL_STOP = regex.compile(r"(?r)\s?(?<!\.|\.\p{L})[.。।]$")
_ASCII_STOP = regex.compile(r"(?<![.\s]|\.\p{L}) ?\.$")
_FINAL_MARKS = regex.compile(r"(?r)\s?[\p{Sentence_Terminal},;:，；：]*$")
_QUOTE = regex.compile(r'["“”„]')
_IN_A_WORD = regex.compile(r"[\p{Latin}\p{Greek}\p{Cyrillic}\d_]")
_EMOJI = regex.compile(r"[\p{Emoji_Presentation}\ufe0f]")
_LATIN_WORD = regex.compile(r"\p{Latin}*")
_FIRST_WORD = regex.compile(r"\p{L}+")


def join_parts(parts: Parts, outputs: Sequence[str], conventions: Conventions) -> str:
    """`outputs` has the model's text for each of `parts.segments`."""
    written = iter(outputs)
    items: list[Part] = []
    for item in parts.items:
        if isinstance(item, Segment):
            items += _restore_segment(item, next(written), conventions)
        elif item:
            items.append(item)
    texts = _choose_span_texts(parts.spans, [item for item in items if isinstance(item, Span)])
    result = [""]
    gap = False
    for item in items:
        if isinstance(item, Gap):
            gap = True
        elif text := texts[item] if isinstance(item, Span) else str(item):
            if gap and _needs_space(result[-1], text, conventions):
                result.append(" ")
            result.append(text)
            gap = False
    return "".join(result)


def find_lost_spans(spans: Sequence[Span], output: str) -> list[str]:
    """Return the spans that the output lacks. A digit, a scale or a symbol may become a word."""
    numbers = Counter(regex.findall(r"\d+", strip_separators(output)))
    needed = Counter(span.text for span in spans)

    @cache
    def is_lost(text: str, is_number: bool) -> bool:
        if not is_number:
            return output.count(text) < needed[text]
        if numbers[strip_separators(text)] >= needed[text]:
            return False
        return len(regex.findall(rf"(?<!\d){regex.escape(text)}(?!\d)", output)) < needed[text]

    copies = (span for span in spans if span.kind not in ("digit", "scaled", *KINDS_WITH_SYMBOLS))
    lost = (span.text for span in copies if is_lost(span.text, span.kind in NUMBER_KINDS))
    return [*dict.fromkeys(lost)]


def _restore_segment(segment: Segment, output: str, conventions: Conventions) -> list[Part]:
    if conventions.has_stand_ins:
        output = unfold_punctuation(output)
    if len(_QUOTE.findall(segment.source)) % 2 == 0:
        output = _balance_quotes(output, conventions.quotes[1])
    if segment.continues and (word := _FIRST_WORD.match(output)):
        output = output[0].lower() + output[1:] if word[0] in conventions.openers else output
    if conventions.cjk_target and not conventions.keeps_ascii_stops and IS_CJK.search(output):
        output = _ASCII_STOP.sub("。", output)  # real data has both, so the model writes either
    final = ""
    if segment.ending is not None or segment.tail:
        marks = _FULL_STOP if segment.ending == "" and not segment.tail else _FINAL_MARKS
        if (found := marks.search(output)) and found.start():
            output = output[: found.start()]
            final = found[0]
        final = final if segment.ending is None else segment.ending
    if not conventions.has_slots:
        return [output, *segment.tail, final]
    filled = _drop_repeated_terms(fill_slots(output, segment.spans))
    return [*_separate_words(filled, _find_suffixes(segment)), *segment.tail, final]


def _balance_quotes(text: str, closing: str) -> str:
    quotes = list(_QUOTE.finditer(text))
    if len(quotes) % 2 == 0:
        return text
    place = quotes[-1].start()
    opens = text[place] != "”" and text[place + 1 : place + 2].strip() not in ".,!?"
    return text + closing if opens else text[:place] + text[place + 1 :] or text


def _drop_repeated_terms(parts: Sequence[str | Span]) -> list[str | Span]:
    """A model reads the words of a term, and may write them beside its slot as well."""
    parts = [*parts]
    for place, term in enumerate(parts):
        if not (isinstance(term, Span) and term.kind == "term"):
            continue
        words = f"(?i:{regex.escape(term.text)}|{regex.escape(term.original)})"
        patterns = {
            place - 1: rf"(?<!{_IN_A_WORD.pattern}|-){words} ?\Z",
            place + 1: rf"\A ?{words}(?!{_IN_A_WORD.pattern}|-)",
        }
        for beside, pattern in patterns.items():
            if 0 <= beside < len(parts) and isinstance(text := parts[beside], str):
                parts[beside] = regex.sub(pattern, "", text)
    return parts


def _find_suffixes(segment: Segment) -> dict[Span, str]:
    """Return the letters that the source has right behind a placeholder: the unit of %dms."""
    rests = zip(segment.spans, HINT.split(segment.masked)[1:], strict=True)
    suffixes = {span: _LATIN_WORD.match(rest)[0] for span, rest in rests}
    return {span: text for span, text in suffixes.items() if text and span.kind == "placeholder"}


def _separate_words(parts: Sequence[str | Span], suffixes: dict[Span, str]) -> Iterator[Part]:
    """1987 and a 5 after it must not become 19875."""
    filled_parts = [part for part in _trim_beside_cjk_terms(parts) if part]
    yield from filled_parts[:1]
    for before, after in pairwise(filled_parts):
        suffix = suffixes.get(before) if isinstance(before, Span) else None
        if isinstance(after, str) and _LATIN_WORD.match(after.lstrip())[0] == suffix:
            after = after.lstrip()
        elif _would_merge(before, after):
            yield " "
        yield after


def _trim_beside_cjk_terms(parts: Sequence[str | Span]) -> Iterator[str | Span]:
    """The model cannot see a term's script, and may put spaces beside Chinese."""
    for before, part, after in zip(["", *parts], parts, [*parts[1:], ""], strict=False):
        if isinstance(part, str):
            if _is_cjk_term(before) and IS_CJK.match(part.lstrip()):
                part = part.lstrip()
            if _is_cjk_term(after) and (IS_CJK.match(part.rstrip()[-1:]) or _is_cjk_term(before)):
                part = part.rstrip()
        yield part


def _is_cjk_term(part: str | Span) -> bool:
    return isinstance(part, Span) and part.kind == "term" and bool(IS_CJK.search(part.text))


def _would_merge(before: str | Span, after: str | Span) -> bool:
    if isinstance(before, Span):
        if isinstance(after, Span):
            return _is_a_word(before) and _is_a_word(after)
        if before.kind in NUMBER_KINDS:
            return bool(regex.match(r"[.,]?\d", after))  # but 19th and 10km are right
        return _is_a_word(before) and bool(_IN_A_WORD.match(after))
    last = before.removesuffix(".")[-1:]  # a slot that comes as an afterthought follows the stop
    return isinstance(after, Span) and _is_a_word(after) and bool(_IN_A_WORD.match(last))


def _is_a_word(span: Span) -> bool:
    """An emoji counts as a word, since it is spaced like one."""
    if _is_cjk_term(span):
        return False
    return span.kind not in ("tag", "mark") or bool(_EMOJI.search(span.text))


def _choose_span_texts(in_source: Sequence[Span], in_output: Sequence[Span]) -> dict[Span, str]:
    texts = [span.text for span in in_source]
    if len(in_source) > 1 and len(in_source) == len(in_output):
        before, after = (
            [s for s in spans if find_ordered_placeholders(s.text)]
            for spans in (in_source, in_output)
        )
        texts = texts if before == after else number_placeholders(texts)
    return dict(zip(in_source, texts, strict=True))


def _needs_space(left: str, right: str, conventions: Conventions) -> bool:
    if not left or left[-1].isspace() or right[0].isspace():
        return False
    edges = left[-1] + right[0]
    return not (conventions.cjk_target and (IS_CJK.search(edges) or not edges.isascii()))
