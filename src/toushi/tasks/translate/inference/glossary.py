"""The user's terms, each of which reaches the output as a slot does."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import regex

from toushi.messages import Message, listed, warn
from toushi.tasks.translate.pipeline.lexicon import IS_UNSPACED
from toushi.tasks.translate.pipeline.normalise import IN_A_WORD, flatten, fold_case, normalise
from toushi.tasks.translate.pipeline.spans import Span

_INSIDE_A_WORD = regex.compile(rf"(?<={IN_A_WORD})(?={IN_A_WORD})", regex.V1)
_ACRONYM = regex.compile(r"(?<!\p{L})\p{Lu}{2,}(?!\p{L})|\A\p{Lu}\Z")
_LAST_WORD = regex.compile(r"(?r)(?<!\p{L})[A-Za-z]+\Z")
_NAME_IN_MID_SENTENCE = regex.compile(r"(?<=\b\p{Ll}+ )\p{Lu}\p{Ll}")
_FALSE_FORMS = {"news", "goods", "means", "does", "evening", "morning"}


class _Form(NamedTuple):
    """A term as the glossary spells it, or with an ending."""

    spelling: str
    translation: str
    has_ending: bool


class Glossary:
    def __init__(self, entries: Iterable[tuple[str, str]]) -> None:
        self.conflicts: list[str] = []
        translations: dict[str, str] = {}
        for term, translation in entries:
            spelling = " ".join(flatten(normalise(term)).split())
            if spelling and translations.setdefault(spelling, translation) != translation:
                self.conflicts.append(term)
        self.forms: dict[str, list[_Form]] = defaultdict(list)  # by their spelling in lower case
        self.lengths: dict[str, set[int]] = defaultdict(set)  # of the forms, by their first letter
        for term, translation in translations.items():
            for spelling in (term, *_add_endings(term)):
                key = fold_case(spelling)
                self.forms[key].append(_Form(spelling, translation, spelling != term))
                self.lengths[key[0]].add(len(key))

    def __call__(self, text: str) -> list[Span]:
        """Return every occurrence of a term, the longest first. Some may overlap."""
        folded = fold_case(text)
        found = []
        for start, end in _find_word_places(folded, self.lengths):
            if folded[start:end] in self.forms and (form := self._choose_form(text, start, end)):
                found.append(Span(start, end, "term", form.translation, text[start:end]))
        return sorted(found, key=lambda span: (span.start - span.end, span.start))

    def check_endings(self, spans: Iterable[Span]) -> list[str]:
        """Name the terms that had an ending, if a slot has put in a translation that has none."""
        notices: list[str] = []
        for span in spans:
            if span.kind != "term" or IS_UNSPACED.search(span.text):
                continue
            form = self._choose_form(span.original, 0, len(span.original))
            if form and form.has_ending:
                notices.append(
                    Message(
                        "term-not-inflected",
                        "the glossary's '{translation}' stands for '{term}', "
                        "and may need an ending",
                        translation=span.text,
                        term=span.original,
                    )
                )
        return [*dict.fromkeys(notices)]

    def _choose_form(self, text: str, start: int, end: int) -> _Form | None:
        """Prefer a term without an ending, and then one in the same letter case."""
        words = text[start:end]
        forms = [x for x in self.forms.get(fold_case(words), ()) if _has_acronyms(words, x)]
        if _NAME_IN_MID_SENTENCE.match(text, start):  # "for Windows" has no windows
            forms = [x for x in forms if not x.has_ending or x.spelling[0].isupper()]
        return min(forms, key=lambda x: (x.has_ending, x.spelling != words), default=None)


def find_unused_terms(terms: Sequence[Span], output: str) -> list[Span]:
    """Return the terms whose translation `output` has too seldom, with or without an ending."""
    missing = Counter(term.text for term in terms)
    translations = {form: text for text in missing for form in _add_endings(text)}
    translations |= {text: text for text in missing}
    lengths = defaultdict(set)
    for form in translations:
        lengths[form[0]].add(len(form))
    last_ends: dict[str, int] = {}  # two uses of one translation cannot overlap
    for start, end in _find_word_places(output, lengths):
        translation = translations.get(output[start:end])
        if translation and start >= last_ends.get(translation, 0):
            missing[translation] -= 1
            last_ends[translation] = end
    return [term for term in terms if missing[term.text] > 0]


def _add_endings(term: str) -> list[str]:
    """Return a term's regular English forms. Short words have too many false ones: us, used."""
    found = _LAST_WORD.search(term)
    word = found[0] if found else ""
    if len(word) > 1 and word.isupper():
        return [term + "s"]
    if len(word) < 3:
        return []
    if regex.search("[^aeiou]y$", word):
        plurals = [word[:-1] + "ies"]
        verbs = [word[:-1] + "ied", word + "ing"]
    else:
        plurals = [word + ("es" if word.endswith(("s", "x", "z", "ch", "sh")) else "s")]
        plurals += [word + "es"] if word.endswith("o") else []
        stems = [word.removesuffix("e")]
        if regex.search("[^aeiou][aeiou][^aeiouwxy]$", word):  # commit, committed
            is_one_syllable = len(regex.findall("[aeiouy]", word.lower())) == 1  # plan, not planed
            stems = [word + word[-1]] if is_one_syllable else [word, word + word[-1]]
        verbs = [stem + ending for stem in stems for ending in ("ed", "ing")]
    forms = plurals + verbs if len(word) > 3 else plurals
    return [term.removesuffix(word) + form for form in forms if form.lower() not in _FALSE_FORMS]


def _has_acronyms(words: str, form: _Form) -> bool:
    """Tell whether what the glossary writes in capitals is in capitals here: IT is not "it"."""
    if form.has_ending and form.spelling[:-1].isupper():  # and its plural is not ITS
        return words == form.spelling
    return all(words.startswith(x[0], x.start()) for x in _ACRONYM.finditer(form.spelling))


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
            terms=listed(terms[:5]),
        )
