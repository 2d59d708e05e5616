"""Give an earlier translation the tags of a new source, which has the same words."""

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import regex

from toushi.tasks.translate.pipeline.patterns.markup import CLOSING_TAG, KNOWN_TAG, OPENING_TAG
from toushi.tasks.translate.pipeline.slots import replace_places
from toushi.unicode_scripts import CJK, UNSPACED

_CLOSED_LATER = r"<(?P<closed>[A-Za-z][\w:.-]*)>(?=.{0,2000}?</(?P=closed)>)"  # not "cp <file>"
TAG = "|".join([CLOSING_TAG.pattern, OPENING_TAG.pattern, KNOWN_TAG.pattern, _CLOSED_LATER])
OUTSIDE_TAGS = f"(?:{TAG})(*SKIP)(*FAIL)|"  # a pattern that follows this never matches in a tag
ANY_TAG = regex.compile(TAG)
NUMBERED_TAG = regex.compile(r"</?g\d+>|<x\d+/>")  # a document's inline markup
# As a person may type one: ＜g1＞ from a Chinese keyboard, <G1>, </ g1>, <x2>.
_MISTYPED_TAG = regex.compile(r"[<＜《] ?([/／]?) ?([gx]) ?([0-9]+) ?[/／]? ?[>＞》]", regex.I)
_NAME = regex.compile(r"[\w:.-]+")
_LETTER_OR_NUMBER = regex.compile(r"\p{L}|\d[\d.,:]*")
# A tag may go around one of these, but not into it. It leaves out the marks that follow a word.
_WORD = regex.compile(
    rf"{OUTSIDE_TAGS}[{UNSPACED}]\p{{M}}*|[^\s<{CJK}{UNSPACED}]*[^\s<.,;:!?{CJK}{UNSPACED}]"
)
_FINAL_MARKS = regex.compile(r"(?r)[\s\p{Sentence_Terminal},;:…，；：]*\Z")
_MAX_SEARCHES = 12  # for missing tags, and for their words; each goes through the whole target

GuessWords = Callable[[str], Sequence[str]]  # gives words that a phrase's translation may have


class Element(NamedTuple):
    """A pair of tags, or one tag alone."""

    opening: str
    closing: str  # empty for a tag alone
    start: int  # of `opening` in the text
    end: int  # of `closing`
    extent: tuple[int, int]  # how many letters and numbers come before each of the two

    @property
    def tags(self) -> tuple[str, str]:
        return self.opening, self.closing


def fix_mistyped_tags(target: str, source: str) -> str:
    """Spell rightly each of the source's numbered tags that the target has in another spelling."""
    wanted = {*NUMBERED_TAG.findall(source)}

    def respell(found: regex.Match[str]) -> str:
        slash, letter, number = found.groups()
        tag = f"<x{number}/>" if letter in "xX" else f"<{'/' if slash else ''}g{number}>"
        return tag if tag in wanted and found[0] not in source else found[0]

    return _MISTYPED_TAG.sub(respell, target)


def find_elements(text: str, pattern: regex.Pattern[str] = ANY_TAG) -> list[Element]:
    """Return the elements in the order of their starts. A tag that nests badly stands alone."""
    elements: list[Element] = []
    opened: list[tuple[str, int]] = []  # a name, and an index in `elements`
    letters = done = 0
    for tag in pattern.finditer(text):
        letters += len(_LETTER_OR_NUMBER.findall(text, done, tag.start()))
        done = tag.end()
        name = _NAME.search(tag[0])[0]
        if tag[0].startswith("</") and opened and opened[-1][0] == name:
            index = opened.pop()[1]
            first = elements[index]
            elements[index] = first._replace(
                closing=tag[0], end=done, extent=(first.extent[0], letters)
            )
            continue
        if "/" not in (tag[0][1], tag[0][-2]) and name.lower() not in ("br", "hr", "img"):
            opened.append((name, len(elements)))
        elements.append(Element(tag[0], "", tag.start(), done, (letters, letters)))
    return elements


def have_same_tags(source: str, target: str, pattern: regex.Pattern[str]) -> bool:
    wanted, found = (Counter(x.tags for x in find_elements(y, pattern)) for y in (source, target))
    return wanted == found


def transfer_tags(
    old: str, new: str, target: str, guess_words: GuessWords, pattern: regex.Pattern[str] = ANY_TAG
) -> tuple[str, bool]:
    """Return `target`, which translates `old`, with the tags of `new`; and whether that is sure."""
    wanted = find_elements(new, pattern)
    successors = _match_elements(find_elements(old, pattern), wanted)
    # Of two equal tags, the target does not tell which is which.
    is_sure = all(len({x and x.tags for x in some}) == 1 for some in successors.values())
    edits = []
    placed = set()
    for element in find_elements(target, pattern):
        waiting = successors.get(element.tags)
        successor = waiting.popleft() if waiting else None
        placed.add(successor)
        opening, closing = successor.tags if successor else ("", "")
        edits.append((element.start, element.start + len(element.opening), opening))
        if element.closing:
            edits.append((element.end - len(element.closing), element.end, closing))
        elif not successor:  # it may stand for a word, as inline code does
            is_sure = False
    renamed = replace_places(target, edits)
    missing = [element for element in wanted if element not in placed]
    if not missing:
        return renamed, is_sure

    if len(missing) <= _MAX_SEARCHES:
        places = [_find_sure_place(element, new, renamed, pattern) for element in missing]
        guessed = [
            place or _guess_place(_words_in(element, new, pattern), renamed, guess_words)
            for element, place in zip(missing, places, strict=True)
        ]
        tagged = _insert_elements(missing, guessed, new, renamed, pattern)
        if _describe_nesting(tagged, pattern) == _describe_nesting(new, pattern):
            return tagged, is_sure and None not in places
    plain = pattern.sub("", target)
    return _insert_elements(wanted, [None] * len(wanted), new, plain, pattern), False


def _match_elements(
    old: Sequence[Element], new: Sequence[Element]
) -> dict[tuple[str, str], deque[Element | None]]:
    """For the tags of each old element, list the new elements that stand around the same words."""
    unmatched: dict[object, deque[Element]] = defaultdict(deque)
    for element in new:
        unmatched[element.extent, bool(element.closing)].append(element)
    successors: dict[tuple[str, str], deque[Element | None]] = defaultdict(deque)
    for element in old:
        alike = unmatched[element.extent, bool(element.closing)]
        successors[element.tags].append(alike.popleft() if alike else None)
    return successors


def _find_sure_place(
    element: Element, source: str, target: str, pattern: regex.Pattern[str]
) -> tuple[int, int] | None:
    """Place a pair of tags that is around the whole text, or around words that are copied."""
    if not element.closing:
        return None
    if element.extent == (0, _count_letters(source, pattern)):
        has_mark_after = pattern.sub("", source[element.end :]).strip()
        return 0, _FINAL_MARKS.match(target).start() if has_mark_after else len(target)
    return _find_once(_words_in(element, source, pattern), target)


def _guess_place(phrase: str, target: str, guess_words: GuessWords) -> tuple[int, int] | None:
    words = guess_words(phrase)[:_MAX_SEARCHES]
    found = [*filter(None, (_find_once(word, target, regex.I) for word in words))]
    return (min(start for start, _ in found), max(end for _, end in found)) if found else None


def _find_once(phrase: str, target: str, flags: int = 0) -> tuple[int, int] | None:
    """Return where the target has these whole words, if it has them just once."""
    if not phrase:
        return None
    words = [word.span() for word in _WORD.finditer(target)]
    starts, ends = {start for start, _ in words}, {end for _, end in words}
    found = (x.span() for x in regex.finditer(regex.escape(phrase), target, flags))
    whole = [(start, end) for start, end in found if start in starts and end in ends]
    return whole[0] if len(whole) == 1 else None


def _insert_elements(
    elements: Sequence[Element],
    places: Sequence[tuple[int, int] | None],
    source: str,
    target: str,
    pattern: regex.Pattern[str],
) -> str:
    """An element without a place goes as far into the target as it is into the source."""
    unplaced = [x for x, place in zip(elements, places, strict=True) if place is None]
    insertions = [*_spread_evenly(unplaced, _count_letters(source, pattern), target)]
    for element, place in zip(elements, places, strict=True):
        if place:
            insertions.append((place[0], element.start, element.opening))
            insertions.append((place[1], element.end - 1, element.closing))
    tags = defaultdict[int, str](str)  # by their offset, and in the source's order
    for offset, _, tag in sorted(insertions):
        tags[offset] += tag
    return replace_places(target, [(offset, offset, text) for offset, text in tags.items()])


def _spread_evenly(
    elements: Sequence[Element], letters: int, target: str
) -> Iterator[tuple[int, int, str]]:
    """Yield each tag with its offsets in the target and the source. Tags keep their order."""
    words = [word.span() for word in _WORD.finditer(target)] or [(0, len(target))]
    tags = [(x.start, x.extent[0], x.opening, "open" if x.closing else "alone") for x in elements]
    tags += [(x.end - 1, x.extent[1], x.closing, "close") for x in elements if x.closing]
    passed = 0  # words of the target
    needed = 0  # so that a pair has a word inside
    offset = 0
    for order, before, tag, kind in sorted(tags):
        share = round(before / max(letters, 1) * len(words))
        share = min(share, len(words) - 1) if kind == "open" else share
        passed = max(passed, share, needed if kind == "close" else 0)
        if kind == "close" or passed == len(words):
            offset = max(offset, words[passed - 1][1])
        else:
            offset = words[passed][0]
        needed = min(passed + 1, len(words)) if kind == "open" else needed
        yield offset, order, tag


def _describe_nesting(text: str, pattern: regex.Pattern[str]) -> Counter[tuple[object, ...]]:
    """Count each element's tags, with the pair of tags that is directly around a pair."""
    described = Counter[tuple[object, ...]]()
    around: list[Element] = []
    for element in find_elements(text, pattern):
        while around and around[-1].end <= element.start:
            around.pop()
        described[element.tags, around[-1].tags if around and element.closing else None] += 1
        around += [element] if element.closing else []
    return described


def _words_in(element: Element, text: str, pattern: regex.Pattern[str]) -> str:
    return pattern.sub("", text[element.start : element.end]).strip()


def _count_letters(text: str, pattern: regex.Pattern[str]) -> int:
    return len(_LETTER_OR_NUMBER.findall(pattern.sub(" ", text)))
