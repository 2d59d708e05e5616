"""Find how far a typed text has come in a translation."""

from collections.abc import Sequence
from typing import NamedTuple

import regex
from rapidfuzz.distance import Levenshtein

_PARTS_TO_LOOK_AHEAD = 20
_GAP = r"(?<=\S)(?=\s*[\n\t]|\s{4})"  # before a line break, or the space between columns
_ENDS_A_WORD = r"(?:(?<!\p{ASCII})|(?![\w&&\p{ASCII}]))"  # but not the marks in 3.14 or a.txt
_BEFORE_QUOTATION = r'[,:，：](?=\s?["“„«「])'
_SENTENCE_END = regex.compile(
    rf"\p{{Sentence_Terminal}}++{_ENDS_A_WORD}|{_BEFORE_QUOTATION}|{_GAP}", regex.V1
)
_CLAUSE_END = regex.compile(rf"\p{{Terminal_Punctuation}}++{_ENDS_A_WORD}|{_GAP}", regex.V1)
# Spaces, the separators of thousands, and the number that a placeholder gets when it is moved.
_ADDED_BY_JOINING = r"\s|(?<=\d)[,.](?=\d{3})|(?<=%)\d+\$"


class DraftPart(NamedTuple):
    text: str
    is_sentence: bool  # else it is layout, a bullet or the like, which the model does not write


def find_typed_part(typed: str, drafts: Sequence[DraftPart]) -> tuple[int, str]:
    """Return the number of the part that is being typed, and what is typed of it."""
    for number, (text, is_sentence) in enumerate(drafts):
        typed = typed.lstrip()
        if is_sentence:
            later = drafts[number + 1 : number + _PARTS_TO_LOOK_AHEAD]
            following = "".join(draft.text for draft in later).strip()
            end = _find_sentence_end(typed, text, following) if following else None
            if end is None:
                return number, typed
            typed = typed[end:]
        elif text.strip().startswith(typed):
            return number, typed
        else:
            typed = typed.removeprefix(text.strip())
    return len(drafts), typed


def find_typed_end(typed: str, output: str, marks: regex.Pattern[str]) -> int:
    """Return where `typed` ends in an output that was made to start with it.

    The output may lack some of it, such as a character that the model cannot write.
    """
    ignored = regex.compile(f"{marks.pattern}|{_ADDED_BY_JOINING}")
    skipped = {place for found in ignored.finditer(output) for place in range(*found.span())}
    places = [place for place in range(len(output)) if place not in skipped]
    count = 0
    for character in ignored.sub("", typed):
        if count < len(places) and character.lower() == output[places[count]].lower():
            count += 1
    return places[count - 1] + 1 if count else 0


def _find_sentence_end(typed: str, draft: str, following: str) -> int | None:
    """Return where the typed translation of a sentence ends, or None if it is not finished.

    A translator may join two sentences with a comma, or split one. So each mark is tried, and the
    one wins whose two sides are most like the drafts.
    """
    typed = typed[: 3 * len(draft) + 20]
    inner_ends = len(_SENTENCE_END.findall(draft[:-1]))
    extra_ends = max(len(_SENTENCE_END.findall(typed)) - inner_ends, 0)
    costs: dict[int | None, float] = {None: _compare_starts(typed, draft)}
    costs[None] += extra_ends * len(draft) / 2
    for mark in _CLAUSE_END.finditer(typed):
        cost = Levenshtein.distance(typed[: mark.end()], draft)
        costs[mark.end()] = cost + _compare_starts(typed[mark.end() :].lstrip(), following)
    return min(costs, key=costs.__getitem__)


def _compare_starts(typed: str, draft: str) -> int:
    return Levenshtein.distance(typed, draft[: len(typed)])
