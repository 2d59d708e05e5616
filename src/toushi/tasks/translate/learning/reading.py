"""Make corrections of pairs that have been read: in the run's direction, and one for a source."""

from dataclasses import replace
from itertools import islice

from toushi.data.readers.column_contents import column_cells
from toushi.data.readers.rows import ROWS_TO_JUDGE_BY, Row
from toushi.data.readers.sides import Column
from toushi.tasks.translate.inference.memory.store import normalise_source
from toushi.tasks.translate.reading.corpus import Corpus
from toushi.tasks.translate.reading.direction import Direction, find_order


def put_in_direction(data: Corpus, direction: Direction) -> Corpus:
    """Swap the sides if they are reversed. Refuse other languages."""
    top = [Row(pair.line, [pair.source, pair.target]) for pair in islice(data, ROWS_TO_JUDGE_BY)]
    languages = enumerate(data.named_languages)
    first, second = (Column("", code, column_cells(top, index)) for index, code in languages)
    if find_order(data.name, first, second, direction) == (0, 1):
        return data
    swapped = [pair._replace(source=pair.target, target=pair.source) for pair in data]
    names = data.column_names[::-1]
    return replace(data, items=swapped, column_names=names, languages=data.languages[::-1])


def keep_latest_pairs(data: Corpus) -> Corpus:
    pairs = [*{normalise_source(pair.source): pair for pair in data}.values()]
    return replace(data, items=pairs, count=len(pairs))
