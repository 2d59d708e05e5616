"""A kept span reaches the model as two tokens: a hint of what it is, and a numbered slot.

The model writes the slot alone, wherever the span belongs.
"""

import re
from collections.abc import Iterable, Sequence

import regex

from toushi.unicode_scripts import CJK

from .normalise import IS_CJK
from .patterns.amounts import NUMBER_KINDS
from .patterns.markup import RESERVED
from .patterns.placeholders import PLACEHOLDERS
from .patterns.search import join_patterns
from .spans import Span

SLOTS = "".join(map(chr, range(0xFDD0, 0xFDDC)))
NAME, NUMBER, YEAR, TIME, MARK, OPEN, CLOSE, TERM = map(chr, range(0xFDE0, 0xFDE8))
HINT_NAMES = {NAME: "name", NUMBER: "number", YEAR: "year", TIME: "time"}
HINT_NAMES |= {MARK: "mark", OPEN: "open", CLOSE: "close", TERM: "term"}
HINTS = "".join(HINT_NAMES)
MATCH = "\ufdef"  # after it comes the translation of a similar source
SYMBOLS = SLOTS + HINTS + MATCH
HINT = re.compile(f"[{HINTS}]")

_SPACE_BESIDE_CJK = regex.compile(rf"(?<=[{CJK}]) (?=[{HINTS}])|(?<=[{HINTS}]) (?=[{CJK}])")
# A word's token starts with its space, so the two must not be parted: "a<b> cat</b>".
_OPENING = regex.compile(rf"(?:^| )({OPEN}+)(?=[^\s{CJK}])")
_TERM_WITH_WORDS = regex.compile(f"{TERM}[^{SLOTS}]*")
_ANY_RESERVED = regex.compile(f"([{RESERVED}])")
_INVENTED = regex.compile(f" ?(?:{join_patterns(PLACEHOLDERS)})", regex.V1)
# A bracket is copied only after a translation has lost it. It encloses words, as a tag does.
_BRACKET_HINTS = dict.fromkeys("([{（", OPEN) | dict.fromkeys(")]}）", CLOSE)
_TAG_NAME = regex.compile(r"</?([^\s>]*)")


def hint_for(span: Span) -> str:
    text = span.text
    if span.kind == "term":
        return TERM
    if span.kind == "tag" and regex.match(r"<(?!!|[bh]r\b|img\b).*[^/]>$", text, regex.I):
        return CLOSE if text.startswith("</") else OPEN
    if span.kind in ("tag", "mark"):
        return _BRACKET_HINTS.get(text, MARK)
    if span.kind in NUMBER_KINDS:
        is_year = len(text) == 4 and text.isdecimal() and "1000" < text < "2100"
        if span.kind == "time":
            return TIME
        return YEAR if is_year else NUMBER
    return NUMBER if span.kind == "placeholder" and regex.match(r"%[^(]*[diuf]$", text) else NAME


def replace_places(text: str, places: Iterable[tuple[int, int, str]]) -> str:
    """Each (start, end, new) takes the place of `text[start:end]`."""
    parts = []
    done = 0
    for start, end, new in sorted(places):
        parts += [text[done:start], new]
        done = end
    return "".join([*parts, text[done:]])


def mask_spans(text: str, spans: Sequence[Span]) -> str:
    """Put a hint in place of each span. Splitting works on this form, so it breaks no span."""
    return replace_places(text, [(span.start, span.end, hint_for(span)) for span in spans])


def unmask_spans(text: str, spans: Sequence[Span]) -> str:
    texts = (span.original for span in spans)
    return HINT.sub(lambda _: next(texts), text)


def number_source_slots(text: str, originals: Iterable[str], first: int = 0) -> str:
    """Add a slot to each hint of a masked source. A term stays between its hint and its slot."""
    both = zip(SLOTS[first:], originals, strict=False)

    def add_slot(hint: re.Match[str]) -> str:
        slot, original = next(both)
        if hint[0] != TERM:
            return hint[0] + slot
        space = "" if IS_CJK.match(original) else " "
        return TERM + space + original + slot

    if " " in text and IS_CJK.search(text):
        text = _SPACE_BESIDE_CJK.sub("", text)
    text = _move_space_after_opening(text)
    return HINT.sub(add_slot, text).replace(f" {TERM}", TERM)


def remove_terms(source: str) -> str:
    """Return a numbered source without the words of its glossary terms."""
    return _TERM_WITH_WORDS.sub(" ", source)


def keep_only_slots(source: str) -> str:
    """Return a numbered source with its slots as a target has them: without hints or terms."""
    return HINT.sub("", remove_terms(source))


def number_target_slots(text: str, numbers: Iterable[int]) -> str:
    """Put a slot in place of each hint of a masked target, as the model must write it."""
    slots = (SLOTS[number] for number in numbers)
    return HINT.sub(lambda _: next(slots), _move_space_after_opening(text))


def _move_space_after_opening(text: str) -> str:
    return _OPENING.sub(r"\1 ", text) if OPEN in text else text


def fill_slots(output: str, spans: Sequence[Span]) -> list[str | Span]:
    """Put each span into the output exactly once, whatever the model has written."""
    pending = dict(zip(SLOTS, spans, strict=False))
    parts: list[str | Span] = []
    for place, part in enumerate(_ANY_RESERVED.split(output)):
        if place % 2 == 0:  # every placeholder of the source is a slot, so one here is invented
            parts.append(_INVENTED.sub("", part))
        elif part in pending:
            parts.append(pending.pop(part))
    for span in pending.values():  # our own search leaves none, but another engine's may
        parts += [" ", span]
    tags = [span for span in spans if hint_for(span) in (OPEN, CLOSE)]
    if tags and not _is_well_nested([part for part in parts if part in tags]):
        in_order = iter(tags)
        parts = [next(in_order) if part in tags else part for part in parts]
    return _move_spaces_outside_tags(parts) if tags else parts


def _move_spaces_outside_tags(parts: list[str | Span]) -> list[str | Span]:
    """Undo what `_OPENING` did to the spaces."""
    for place in reversed(range(1, len(parts) - 1)):
        before, part, after = parts[place - 1 : place + 2]
        opens = isinstance(part, Span) and hint_for(part) == OPEN
        if opens and isinstance(before, str) and isinstance(after, str) and after[:1] == " ":
            parts[place - 1] = before.rstrip() + " "
            parts[place + 1] = after[1:]
    return [str(parts[0]).lstrip(), *parts[1:]]


def _is_well_nested(tags: Sequence[str | Span]) -> bool:
    opened: list[str] = []
    for tag in (tag for tag in tags if isinstance(tag, Span)):
        name = "" if tag.text in _BRACKET_HINTS else _TAG_NAME.findall(tag.text)[0]
        if hint_for(tag) == OPEN:
            opened.append(name)
        elif not opened or opened.pop() != name:
            return False
    return not opened
