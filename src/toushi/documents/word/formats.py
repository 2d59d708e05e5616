"""Turn the formats of a segment's runs into tags. The plainest format needs none."""

from collections import Counter
from collections.abc import Iterator, Sequence, Set
from itertools import groupby
from typing import Literal, NamedTuple

import regex

from toushi.data.readers.xml import Element, name_of
from toushi.documents.inline import Markup
from toushi.documents.word.pieces import LOOSE_CONTAINERS, Piece, get_attribute
from toushi.unicode_scripts import UNSPACED

Look = frozenset[tuple[str, str]]  # the name and the values of each setting that a reader sees

# Settings that fit letters into a line, or tell Word about them. They mean nothing in a
# translation. The second row is DrawingML's, in charts and SmartArt.
_IGNORED = {
    *("lang", "noProof", "spacing", "kern", "w", "fitText", "snapToGrid", "webHidden", "rPrChange"),
    *("altLang", "dirty", "err", "smtClean", "smtId", "spc"),
    *("rtl", "cs", "ligatures", "hint", "cstheme"),
}
COMPLEX_SCRIPT_TWINS = {"b": "bCs", "i": "iCs", "sz": "szCs"}  # which hold in Arabic, for example
_EMPHASIS = {"b", "i", "u", "strike", "color", "highlight", "rStyle", "vertAlign", "vanish"}
_WITHIN_WORDS = {"vertAlign", "baseline", "vanish"}  # these are meant for a part of a word
_SEEN_ON_SPACES = {"u", "highlight"}

# Korean attaches endings to a word, and often formats the word alone.
_LETTER = rf"[[\p{{L}}\p{{M}}]--[{UNSPACED}\p{{Hangul}}]]"
_TWO_LETTERS = regex.compile(f"(?V1){_LETTER}{{2}}")
_FIRST_LETTERS = regex.compile(f"(?V1){_LETTER}*")
_LAST_LETTERS = regex.compile(f"(?V1r){_LETTER}*")
_BLACK = regex.compile(r"auto|([0-2][0-9A-Fa-f]){3}")  # a scanned page has many shades of it
_NO_WORDS = regex.compile(r"[\d\p{P}\s]*")
_KINDS: dict[str, Literal["open", "close"]] = {
    "open": "open",
    "start": "open",
    "close": "close",
    "end": "close",
}


class Format(NamedTuple):
    """The value of a pair of tags that only changes the look. Any other's is a `Piece`."""

    look: Look
    properties: Element


def cuts_word(neighbours: str) -> bool:
    """Tell whether the two characters around a place are letters of one word."""
    return bool(_TWO_LETTERS.fullmatch(neighbours))


def mark_formats(pieces: Sequence[Piece]) -> tuple[list[str | Markup], Element]:
    """Return the text and markup, and the properties of the plain text."""
    looks = [_read_look(piece.properties) if piece.text else None for piece in pieces]
    sizes = Counter[Look]()
    longest: dict[Look, Piece] = {}  # the run whose properties stand for a look
    for piece, look in zip(pieces, looks, strict=True):
        if look is not None:
            sizes[look] += sum(map(str.isalpha, piece.text))
            longest[look] = max(longest.get(look, piece), piece, key=lambda x: len(x.text))
    # Text without emphasis is the plain one however little there is: "very <b>long and bold</b>".
    plain = min(+sizes, key=lambda look: (len(_names_in(look) & _EMPHASIS), -sizes[look]))
    items: list[str | Markup] = []
    marked = zip(pieces, _simplify_looks(pieces, looks, plain), strict=True)
    for look, group in groupby(marked, lambda pair: pair[1]):
        members = [piece for piece, _ in group]
        text = "".join(piece.text for piece in members)
        if look is None:
            items += [Markup(_KINDS.get(x.role, "alone"), x, x.name) for x in members]
        elif look == plain:
            items.append(text)
        else:
            format = Format(look, longest[look].properties)
            items += [Markup("open", format, look), text, Markup("close", format, look)]
    _widen_to_words(items)
    return items, longest[plain].properties


def _simplify_looks(
    pieces: Sequence[Piece], looks: Sequence[Look | None], plain: Look
) -> Iterator[Look | None]:
    """Yield the look of each piece, without differences that nobody sees, or None for markup."""
    padded = [None, *looks, None]
    for index, (piece, look) in enumerate(zip(pieces, looks, strict=True)):
        before, after = padded[index], padded[index + 2]
        if look is None:
            yield None
        elif piece.text.isspace():
            if before is not None and before == after and not _is_seen_on_spaces(before ^ look):
                yield before
            else:  # an underlined space is a blank to fill in, and must not be lost
                yield None if _is_seen_on_spaces(look - plain) else plain
        elif _NO_WORDS.fullmatch(piece.text) and _names_in(look ^ plain) == {"rFonts"}:
            yield plain  # Chinese text often has another font for its digits
        else:
            yield look


def _widen_to_words(items: list[str | Markup]) -> None:
    """Where a format or a tracked change starts or ends inside a word, give it the whole word."""
    previous = None  # the index of the last text
    for index, item in enumerate(items):
        if not isinstance(item, str):
            continue
        if previous is not None:
            left, between = str(items[previous]), items[previous + 1 : index]
            kinds = {x.kind if _may_widen(x) else "" for x in between if isinstance(x, Markup)}
            if kinds and "" not in kinds and cuts_word(left[-1:] + item[:1]):
                items[previous], items[index] = _join_word(left, item, kinds)
        previous = index


def _join_word(left: str, right: str, kinds: Set[str]) -> tuple[str, str]:
    """Move a word's letters to the side that is inside tags, if that empties no other pair."""
    head, tail = _LAST_LETTERS.match(left)[0], _FIRST_LETTERS.match(right)[0]
    if "open" not in kinds or ("close" in kinds and right != tail):
        return left + tail, right.removeprefix(tail)
    if "close" not in kinds or left != head:
        return left.removesuffix(head), head + right
    return left, right


def _may_widen(markup: Markup) -> bool:
    if isinstance(markup.value, Format):
        return not _names_in(markup.value.look) & _WITHIN_WORDS
    return hasattr(markup.name, "tag") and name_of(markup.name) in LOOSE_CONTAINERS


def _read_look(properties: Element) -> Look:
    if properties is None:
        return frozenset()
    settings = {name: value for name, value in properties.items() if name not in _IGNORED}
    for setting in properties:
        name = name_of(setting)
        values = [
            (name_of(inner), key.rpartition("}")[2], value)
            for inner in setting.iter("{*}*")
            for key, value in inner.items()
            if name != "rFonts" or key.rpartition("}")[2] not in _IGNORED
        ]
        is_black = name == "color" and _BLACK.fullmatch(get_attribute(setting, "val"))
        if name and name not in _IGNORED and not is_black and (values or name != "rFonts"):
            is_on = name in ("b", "i", "bCs", "iCs") and values and values[0][2] in ("1", "true")
            settings[name] = "" if is_on or not values else repr(sorted(values))
    is_complex = next(properties.iterchildren("{*}rtl", "{*}cs"), None) is not None
    for name, twin in COMPLEX_SCRIPT_TWINS.items():
        if (value := settings.pop(twin, None)) is not None and is_complex:
            settings[name] = value
    return frozenset(settings.items())


def _is_seen_on_spaces(look: Look) -> bool:
    return any(name in _SEEN_ON_SPACES and "none" not in value for name, value in look)


def _names_in(look: Look) -> set[str]:
    return {name for name, _ in look}
