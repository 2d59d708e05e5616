"""Sentences on which the model must stay as it was: earlier pairs, or else text that is made up."""

import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import cycle, islice, repeat

import numpy as np
import torch

from toushi.data.batching import group_by_length
from toushi.data.sampling import chunks
from toushi.decoding.search import Search
from toushi.nn import Transformer
from toushi.tasks.translate.fitting.copies import TextPair
from toushi.tasks.translate.inference.search import Searcher
from toushi.tasks.translate.learning.examples import EncodedExample, Example, encode_example
from toushi.tasks.translate.learning.segments import cut_correction
from toushi.tasks.translate.pipeline.normalise import script_of
from toushi.tasks.translate.pipeline.slots import (
    HINTS,
    SLOTS,
    SYMBOLS,
    TERM,
    number_source_slots,
)
from toushi.tasks.translate.preprocessor import Preprocessor

TOKENS_PER_BATCH = 256
PAIRS_AT_ONCE = 256
MADE_UP_AT_ONCE = 128
MAX_MADE_UP = 6000  # after these, the same ones come again
MADE_UP_LENGTHS = (3, 18)  # in pieces


class Replay:
    """An endless series of batches. Each pair is prepared only when its turn comes."""

    def __init__(
        self,
        parts: Iterable[list[TextPair]],
        preprocessor: Preprocessor,
        originals: Sequence[TextPair] = (),
    ) -> None:
        self.pairs: list[TextPair] = []  # those that have been prepared so far
        self._originals = originals
        self._preprocessor = preprocessor
        self._batches = cycle(batch for part in parts for batch in self._prepare(part))

    @classmethod
    def of_pairs(cls, pairs: Sequence[TextPair], preprocessor: Preprocessor) -> "Replay":
        shuffled = random.Random(0).sample(pairs, len(pairs))
        cut = _cut_pairs(shuffled, preprocessor)
        return cls(chunks(cut, PAIRS_AT_ONCE), preprocessor, shuffled)

    @classmethod
    def of_made_up_text(cls, model: Transformer, preprocessor: Preprocessor) -> "Replay":
        sources = islice(_make_up_sources(preprocessor), MAX_MADE_UP)
        parts = (
            [*zip(some, draft_sources(model, preprocessor, some), strict=True)]
            for some in chunks(sources, MADE_UP_AT_ONCE)
        )
        return cls(parts, preprocessor)

    def next_rows(self, is_wanted: Callable[[str], bool]) -> list[EncodedExample]:
        """Return the rows of the next batch whose sources are wanted."""
        return [row for source, row in next(self._batches, []) if is_wanted(source)]

    def find_pairs(self, word: str) -> Iterator[TextPair]:
        """Yield the pairs whose source has these letters."""
        found = (pair for pair in self._originals if word in pair[0].lower())
        return _cut_pairs(found, self._preprocessor)

    def _prepare(self, pairs: list[TextPair]) -> Iterator[list[tuple[str, EncodedExample]]]:
        self.pairs += pairs
        rows = [encode_example(Example(*pair), self._preprocessor) for pair in pairs]
        lengths = np.array([(len(row.source), len(row.target)) for row in rows])
        generator = np.random.default_rng(len(self.pairs))
        for batch in group_by_length(lengths, TOKENS_PER_BATCH, generator=generator):
            yield [(pairs[index][0], rows[index]) for index in batch]


def draft_sources(
    model: Transformer, preprocessor: Preprocessor, sources: Sequence[str]
) -> list[str]:
    """Translate sources that have their slots, by greedy search."""
    searcher = Searcher(model, preprocessor, Search(1), is_raw=preprocessor.segmenter is None)
    decode = preprocessor.vocabulary.decode
    with torch.no_grad():
        return [
            x.stand_ins.restore(decode(x.hypotheses[0].tokens))
            for x in searcher.search_texts(sources)
        ]


def _cut_pairs(pairs: Iterable[TextPair], preprocessor: Preprocessor) -> Iterator[TextPair]:
    return (cut for pair in pairs for cut in cut_correction(*pair, preprocessor.segmenter))


def _make_up_sources(preprocessor: Preprocessor) -> Iterator[str]:
    """Yield random pieces. They mean nothing, and yet they use all that the model knows."""
    generator = random.Random(0)
    tokenizer = preprocessor.tokenizer
    totals = _weigh_source_pieces(preprocessor).cumsum().tolist()
    codes = preprocessor.conventions.language_codes or [""]
    while True:
        length = generator.randint(*MADE_UP_LENGTHS)
        pieces = generator.choices(range(len(tokenizer)), cum_weights=totals, k=length)
        text = " ".join(tokenizer.decode(pieces).split())
        if sum(map(text.count, HINTS)) <= len(SLOTS):
            yield f"{generator.choice(codes)} {number_source_slots(text, repeat(''))}".strip()


def _weigh_source_pieces(preprocessor: Preprocessor) -> np.ndarray:
    tokenizer = preprocessor.tokenizer
    if statistics := preprocessor.statistics:
        weights = np.array(statistics.source_counts, float)
    else:  # a tokenizer lists its common pieces first, and Zipf's law says how common they are
        scripts = {*preprocessor.conventions.scripts, ""}
        is_native = [script_of(piece[-1]) in scripts for piece in tokenizer.pieces]
        weights = np.array(is_native) / (np.cumsum(is_native) + 10)
    is_special = [piece.startswith(("<", ">>")) and len(piece) > 2 for piece in tokenizer.pieces]
    weights[is_special] = 0  # such as a byte, the end, or a language's code
    weights[[*tokenizer.reserved]] = 0
    hints = {*HINTS} - {TERM}
    weights[tokenizer.ids_of({*SYMBOLS} - hints)] = 0  # each hint gets its slot afterwards
    return weights + 1e-12
