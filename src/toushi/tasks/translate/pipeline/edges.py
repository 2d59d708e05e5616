"""Take bullets, tags and marks off a sentence's edges, or a model would make words of them."""

from typing import NamedTuple

import regex

from .sentences import CLAUSE_MARKS
from .slots import CLOSE, MARK, OPEN

_TAG = regex.compile(f"[{OPEN}{CLOSE}]")
_BULLET = r"(?:[-*+•·>–—]|\#+|\(?[a-z]\))\s"
# The patterns of a sentence's left and right edge: first with tags, and then without them.
_EDGES = [
    (
        regex.compile(rf"(?:{_BULLET})?[{marks}\s]*"),
        regex.compile(rf"(?r)(?:([{marks}\s]*)(\p{{Sentence_Terminal}}+))?([{marks}\s]*)"),
    )
    for marks in (MARK + OPEN + CLOSE, MARK)
]


class SentenceEdges(NamedTuple):
    """A sentence, in the order of its text."""

    head: str  # a bullet, tags and marks
    words: str
    tail: str  # tags and marks before the final punctuation
    final: str  # the final punctuation
    foot: str  # tags and marks after it


def split_edges(text: str) -> SentenceEdges:
    for left, right in _EDGES:
        head = left.match(text)[0]
        ending = right.match(text)
        words = text[len(head) : ending.start()]
        if not _TAG.search(words):  # a tag whose partner is inside belongs to the sentence
            break
    tail, final, foot = ending.groups("")
    if words.endswith(tuple(CLAUSE_MARKS)):  # a tail would come back before that mark
        return SentenceEdges(head, words + tail, "", final, foot)
    return SentenceEdges(head, words, tail, final, foot)
