"""Put each pair around the part of the output that best translates what it enclosed."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from toushi.tasks.translate.inference.markup.alignment import OutputUnit, has_word, weigh_links
from toushi.tasks.translate.inference.markup.pairs import (
    ORDINAL_ENDING,
    MarkedText,
    TagPair,
    find_pairs,
)
from toushi.tasks.translate.pipeline.sentences import QUOTATION
from toushi.tasks.translate.pipeline.spans import SpanFinder

MIN_SHARE = 0.5  # a word belongs in a pair if more of its links' weight than this goes there
PUNCTUATION_WEIGHT = 0.05  # it goes along with the words, and does not decide


@dataclass
class _Node:
    pair: TagPair
    children: list["_Node"] = field(default_factory=list)


def put_back_pairs(
    marked: MarkedText, output: str, units: Sequence[OutputUnit], finder: SpanFinder
) -> str:
    """Return the output with every pair in it once, nested as in the source."""
    root = _build_tree(marked)
    placer = _Placer(marked.plain, output, units, _number_regions(output, finder))
    return _join_marks(placer.insert_marks(root, range(len(units)), 0, len(output)))


@dataclass(frozen=True)
class _Placer:
    source: str
    output: str
    units: Sequence[OutputUnit]
    regions: Sequence[object]  # for each place of the output. A pair starts and ends in one.

    def insert_marks(
        self, node: _Node, room: range, start: int, end: int
    ) -> Iterator[tuple[str, str]]:
        """Yield the texts and marks of `output[start:end]`, which has the units of `room`."""
        for child, taken, first, last in self._place_children(node, room, start, end):
            yield "text", self.output[start:first]
            yield "opening", child.pair.opening
            yield from self.insert_marks(child, taken, first, last)
            yield "closing", child.pair.closing
            start = last
        yield "text", self.output[start:end]

    def _place_children(
        self, node: _Node, room: range, start: int, end: int
    ) -> list[tuple[_Node, range, int, int]]:
        """Return each child with its units, its start and its end. The shortest chooses first."""
        if len(node.children) == 1 and node.children[0].pair[:2] == node.pair[:2]:
            return [(node.children[0], room, start, end)]
        placed = []
        used: set[int] = set()
        for child in sorted(node.children, key=lambda child: child.pair.end - child.pair.start):
            is_ending = ORDINAL_ENDING.fullmatch(self.source, child.pair.start, child.pair.end)
            # An ending has no translation of its own, so its number's is looked for.
            pair = child.pair._replace(start=child.pair.start - 1) if is_ending else child.pair
            taken = self._choose_units(pair, room, used)
            used.update(taken)
            if taken and is_ending:
                placed.append((child, range(0), *self._find_ending(taken)))
            elif taken:
                placed.append((child, taken, self.units[taken[0]].start, self.units[taken[-1]].end))
            else:  # the output has too few words
                placed.append((child, taken, end, end))
        return sorted(placed, key=lambda placing: placing[2:])

    def _find_ending(self, taken: range) -> tuple[int, int]:
        """Return the place of the ordinal's ending. It is empty in "second" and in 第2."""
        start, end = self.units[taken[0]].start, self.units[taken[-1]].end
        endings = ORDINAL_ENDING.finditer(self.output, start, end)
        return next((found.span() for found in endings), (end, end))

    def _choose_units(self, pair: TagPair, room: range, used: set[int]) -> range:
        """Return the unused units in a row whose gains have the largest sum."""
        limits = room.start, room.stop
        first = bisect_right(self.units, pair.start, *limits, key=lambda x: x.sentence_end)
        last = bisect_left(self.units, pair.end, *limits, key=lambda x: x.sentence_start)
        numbers = range(first, last) or range(max(first - 1, room.start), min(first + 1, room.stop))
        gains = {n: _compute_gain(self.units[n], pair) for n in numbers if n not in used}
        for words in self._group_words_by_sentence(pair, gains):
            gains[max(words, key=gains.__getitem__)] += 1  # it must get a word, however unsure

        best, best_sum = range(0), float("-inf")
        total = 0.0
        starts: dict[object, tuple[float, int]] = {}  # in each region, the one with the least total
        for number, gain in gains.items():
            if number - 1 not in gains:
                starts.clear()
            region = self.regions[self.units[number].start]
            starts[region] = min(starts.get(region, (total, number)), (total, number))
            total += gain
            start = starts.get(self.regions[self.units[number].end])
            if start and total - start[0] > best_sum:
                best, best_sum = range(start[1], number + 1), total - start[0]
        return best

    def _group_words_by_sentence(self, pair: TagPair, numbers: Iterable[int]) -> list[list[int]]:
        """Return the words of each sentence in which the pair has a word, or else all together."""
        if not has_word(self.source[pair.start : pair.end]):
            return []
        words = [number for number in numbers if self.units[number].is_word]
        sentences = defaultdict(list)
        for number in words:
            unit = self.units[number]
            shared = max(pair.start, unit.sentence_start), min(pair.end, unit.sentence_end)
            sentences[shared].append(number)
        groups = [x for (start, end), x in sentences.items() if has_word(self.source[start:end])]
        return groups or ([words] if words else [])


def _compute_gain(unit: OutputUnit, pair: TagPair) -> float:
    """Return how well the unit fits into the pair: above 0 if it should be inside."""
    if pair.start <= unit.sentence_start and unit.sentence_end <= pair.end:
        share = 1.0
    else:
        total = sum(link.weight for link in unit.links)
        share = weigh_links(unit.links, pair.start, pair.end) / (total or 1)
    return (share - MIN_SHARE) * (1 if unit.is_word else PUNCTUATION_WEIGHT)


def _build_tree(marked: MarkedText) -> _Node:
    path = [_Node(TagPair(0, len(marked.plain), "", ""))]
    for pair, depth in zip(marked.pairs, marked.depths, strict=True):
        path[depth + 1 :] = [_Node(pair)]
        path[depth].children.append(path[-1])
    return path[0]


def _number_regions(output: str, finder: SpanFinder) -> list[tuple[int, int]]:
    """Return, for each place, the innermost pair that has stayed around it, and its quotation."""
    outer = [pair.outer for pair in find_pairs(output, finder.find_candidates(output))]
    pairs = _number_places([(x.start, x.stop) for x in outer], len(output))
    quotations = _number_places([x.span() for x in QUOTATION.finditer(output)], len(output))
    return [*zip(pairs, quotations, strict=True)]


def _number_places(stretches: Iterable[tuple[int, int]], length: int) -> list[int]:
    """Give each place the start of the innermost stretch that is around it, or -1."""
    ends = dict(stretches)
    around = [-1]
    numbers = []
    for place in range(length + 1):
        while ends.get(around[-1]) == place:
            around.pop()
        numbers.append(around[-1])
        if place in ends:
            around.append(place)
    return numbers


def _join_marks(items: Iterable[tuple[str, str]]) -> str:
    """Put a space between a word and a mark such as **, which may otherwise be shown as it is."""
    result = [""]
    needs_space = False  # the last item has closed an emphasis
    for kind, text in (item for item in items if item[1]):
        is_emphasis = kind != "text" and text[0] in "*_~"
        if is_emphasis and kind == "opening":
            touches = needs_space or result[-1][-1:].isalnum()
        else:
            touches = needs_space and text[0].isalnum()
        result += [" ", text] if touches else [text]
        needs_space = is_emphasis and kind == "closing"
    return "".join(result)
