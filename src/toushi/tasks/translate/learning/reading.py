"""Make corrections of pairs that have been read: in the run's direction, and one for a source."""

from collections.abc import Iterable
from dataclasses import replace

from toushi.tasks.translate.inference.memory.store import normalise_source
from toushi.tasks.translate.reading.corpus import Corpus
from toushi.tasks.translate.reading.direction import Direction, is_reversed
from toushi.tasks.translate.reading.pairs import Pair


def put_in_direction(data: Corpus, direction: Direction) -> Corpus:
    """Swap the sides if they are reversed. Refuse other languages."""
    if not is_reversed(data.name, data, direction, data.named_languages):
        return data
    swapped = [pair._replace(source=pair.target, target=pair.source) for pair in data]
    names = data.column_names[::-1]
    return replace(data, items=swapped, column_names=names, languages=data.languages[::-1])


def list_latest_pairs(pairs: Iterable[Pair]) -> list[Pair]:
    """Return each source's last correction."""
    return [*{normalise_source(pair.source): pair for pair in pairs}.values()]


def keep_latest_pairs(data: Corpus) -> Corpus:
    pairs = list_latest_pairs(data)
    return replace(data, items=pairs, count=len(pairs))
