"""Make training pairs from text in the target language, by translating it back word for word."""

import random
from collections.abc import Sequence

from toushi.messages import counted, warn
from toushi.tasks.translate.fitting.copies import TextPair, slot_copied_spans
from toushi.tasks.translate.pipeline.lexicon import Entry, Lexicon
from toushi.tasks.translate.pipeline.normalise import flatten
from toushi.tasks.translate.pipeline.segmenter import Segmenter

MIN_KNOWN_SHARE = 0.3  # of a line's words; a line with fewer may be in another language
EXCHANGED_NEIGHBOURS = 0.15


class BackTranslator:
    def __init__(self, targets: Sequence[str], lexicon: Lexicon, segmenter: Segmenter) -> None:
        self.finder = segmenter.finder
        self.inverse = _invert(lexicon)
        self.targets = [target for target in targets if self._knows_enough_of(target)]
        if len(self.targets) < len(targets) / 2:
            warn(
                "monolingual-mostly-unknown",
                "--monolingual: only {used:,} of {lines} look like the training targets, and the "
                "rest are left out. Give text in the target language, a sentence on each line.",
                used=len(self.targets),
                lines=counted(len(targets), "line"),
            )

    def draw_pairs(self, count: int, generator: random.Random) -> list[TextPair]:
        """Return up to `count` targets with rough sources. Unknown words stay as they are."""
        pairs = []
        for target in generator.sample(self.targets, min(count, len(self.targets))):
            source, target = slot_copied_spans((flatten(target), target), self.finder)
            source = _exchange_neighbours(self.inverse.translate_words(source), generator)
            pairs.append((source, target))
        return pairs

    def _knows_enough_of(self, target: str) -> bool:
        words = [*self.inverse.find_words(target)]
        known = sum(word.is_known and not word.is_copied for word in words)
        return known > MIN_KNOWN_SHARE * len(words)


def _invert(lexicon: Lexicon) -> Lexicon:
    """Map each translation back to the most common of its source words."""
    entries = {}
    for word, entry in sorted(lexicon.entries.items(), key=lambda item: item[1].uses):
        if entry.translation:
            entries[entry.translation.lower()] = Entry(word, entry.uses)
    return Lexicon(entries)


def _exchange_neighbours(text: str, generator: random.Random) -> str:
    """Without this, the model would learn that the order of words never changes."""
    words = text.split(" ")
    for place in range(1, len(words) - 1):
        neighbours = words[place : place + 2]
        if all(map(str.isalpha, neighbours)) and generator.random() < EXCHANGED_NEIGHBOURS:
            words[place : place + 2] = reversed(neighbours)
    return " ".join(words)
