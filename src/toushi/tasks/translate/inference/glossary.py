"""The user's terms, each of which reaches the output as a slot does."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import regex

from toushi.messages import warn
from toushi.tasks.translate.pipeline.normalise import flatten, normalise
from toushi.tasks.translate.pipeline.spans import Span, Terms
from toushi.unicode_scripts import UNSPACED

_IN_A_WORD = rf"[[\w\p{{M}}]--[{UNSPACED}]]"
_INSIDE_A_WORD = regex.compile(rf"(?<={_IN_A_WORD})(?={_IN_A_WORD})", regex.V1)


class Glossary:
    def __init__(self, entries: Iterable[tuple[str, str]]) -> None:
        self.translations: dict[str, str] = {}
        self.lengths: dict[str, set[int]] = defaultdict(set)  # of the terms, by their first letter
        self.conflicts: list[str] = []
        for term, translation in entries:
            if key := _fold_case(" ".join(flatten(normalise(term)).split())):
                if self.translations.setdefault(key, translation) != translation:
                    self.conflicts.append(term)
                self.lengths[key[0]].add(len(key))

    def __call__(self, text: str) -> list[Span]:
        """Return every occurrence of a term, the longest first. Some may overlap."""
        folded = _fold_case(text)
        found = []
        for start, end in _find_word_places(folded, self.lengths):
            if translation := self.translations.get(folded[start:end]):
                found.append(Span(start, end, "term", translation, text[start:end]))
        return sorted(found, key=lambda span: (span.start - span.end, span.start))


def find_unused_terms(terms: Sequence[Span], output: str) -> list[Span]:
    """Return the terms whose translation `output` has too seldom as whole words."""
    missing = Counter(term.text for term in terms)
    lengths = defaultdict(set)
    for translation in missing:
        lengths[translation[0]].add(len(translation))
    last_ends: dict[str, int] = {}  # two uses of one translation cannot overlap
    for start, end in _find_word_places(output, lengths):
        if (words := output[start:end]) in missing and start >= last_ends.get(words, 0):
            missing[words] -= 1
            last_ends[words] = end
    return [term for term in terms if missing[term.text] > 0]


def restrict_glossary(glossary: Terms, chosen: Sequence[Span]) -> Terms:
    places = {(term.start, term.original) for term in chosen}
    return lambda text: [term for term in glossary(text) if (term.start, term.original) in places]


def _find_word_places(text: str, lengths: Mapping[str, set[int]]) -> Iterator[tuple[int, int]]:
    """Yield the start and end of whole words that have one of their first letter's `lengths`."""
    inside = {place.start() for place in _INSIDE_A_WORD.finditer(text)}
    for start in (place for place in range(len(text)) if place not in inside):
        for end in (start + length for length in lengths.get(text[start], ())):
            if end <= len(text) and end not in inside:
                yield start, end


def report_conflicts(glossary: Glossary, path: Path) -> None:
    if terms := glossary.conflicts:
        warn(
            "glossary-conflicts",
            "{path}: using the first of several translations of {terms}.",
            path=path,
            terms=", ".join(terms[:5]),
        )


def _fold_case(text: str) -> str:
    """Return the text in lower case and of the same length: `lower` makes İ two characters."""
    return text.replace("İ", "i").lower().replace("ς", "σ")
