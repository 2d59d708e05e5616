"""The user's terms, each of which reaches the output as a slot does."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

import regex

from toushi.console import say
from toushi.tasks.translate.lexicon import UNSPACED
from toushi.tasks.translate.pipeline.normalise import flatten, normalise
from toushi.tasks.translate.pipeline.spans import Span, Terms

_IN_A_WORD = rf"[[\w\p{{M}}]--[{UNSPACED}]]"
_INSIDE_A_WORD = regex.compile(rf"(?<={_IN_A_WORD})(?={_IN_A_WORD})", regex.V1)


class Glossary:
    def __init__(self, entries: Iterable[tuple[str, str]]) -> None:
        self.translations: dict[str, str] = {}
        self.lengths: dict[str, set[int]] = defaultdict(set)  # of the terms, by their first letter
        self.conflicts: list[str] = []
        for term, translation in entries:
            if key := _folded(" ".join(flatten(normalise(term)).split())):
                if self.translations.setdefault(key, translation) != translation:
                    self.conflicts.append(term)
                self.lengths[key[0]].add(len(key))

    def __call__(self, text: str) -> list[Span]:
        """Every occurrence, the longest first. Some may overlap."""
        folded, found = _folded(text), []
        inside = {place.start() for place in _INSIDE_A_WORD.finditer(text)}
        for start in (place for place in range(len(text)) if place not in inside):
            for end in (start + length for length in self.lengths.get(folded[start], ())):
                translation = self.translations.get(folded[start:end])
                if translation and end <= len(text) and end not in inside:
                    found.append(Span(start, end, "term", translation, text[start:end]))
        return sorted(found, key=lambda span: (span.start - span.end, span.start))


def unused_terms(terms: Sequence[Span], output: str) -> list[Span]:
    """Those whose translation `output` has too seldom as whole words."""
    inside = {place.start() for place in _INSIDE_A_WORD.finditer(output)}

    def uses(translation: str) -> int:
        found = regex.finditer(regex.escape(translation), output)
        return sum(inside.isdisjoint(place.span()) for place in found)

    needed = Counter(term.text for term in terms)
    return [term for term in terms if uses(term.text) < needed[term.text]]


def among(chosen: Sequence[Span], glossary: Terms, text: str) -> list[Span]:
    places = {(term.start, term.original) for term in chosen}
    return [term for term in glossary(text) if (term.start, term.original) in places]


def report_conflicts(glossary: Glossary, path: Path) -> None:
    if terms := glossary.conflicts:
        say(f"{path}: using the first of several translations of {', '.join(terms[:5])}.")


def _folded(text: str) -> str:
    """In lower case, with each character in its place: İ would become two."""
    return text.replace("İ", "i").lower().replace("ς", "σ")
