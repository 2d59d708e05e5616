"""Make a whole Chinese word of a translation that the aligner has found only a part of.

It links "user" to 户, since the 用 of 用户 is in many other words too.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

MAX_CHARACTERS = 4
MIN_SHARE = 0.7  # of a translation's uses, which have the same character beside them
CORPUS_WEIGHT = 2  # how that character behaves in all the targets counts as so many uses


class Neighbours(NamedTuple):
    """The characters beside one use of a translation, the nearest first.

    Each side ends before the first that translates another source word.
    """

    before: str
    after: str


class WordCompleter:
    def __init__(self, targets: Iterable[str]) -> None:
        text = "\n".join(targets)
        self.characters = Counter(text)
        self.bigrams = Counter(pairwise(text))

    def complete_word(self, part: str, uses: Sequence[Neighbours]) -> str:
        word = self._extend(part, [use.after for use in uses], backwards=False)
        return self._extend(word[::-1], [use.before for use in uses], backwards=True)[::-1]

    def _extend(self, word: str, sequels: Sequence[str], *, backwards: bool) -> str:
        """Add to the end of `word` what nearly all of `sequels` start with."""
        while len(word) < MAX_CHARACTERS and any(sequels):
            ((new, count),) = Counter(x[0] for x in sequels if x).most_common(1)
            bigram = (new, word[-1]) if backwards else (word[-1], new)
            usual = self.bigrams[bigram] / max(self.characters[word[-1]], 1)
            if (count + CORPUS_WEIGHT * usual) / (len(sequels) + CORPUS_WEIGHT) < MIN_SHARE:
                break
            word += new
            sequels = [x[1:] if x[:1] == new else "" for x in sequels]
        return word
