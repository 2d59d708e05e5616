"""The translator's data: its pairs, with what their files tell about the languages."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from toushi.data.sampling import Stream
from toushi.tasks.translate.reading.pairs import Pair, PairFiles, max_characters


@dataclass(frozen=True)
class Corpus(Stream[Pair]):
    column_names: Sequence[str] = ()
    languages: Sequence[str] = ()  # the codes that TMX, PO or XLIFF files give
    training_pairs: Stream[Pair] | None = None  # for validation data: the pairs that it goes with


def read_corpus(
    paths: Sequence[Path],
    columns: str | None,
    familiar: Sequence[str],  # the names of the training data's columns, if they are known
    max_length: int,
    group: str | None,
    encoding: str | None,
) -> Corpus:
    files = PairFiles(paths, columns, familiar, max_characters(max_length), group, encoding)
    return Corpus(
        files.name,
        files,
        files.count,
        noun="pair",
        group=lambda pair: pair.group or pair.source,
        column_names=files.column_names,
        languages=files.languages,
    )
