"""A word list: the usual translation of each source word, which a word aligner has found."""

import math
from bisect import bisect
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

import regex

from toushi.unicode_scripts import UNSPACED

from .slots import replace_places

_LETTER = rf"[[\p{{L}}\p{{M}}]--[{UNSPACED}]]"
# In a script without spaces, each character counts as a word.
WORD = regex.compile(rf"[{UNSPACED}]\p{{M}}*|{_LETTER}+(?:['’]{_LETTER}+)*", regex.V1)
IS_UNSPACED = regex.compile(f"[{UNSPACED}]")
MAX_WORDS_IN_ENTRY = 16
MIN_STEM = 4  # letters
MAX_ENDING = 3
FUNCTION_WORD_SHARE = 0.004  # of all the words
_SPACE_OR_OPENING = regex.compile(r'[\s\p{Ps}\p{Pi}]|(?<!\S)"')
_SPACE_BETWEEN_UNSPACED = regex.compile(f"(?<=[{UNSPACED}]) (?=[{UNSPACED}])")


class Entry(NamedTuple):
    translation: str  # empty if the word is known, and no translation is clear
    uses: int  # in the training sources; 0 if only the user's dictionary has it
    capital_uses: int = 0  # how many of those have a capital


class FoundWord(NamedTuple):
    """A word of a text, and what the lexicon has for it."""

    start: int
    end: int
    translation: str  # as it should be written at this place; empty if there is none
    uses: int
    form_uses: int  # with a capital, or without one, as it is here
    is_known: bool
    is_copied: bool  # its translation is the word itself


class Lexicon:
    def __init__(self, entries: Mapping[str, Entry]) -> None:
        """The keys are in lower case. A key may be a few words, as a dictionary's often are."""
        # In the order in which they were met, the words would spell out the training sentences.
        self.entries = dict(sorted(entries.items()))

    def find_words(self, text: str) -> Iterator[FoundWord]:
        """Yield each word of the text, or the longest entry that starts with it."""
        words = [*WORD.finditer(text)]
        number = 0
        while number < len(words):
            start = words[number].start()
            size = 1
            if longest := self._longest_entries.get(words[number][0].lower()):
                size = self._count_words_in_entry(text, words[number : number + longest])
            end = words[number + size - 1].end()
            yield self._look_up(text, start, end, is_first=number == 0)
            number += size

    def translate_words(self, text: str, max_uses: float = math.inf) -> str:
        """Put its translation in place of each word that training had at most that often."""
        places = []
        for word in self.find_words(text):
            if word.translation and word.form_uses <= max_uses and not word.is_copied:
                places.append(_fit_translation(text, word))
        translated = replace_places(text, places)
        # The source's spaces stood between words, which need none if they have become Chinese.
        has_new_script = places and not IS_UNSPACED.search(text)
        return _SPACE_BETWEEN_UNSPACED.sub("", translated) if has_new_script else translated

    def draft_words(self, text: str) -> list[str]:
        """Return the words that a translation should have, in the source's order."""
        words = []
        for word in self.find_words(text):
            is_new = not word.is_known and not IS_UNSPACED.match(text, word.start)
            if word.translation or is_new:
                words.append(word.translation or text[word.start : word.end])
        return words

    def find_unknown_words(self, text: str) -> list[str]:
        found = (text[x.start : x.end] for x in self.find_words(text) if not x.is_known)
        return [*dict.fromkeys(found)]

    @cached_property
    def translations(self) -> set[str]:
        return {entry.translation for entry in self.entries.values()}

    @cached_property
    def max_content_uses(self) -> float:
        """A word with more uses than this is taken for a function word."""
        total = sum(entry.uses for entry in self.entries.values())
        return max(FUNCTION_WORD_SHARE * total, 30)

    def _count_words_in_entry(self, text: str, words: list[regex.Match[str]]) -> int:
        for size in range(len(words), 1, -1):
            if text[words[0].start() : words[size - 1].end()].lower() in self.entries:
                return size
        return 1

    def _look_up(self, text: str, start: int, end: int, is_first: bool) -> FoundWord:
        word = text[start:end]
        key = word.lower()
        translation, uses, capital_uses = self.entries.get(key, Entry("", 0))
        form_uses = uses - capital_uses if word == key else capital_uses
        if not translation and (word.islower() or is_first or word.istitle()):
            translation = self._translate_by_stem(key)
        is_copied = translation.lower() == key
        if is_copied:
            translation = word
        elif is_first and word[0].isupper():
            translation = capitalise(translation)
        return FoundWord(start, end, translation, uses, form_uses, key in self.entries, is_copied)

    def _translate_by_stem(self, key: str) -> str:
        """Return the translation of the nearest word that differs only in its ending, or ''."""
        if len(key) <= MIN_STEM:
            return ""
        place = bisect(self._translated_keys, key)
        candidates = []
        for other in self._translated_keys[max(place - 4, 0) : place + 4]:
            stem = _count_shared_letters(key, other)
            ending = max(len(key), len(other)) - stem
            is_a_stem = stem > MIN_STEM or stem == MIN_STEM == len(other)
            if is_a_stem and ending <= MAX_ENDING:
                candidates.append((-stem, len(other), other))
        if not candidates:
            return ""
        nearest = min(candidates)[2]
        translation = self.entries[nearest].translation
        return key if translation.lower() == nearest else translation

    @cached_property
    def _translated_keys(self) -> list[str]:
        return [key for key, entry in self.entries.items() if entry.translation]

    @cached_property
    def _longest_entries(self) -> dict[str, int]:
        """For each word that starts an entry of several words, the most words that one has."""
        longest: dict[str, int] = {}
        keys = (key for key in self.entries if not (key.isascii() and key.isalpha()))  # for speed
        for words in map(WORD.findall, keys):
            if 1 < len(words) <= MAX_WORDS_IN_ENTRY:
                longest[words[0]] = max(longest.get(words[0], 0), len(words))
        return longest


def capitalise(text: str) -> str:
    return text[:1].upper() + text[1:]


def _fit_translation(text: str, word: FoundWord) -> tuple[int, int, str]:
    """Return a word's place and its translation, with the spaces that the translation needs."""
    start, end, translation = word[:3]
    if IS_UNSPACED.match(text, start) and not IS_UNSPACED.match(translation):
        if start and not _SPACE_OR_OPENING.match(text, start - 1):
            translation = " " + translation
        if text[end : end + 1].isalnum() and not IS_UNSPACED.match(text, end):
            translation += " "
    return start, end, translation


def _count_shared_letters(first: str, second: str) -> int:
    pairs = enumerate(zip(first, second, strict=False))
    return next((place for place, (a, b) in pairs if a != b), min(len(first), len(second)))
