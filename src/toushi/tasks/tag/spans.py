"""Tags that mark spans, such as B-PER I-PER O: their scores, and which sequences are possible.

B begins a span, I continues it, and O is outside. Some schemes add E for a span's last word and S
for a span of one word, or spell I, E and S as M, L and U.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

_SPAN_TAG = re.compile(r"([BIESMLU])(?:[-_](.+))?")
_SPELLINGS = {"M": "I", "L": "E", "U": "S"}
Span = tuple[str, int, int]  # type, first word, one past the last


def marks_spans(tags: Iterable[str]) -> bool:
    inside = set(tags) - {"O"}
    return all(map(_SPAN_TAG.fullmatch, inside)) and any(tag[0] in "BI" for tag in inside)


def _split_tag(tag: str) -> tuple[str, str]:
    """Return a tag's role, which is B, I, E, S or O, and the type of its span."""
    found = _SPAN_TAG.fullmatch(tag)
    return (_SPELLINGS.get(found[1], found[1]), found[2] or "_") if found else ("O", "")


def _continues(before: str, tag: str) -> bool:
    role_before, kind_before = _split_tag(before)
    role, kind = _split_tag(tag)
    return role in "IE" and role_before in "BI" and kind == kind_before


def with_explicit_starts(tags: Sequence[str]) -> list[str]:
    """Open every span with B. Some files use I, and keep B for a span that touches another."""
    return [
        "B" + tag[1:] if tag[0] == "I" and not _continues(before, tag) else tag
        for before, tag in zip(["O", *tags], tags, strict=False)
    ]


def find_spans(tags: Sequence[str]) -> set[Span]:
    spans: list[Span] = []
    for place, (before, tag) in enumerate(zip(["O", *tags], tags, strict=False)):
        role, kind = _split_tag(tag)
        if role != "O":
            start = spans.pop()[1] if _continues(before, tag) else place
            spans.append((kind, start, place + 1))
    return set(spans)


def span_scores(
    gold: Iterable[Sequence[str]], predicted: Iterable[Sequence[str]]
) -> tuple[dict[str, float], dict[str, dict[str, float]]]:
    """Return precision, recall and F1, over all spans and by type. Only an exact span is right."""
    right = Counter[str]()
    found = Counter[str]()
    present = Counter[str]()
    for truth, guess in zip(map(find_spans, gold), map(find_spans, predicted), strict=True):
        right.update(kind for kind, _, _ in truth & guess)
        found.update(kind for kind, _, _ in guess)
        present.update(kind for kind, _, _ in truth)

    def scores(right: int, found: int, present: int) -> dict[str, float]:
        return {
            "f1": 2 * right / max(found + present, 1),
            "precision": right / max(found, 1),
            "recall": right / max(present, 1),
        }

    by_type = {
        kind: scores(right[kind], found[kind], present[kind]) | {"count": present[kind]}
        for kind in sorted(found | present)
    }
    return scores(right.total(), found.total(), present.total()), by_type


class SpanDecoder:
    """Finds the likeliest tag sequence among the possible ones (Viterbi's algorithm)."""

    def __init__(self, tags: Sequence[str], *, i_may_open: bool = False) -> None:
        must_close = any(_split_tag(tag)[0] == "E" for tag in tags)

        def penalty(before: str, tag: str) -> float:
            is_open = must_close and _split_tag(before)[0] in "BI"
            possible = _continues(before, tag) or (_split_tag(tag)[0] not in "IE" and not is_open)
            return 0.0 if possible or (i_may_open and not must_close) else -1e9

        self.first = np.array([penalty("O", tag) for tag in tags])
        self.between = np.array([[penalty(before, tag) for tag in tags] for before in tags])
        self.last = np.array([penalty(tag, "O") for tag in tags])

    def best_path(self, scores: np.ndarray) -> list[int]:
        """Return a tag number for each word, given log-probabilities of shape (words, tags)."""
        totals = self.first + scores[0]
        parents = []
        for word in scores[1:]:
            extended = totals[:, None] + self.between
            parents.append(extended.argmax(0))
            totals = extended.max(0) + word
        path = [int((totals + self.last).argmax())]
        for parent in reversed(parents):
            path.append(int(parent[path[-1]]))
        return path[::-1]
