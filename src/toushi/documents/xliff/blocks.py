"""The plain reader: the rows that a translator's tool shows. It shares no code with the rest."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from toushi.data.readers.xml import Element, name_of
from toushi.documents.base import MARKED, Block, Left
from toushi.messages import Message

LOCKED = Message("left-locked", "locked")
IN_CODE = Message("left-in-inline-code", "inside an inline code")
OUTSIDE = Message("left-outside-segments", "outside every segment")
OTHER_LANGUAGE = Message("left-for-other-language", "for another language")

_SEGMENTS = ".//*[@mtype='seg'][not(ancestor::*[@mtype='seg'])]"
_LOCKS = "@*[local-name()='locked'][.='true' or .='locked' or .='Locked' or .='yes' or .='1']"
_FLAGS = {"yes": True, "x-its-translate-yes": True, "no": False, "protected": False}


class _Cell(NamedTuple):
    """The source or the target of a row."""

    text: str
    left: list[Left]
    codes: list[tuple[str, str]]


def read_blocks(root: Element, language: str) -> Iterator[Block]:
    """`language` is the target language that is being filled."""
    units = [*root.iter("{*}trans-unit", "{*}unit")]
    # Trados keeps the locked words of a segment in a unit apart.
    apart = {unit.get("id"): unit for unit in units if unit.get("id", "").startswith("lockTU_")}
    for unit in (unit for unit in units if unit.get("id") not in apart):
        wanted = next(filter(None, (x.get("target-language") for x in unit.iterancestors())), "")
        is_foreign = bool(language and wanted) and wanted.lower() != language.lower()
        spans: dict[object, bool] = {}  # those that are open, and whether to translate them
        for place, source, target, reason in _find_rows(unit):
            innermost = dict(islice(reversed(spans.items()), 1))
            before = _read_cell(source, spans, apart)
            after = before if target is None else _read_cell(target, innermost, apart)
            is_target = target is not None and bool(after.text.strip())
            is_new = is_target and after.text.split() != before.text.split()
            text, left, codes = after if is_new else before
            reason = reason or (OTHER_LANGUAGE if is_foreign else None)
            if reason and not is_new:
                text, left, is_target = "", [Left(text, reason), *left], False
            left = [one for one in left if one.text.strip()]
            yield Block(place, text, sorted(codes), left, is_target)
        yield from _read_outside(unit)


def _find_rows(unit: Element) -> Iterator[tuple[str, Element, Element, Message | None]]:
    """Yield each row's place, source and target, and the reason if it may not be edited."""
    place = f"unit {unit.get('id', '')}".strip()
    if name_of(unit) == "unit":
        for row in unit.iterchildren("{*}segment", "{*}ignorable"):
            if (source := row.find("{*}source")) is not None:
                reason = MARKED if name_of(row) == "ignorable" else None
                yield place, source, row.find("{*}target"), reason
        return
    sources, target = [*unit.iterchildren("{*}source", "{*}seg-source")], unit.find("{*}target")
    reason = LOCKED if unit.xpath(_LOCKS) else None
    marks = sources[-1].xpath(_SEGMENTS) if sources else []
    targets = {} if target is None else {x.get("mid"): x for x in target.xpath(_SEGMENTS)}
    unmarked = _read_words(target) if marks and target is not None and not targets else ""
    if not marks or (unmarked and unmarked != _read_words(sources[-1])):
        yield from ((place, source, target, reason) for source in sources[-1:])
        return
    records = {record.get("id"): record for record in unit.iterfind("{*}seg-defs/{*}seg")}
    for mark in marks:
        mid = mark.get("mid")
        shown_mid = (mid or "").replace("_x0020_", " ")
        record = records.get(shown_mid)
        is_locked = record is not None and record.get("locked") == "true"
        row_place = f"{place}, segment {shown_mid}" if record is None else f"segment {shown_mid}"
        # A target without marks that has come this far is a copy of the source.
        row_target = mark if unmarked else targets.get(mid)
        yield row_place, mark, row_target, LOCKED if is_locked else reason


def _read_outside(unit: Element) -> Iterator[Block]:
    """Read what stands between the segments of version 1.2. No translation may land there."""
    sides = unit.iterchildren("{*}seg-source", "{*}target")
    for side in [side for side in sides if side.xpath(_SEGMENTS)][-1:]:
        outside = side.xpath(
            ".//text()[not(ancestor::*[@mtype='seg'])]"
            "[parent::*[contains(' target seg-source g mrk ', concat(' ', local-name(), ' '))]]"
        )
        if any(map(str.isalpha, text := " ".join(outside))):
            yield Block(f"unit {unit.get('id', '')}".strip(), "", left=[Left(text, OUTSIDE)])


def _read_words(element: Element) -> str:
    return "".join(_read_cell(element, {}, {}).text.split())


def _read_cell(element: Element, spans: dict[object, bool], apart: dict[str, Element]) -> _Cell:
    """Read a source or a target. Spans that start or end in it are noted in `spans`."""
    flags = (_read_flag(outer) for outer in element.iterancestors())
    default = next((flag for flag in flags if flag is not None), True)
    parts, left, codes = [], [], []

    def add_text(text: str | None) -> None:
        if next(reversed(spans.values()), default):
            parts.append(text or "")
        else:
            left.append(Left(text or "", MARKED))

    def walk(parent: Element) -> None:
        add_text(parent.text)
        for child in parent:
            name = name_of(child)
            if child.get("xid") in apart:
                left.append(Left("".join(apart[child.get("xid")].itertext()), LOCKED))
                codes.append((name, "locked"))
            elif name:
                codes.append((name, child.get("id") or child.get("startRef") or ""))
            if (flag := _read_flag(child)) is not None:
                spans[child.get("id") if name == "sm" else child] = flag
            if name in ("g", "pc", "mrk") and not _is_deleted(child):
                walk(child)
            elif name:
                left.extend(Left(sub.text or "", IN_CODE) for sub in child.iter("{*}sub"))
                inside = child.iterfind(".//{*}sub/{*}*")
                left.extend(Left(code.tail or "", IN_CODE) for code in inside)
            spans.pop(child.get("startRef") if name == "em" else child, None)
            add_text(child.tail)

    walk(element)
    return _Cell("".join(parts), left, codes)


def _read_flag(element: Element) -> bool | None:
    return _FLAGS.get(element.get("translate") or element.get("mtype"))


def _is_deleted(mark: Element) -> bool:
    return mark.get("mtype") == "x-sdl-deleted" or mark.get("{MQXliff}tctype") == "del"
