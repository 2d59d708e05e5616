"""Keep the markup and the spans of a source whole, when a part of them has been typed."""

from collections import Counter
from collections.abc import Iterable, Sequence

import regex

from toushi.tasks.translate.fitting.copies import find_places
from toushi.tasks.translate.inference.markup.pairs import TagPair
from toushi.tasks.translate.pipeline.spans import Span

MIN_LETTERS_OF_A_NAME = 3  # in a language with spaces, fewer are more often the start of a word
_INSIDE_A_WORD = regex.compile(r"(?<=[\p{Latin}\d])[\p{Latin}\d]")


class Marks:
    """A source's tags, emoji and Markdown, which stand between its words."""

    def __init__(self, pairs: Sequence[TagPair], spans: Sequence[Span]) -> None:
        self.texts = [text for pair in pairs for text in (pair.opening, pair.closing)]
        self.texts += [span.text for span in spans if span.kind in ("tag", "mark")]
        self.pattern = compile_choice(self.texts)
        self.closings = {x.opening: x.closing for x in pairs if x.opening.startswith("<")}

    def list_missing(self, typed: str) -> list[str]:
        """Return the marks that are not typed yet. The one that must close next comes first."""
        missing = Counter(self.texts) - Counter(self.pattern.findall(typed))
        return [*self._list_unclosed(typed)[-1:], *missing]

    def cut_rest(self, typed: str, output: str, end: int) -> str:
        """Return `output[end:]`, with just those marks that `typed` lacks, well nested."""
        surplus = Counter(self.pattern.findall(typed))

        def drop_if_typed(mark: regex.Match[str]) -> str:
            surplus[mark[0]] -= 1
            return mark[0] if surplus[mark[0]] < 0 else ""

        passed = "".join(self.pattern.findall(output[:end]))
        rest = self.pattern.sub(drop_if_typed, passed + output[end:])
        rest = self._drop_typed_spaces(rest, typed)
        return self._close_in_order(rest, self._list_unclosed(typed))

    def _drop_typed_spaces(self, rest: str, typed: str) -> str:
        """The spaces at the end of `typed` may stand before or after a mark."""
        words = self.pattern.sub("", typed)
        start = regex.match(rf"(?:{self.pattern.pattern})*", rest).end()
        for space in words[len(words.rstrip()) :]:
            rest = rest[:start] + rest[start:].removeprefix(space)
        return rest

    def _list_unclosed(self, text: str) -> list[str]:
        """Return the closing tags that the text still needs, the innermost last."""
        needed = []
        for mark in self.pattern.findall(text):
            if mark in self.closings:
                needed.append(self.closings[mark])
            elif mark in needed:
                del needed[-1 - needed[::-1].index(mark)]
        return needed

    def _close_in_order(self, rest: str, needed: list[str]) -> str:
        def choose_tag(mark: regex.Match[str]) -> str:
            if mark[0] in self.closings:
                needed.append(self.closings[mark[0]])
            elif needed and mark[0] in self.closings.values():
                return needed.pop()
            return mark[0]

        return self.pattern.sub(choose_tag, rest)


def compile_choice(texts: Iterable[str]) -> regex.Pattern[str]:
    """Return a pattern that matches each of the texts, and nothing if there are none."""
    longest_first = sorted({*texts}, key=len, reverse=True)
    return regex.compile("|".join(map(regex.escape, longest_first)) or "(?!)")


def finish_span(typed: str, spans: Sequence[Span], marks: Marks, *, is_cjk: bool) -> str:
    """Return the rest of the number, placeholder, name or tag in which `typed` breaks off."""
    places = find_places(spans, typed)
    missing = marks.list_missing(typed)
    missing += [span.text for span, place in zip(spans, places, strict=True) if not place]
    taken = {index for place in places if place for index in range(*place)}
    for start in range(max(len(typed) - max(map(len, missing), default=0), 0), len(typed)):
        half = typed[start:]
        may_be_a_word = half.isalpha() and len(half) < MIN_LETTERS_OF_A_NAME and not is_cjk
        if start in taken or may_be_a_word or _INSIDE_A_WORD.match(typed, start):
            continue
        if text := next((text for text in missing if text.startswith(half)), None):
            return text.removeprefix(half)
    return ""
