"""Teach slots from data that has nothing to keep, by hiding words whose translation is certain."""

import random
from collections import Counter
from collections.abc import Sequence
from itertools import chain

import numpy as np
import regex

from toushi.tasks.translate.fitting.copies import Link, Place
from toushi.tasks.translate.pipeline.slots import CLOSE, MARK, NAME, NUMBER, OPEN, TERM, TIME, YEAR
from toushi.unicode_scripts import UNSPACED

MIN_DICE = 0.5
MIN_COUNT = 3
MAX_MEETINGS = 3_000_000  # of a source word and a target word
FUNCTION_WORD_SHARE = 0.015  # of the sentences
_WORD = regex.compile(rf"([{UNSPACED}]+)|([[\p{{L}}\p{{M}}]--[{UNSPACED}]]{{2,}})", regex.V1)


class Lexicon:
    """Pairs of words that are each other's best match, by the sentences that they share."""

    def __init__(self, sources: Sequence[str], targets: Sequence[str]) -> None:
        source_words = []
        target_words = []
        meetings = 0
        short_first = sorted(zip(sources, targets, strict=True), key=lambda pair: len(pair[0]) > 60)
        for source, target in short_first:
            source_words.append(_split_words(source))
            target_words.append(_split_words(target))
            meetings += len(source_words[-1]) * len(target_words[-1])
            if meetings > 3 * MAX_MEETINGS:
                break
        inner = Counter(chain.from_iterable(text.split()[1:] for text in (*sources, *targets)))
        self.entries: dict[str, tuple[str, str, float]] = {}  # with a hint, and a weight
        for word, translation, count in _find_best_matches(source_words, target_words):
            both = word, translation
            if any(x.isnumeric() and x != "一" for x in both):
                self.entries[word] = translation, NUMBER, 10.0
            elif _is_a_name(both, inner):
                self.entries[word] = translation, NAME, 4.0
            elif count < max(FUNCTION_WORD_SHARE * len(source_words), 30):
                self.entries[word] = translation, "", 1.0

    def draw_links(self, source: str, target: str, generator: random.Random) -> list[Link]:
        """Choose a word or a few to hide, or to put tags around. Names and numerals come first."""
        found = []
        for word in _split_words(source):
            if word in self.entries:
                translation, hint, weight = self.entries[word]
                in_source = _find_only_place(word, source)
                in_target = _find_only_place(translation, target)
                if in_source and in_target:
                    found.append((generator.expovariate(weight), in_source, in_target, hint))
        links: list[Link] = []
        taken: list[tuple[Place, Place]] = []
        for _, in_source, in_target, hint in sorted(found)[: generator.choice([1, 1, 2, 3])]:
            if not any(_touch(in_source, a) or _touch(in_target, b) for a, b in taken):
                taken.append((in_source, in_target))
                links += _make_links(in_source, in_target, hint, generator)
        return links


def _is_a_name(spellings: tuple[str, str], inner: Counter[str]) -> bool:
    """`inner` counts the words that do not start a text, and so have capitals of their own."""
    if any(word.islower() for word in spellings) or not any(word.istitle() for word in spellings):
        return False
    return all(word.lower() == word or inner[word] > inner[word.lower()] for word in spellings)


def _make_links(
    in_source: Place, in_target: Place, hint: str, generator: random.Random
) -> list[Link]:
    starts, ends = (((in_source[side],) * 2, (in_target[side],) * 2) for side in (0, 1))
    chance = generator.random()
    if hint == NUMBER or chance < 0.75:
        # Now and then another hint, so that none is new to the model whatever the data lacks.
        other = generator.choice([NUMBER, YEAR, TIME]) if chance < 0.05 else NAME
        usual = other if chance < 0.25 else TERM
        return [(in_source, in_target, hint or usual)]
    return [(*starts, OPEN), (*ends, CLOSE)] if chance < 0.95 else [(*ends, MARK)]


def _split_words(text: str) -> list[str]:
    """Where a script has no spaces, any run of up to four characters may be a word."""
    words = []
    for run, word in _WORD.findall(text):
        if word:
            words.append(word)
        else:
            words += [run[i : i + n] for n in (1, 2, 3, 4) for i in range(len(run) - n + 1)]
    return [*dict.fromkeys(words)]


def _find_best_matches(
    in_source: list[list[str]], in_target: list[list[str]]
) -> list[tuple[str, str, int]]:
    words, counts, rows = _number_words(in_source)
    others, other_counts, other_rows = _number_words(in_target)
    if not words or not others:
        return []
    met = [np.add.outer(a * len(others), b).ravel() for a, b in zip(rows, other_rows, strict=True)]
    keys, together = np.unique(np.concatenate(met), return_counts=True)
    a, b = np.divmod(keys, len(others))
    dice = 2 * together / (counts[a] + other_counts[b])
    likely = np.flatnonzero((dice > MIN_DICE) & (together >= MIN_COUNT))
    # A part of a word meets the translation just as often as the whole does.
    ranked = sorted(likely, key=lambda i: -dice[i] - 0.02 * len(words[a[i]][:4] + others[b[i]][:4]))
    matches = []
    used = set()
    used_others = set()
    for i in ranked:
        if a[i] not in used and b[i] not in used_others:
            matches.append((words[a[i]], others[b[i]], int(counts[a[i]])))
        used.add(a[i])
        used_others.add(b[i])
    return matches


def _number_words(texts: list[list[str]]) -> tuple[list[str], np.ndarray, list[np.ndarray]]:
    counts = {w: n for w, n in Counter(chain.from_iterable(texts)).items() if n >= MIN_COUNT}
    numbers = {word: number for number, word in enumerate(counts)}
    rows = [np.array([numbers[w] for w in words if w in numbers], np.int64) for words in texts]
    return [*counts], np.array([*counts.values()]), rows


def _find_only_place(word: str, text: str) -> Place | None:
    if text.count(word) != 1:
        return None
    start = text.index(word)
    end = text.index(word) + len(word)
    neighbours = text[max(start - 1, 0) : start] + text[end : end + 1]
    if word.isnumeric():
        return None if any(map(str.isnumeric, neighbours)) else (start, end)
    spaced = not _WORD.findall(word)[0][0]
    return None if spaced and any(map(str.isalnum, neighbours)) else (start, end)


def _touch(a: Place, b: Place) -> bool:
    return a[0] <= b[1] and b[0] <= a[1]
