"""A paragraph's words and markup as one text, in which the markup is plain numbered tags."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any, Literal, NamedTuple

import regex

_TAG = regex.compile(r"(</?g\d+>|<x\d+/>)")
_SPACE_INSIDE = regex.compile(r"(?<!<g\d+>)((?:<g\d+>)++)( +)|(?<! )( ++)((?:</g\d+>)+)")
_CONTROL = regex.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


class Markup(NamedTuple):
    kind: Literal["open", "close", "alone"]
    value: Any  # the format's own
    name: Any = None  # which an opening and its closing share


class Inline:
    def __init__(self, items: Iterable[str | Markup]) -> None:
        self.items = [part for item in items for part in _without_lookalikes(item)]
        self.markup: dict[str, list[Any]] = {}  # what each tag stands for
        partners, parts = _partners(self.items), [""]
        for place, item in enumerate(self.items):
            if isinstance(item, str):
                parts.append(item)
            elif place not in partners and _TAG.fullmatch(parts[-1]) and parts[-1][1] == "x":
                self.markup[parts[-1]].append(item)  # neighbours must not be parted
            else:
                self.markup[tag := _tag_for(place, partners)] = [item]
                parts.append(tag)
        self.text = "".join(parts)
        self.words = _TAG.sub("", self.text)

    @property
    def has_words(self) -> bool:
        return any(map(str.isalpha, self.words))

    def accepts(self, translation: str) -> bool:
        """Whether it has each tag once, well nested."""
        opened, tags = [], _TAG.findall(translation)
        for tag in tags:
            if tag[1] == "g":
                opened.append(tag)
            elif tag[1] == "/" and (not opened or opened.pop() != tag.replace("/", "")):
                return False
        return sorted(tags) == sorted(self.markup)

    def parse(self, translation: str) -> list[str | Markup]:
        """Markup is never lost: for a translation that lacks some, this gives the source."""
        if translation == self.text or not self.accepts(translation):
            translation = self.text
        else:
            translation = _SPACE_INSIDE.sub(r"\2\1\4\3", _CONTROL.sub("", translation))
        parts = (part for part in _TAG.split(translation) if part)
        items = (item for part in parts for item in self.markup.get(part, [part]))
        return [
            item.value if isinstance(item, Markup) and item.name is _TAG else item for item in items
        ]


def _tag_for(place: int, partners: dict[int, int]) -> str:
    if place not in partners:
        return f"<x{place}/>"
    return f"<g{place}>" if place < partners[place] else f"</g{partners[place]}>"


def _without_lookalikes(item: str | Markup) -> list[str | Markup]:
    """Text that looks like one of our tags travels as markup."""
    if isinstance(item, Markup):
        return [item]
    parts = enumerate(_TAG.split(item))
    return [Markup("alone", part, _TAG) if place % 2 else part for place, part in parts if part]


def _partners(items: list[str | Markup]) -> dict[int, int]:
    """Of each opening and closing that nest well. Any other stands alone."""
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
