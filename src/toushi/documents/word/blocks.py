"""The plain reader: it takes all text, unless it knows that nobody sees it, or why it stays."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from toushi.data.readers.xml import Element, name_of
from toushi.documents.base import Block, Left
from toushi.documents.word.pieces import TEXT_FIELDS
from toushi.messages import Message

FIELD = Message("left-field", "a field that Word fills in")
FORMULA = Message("left-word-formula", "a formula")
COMMENT = Message("left-word-comment", "a reviewer's comment")
NUMBERING = Message("left-numbering", "the label of a numbered list")
EMBEDDED = Message("left-embedded", "a file inside the document")

_UNSEEN = ("del", "moveFrom", "Fallback", "rt", "pPr", "rPr", "numCache", "numLit", "numDim")
_TEXT_ATTRIBUTES = ("descr", "title", "alt", "string", "tooltip", "displayText")
_OBJECTS = (
    *("hyperlink", "sdt", "customXml", "fldSimple", "drawing", "pict", "object", "oMath", "sym"),
    *("footnoteReference", "endnoteReference", "commentReference", "bookmarkStart", "bookmarkEnd"),
)
_EMPHASIS = ("b", "i", "u", "strike", "highlight", "vertAlign")
_SEPARATE = ("p", "tab", "ptab", "br", "cr", "v", "pt", "fldChar", "txbxContent", *_OBJECTS[4:9])


def read_blocks(roots: dict[str, Element]) -> Iterator[Block]:
    lists = {_read_values(x).get("val") for root in roots.values() for x in _find_lists(root)}
    for part, root in roots.items():
        stem, kind = PurePosixPath(part).stem, name_of(root)
        if kind in ("chartSpace", "dataModel", "userShapes"):
            yield _Reader([]).read_block(root, stem.replace("data", "SmartArt "))
        elif kind == "numbering":
            yield from _read_numbering(root, lists)
        elif kind not in ("styles", "drawing"):  # the second repeats the data of a SmartArt
            prefix = "" if kind == "document" else f"{stem}, "
            yield from _read_story(root, prefix, COMMENT if kind == "comments" else None)


def _read_story(root: Element, prefix: str, reason: Message | None) -> Iterator[Block]:
    fields: list[str | Message | None] = []
    number = 0
    for element in root.iter("{*}p", "{*}tblCaption", "{*}tblDescription", "{*}altChunk"):
        ancestors = [*map(name_of, element.iterancestors())]
        if "p" in ancestors:
            continue
        number += name_of(element) == "p"
        if name_of(element) != "p":
            place, text = f"{prefix}before paragraph {number + 1}", _read_values(element).get("val")
            yield Block(place, text or "", left=[] if text else [Left("altChunk", EMBEDDED)])
        elif "Fallback" not in ancestors:
            yield _Reader(fields).read_block(element, f"{prefix}paragraph {number}", reason)


def _read_numbering(root: Element, lists: set[str | None]) -> Iterator[Block]:
    """Read labels such as "Chapter %1", of the lists that the document uses."""
    used = {
        _read_values(link).get("val")
        for link in root.iterfind("{*}num/{*}abstractNumId")
        if _read_values(link.getparent()).get("numId") in lists
    }
    labels = {
        _read_values(label).get("val", ""): None
        for outline in root.iterchildren("{*}abstractNum")
        if _read_values(outline).get("abstractNumId") in used
        for label in outline.iter("{*}lvlText")
    }
    left = [Left(x, NUMBERING) for x in labels if "%" in x and any(map(str.isalpha, x))]
    yield Block("numbering", "", left=left)


class _Reader:
    """Reads one block. `fields` has the code of each open field, or else why its result stays."""

    def __init__(self, fields: list[str | Message | None]) -> None:
        self.fields = fields
        self.texts: list[str] = []
        self.strings: dict[str, None] = {}  # Word saves a picture's description twice
        self.left: dict[Message, list[str]] = {}
        self.objects: list[tuple[str, str]] = []
        self.emphasis: set[str] = set()

    def read_block(self, element: Element, place: str, reason: Message | None = None) -> Block:
        self._read_element(element, reason)
        style = [_read_values(x) for x in element.iterfind("{*}pPr/{*}pStyle")]
        structure = style, sorted(self.objects), sorted(self.emphasis), len(self.fields)
        left = [Left(" ".join("".join(texts).split()), why) for why, texts in self.left.items()]
        text = "\n".join(["".join(self.texts).strip(), *self.strings]).strip()
        return Block(place, text, structure, [one for one in left if one.text])

    def _read_element(self, element: Element, reason: Message | None) -> None:
        name = name_of(element)
        if not name or name in _UNSEEN:
            return
        values = _read_values(element)
        if name in _OBJECTS:
            self.objects.append((name, values.get("anchor") or values.get("id", "")))
        self._follow_fields(element, values)
        if name == "oMath":
            reason = FORMULA
        elif name == "fldSimple":
            reason = reason or _judge_field(values.get("instr", ""))
        elif name == "fld":
            reason = FIELD
        elif name == "OLEObject":
            self._add_text(f" {values.get('ProgID', name)} ", EMBEDDED)
        strings = [values[key] for key in _TEXT_ATTRIBUTES if key in values]
        strings += [values.get("val", "")] * (name in ("tblCaption", "tblDescription"))
        if name not in ("imagedata", "fill"):  # their title names a file, and is never shown
            self.strings |= dict.fromkeys(filter(None, strings))
        if name in ("t", "v", "pt") and not len(element):
            self._add_text(element.text or "", reason, element.getparent())
        self._add_text("-" if name == "noBreakHyphen" else "", reason)
        outer_fields = self.fields
        self.fields = [] if name == "txbxContent" else outer_fields
        for child in element:
            self._read_element(child, reason)
        self.fields = outer_fields
        if name in _SEPARATE or name == "fldSimple":
            for texts in (self.texts, *self.left.values()):
                texts.append(" ")

    def _follow_fields(self, element: Element, values: dict[str, str]) -> None:
        stage = values.get("fldCharType")
        code = self.fields[-1] if self.fields else None
        is_in_code = isinstance(code, str) and not isinstance(code, Message)
        if stage == "begin":
            self.fields.append("")
            self.objects.append(("field", ""))
        elif stage == "end" and self.fields:
            self.fields.pop()
        elif stage == "separate" and is_in_code:
            self.fields[-1] = _judge_field(str(code))
        elif name_of(element) == "instrText" and is_in_code:
            self.fields[-1] = f"{code}{element.text or ''}".lstrip()[:40]

    def _add_text(self, text: str, reason: Message | None, run: Element = None) -> None:
        if not text:
            return
        if any(field is not None for field in self.fields[-20:]):
            reason = reason or FIELD
        if reason:
            self.left.setdefault(reason, []).append(text)
            return
        self.texts.append(text.replace("\xad", ""))
        if run is not None and any(map(str.isalpha, text)):
            names = [*map(name_of, run[0])] if name_of(run[0]) == "rPr" else []
            names += [name.removesuffix("Cs") for name in names if "rtl" in names]
            self.emphasis.update(name for name in names if name in _EMPHASIS)


def _judge_field(code: str) -> Message | None:
    return None if re.match(rf"\s*({'|'.join(TEXT_FIELDS)})(\s|$)", code, re.I) else FIELD


def _find_lists(root: Element) -> Iterator[Element]:
    return root.iterfind(".//{*}numPr/{*}numId")


def _read_values(element: Element) -> dict[str, str]:
    return {key.rpartition("}")[2]: value for key, value in element.items()}
