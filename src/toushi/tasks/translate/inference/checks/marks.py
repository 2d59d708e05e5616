"""Brackets and symbols are there as often as in the source, and brackets and quotes are in pairs.

Each language has its own commas, dashes and final marks, so those are not compared. Nor are the
signs that a word can stand for, such as & and /, or that belong to an amount, such as % and $.
"""

import re
from collections import Counter
from collections.abc import Iterator

import regex

from toushi.data.readers.column_contents import HAN
from toushi.messages import Message
from toushi.tasks.translate.inference.checks.faults import Expectations, Fault, Repair

_PLAIN_FORMS = str.maketrans("（）［］【】〔〕｛｝＜＞＊＝｜＼", "()[][][]{}<>*=|\\")
_CHINESE_FORMS = str.maketrans("()", "（）")
_MARK = regex.compile(
    r"[()\[\]{}<>*=|\\^\p{Extended_Pictographic}]|"
    r"(?<=\p{Latin})\+(?=\p{Latin})|"  # Ctrl+S
    r"_(?=_)|(?<=_)_|~(?=~)|(?<=~)~"  # Markdown's __bold__ and ~~deleted~~
)
_MAY_HAVE_MARKS = re.compile(r"[^\w\s,.!?，。！？]|__")
# "file(s)" is English grammar, "文件(_F)" is a Chinese menu's key, and \u00a0 is one character.
_NO_MARKS = re.compile(r"(?<=[A-Za-z])\(e?s\)|\([_&][A-Z]\)|\\u(?=[0-9A-Fa-f]{4})")
_OPENING = {")": "(", "]": "[", "}": "{"}
_DOUBLE_QUOTE = re.compile('["“”„«»「」『』《》]')
_SINGLE_QUOTE = re.compile(r"(?<![A-Za-zÀ-ɏ])['‘’`]|['‘’`](?![A-Za-zÀ-ɏ])")  # and no apostrophe


def check_marks(source: str, output: str, expected: Expectations) -> Iterator[Fault]:
    if not _MAY_HAVE_MARKS.search(source + output):
        return
    wanted = _find_marks(source)
    written = _find_marks(output)
    counts = Counter(wanted.values())
    counts.subtract(written.values())
    # A translator may add a note in round brackets, such as the original of a term.
    if counts["("] == counts[")"] < 0:
        del counts["("], counts[")"]
    if lost := " ".join(+counts):
        message = Message("marks-lost", "the output has lost these marks: {marks}", marks=lost)
        for place, mark in wanted.items():
            if counts[mark] > 0:
                text = mark.translate(_CHINESE_FORMS) if HAN in expected.target.scripts else mark
                yield Fault(message, Repair(place, place + 1, text, "mark"))
    if added := " ".join(-counts):
        yield Fault(
            Message("marks-added", "the output has added these marks: {marks}", marks=added)
        )
    if not (lost or added) and _are_nested(wanted) and not _are_nested(written):
        yield Fault(Message("brackets-unpaired", "the output's brackets are in the wrong order"))
    if _has_unpaired_quote(source, output):
        yield Fault(Message("quote-unpaired", "a quotation mark in the output has no partner"))


def _find_marks(text: str) -> dict[int, str]:
    """Return the marks, by their places."""
    text = _NO_MARKS.sub(lambda found: " " * len(found[0]), text.translate(_PLAIN_FORMS))
    return {found.start(): found[0] for found in _MARK.finditer(text)}


def _are_nested(marks: dict[int, str]) -> bool:
    opened = []
    for mark in marks.values():
        if mark in _OPENING.values():
            opened.append(mark)
        elif mark in _OPENING and (not opened or opened.pop() != _OPENING[mark]):
            return False
    return not opened


def _has_unpaired_quote(source: str, output: str) -> bool:
    """A language may use other quotation marks, or none. So it matters only that they pair up."""
    double, single = (len(quote.findall(source)) for quote in (_DOUBLE_QUOTE, _SINGLE_QUOTE))
    if double % 2 or single % 2:
        return False
    if len(_DOUBLE_QUOTE.findall(output)) % 2:
        return True
    # Unless the source has single quotes, one in the output is an apostrophe, as in "the boys'".
    return single > 0 and len(_SINGLE_QUOTE.findall(output)) % 2 == 1
