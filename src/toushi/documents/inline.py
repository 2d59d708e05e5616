"""A paragraph's words and markup as one text, in which the markup is plain numbered tags."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any, Literal, NamedTuple

import regex

from toushi.unicode_scripts import CJK

_TAG = regex.compile(r"(</?g\d+>|<x\d+/>)")
_SPACE_INSIDE = regex.compile(r"(?<!<g\d+>)((?:<g\d+>)++)( +)|(?<! )( ++)((?:</g\d+>)+)")
_CONTROL = regex.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_LINE_BREAK = regex.compile(
    rf"(?<=(?P<before>[{CJK}])|\S)(?=\s*?[\n\r\x85\u2028\u2029])\s++(?=(?P<after>[{CJK}])|\S)"
)


class Markup(NamedTuple):
    kind: Literal["open", "close", "alone"]
    value: Any  # the format's own
    name: Any = None  # which an opening and its closing share


class Inline:
    """`text` has <g1>…</g1> for markup around words, and <x2/> for markup that stands alone."""

    def __init__(self, items: Iterable[str | Markup]) -> None:
        self.items = [part for item in items for part in _protect_lookalikes(item)]
        self.markup: dict[str, list[Any]] = {}  # what each tag stands for
        partners = _match_partners(self.items)
        parts = [""]
        for place, item in enumerate(self.items):
            if isinstance(item, str):
                parts.append(item)
            elif place not in partners and _TAG.fullmatch(parts[-1]) and parts[-1][1] == "x":
                self.markup[parts[-1]].append(item)  # neighbours must not be parted
            else:
                tag = _make_tag(place, partners)
                self.markup[tag] = [item]
                parts.append(tag)
        self.text = "".join(parts)
        self.words = _TAG.sub("", self.text)

    @property
    def has_words(self) -> bool:
        return any(map(str.isalpha, self.words))

    def accepts(self, translation: str) -> bool:
        """Tell whether a translation has each tag once, well nested."""
        opened = []
        tags = _TAG.findall(translation)
        for tag in tags:
            if tag[1] == "g":
                opened.append(tag)
            elif tag[1] == "/" and (not opened or opened.pop() != tag.replace("/", "")):
                return False
        return sorted(tags) == sorted(self.markup)

    def parse(self, translation: str) -> list[str | Markup]:
        """Split a translation into text and markup. If it has lost a tag, split the source."""
        if translation == self.text or not self.accepts(translation):
            translation = self.text
        else:
            translation = _SPACE_INSIDE.sub(r"\2\1\4\3", _CONTROL.sub("", translation))
            if len(self.text.strip().splitlines()) == 1:  # or a table's row or a cue would be split
                translation = _join_lines(translation)
        parts = (part for part in _TAG.split(translation) if part)
        items = (item for part in parts for item in self.markup.get(part, [part]))
        return [
            item.value if isinstance(item, Markup) and item.name is _TAG else item for item in items
        ]


def _join_lines(text: str) -> str:
    """Remove the line breaks between words. In Chinese and Japanese, no space takes their place."""
    return _LINE_BREAK.sub(lambda found: "" if found["before"] and found["after"] else " ", text)


def _make_tag(place: int, partners: dict[int, int]) -> str:
    if place not in partners:
        return f"<x{place}/>"
    return f"<g{place}>" if place < partners[place] else f"</g{partners[place]}>"


def _protect_lookalikes(item: str | Markup) -> list[str | Markup]:
    """Turn text that looks like one of our tags into markup, so that it comes back unchanged."""
    if isinstance(item, Markup):
        return [item]
    parts = enumerate(_TAG.split(item))
    return [Markup("alone", part, _TAG) if place % 2 else part for place, part in parts if part]


def _match_partners(items: list[str | Markup]) -> dict[int, int]:
    """Map each opening to its closing and back, by place, if they nest well."""
    opened: list[tuple[Any, int]] = []
    depths: dict[Any, list[int]] = defaultdict(list)  # where each name is in `opened`
    partners: dict[int, int] = {}
    for place, item in enumerate(items):
        if isinstance(item, str):
            continue
        if item.kind == "open":
            depths[item.name].append(len(opened))
            opened.append((item.name, place))
        elif item.kind == "close" and depths.get(item.name):
            depth = depths[item.name][-1]
            partners |= {place: opened[depth][1], opened[depth][1]: place}
            for name, _ in opened[depth:]:
                depths[name].pop()
            del opened[depth:]
    return partners
