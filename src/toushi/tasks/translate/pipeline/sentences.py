"""Where masked text can be cut: between sentences, around a quotation, or at a clause."""

from collections.abc import Container, Iterator
from itertools import accumulate, pairwise

import regex
import sentencex

from .slots import CLOSE, HINTS, MARK, NUMBER, TIME, YEAR

CLAUSE_MARKS = ",;:，；：、،؛"
QUOTATION = regex.compile(
    r"“[^“”]+”|„[^„“]+“|«[^«»]+»|「[^「」]+」|『[^『』]+』|\([^()]+\)|（[^（）]+）|"
    r'(?<![A-Za-z0-9])"[^"]+"'
)

_WINDOW = 2000  # characters; the library's time grows with the square of the length
_MAY_END_INSIDE = regex.compile(r"\p{Sentence_Terminal}.")
_BEFORE_FULL_STOP = regex.compile(rf"(?r)([\p{{L}}\d{HINTS}]{{1,12}})\.\s*$")
_ANY_NUMBER = regex.compile(rf"[\d{NUMBER}{YEAR}{TIME}]+")
# Only German has both ordinals with a full stop and nouns with a capital: im 19. Jahrhundert.
_GERMAN_ORDINAL = regex.compile(
    rf"(?i)\b(?:am|im|vom|beim|zu[mr]|d(?:e[mnrs]|ie|as)|(?:[dms]ein|ihr|jed)e[mnrs]?) "
    rf"(?:\d{{1,3}}|{NUMBER})\. "
)
# What closes the sentence before, though the library starts the next one with it.
_LEFT_OVER = regex.compile(rf"[{CLOSE}{MARK}”’」』）)]+\s*")
_CLAUSE_END = regex.compile(r"(?<=\w\W{0,2})(?:[,;:،؛]\s|[，；：])\s*(?=\W{0,2}\w)")
_WORD_END = regex.compile(r"(?<=\S)[\s、,]\s*(?=\S)")


def split_sentences(text: str, abbreviations: Container[str] = (), language: str = "") -> list[str]:
    """Return sentences that add up to `text`: each keeps the spaces after it."""
    if not _MAY_END_INSIDE.search(text):
        return [text]
    found: list[str] = []
    for sentence in _split_for_language(text, language):
        if found and word_before_full_stop(found[-1]) in abbreviations:
            found[-1] += sentence
            continue
        if found and not found[-1][-1].isspace() and (rest := _LEFT_OVER.match(sentence)):
            found[-1] = found[-1] + rest[0]
            sentence = sentence[rest.end() :]
        found += [sentence] if sentence else []
    return found


def word_before_full_stop(sentence: str) -> str | None:
    """Return that word. Every number is '0', since an ordinal may end so: am 3. Mai."""
    found = _BEFORE_FULL_STOP.match(sentence)
    return found and _ANY_NUMBER.sub("0", found[1])


def find_clause_cut(text: str) -> int | None:
    """Return the end of a clause that is nearest to the middle, and leaves no stub."""
    return _find_middle_cut(_CLAUSE_END, text, margin=len(text) // 8)


def find_word_cut(text: str) -> int:
    return _find_middle_cut(_WORD_END, text, margin=len(text) // 4) or len(text) // 2


def _find_middle_cut(pattern: regex.Pattern[str], text: str, margin: int) -> int | None:
    cuts = [found.end() for found in pattern.finditer(text, margin, len(text) - margin)]
    return min(cuts, key=lambda cut: abs(2 * cut - len(text)), default=None)


def _split_for_language(text: str, language: str) -> Iterator[str]:
    """Cut where both the language's rules and the English ones do.

    The English rules know the final marks of every script, and some abbreviations of other
    languages that their own rules lack, such as Mme.
    """
    ends = [*accumulate(map(len, _split_with_sentencex(text, "en")))]
    if len(ends) > 1 and language not in ("", "en"):
        own_ends = set(accumulate(map(len, _split_with_sentencex(text, language))))
        if language == "de":
            own_ends -= {found.end() for found in _GERMAN_ORDINAL.finditer(text)}
        ends = [end for end in ends if end in own_ends or end == len(text)]
    return (text[start:end] for start, end in pairwise([0, *ends]))


def _split_with_sentencex(text: str, language: str) -> Iterator[str]:
    start = 0
    size = _WINDOW
    while start < len(text):
        found = sentencex.segment(language, text[start : start + size])
        if start + size >= len(text) or size > 4 * _WINDOW:
            yield from found
            start = start + size
            size = _WINDOW
        elif len(found) > 1:  # the last may go on past the window
            yield from found[:-1]
            start = start + sum(map(len, found[:-1]))
            size = _WINDOW
        else:
            size *= 2
