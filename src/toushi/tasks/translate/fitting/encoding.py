"""Turn pairs into the examples that training takes."""

from array import array
from collections.abc import Collection

import numpy as np

from toushi.data.batching import Batch, Examples
from toushi.data.readers.skips import Skips
from toushi.data.sampling import Stream, chunks
from toushi.data.sequences import Sequences
from toushi.messages import counted, say
from toushi.models.text_writer import TargetVocabulary
from toushi.tasks.translate.fitting.augmentation import Augmenter
from toushi.tasks.translate.fitting.copies import TextPair, append_match, slot_copied_spans
from toushi.tasks.translate.inference.memory import Memory
from toushi.tasks.translate.pipeline.normalise import normalise, unwrap
from toushi.tasks.translate.pipeline.segmenter import Segmenter
from toushi.tasks.translate.reading.pairs import Pair
from toushi.tasks.translate.reading.row_shift import find_shift

PAIRS_AT_ONCE = 10_000


def normalise_pair(pair: Pair, segmenter: Segmenter | None) -> TextPair:
    """A segment has no line break, so neither has what the model learns from."""
    return (
        (segmenter.normalise_whole(pair.source), unwrap(normalise(pair.target)))
        if segmenter
        else pair[:2]
    )


def encode_pairs(
    data: Stream[Pair],
    vocabulary: TargetVocabulary,
    segmenter: Segmenter | None,  # None: the pairs are taken as they are
    max_length: int,
    training: bool,
    augmenter: Augmenter | None = None,
    memory: Memory | None = None,  # if the model shall learn to work from matches
) -> Examples:
    tokenizer = vocabulary.tokenizer

    def encoded(texts: Collection[TextPair]) -> list[list[list[int]] | None]:
        """None for a pair that is too long."""
        sides = (
            tokenizer.encode([source for source, _ in texts]),
            tokenizer.encode_targets([target for _, target in texts]),
        )
        both = ([[*ids, tokenizer.end] for ids in pair] for pair in zip(*sides, strict=True))
        return [ids if max(map(len, ids)) <= max_length else None for ids in both]

    sources, targets, skips = Sequences(), Sequences(), Skips(data.name, data.noun)
    lines, sizes = array("q"), array("i")
    for pairs in chunks(data, PAIRS_AT_ONCE):
        texts = [normalise_pair(pair, segmenter) for pair in pairs]
        given = (
            [slot_copied_spans(pair, segmenter.finder) for pair in texts] if segmenter else texts
        )
        usual, changes = encoded(given), augmenter(texts) if augmenter else {}
        if memory and segmenter:
            for index, pair in enumerate(pairs):
                if match := memory.find_useful(pair.source):
                    source, target = changes.get(index, given[index])
                    changes[index] = append_match(source, match[:2], segmenter.finder), target
        altered, kept = dict(zip(changes, encoded(changes.values()), strict=True)), []
        for index, (pair, ids) in enumerate(zip(pairs, usual, strict=True)):
            if ids is None:
                skips.add(pair.line, f"longer than {max_length} tokens")
            else:
                kept.append(altered.get(index) or ids)
                lines.append(pair.line)
                sizes.extend(map(len, ids))
        sources.extend([source for source, _ in kept])
        targets.extend([target for _, target in kept])
    skips.report(len(lines), "Raise --max-length, or split them into sentences.")
    mean, longest = (by(np.reshape(sizes, (-1, 2)), axis=0) for by in (np.mean, np.max))
    say(
        f"{'Training' if training else 'Validation'}: {counted(len(lines), data.noun)}; "
        f"tokens per source {mean[0]:.1f} (longest {longest[0]}), "
        f"per target {mean[1]:.1f} (longest {longest[1]})."
    )

    def batch(rows: np.ndarray, generator: np.random.Generator | None) -> Batch:
        source, target = (side.pad_rows(rows, tokenizer.pad) for side in (sources, targets))
        return source, *vocabulary.teacher_forcing(target)

    shift = find_shift(sources, targets, np.asarray(lines)) if training else None
    return Examples(np.stack([sources.lengths, targets.lengths], axis=1), batch, shift)
