"""Make the lexicon from aligned words. It holds words, and never sentences."""

import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, takewhile
from operator import itemgetter
from typing import NamedTuple

import regex

from toushi.tasks.translate.fitting.aligner import WordLink, align_words
from toushi.tasks.translate.fitting.copies import TextPair
from toushi.tasks.translate.fitting.whole_words import Neighbours, WordCompleter
from toushi.tasks.translate.pipeline.lexicon import IS_UNSPACED, WORD, Entry, Lexicon
from toushi.unicode_scripts import HAN

PAIRS_FOR_THE_LEXICON = 20_000
MAX_CELLS = 6_000_000  # a cell is a source word and a target word of one pair
CELLS_FOR_SLOTS = 1_000_000  # enough if only the baseline and the teaching of slots use the lexicon
MAX_WORDS = 100  # in a text that is aligned
MIN_EVIDENCE = 0.15  # the summed probability of links, for each use of the word up to three
NEIGHBOUR_PROBABILITY = 0.4  # from which a neighbouring word belongs to the same translation
CHARACTER_PROBABILITY = 0.3  # the same for a character: up to four of them share one word's link
TRUSTED_USES = 8
MAX_TARGET_WORDS = 2
MAX_UNSPACED_CHARACTERS = 4
# Marks, numbers and slots are aligned too, since they show where the words beside them belong.
_TOKEN = regex.compile(rf"{WORD.pattern}|\d+|\S", regex.V1)

Tokens = list[regex.Match[str]]
_HAN = regex.compile(f"[{HAN}]+")


class _Translation(NamedTuple):
    """A source word and its translation in one pair, both in lower case."""

    word: str
    translation: str
    probability: float
    neighbours: Neighbours | None = None  # only if the translation may be a part of a word


def learn_lexicon(pairs: Sequence[TextPair], max_cells: int = MAX_CELLS) -> Lexicon:
    """Give each source word the target word, or the few, that it is most often aligned to."""
    sources, targets = _tokenize_within_limit(pairs, max_cells)
    links = align_words(_list_words(sources), _list_words(targets))
    evidence: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    neighbours = defaultdict(list)  # by a word and its Chinese translation
    for source, target, of_pair in zip(sources, targets, links, strict=True):
        for found in _extract_translations(source, target, of_pair):
            evidence[found.word][found.translation] += found.probability
            if found.neighbours:
                neighbours[found.word, found.translation].append(found.neighbours)
    completer = WordCompleter(target[0].string for target in targets if neighbours)

    uses = _count_uses(sources, evidence)
    spellings = _find_usual_spellings(targets)
    entries = {}
    for word, candidates in evidence.items():
        translation, weight = max(candidates.items(), key=itemgetter(1))
        if _is_convincing(word, weight, uses[word]):
            translation = completer.complete_word(translation, neighbours[word, translation])
            spelt = WORD.sub(lambda found: spellings.get(found[0], found[0]), translation)
            entries[word] = Entry(spelt, uses[word])
    return Lexicon(entries)


def add_word_counts(lexicon: Lexicon, word_uses: Counter[str]) -> Lexicon:
    """Return the lexicon with every word of the training sources, and their true counts."""
    entries = dict(lexicon.entries)
    totals = Counter[str]()
    for word, uses in word_uses.items():
        totals[word.lower()] += uses
    for word, uses in totals.items():
        translation = entries[word].translation if word in entries else ""
        entries[word] = Entry(translation, uses, uses - word_uses[word])
    return Lexicon(entries)


def add_dictionary(
    lexicon: Lexicon, dictionary: Sequence[TextPair], sources: Iterable[str] = ()
) -> Lexicon:
    """Add the user's entries. A learned translation stays if it is listed, or is often seen."""
    # Some word lists start every cell with a capital, which then tells nothing.
    is_all_capitalised = not any(word[:1].islower() for word, _ in dictionary)
    listed = defaultdict(list)
    for word, translation in dictionary:
        if is_all_capitalised and word.istitle() and translation[1:].islower():
            translation = translation.lower()
        listed[word.lower()].append(translation)
    new = listed.keys() - lexicon.entries.keys()
    entries = add_word_counts(lexicon, _count_phrases(new, sources)).entries
    for word, translations in listed.items():
        learned = entries.get(word, Entry("", 0))
        is_listed = learned.translation.lower() in map(str.lower, translations)
        if not (learned.translation and (is_listed or learned.uses >= TRUSTED_USES)):
            entries[word] = learned._replace(translation=translations[0])
    return Lexicon(entries)


def merge_lexicons(earlier: Lexicon, later: Lexicon) -> Lexicon:
    """For fine-tuning. A word keeps its count, since that decides how the model has read it."""
    entries = {**later.entries, **earlier.entries}
    for word in earlier.entries.keys() & later.entries.keys():
        old = earlier.entries[word]
        new = later.entries[word]
        needed = min(old.uses + 2, TRUSTED_USES) if old.uses else TRUSTED_USES
        if new.translation and (not old.translation or new.uses >= needed):
            entries[word] = old._replace(translation=new.translation)
    return Lexicon(entries)


def count_words(texts: Iterable[str]) -> Counter[str]:
    """Count the words as they are written. Splitting at spaces first saves much searching."""
    runs = Counter(chain.from_iterable(map(str.split, texts)))
    counts = Counter(WORD.findall(" ".join(run for run, count in runs.items() if count == 1)))
    for run, count in runs.items():
        for word in WORD.findall(run) if count > 1 else ():
            counts[word] += count
    return counts


def _count_phrases(phrases: Iterable[str], texts: Iterable[str]) -> Counter[str]:
    """Count, as they are written, those of `phrases` that have several words."""
    finder = Lexicon({phrase: Entry("", 0) for phrase in phrases if not WORD.fullmatch(phrase)})
    counts = Counter[str]()
    for text in texts if finder.entries else ():
        counts.update(text[x.start : x.end] for x in finder.find_words(text) if x.is_known)
    return counts


def _tokenize_within_limit(
    pairs: Sequence[TextPair], max_cells: int
) -> tuple[list[Tokens], list[Tokens]]:
    sources = []
    targets = []
    cells = 0
    # A corpus may be sorted, and the limit should not leave out all its long pairs.
    for source, target in random.Random(0).sample(pairs, len(pairs)):
        source_tokens = [*_TOKEN.finditer(source)]
        target_tokens = [*_TOKEN.finditer(target)]
        if 0 < len(source_tokens) <= MAX_WORDS and 0 < len(target_tokens) <= MAX_WORDS:
            sources.append(source_tokens)
            targets.append(target_tokens)
            cells += len(source_tokens) * len(target_tokens)
        if cells > max_cells:
            break
    return sources, targets


def _list_words(texts: Sequence[Tokens]) -> list[list[str]]:
    return [[token[0] for token in tokens] for tokens in texts]


def _extract_translations(
    source: Tokens, target: Tokens, links: Sequence[WordLink]
) -> Iterator[_Translation]:
    strong = {link[:2] for link in links if _is_strong(link, source, target)}
    best: dict[int, WordLink] = {}
    for link in sorted(links, key=lambda link: link.probability):
        if source[link.source][0][0].isalpha() and target[link.target][0][0].isalpha():
            best[link.source] = link
    for i, j, probability in best.values():
        places = _join_linked_words(target, j, {b for a, b in strong if a == i}, MAX_TARGET_WORDS)
        translation = _spell_tokens(target, places)
        word = source[i][0].lower()
        if IS_UNSPACED.match(word):  # the word may have several characters
            yield _Translation(word, translation, probability)
            run = _spell_tokens(
                source, _join_linked_words(source, i, {a for a, b in strong if b == j}, 1)
            )
            if run != word:
                yield _Translation(run, translation, probability / len(run))
        elif _HAN.fullmatch(translation):
            taken = {b for a, b in strong if a != i}
            neighbours = _find_neighbours(target, places, taken)
            yield _Translation(word, translation, probability, neighbours)
        else:
            yield _Translation(word, translation, probability)


def _find_neighbours(target: Tokens, places: range, taken: set[int]) -> Neighbours:
    def is_free(place: int) -> bool:
        return place not in taken and bool(_HAN.fullmatch(target[place][0]))

    sides = reversed(range(places.start)), range(places.stop, len(target))
    return Neighbours(*("".join(target[x][0] for x in takewhile(is_free, side)) for side in sides))


def _is_strong(link: WordLink, source: Tokens, target: Tokens) -> bool:
    if link.probability > NEIGHBOUR_PROBABILITY:
        return True
    words = source[link.source][0] + target[link.target][0]
    return link.probability > CHARACTER_PROBABILITY and bool(IS_UNSPACED.search(words))


def _join_linked_words(tokens: Tokens, centre: int, linked: set[int], max_words: int) -> range:
    """Return the places of the word at `centre`, and of the linked words that adjoin it."""
    limit = MAX_UNSPACED_CHARACTERS if IS_UNSPACED.match(tokens[centre][0]) else max_words
    linked = {place for place in linked if tokens[place][0][0].isalpha()}
    first = last = centre
    while last + 1 in linked and last - first + 1 < limit:
        last += 1
    while first - 1 in linked and last - first + 1 < limit:
        first -= 1
    return range(first, last + 1)


def _spell_tokens(tokens: Tokens, places: range) -> str:
    first, last = tokens[places[0]], tokens[places[-1]]
    return first.string[first.start() : last.end()].lower()


def _count_uses(sources: Sequence[Tokens], words: Iterable[str]) -> Counter[str]:
    """Count each token, and each of `words` that is a run of characters in an unspaced script."""
    uses = Counter(token[0].lower() for tokens in sources for token in tokens)
    runs = {word for word in words if word not in uses}
    for tokens in sources if runs else ():
        for first, last in _list_windows(tokens):
            if (run := first.string[first.start() : last.end()].lower()) in runs:
                uses[run] += 1
    return uses


def _list_windows(tokens: Tokens) -> Iterator[tuple[regex.Match[str], regex.Match[str]]]:
    """Yield the first and the last token of each run that is short enough to be a word."""
    for distance in range(1, MAX_UNSPACED_CHARACTERS):
        yield from zip(tokens, tokens[distance:], strict=False)


def _is_convincing(word: str, evidence: float, uses: int) -> bool:
    """A run of characters must prove to be a word, since it hides the entries of its parts."""
    if len(WORD.findall(word)) > 1:
        return evidence > 0.3 * uses
    return evidence > MIN_EVIDENCE * min(uses, 3)


def _find_usual_spellings(targets: Sequence[Tokens]) -> dict[str, str]:
    """Map each word in lower case to its most common form inside a sentence."""
    inner = Counter(token[0] for tokens in targets for token in tokens[1:])
    return {word.lower(): word for word, _ in reversed(inner.most_common())}
