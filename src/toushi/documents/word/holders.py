"""Find everything in a Word file that holds text: paragraphs, and strings without formatting."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath
from typing import NamedTuple

from toushi.data.readers.xml import Element, name_of
from toushi.documents.inline import Inline
from toushi.documents.word.languages import Language
from toushi.documents.word.paragraphs import Paragraph
from toushi.documents.word.pieces import PieceReader

_UNTRANSLATED_PARTS = ("styles", "numbering", "comments")
_ALTERNATIVES = ("Choice", "Fallback")
_STORIES = ("txbxContent", "footnote", "endnote")  # no field reaches into one, or out of it
# The attributes that a reader sees or hears, for each element.
_ATTRIBUTES = {
    "docPr": ("title", "descr"),
    "cNvPr": ("title", "descr"),
    **dict.fromkeys(("shape", "group", "rect", "roundrect", "oval", "line"), ("title", "alt")),
    "textpath": ("string",),
    "hyperlink": ("tooltip",),
    "hlinkClick": ("tooltip",),
    "listItem": ("displayText",),
    "tblCaption": ("val",),
    "tblDescription": ("val",),
}
_KINDS_OF_STRING = {"textpath": "WordArt", "listItem": "choice", "hyperlink": "tip"}
# A chart's labels, as against its numbers, stand in these.
_LABEL_LISTS = {"strCache", "strLit", "multiLvlStrCache", "tx", "strDim", "txData"}


class String:
    """The value of an attribute or, if none is named, the text of an element."""

    def __init__(self, element: Element, attribute: str = "") -> None:
        self.element = element
        self.attribute = attribute
        inline = Inline([element.get(attribute) if attribute else element.text or ""])
        self.inlines = [inline] if inline.has_words else []

    def fill(self, translations: Sequence[str], language: Language) -> None:
        text = "".join(map(str, self.inlines[0].parse(translations[0])))
        if self.attribute:
            self.element.set(self.attribute, text)
        else:
            self.element.text = text


class Holder(NamedTuple):
    content: Paragraph | String
    part: str
    place: str
    # Word saves some text twice, such as a text box for its older versions. A copy takes the
    # translation of the same text earlier in its scope.
    is_copy: bool
    scope: str


def find_holders(roots: dict[str, Element]) -> Iterator[Holder]:
    """Yield them in order. Each may be filled before the next is asked for."""
    for part, root in roots.items():
        if PurePosixPath(part).stem not in _UNTRANSLATED_PARTS:
            yield from _find_in_part(part, root)


def _find_in_part(part: str, root: Element) -> Iterator[Holder]:
    stem = PurePosixPath(part).stem
    is_diagram = part.startswith("word/diagrams/")
    title = f"SmartArt {stem.removeprefix('data').removeprefix('drawing')}" if is_diagram else stem
    prefix = "" if stem.startswith("document") else f"{title}, "
    readers: dict[Element, PieceReader] = defaultdict(PieceReader)
    number = 0  # of the outermost paragraph
    for element in _list_candidates(root):
        name = name_of(element)
        ancestors = {name_of(outer): outer for outer in reversed([*element.iterancestors()])}
        number += name == "p" and "p" not in ancestors
        place = scope = f"{prefix}paragraph {number}"
        is_copy = "Fallback" in ancestors or name == "cNvPr"
        contents: list[Paragraph | String]
        if name == "p":
            story = next((ancestors[name] for name in _STORIES if name in ancestors), root)
            contents = [Paragraph(element, readers[story].read_pieces(element))]
            place += ", text box" * ("p" in ancestors)
        elif name in ("v", "pt", "t"):
            is_label = name != "t" and _LABEL_LISTS & ancestors.keys()
            contents = [String(element)] if is_label or name == "t" else []
            if is_label:  # each series repeats the categories
                place, is_copy, scope = f"{prefix}label", True, part
        else:
            keys = (key for key in element.attrib if key.rpartition("}")[2] in _ATTRIBUTES[name])
            contents = [String(element, key) for key in keys]
            outer = place if "p" in ancestors else f"{prefix}before paragraph {number + 1}"
            place = f"{outer}, {_KINDS_OF_STRING.get(name, 'description')}"
        if is_diagram:
            is_copy, scope = stem.startswith("drawing"), "SmartArt"
        yield from (Holder(x, part, place, is_copy, scope) for x in contents if x.inlines)


def _list_candidates(root: Element) -> list[Element]:
    found = root.iter(*(f"{{*}}{name}" for name in ("p", "v", "pt", "t", *_ATTRIBUTES)))
    # A <t> is its paragraph's, unless it is one of a run's alternatives.
    return [x for x in found if name_of(x) != "t" or name_of(x.getparent()) in _ALTERNATIVES]
