"""A translation memory: pairs, and a quick way to the one whose source is most like a text."""

from array import array
from collections.abc import Iterable
from functools import cached_property, lru_cache
from itertools import islice, takewhile
from typing import NamedTuple

import numpy as np
import regex
from rapidfuzz.distance import Levenshtein

from toushi.data.contexts import NO_CONTEXT, Context, context_of
from toushi.tasks.translate.inference.memory.repair import MAX_CHARACTERS, make_skeleton
from toushi.tasks.translate.pipeline.normalise import LETTER, flatten, normalise
from toushi.unicode_scripts import UNSPACED

USEFUL_SIMILARITY = 0.5  # a match that is less alike would only mislead the model
_CANDIDATES = 30
_MAX_UNINDEXED = 200  # sources that were added later, and are compared one by one
_WORD = regex.compile(rf"[\w--[{UNSPACED}]]+|\S", regex.V1)


class Match(NamedTuple):
    source: str
    target: str
    similarity: float  # 1 minus the share of words that must be edited
    exact: bool


class _Index(NamedTuple):
    numbers: dict[str, int]  # of each word
    starts: np.ndarray  # of each word's stretch of `owners`
    owners: np.ndarray  # the sources that have it
    weights: np.ndarray  # of each word: rare ones tell more
    totals: np.ndarray  # of each source's weights


class Memory:
    def __init__(self, entries: Iterable[tuple[str, str] | tuple[str, str, Context]]) -> None:
        self.sources: list[str] = []
        self.targets: dict[str, str] = {}  # the newest of each source
        # All of a source's translations, the oldest first, if any of them has a context.
        self.variants: dict[str, dict[Context, str]] = {}
        self._corrected: set[tuple[str, Context]] = set()
        for entry in entries:
            self.add(*entry)

    def __len__(self) -> int:
        return len(self.targets)

    def add(self, source: str, target: str, context: Context = NO_CONTEXT) -> None:
        """Add a translation, in place of any for the same source and context. It counts at once."""
        source = normalise_source(source)
        earlier = self.targets.get(source)
        if context != NO_CONTEXT or source in self.variants:
            variants = self.variants.setdefault(source, {NO_CONTEXT: earlier} if earlier else {})
            variants.pop(context, None)
            variants[context] = target
        self.targets[source] = target
        if earlier is not None:
            return
        self.sources.append(source)
        if "_skeletons" in vars(self):
            _add_skeleton(self._skeletons, source)
        if "_index" in vars(self) and len(self) > len(self._index.totals) + _MAX_UNINDEXED:
            del self._index

    def replace(self, source: str, target: str) -> None:
        """Add a correction. One with a label takes the place of that label's translations.

        One without takes the place of all, except the corrections that have labels.
        """
        label = context_of(source).label
        source = normalise_source(source)
        if source in self.variants:
            self.variants[source] = {
                context: text
                for context, text in self.variants[source].items()
                if context.label != label and (label or (source, context) in self._corrected)
            }
        if label:
            self._corrected.add((source, Context(label)))
        self.add(source, target, Context(label))

    def find_at_place(self, text: str, context: Context) -> str | None:
        """Return the translation that a review gave the text at this place of this document."""
        return self.variants.get(normalise_source(text), {}).get(context) if context.place else None

    def find_translations(self, text: str, context: Context = NO_CONTEXT) -> list[str]:
        """Return the text's translation. If the context does not decide, return all, best first."""
        if target := self.find_at_place(text, context):
            return [target]
        source = normalise_source(text)
        if source in self.variants:
            return _choose_variants(self.variants[source], context)
        return [self.targets[source]] if source in self.targets else []

    def find_alike(self, text: str) -> list[str]:
        """Return sources that differ only in capitals, a final mark, numbers or tags."""
        if len(text) > MAX_CHARACTERS:
            return []
        text = normalise_source(text)
        alike = self._skeletons.get(make_skeleton(text), [])[::-1]  # the newest wins a tie
        return sorted(alike, key=lambda source: Levenshtein.distance(source, text))

    def find_nearest(self, text: str, *, allow_exact: bool = True) -> Match | None:
        """Return the most similar pair, or None if no source shares a word with the text."""
        exact = self.find_translations(text, context_of(text)) if allow_exact else []
        text = normalise_source(text)
        if exact:
            return Match(text, exact[0], 1.0, True)
        words = _split_words(text)
        sources = [self.sources[row] for row in self._find_candidates(words)]
        unindexed = self.sources[len(self._index.totals) :]
        sources += [source for source in unindexed if not {*words}.isdisjoint(_split_words(source))]
        alike = {
            s: Levenshtein.normalized_similarity(words, _split_words(s))
            for s in sources
            if s != text
        }
        if (best := max(alike, key=alike.__getitem__, default=None)) is None:
            return None
        return Match(best, self.targets[best], min(round(alike[best], 4), 0.99), False)

    def find_useful(self, text: str) -> Match | None:
        """Return a match for the model to work from. It is never exact: those skip the model."""
        match = self.find_nearest(text, allow_exact=False)
        return match if match and match.similarity >= USEFUL_SIMILARITY else None

    def _find_candidates(self, words: list[str]) -> list[int]:
        """Return the sources that share most of the rarer words. To compare all would be slow."""
        numbers, starts, owners, weights, totals = self._index
        known = sorted({numbers[w] for w in words if w in numbers}, key=lambda n: (-weights[n], n))
        sizes = starts[1:][known] - starts[known]
        affordable = max(int(np.searchsorted(sizes.cumsum(), max(len(self) // 4, 5000))), 1)
        if not (stretches := [owners[starts[n] : starts[n + 1]] for n in known[:affordable]]):
            return []
        shares = np.repeat(weights[known[:affordable]], sizes[:affordable])
        shared = np.bincount(np.concatenate(stretches), shares)
        rows = np.flatnonzero(shared > 0)
        dice = shared[rows] / (totals[rows] + weights[known].sum())
        best = np.argpartition(-dice, min(_CANDIDATES, len(rows) - 1))[:_CANDIDATES]
        return rows[best[np.argsort(-dice[best], kind="stable")]].tolist()

    @cached_property
    def _skeletons(self) -> dict[str, list[str]]:
        skeletons: dict[str, list[str]] = {}
        for source in self.sources:
            _add_skeleton(skeletons, source)
        return skeletons

    @cached_property
    def _index(self) -> _Index:
        numbers: dict[str, int] = {}
        words = array("i")
        counts = array("i")
        for source in self.sources:  # another thread may add to them, so `counts` has their number
            distinct = dict.fromkeys(_split_words(source))
            words.extend([numbers.setdefault(word, len(numbers)) for word in distinct])
            counts.append(len(distinct))
        owners = np.repeat(np.arange(len(counts), dtype=np.int32), counts)
        frequencies = np.bincount(np.asarray(words), minlength=1)
        weights = np.log((len(counts) + 1) / frequencies.clip(min=1))
        totals = np.bincount(owners, weights[np.asarray(words)], len(counts))
        by_word = owners[np.argsort(words, kind="stable")]
        return _Index(numbers, np.append(0, frequencies.cumsum()), by_word, weights, totals)


def normalise_source(text: str) -> str:
    return flatten(normalise(text)).strip().replace("\r\n", "\n")


def _choose_variants(variants: dict[Context, str], context: Context) -> list[str]:
    """A review sheet's row counts only at its own place, or else in other documents.

    So a document that is translated again is just as its sheet shows it.
    """
    newest = [*islice(reversed(variants), _CANDIDATES)]
    others = [x for x in newest if not x.document or x.document != context.document]
    same_label = (x for x in others if x.label == context.label)
    general = Context(context.label)
    chosen = [*takewhile(lambda x: x != general, same_label)]  # rows that correct the general one
    chosen = chosen or ([general] if general in variants else others)
    chosen.sort(key=lambda x: x.place != context.place)  # the document may only have been edited
    return [*dict.fromkeys(variants[x] for x in chosen)]


def _add_skeleton(skeletons: dict[str, list[str]], source: str) -> None:
    skeleton = make_skeleton(source) if len(source) <= MAX_CHARACTERS else ""
    if LETTER.search(skeleton):
        skeletons[skeleton] = [*skeletons.get(skeleton, [])[-_CANDIDATES:], source]


@lru_cache(maxsize=4 * _MAX_UNINDEXED)  # those are split again for each text
def _split_words(text: str) -> list[str]:
    """Where a script has no spaces, each character is a word."""
    return _WORD.findall(text.casefold())
