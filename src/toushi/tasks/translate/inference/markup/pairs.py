"""Find the markup that comes in pairs, and take it out of a text."""

import re
from collections import Counter
from collections.abc import Container, Iterator, Sequence
from itertools import accumulate, compress
from typing import NamedTuple

import regex

from toushi.tasks.translate.pipeline.normalise import IN_A_WORD
from toushi.tasks.translate.pipeline.patterns.markup import BLOCKS
from toushi.tasks.translate.pipeline.spans import Span, SpanFinder
from toushi.unicode_scripts import CJK

MAX_DEPTH = 16  # pairs that are nested deeper stay in the text
MAY_HAVE_PAIRS = re.compile(r"</|\][(\[]|[*_][^*_]*+[*_]|~~")  # only for speed

_MARKDOWN = regex.compile(
    rf"""(?<!\\)(?:
        (?P<link>(?<!{IN_A_WORD})!?\[) | (?P<bracket>\[) |
        (?P<address>\](?:
            \( (?:[^\s()\[|]|\([^\s()]*+\)){{1,2000}}+ (?:\ "[^"]{{0,200}}")? \) |  # ](a.html "A")
            (?<=(?:\p{{L}}\w|[{CJK}*_`])\]) \[ [\w-]{{1,40}} \]  # ][label], but not [0-7][ab]
        )) | (?P<end>\]) |
        (?P<emphasis>\*++|_++|~++)
    )""",
    regex.V1 | regex.VERBOSE,
)
_EMPHASIS = ("*", "**", "***", "****", "_", "__", "~~")
# These are tried at the start of a mark. They leave alone 2*3*4, a_b_c, "*" and * a bullet.
_CAN_OPEN = regex.compile(
    rf"""(?<!{IN_A_WORD}) [*_~]++ \w |
    (?<![^\s(\[>{CJK}]) [*_~]++ [^\s)\]] |  # before punctuation
    \*\*++\p{{L}} | \*++[{CJK}]  # after a word, as in un**happy**""",
    regex.V1 | regex.VERBOSE,
)
_CAN_CLOSE = regex.compile(
    rf"(?<=\S) (?: [*_~]++ (?!{IN_A_WORD}) | \*\*++\p{{L}} | (?<=[{CJK}])\* )",
    regex.V1 | regex.VERBOSE,
)
_NAME_IN_CODE = regex.compile(r"__[a-z_]+__|_[A-Z0-9_]+_")
_TAG = regex.compile(r"<(/?)(\w[^\s/>]*)(?:\s.*)?(?<!/)>", regex.DOTALL)
# What these tags enclose is no part of the sentence around them.
_SEPARATING_TAG = regex.compile(rf"<(?:{BLOCKS}|su[bp]|rt)[\s>]", regex.IGNORECASE)
# As in 2<sup>nd</sup>, which a word processor makes of every ordinal.
ORDINAL_ENDING = regex.compile(r"(?<=\d)(?:st|nd|rd|th|er|è?re|ème|n?de|ste|e|[ºª])\b")
_GLUED = regex.compile(rf"(?<={IN_A_WORD}\.?){IN_A_WORD}", regex.V1)
_SPACE_BETWEEN_CJK = regex.compile(f"(?<=[{CJK}]) (?=[{CJK}])")


class TagPair(NamedTuple):
    start: int  # of what it encloses
    end: int
    opening: str
    closing: str

    @property
    def outer(self) -> slice:
        """Its place with its two marks, in a text that has them."""
        return slice(self.start - len(self.opening), self.end + len(self.closing))


class MarkedText(NamedTuple):
    original: str
    plain: str
    pairs: list[TagPair]  # with their places in `plain`
    depths: list[int]  # how many of the pairs are around each one. Those come before it.


class _Mark(NamedTuple):
    start: int
    text: str
    name: str  # which an opening and its closing share
    can_open: bool
    can_close: bool
    run: tuple[int, int] = (0, 0)  # the start and end of the ** that a * is a part of


def take_out_pairs(text: str, finder: SpanFinder, staying: Container[str] = ()) -> MarkedText:
    """`staying` has pairs to leave in the text, each with what it encloses."""
    pairs = [
        pair
        for pair, depth in _with_depths(find_pairs(text, finder.find_candidates(text)))
        if depth < MAX_DEPTH
        and text[pair.start : pair.end].strip()
        and (not _SEPARATING_TAG.match(pair.opening) or _encloses_an_ending(text, pair))
        and text[pair.outer] not in staying
    ]
    marked = _remove_marks(text, pairs)
    # Without its tags, 10<g1>3</g1> would be another number, and H<g1>2</g1>O one word.
    glued = {found.start() for found in _GLUED.finditer(marked.plain)}
    glued &= find_places_in_spans(marked.plain, finder)
    harmless = [
        not pair.opening.startswith("<") or glued.isdisjoint((pair.start, pair.end))
        for pair in marked.pairs
    ]
    return marked if all(harmless) else _remove_marks(text, [*compress(pairs, harmless)])


def find_pairs(text: str, spans: Sequence[Span]) -> list[TagPair]:
    """Return the pairs that nest well, in the order in which they open."""
    pairs = []
    opened: list[_Mark] = []
    counts = Counter[str]()
    for mark in sorted([*_find_tags(spans), *_find_markdown(text, spans)]):
        if counts[mark.name] and _closes(mark, opened[-1]):
            while (opening := opened.pop()).name != mark.name:
                counts[opening.name] -= 1
            counts[mark.name] -= 1
            if opening.text and mark.text:
                start = opening.start + len(opening.text)
                pairs.append(TagPair(start, mark.start, opening.text, mark.text))
        elif mark.can_open:
            opened.append(mark)
            counts[mark.name] += 1
    return sorted(pairs)


def find_places_in_spans(text: str, finder: SpanFinder) -> set[int]:
    """Return the places at which a tag would cut a number, a placeholder or the like."""
    spans = (span for span in finder.find_candidates(text) if span.kind != "foreign")
    return {place for span in spans for place in range(span.start + 1, span.end)}


def _encloses_an_ending(text: str, pair: TagPair) -> bool:
    digit = text[max(pair.outer.start - 1, 0) : pair.outer.start]
    return bool(ORDINAL_ENDING.fullmatch(digit + text[pair.start : pair.end], 1))


def _find_tags(spans: Sequence[Span]) -> Iterator[_Mark]:
    for span in spans:
        if span.kind == "tag" and (tag := _TAG.fullmatch(span.original)):
            closes = bool(tag[1])
            yield _Mark(span.start, span.original, tag[2].lower(), not closes, closes)


def _find_markdown(text: str, spans: Sequence[Span]) -> Iterator[_Mark]:
    """A bracket that is no part of a link is a mark without text, so it makes no pair."""
    hidden = {place for span in spans for place in _list_hidden_places(span)}
    for found in _MARKDOWN.finditer(text):
        start, kind, mark = found.start(), found.lastgroup, found[0]
        if start in hidden:
            continue
        if kind != "emphasis":
            opens = kind in ("link", "bracket")
            yield _Mark(start, mark if kind in ("link", "address") else "", "[", opens, not opens)
        elif mark in _EMPHASIS:  # ** is two pairs of *, so *** can end a * and a **
            sides = bool(_CAN_OPEN.match(text, start)), bool(_CAN_CLOSE.match(text, start))
            for place in range(*found.span()):
                yield _Mark(place, mark[0], mark[0], *sides, found.span())


def _closes(mark: _Mark, last_opened: _Mark) -> bool:
    """A mark between two letters may open or close. In *a**b**c*, the first ** opens."""
    if not (mark.can_open and mark.can_close):
        return mark.can_close
    lengths = sorted(end - start for start, end in (mark.run, last_opened.run))
    return mark.run != last_opened.run and lengths != [1, 2]


def _list_hidden_places(span: Span) -> range:
    """Return the places of a span at which no Markdown starts. A span may have swallowed some."""
    text = span.original
    if span.kind in ("mark", "foreign"):
        return range(0)
    if span.kind not in ("identifier", "option", "address") or _NAME_IN_CODE.fullmatch(text):
        return range(span.start, span.end)
    return range(span.end - len(text.lstrip("_")), span.start + len(text.rstrip("*_~")))


def _with_depths(pairs: Sequence[TagPair]) -> Iterator[tuple[TagPair, int]]:
    """Yield each pair of a text that has its marks, with the number of pairs around it."""
    ends: list[int] = []
    for pair in pairs:
        while ends and ends[-1] < pair.start:
            ends.pop()
        yield pair, len(ends)
        ends.append(pair.end)


def _remove_marks(text: str, pairs: Sequence[TagPair]) -> MarkedText:
    is_kept = [True] * len(text)
    for pair in pairs:
        is_kept[pair.outer.start : pair.start] = [False] * len(pair.opening)
        is_kept[pair.end : pair.outer.stop] = [False] * len(pair.closing)

    # In 我喜欢 **猫** 吗, the spaces are there only for the marks.
    kept = [*compress(range(len(text)), is_kept)]
    for space in _SPACE_BETWEEN_CJK.finditer("".join(compress(text, is_kept))):
        before, place, after = kept[space.start() - 1 : space.end() + 1]
        is_kept[place] = after - before == 2

    places = [*accumulate(is_kept, initial=0)]
    moved = [pair._replace(start=places[pair.start], end=places[pair.end]) for pair in pairs]
    depths = [depth for _, depth in _with_depths(pairs)]
    return MarkedText(text, "".join(compress(text, is_kept)), moved, depths)
