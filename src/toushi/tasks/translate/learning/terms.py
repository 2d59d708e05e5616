"""Find the terms that corrections have changed, by comparing each with the model's draft.

A source word has changed if the correction lacks its usual translation. What the correction has,
and the draft has not, is new. If the latest corrections of a word share exactly one changed phrase
and one new phrase, those are a term and its translation.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import regex
from rapidfuzz.distance import Indel, Prefix

from toushi.tasks.translate.fitting.copies import TextPair
from toushi.tasks.translate.fitting.lexicon import TRUSTED_USES
from toushi.tasks.translate.pipeline.lexicon import (
    FUNCTION_WORD_SHARE,
    IS_UNSPACED,
    WORD,
    FoundWord,
    Lexicon,
)
from toushi.tasks.translate.pipeline.normalise import Casing
from toushi.tasks.translate.preprocessor import Preprocessor

CORRECTIONS_COMPARED = 4
MAX_WORDS = 3  # in a term
MAX_UNSPACED_CHARACTERS = 8
MIN_STEM = 3  # letters
MAX_ENDING = 3
MAX_OTHER_EDITS = 0.2  # of a target's words, if it is to change a well-known word everywhere
COMMON_SHARE = 0.25  # of a function word's uses; a word with more needs two corrections that agree

Drafter = Callable[[Sequence[str]], list[str]]


class _Changes(NamedTuple):
    """The phrases of one correction, in lower case."""

    changed: set[str]  # in the source
    new: set[str]  # in the target
    new_words: int
    words: int  # in the target


class TermFinder:
    def __init__(
        self, lexicon: Lexicon, casing: Casing, function_words: set[str], draft: Drafter
    ) -> None:
        """`function_words` are the target language's, and `draft` is the original model's."""
        self.terms: dict[str, str] = {}  # each is in lower case, and has its translation
        self.lexicon = lexicon
        self._draft = draft
        self._word_drafts: dict[str, str] = {}
        self._replaced: dict[str, str] = {}  # what the drafts had for each word that has changed
        self._casing = casing
        self._function_words = function_words
        self._latest: dict[str, dict[str, _Changes]] = defaultdict(dict)  # by word, then by source

    def find_terms(self, source: str) -> set[str]:
        words = [*WORD.finditer(source)] if self.terms else []
        return self.terms.keys() & _list_phrases(source, words)

    def find_old_translation(self, term: str) -> str:
        return self._replaced.get(term, "")

    def add(self, corrections: Sequence[TextPair]) -> None:
        """Update `terms`. A term is withdrawn if a correction translates it in another way."""
        sources = [source for source, _ in corrections]
        words = {
            source[word.start : word.end].lower()
            for source in sources
            for word in self.lexicon.find_words(source)
            if IS_UNSPACED.match(word.translation)
        }
        new_words = sorted(words - self._word_drafts.keys())
        drafts = self._draft([*sources, *new_words])
        self._word_drafts.update(zip(new_words, drafts[len(sources) :], strict=True))
        for pair, draft in zip(corrections, drafts, strict=False):
            self._compare(*pair, draft)

    def _compare(self, source: str, target: str, draft: str) -> None:
        for term in self.find_terms(source):
            if self.terms[term].lower() not in target.lower():
                del self.terms[term]
        found = [self._complete(word, source, draft) for word in self.lexicon.find_words(source)]
        changed = [word for word in found if _has_changed(word, target, draft)]
        places = {place for word in changed for place in range(word.start, word.end)}
        words = [word for word in WORD.finditer(source) if word.start() in places]
        new_words = self._find_new_words(target, draft, found, changed)
        changes = _Changes(
            {*_list_phrases(source, words)},
            {*_list_phrases(target, new_words)},
            len(new_words),
            len(WORD.findall(target)),
        )
        for word in found:
            key = source[word.start : word.end].lower()
            latest = self._latest[key]
            latest.pop(source, None)
            latest[source] = changes
            if len(latest) > CORRECTIONS_COMPARED:
                del latest[next(iter(latest))]
            if word in changed and not _is_part_of_compound(word, source):
                self._replaced[key] = word.translation
                self._add_shared_term([*latest.values()], target, word.uses)

    def _complete(self, word: FoundWord, source: str, draft: str) -> FoundWord:
        """Return the word with its translation as the draft has it: 文件夹 for 夹, cat for cats."""
        if not IS_UNSPACED.match(word.translation):
            form = _find_form(word.translation, draft)
            return word._replace(translation=form) if form else word
        alone = self._word_drafts.get(source[word.start : word.end].lower(), "")
        is_whole = word.translation in alone and alone in draft
        return word._replace(translation=alone) if alone and is_whole else word

    def _find_new_words(
        self, target: str, draft: str, found: Sequence[FoundWord], changed: Sequence[FoundWord]
    ) -> list[regex.Match[str]]:
        """Return the target's words that neither the draft nor the lexicon has."""
        draft = draft.lower()
        for word in changed:  # or 文 would count as kept where 文件 has become 文档
            draft = draft.replace(word.translation.lower() or " ", " ")
        words = [*WORD.finditer(target)]
        lowered = [word[0].lower() for word in words]
        known: set[int] = set()
        for start, _, size in Indel.opcodes(lowered, WORD.findall(draft)).as_matching_blocks():
            # One character may be in both by chance.
            is_alone = size == 1 and IS_UNSPACED.match(lowered[start])
            if not is_alone or lowered[start] in self._function_words:
                known.update(range(start, start + size))
        for translation in (WORD.findall(word.translation.lower()) for word in found):
            for start in range(len(words)):
                if lowered[start : start + len(translation)] == translation:
                    known.update(range(start, start + len(translation)))
        return [word for place, word in enumerate(words) if place not in known]

    def _add_shared_term(self, corrections: Sequence[_Changes], target: str, uses: int) -> None:
        terms = _keep_longest(set.intersection(*(one.changed for one in corrections)))
        new = set.intersection(*(one.new for one in corrections))
        translations = _keep_longest(new - self._function_words)
        if len(terms) != 1 or len(translations) != 1 or terms == translations:
            return
        (translation,) = translations
        if not any(translation in _keep_longest(one.new) for one in corrections):
            return  # 文档 and 档案 share only a part of a word
        # Where the whole draft was wrong, the word may only have another sense in that field.
        size = len(WORD.findall(translation))
        edits = sum(one.new_words - size <= MAX_OTHER_EDITS * one.words for one in corrections)
        is_doubtful = uses > TRUSTED_USES or len(translation) == 1
        is_common = uses > max(COMMON_SHARE * self.lexicon.max_content_uses, TRUSTED_USES)
        if edits >= (2 if is_common else 1 if is_doubtful else 0):
            self.terms[self._trim_term(terms[0])] = self._spell(translation, target)

    def _trim_term(self, term: str) -> str:
        """Return "the kubelet" without its "the"."""
        words = self.lexicon.find_words(term)
        kept = [word for word in words if word.uses <= self.lexicon.max_content_uses]
        return term[kept[0].start : kept[-1].end] if kept else term

    def _spell(self, translation: str, target: str) -> str:
        """Return it as the target has it, but without a capital that only starts the sentence."""
        found = regex.search(f"(?r){regex.escape(translation)}", target, regex.IGNORECASE)
        if found is None:
            return translation
        first = WORD.findall(found[0])[0]
        is_opener = found.start() == 0 and first.istitle() and self._casing.is_common(first)
        return found[0][0].lower() + found[0][1:] if is_opener else found[0]


def build_term_finder(preprocessor: Preprocessor, draft: Drafter) -> TermFinder | None:
    """Return None for a run without a lexicon, whose weights alone must learn the terms."""
    lexicon = preprocessor.lexicon
    if not (lexicon and preprocessor.segmenter and preprocessor.statistics):
        return None
    counts = preprocessor.statistics.target_counts
    least = FUNCTION_WORD_SHARE * sum(counts)
    frequent = ([piece] for piece, count in enumerate(counts) if count > least)
    words = {text.strip().lower() for text in map(preprocessor.tokenizer.decode, frequent)}
    return TermFinder(lexicon, preprocessor.segmenter.finder.casing, words, draft)


def _has_changed(word: FoundWord, target: str, draft: str) -> bool:
    """The lexicon may be wrong about a well-known word, unless the draft agrees with it."""
    translation = word.translation.lower()
    if translation and (translation in target.lower() or _find_form(translation, target)):
        return False
    return word.uses <= TRUSTED_USES or (bool(translation) and translation in draft.lower())


def _is_part_of_compound(word: FoundWord, source: str) -> bool:
    """A known word means something else in "drop-down" or in "G/L"."""
    neighbours = source[max(word.start - 1, 0) : word.start] + source[word.end : word.end + 1]
    return word.uses > TRUSTED_USES and not {"-", "/"}.isdisjoint(neighbours)


def _find_form(word: str, text: str) -> str:
    """Return the word as the text has it, perhaps with another ending, or ''."""
    if IS_UNSPACED.match(word):
        return ""
    for other in WORD.findall(text):
        stem = Prefix.similarity(word.lower(), other.lower())
        if stem >= max(len(word) - MAX_ENDING, len(other) - MAX_ENDING, MIN_STEM):
            return other
    return ""


def _list_phrases(text: str, words: Sequence[regex.Match[str]]) -> Iterator[str]:
    """Yield, in lower case, each short run of these words that has only spaces between them."""
    for run in _group_neighbours(text, words):
        for place, first in enumerate(run):
            limit = MAX_UNSPACED_CHARACTERS if IS_UNSPACED.match(first[0]) else MAX_WORDS
            for last in run[place : place + limit]:
                yield text[first.start() : last.end()].lower()


def _group_neighbours(text: str, words: Sequence[regex.Match[str]]) -> list[list[regex.Match[str]]]:
    runs: list[list[regex.Match[str]]] = []
    for word in words:
        if runs and text[runs[-1][-1].end() : word.start()] in ("", " ", "-"):
            runs[-1].append(word)
        else:
            runs.append([word])
    return runs


def _keep_longest(phrases: set[str]) -> list[str]:
    """Return the phrases that are not a part of another."""
    return [one for one in phrases if not any(one in other for other in phrases - {one})]
