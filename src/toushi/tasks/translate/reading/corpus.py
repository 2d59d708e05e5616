"""The translator's data: its pairs, with what their files tell about the languages."""

from array import array
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, islice
from operator import itemgetter
from pathlib import Path

from toushi.data.batching import LineRange, Shift, describe_ranges
from toushi.data.sampling import Stream
from toushi.messages import counted, warn
from toushi.tasks.translate.reading.other_languages import find_named_languages
from toushi.tasks.translate.reading.pairs import Pair, PairFiles, max_characters
from toushi.tasks.translate.reading.row_shift import Stretch, find_shifted_stretches


@dataclass(frozen=True)
class Corpus(Stream[Pair]):
    column_names: Sequence[str] = ()
    languages: Sequence[str] = ()  # the codes that TMX, PO or XLIFF files give
    training_pairs: Stream[Pair] | None = None  # for validation data: the pairs that it goes with
    left_out: Sequence[LineRange] = ()  # the lines whose sides are shifted
    shift: Shift | None = None  # where the shifted pairs start, if too many to leave out

    @property
    def named_languages(self) -> list[str]:
        return find_named_languages(self.languages, self.column_names)


@dataclass(frozen=True)
class _PairsOutside:
    """The pairs that are in none of the stretches."""

    pairs: Iterable[Pair]
    stretches: Sequence[Stretch]

    def __iter__(self) -> Iterator[Pair]:
        remaining = iter(self.pairs)
        position = 0
        for start, stop, _ in self.stretches:
            yield from islice(remaining, start - position)
            for _ in islice(remaining, stop - start):
                pass
            position = stop
        yield from remaining


def read_corpus(
    paths: Sequence[Path],
    columns: str | None,
    familiar: Sequence[str],  # the names of the training data's columns, if they are known
    max_length: int,
    group: str | None,
    encoding: str | None,
    *,
    checks_alignment: bool = False,
) -> Corpus:
    files = PairFiles(paths, columns, familiar, max_characters(max_length), group, encoding)
    corpus = Corpus(
        files.name,
        files,
        files.count,
        noun="pair",
        group=lambda pair: pair.group or pair.source,
        column_names=files.column_names,
        languages=files.languages,
    )
    return _leave_out_shifted_pairs(corpus, files) if checks_alignment else corpus


def _leave_out_shifted_pairs(corpus: Corpus, files: PairFiles) -> Corpus:
    stretches = find_shifted_stretches(files, files.count)
    if not stretches:
        return corpus
    ranges = _find_line_ranges(files, stretches)
    shifted = sum(lines.pairs for lines in ranges)
    # Then the files need fixing, or their rows follow from each other, as lines of a poem do.
    if shifted > corpus.count / 2:
        warn(
            "most-pairs-shifted",
            "{shifted:,} of {total} look shifted: each source fits a neighbour's target better "
            "than its own. Their lines are {lines}. That is too many to leave out, so training "
            "uses them. If one side has lost or gained a line, stop, fix it, and train again.",
            shifted=shifted,
            total=counted(corpus.count, "pair"),
            lines=describe_ranges(ranges),
        )
        return replace(corpus, shift=Shift(ranges[0].first, stretches[0].offset, ranges[0].pairs))
    warn(
        "shifted-pairs-left-out",
        "Left out {pairs} whose sides are shifted: each source fits a neighbour's target better "
        "than its own. Their lines are {lines}. Look there for a lost or an extra line.",
        pairs=counted(shifted, "pair"),
        lines=describe_ranges(ranges),
    )
    kept = _PairsOutside(files, stretches)
    return replace(corpus, items=kept, count=corpus.count - shifted, left_out=ranges)


def _find_line_ranges(files: PairFiles, stretches: Sequence[Stretch]) -> list[LineRange]:
    """Return the lines of each stretch. One that runs into the next file has a range in each."""
    remaining = files.list_places()
    position = 0
    ranges = []
    for start, stop, _ in stretches:
        places = islice(remaining, start - position, stop - position)
        for path, in_file in groupby(places, key=itemgetter(0)):
            lines = array("q", (line for _, line in in_file))
            ranges.append(LineRange(path, lines[0], lines[-1], len(lines)))
        position = stop
    return ranges
