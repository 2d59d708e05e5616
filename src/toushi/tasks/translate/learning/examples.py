"""What the model learns from: corrected pairs, and other sentences that have a corrected term."""

import random
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from operator import attrgetter
from typing import NamedTuple

import torch
from rapidfuzz.distance import Prefix
from torch import Tensor
from torch.nn import functional as F

from toushi.data.sequences import pad
from toushi.tasks.translate.fitting.copies import Place, TextPair
from toushi.tasks.translate.fitting.word_pairs import WordPair, find_word_pairs
from toushi.tasks.translate.pipeline.lexicon import Entry, Lexicon, capitalise
from toushi.tasks.translate.pipeline.slots import replace_places
from toushi.tasks.translate.preprocessor import Preprocessor

LENGTH_STEP = 4  # with fewer shapes of batches, a processor compiles fewer kernels
MAX_SOURCE_BYTES = 80
EXAMPLES_OF_EACH_KIND = 12
PAIRS_SEARCHED = 200


class Example(NamedTuple):
    """A source as the translator gives it to the search, and its target."""

    source: str
    target: str
    focus: Place | None = None  # the only part of the target that is to be learned


class EncodedExample(NamedTuple):
    source: list[int]
    target: list[int]
    focus: slice

    @property
    def length(self) -> int:
        return max(len(self.source), len(self.target))


class ExampleBatch(NamedTuple):
    source: Tensor  # (rows, length)
    shifted: Tensor  # (rows, length): the decoder's input
    places: Tensor  # (tokens,): where the flattened decoder's output is to be learned
    labels: Tensor  # (tokens,)


def encode_example(example: Example, preprocessor: Preprocessor) -> EncodedExample:
    """What is too long for the model is cut off."""
    tokenizer = preprocessor.tokenizer
    room = preprocessor.max_length - 1
    insert = preprocessor.choose_stand_ins(example.source, example.target).insert
    (source,) = tokenizer.encode([preprocessor.pretranslate(insert(example.source))])
    (target,) = tokenizer.encode_targets([insert(example.target)])
    focus = slice(None)
    if example.focus:
        before, through = tokenizer.encode_targets(
            [insert(example.target[:x]) for x in example.focus]
        )
        # The token after a term is learned too, so that the model knows where the term ends.
        focus = slice(min(Prefix.similarity(before, target), room), len(through) + 1)
    return EncodedExample(
        [*source[:room], tokenizer.end], [*target, tokenizer.end][: room + 1], focus
    )


def stack_rows(
    rows: Sequence[EncodedExample], preprocessor: Preprocessor, device: torch.device
) -> ExampleBatch:
    source = _pad_ids([row.source for row in rows], preprocessor)
    target = _pad_ids([row.target for row in rows], preprocessor)
    shifted, _, _ = preprocessor.vocabulary.teacher_forcing(target)
    lead = shifted.size(1) - target.size(1)
    starts = range(lead, shifted.numel(), shifted.size(1))
    ranges = (range(x, x + len(row.target))[row.focus] for x, row in zip(starts, rows, strict=True))
    places = torch.tensor([*chain.from_iterable(ranges)])
    labels = preprocessor.vocabulary.from_pieces(F.pad(target, (lead, 0)).flatten()[places])
    return ExampleBatch(*(x.to(device) for x in (source, shifted, places, labels)))


def _pad_ids(ids: Sequence[list[int]], preprocessor: Preprocessor) -> Tensor:
    padded = pad(ids, preprocessor.tokenizer.pad)
    spare = min(-padded.size(1) % LENGTH_STEP, preprocessor.max_length - padded.size(1))
    return F.pad(padded, (0, spare), value=preprocessor.tokenizer.pad)


def replace_translation(
    term: TextPair, old_translation: str, pairs: Iterable[TextPair]
) -> list[Example]:
    """Return some of the pairs that have the term, with its new translation for its old one."""
    if not old_translation:
        return []
    lexicon = Lexicon({term[0]: Entry(old_translation, 1)})
    examples = (
        _put_term(pair, words, term)
        for pair in islice(pairs, PAIRS_SEARCHED)
        for words in _find_words_if_short(pair, lexicon)
        if pair[0][slice(*words.in_source)].lower() == term[0]
    )
    return [*islice(examples, EXAMPLES_OF_EACH_KIND)]


def swap_in_term(
    term: TextPair, pairs: Sequence[TextPair], lexicon: Lexicon, generator: random.Random
) -> list[Example]:
    """Return some of the pairs, with the term in place of their rarest word on both sides."""
    examples = (
        _put_term(pair, words, term)
        for pair in generator.sample(pairs, min(len(pairs), PAIRS_SEARCHED))
        for words in sorted(_find_words_if_short(pair, lexicon), key=attrgetter("uses"))[:1]
    )
    return [*islice(examples, EXAMPLES_OF_EACH_KIND)]


def _find_words_if_short(pair: TextPair, lexicon: Lexicon) -> Iterator[WordPair]:
    """A short pair teaches a term as well as a long one, in less time."""
    return find_word_pairs(pair, lexicon) if len(pair[0].encode()) <= MAX_SOURCE_BYTES else iter(())


def _put_term(pair: TextPair, words: WordPair, term: TextPair) -> Example:
    sides = []
    for text, (start, end), new in zip(pair, words[:2], term, strict=True):
        spelt = capitalise(new) if text[start].isupper() and start == 0 else new
        sides.append(replace_places(text, [(start, end, spelt)]))
    start = words.in_target[0]
    return Example(sides[0], sides[1], (start, start + len(term[1])))
