"""Read a paragraph as a flat list of pieces, each with the steps that write it again.

A field is a series of runs: begin, its code, separate, its result, end. It may hold other fields,
and go on over many paragraphs, as a table of contents does.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from toushi.data.readers.xml import Element, name_of

# The fields whose result is the document's own text. Word computes the others, such as a date.
TEXT_FIELDS = ("HYPERLINK", "TOC", "REF", "STYLEREF", "FORMTEXT")
_INVISIBLE_FIELDS = ("XE", "TC", "TA")
_MAX_FIELD_DEPTH = 20  # as in Word

# These may start and end anywhere, even inside a word.
LOOSE_CONTAINERS = ("ins", "moveTo", "smartTag")
_CONTAINERS = (*LOOSE_CONTAINERS, "hyperlink", "sdt", "sdtContent", "customXml", "dir", "bdo")
_ALTERNATIVES = ("AlternateContent", "Choice", "Fallback")
CONTAINER_SETTINGS = ("sdtPr", "sdtEndPr", "smartTagPr", "customXmlPr", "fldData")
_DROPPED = ("rPr", "proofErr", "lastRenderedPageBreak", "")  # Word makes the middle two anew
_FIXED = ("pPr", "endParaRPr", "tab", "ptab", "oMathPara")
_BREAKS = ("br", "cr")
_NOTES = ("footnoteReference", "endnoteReference")
_MARKS = (
    *("del", "moveFrom", "moveFromRangeStart", "moveFromRangeEnd"),
    *("commentReference", "annotationRef", "footnoteRef", "endnoteRef"),
)
_CHARACTERS = {"noBreakHyphen": "-", "softHyphen": ""}

Role = Literal[
    "text",
    "object",  # stands in a sentence as a word does: a picture, a formula, a page number
    "note",  # the number of a footnote
    "break",  # of a line, inside a sentence
    "mark",  # takes no place in the line: deleted text, a floating picture
    "start",  # of a range, such as a bookmark or a comment
    "end",
    "open",  # of a link or another container, with its "close" in the same segment
    "close",
    "fixed",  # stays where it is, and so ends a segment: a tab, half of a table of contents
]


class Step(NamedTuple):
    action: Literal["add", "add in a run", "enter", "leave"]
    element: Element = None
    properties: Element = None  # of the run


class Piece(NamedTuple):
    role: Role
    steps: tuple[Step, ...]
    text: str = ""
    properties: Element = None  # of the text's run
    name: object = None  # which both ends of a range or a container have


@dataclass
class _Field:
    pieces: list[Piece]  # the list that has its beginning
    start: int
    code: list[str] = field(default_factory=list)
    shows_text: bool = False  # whether we are in its result, and that is to be translated
    result: int | None = None  # where that starts, if it is in the same list


class PieceReader:
    """Reads the paragraphs of one story in order, and remembers the fields that are open."""

    def __init__(self) -> None:
        self.fields: list[_Field] = []
        self.hiding = 0  # how many of them keep their content from the translator
        self.started_in_fields: set[object] = set()  # the names of ranges

    def read_pieces(self, parent: Element) -> list[Piece]:
        pieces: list[Piece] = []
        for child in parent:
            name = name_of(child)
            if name == "r":
                self._read_run(child, pieces)
            elif name in (*_CONTAINERS, *_ALTERNATIVES) or _is_simple_text_field(child):
                inner = self._read_container(child)
                if pieces and _continues_change(pieces[-1], inner[0]):
                    inner = [*inner[1:-1], pieces.pop()]
                for piece in inner:
                    self._add_piece(piece, pieces)
            elif name not in (*_DROPPED, *CONTAINER_SETTINGS):
                self._add_piece(_make_piece(child, Step("add", child)), pieces)
        return pieces

    def _read_run(self, run: Element, pieces: list[Piece]) -> None:
        properties = next(run.iterchildren("{*}rPr"), None)
        for child in run:
            name = name_of(child)
            step = Step("add in a run", child, properties)
            if name == "fldChar":
                pieces.append(Piece("fixed", (step,)))
                self._follow_field(get_attribute(child, "fldCharType"), pieces)
            elif name not in _DROPPED:
                if name == "instrText" and self.fields:
                    self.fields[-1].code.append(child.text or "")
                self._add_piece(_make_piece(child, step), pieces)

    def _read_container(self, container: Element) -> list[Piece]:
        inner = self.read_pieces(container)
        name = name_of(container)
        roles = {piece.role for piece in inner}
        enter: tuple[Step, ...] = (Step("enter", container),)
        leave: tuple[Step, ...] = (Step("leave"),)
        is_loose = name in LOOSE_CONTAINERS
        if not ("fixed" in roles or _has_letters(inner) or (is_loose and "text" in roles)):
            is_visible = roles - {"mark", "start", "end"}
            return [Piece("object" if is_visible else "mark", (Step("add", container),))]
        if "fixed" in roles or name in _ALTERNATIVES:
            return [Piece("fixed", enter), *inner, Piece("fixed", leave)]
        if name == "sdt" and inner[0].role == "open":  # nothing may come between it and its content
            enter, leave, inner = enter + inner[0].steps, leave * 2, inner[1:-1]
        return [Piece("open", enter, name=container), *inner, Piece("close", leave, name=container)]

    def _add_piece(self, piece: Piece, pieces: list[Piece]) -> None:
        if self.hiding:
            if piece.role == "start":
                self.started_in_fields.add(piece.name)
            pieces.append(Piece("fixed", piece.steps))
        elif piece.role == "end" and piece.name in self.started_in_fields and pieces:
            # A form field's bookmark starts in its code, and ends just after it.
            last = pieces.pop()
            self.started_in_fields.remove(piece.name)
            if last.role == "text":
                pieces += [last, piece]
            else:
                pieces.append(last._replace(steps=last.steps + piece.steps))
        else:
            pieces.append(piece)

    def _follow_field(self, stage: str, pieces: list[Piece]) -> None:
        if stage == "begin":
            self.fields.append(_Field(pieces, len(pieces) - 1))
            self.hiding += 1
        elif stage == "separate" and self.fields and not self.fields[-1].shows_text:
            current = self.fields[-1]
            current.code = [_find_field_type(current.code)]
            if current.code[0] in TEXT_FIELDS:
                current.shows_text = True
                current.result = len(pieces) if current.pieces is pieces else None
                self.hiding -= 1
        elif stage == "end" and self.fields:
            current = self.fields.pop()
            self.hiding -= not current.shows_text
            if current.pieces is pieces and not self.hiding and len(self.fields) < _MAX_FIELD_DEPTH:
                pieces[current.start :] = _fold_field(current)


def get_attribute(element: Element, name: str) -> str:
    """Return an attribute in its element's namespace, which differs in a strict file."""
    return element.get(element.tag[: element.tag.find("}") + 1] + name, "")


def _fold_field(whole: _Field) -> list[Piece]:
    """Make the fixed pieces of a field into one object, or a pair around its text."""
    pieces = whole.pieces[whole.start :]
    result = whole.pieces[whole.result : -1] if whole.result else []
    if whole.shows_text and (not whole.result or any(x.role == "fixed" for x in result)):
        return pieces
    if not _has_letters(result):
        is_invisible = _find_field_type(whole.code) in _INVISIBLE_FIELDS
        return [Piece("mark" if is_invisible else "object", _join_steps(pieces))]
    name = object()
    opening = Piece("open", _join_steps(whole.pieces[whole.start : whole.result]), name=name)
    return [opening, *result, Piece("close", pieces[-1].steps, name=name)]


def _continues_change(closing: Piece, opening: Piece) -> bool:
    """Word starts a new tracked insertion every minute, even inside a word."""
    ends = closing.steps[0].action, closing.role, opening.role
    if ends != ("leave", "close", "open"):
        return False
    changes = {(name_of(x.name), get_attribute(x.name, "author")) for x in (closing, opening)}
    return len(changes) == 1 and name_of(opening.name) == "ins"


def _make_piece(element: Element, step: Step) -> Piece:
    name = name_of(element)
    if name in ("t", "ruby", *_CHARACTERS):
        return Piece("text", (step,), _read_text(element), step.properties)
    if name in _MARKS or _is_floating(element):
        return Piece("mark", (step,))
    if name.endswith(("Start", "End")):
        key = name.removesuffix("Start").removesuffix("End"), get_attribute(element, "id")
        return Piece("start" if name.endswith("Start") else "end", (step,), name=key)
    if name in _BREAKS and _is_inside_sentence(element):
        return Piece("break", (step,))
    if name in (*_FIXED, *_BREAKS):
        return Piece("fixed", (step,))
    return Piece("note" if name in _NOTES else "object", (step,))


def _read_text(element: Element) -> str:
    """The readings above a ruby's text belong to the source language, and are left out."""
    name = name_of(element)
    if name == "ruby":
        return "".join(map(_read_text, element.iterfind("{*}rubyBase//{*}t")))
    return _CHARACTERS.get(name, element.text or "").replace("\xad", "").replace("\n", " ")


def _is_floating(element: Element) -> bool:
    if name_of(element) == "pict":
        return any("position:absolute" in shape.get("style", "") for shape in element)
    paths = {"drawing": "{*}anchor", "AlternateContent": "{*}Choice/{*}drawing/{*}anchor"}
    return name_of(element) in paths and element.find(paths[name_of(element)]) is not None


def _is_inside_sentence(line_break: Element) -> bool:
    """Tell whether the text after a break starts in lower case."""
    following = line_break.getnext()
    if following is None and name_of(line_break.getparent()) == "r":
        following = line_break.getparent().getnext()
    if following is None or get_attribute(line_break, "type") in ("page", "column"):
        return False
    text = next((t.text or "" for t in following.iter("{*}t")), "")
    return text.lstrip()[:1].islower()


def _is_simple_text_field(element: Element) -> bool:
    is_field = name_of(element) == "fldSimple"
    return is_field and _find_field_type([get_attribute(element, "instr")]) in TEXT_FIELDS


def _find_field_type(code: Iterable[str]) -> str:
    return "".join("".join(code).upper().split(maxsplit=1)[:1])


def _has_letters(pieces: Iterable[Piece]) -> bool:
    return any(any(map(str.isalpha, piece.text)) for piece in pieces)


def _join_steps(pieces: Iterable[Piece]) -> tuple[Step, ...]:
    return tuple(step for piece in pieces for step in piece.steps)
