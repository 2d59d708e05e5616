"""Read texts with a label each, from tables or from a folder for each class."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from toushi.console import shorten
from toushi.data.places import list_first
from toushi.data.readers.folders import files_by_class
from toushi.data.readers.roles import LABEL, TEXT, role
from toushi.data.readers.rows import Row
from toushi.data.readers.skips import Skips
from toushi.data.readers.tables import NEEDS_TEXT_AND_LABEL, Table
from toushi.data.readers.text import MAX_ROW_BYTES, read_lines, suffix
from toushi.data.sampling import Stream
from toushi.errors import InputError
from toushi.messages import Message, counted, listed, say, warn

_TEXT = TEXT | role("content comment message utterance tweet document query 评论 内容 正文 评价")
_LABEL = LABEL | role("labels intent sentiment topic rating polarity 分类 情感 意图 类型")
_TEXT_SUFFIXES = ("", ".txt", ".text", ".md", ".eml")
_ROWS_TO_TELL_BY = 20
_ITEM = r"""(?:"[^"]*"|'[^']*'|\d+(?:\.\d+)?)"""
_LIST = re.compile(rf"\[(?:{_ITEM}(?:,{_ITEM})*)?\]")  # as JSON or Python writes it
_SEPARATOR = re.compile("[,;|、]")
_WHOLE_NUMBER = re.compile(r"(-?\d+)\.0+")
_DECIMAL_COMMA = re.compile(r"\d+,\d+")


class Labelled(NamedTuple):
    text: str
    label: str
    group: str = ""
    place: str = ""  # by which the report names a training text, since a run may not hold it


LabelledTexts = Stream[Labelled]


def read_texts(
    paths: Sequence[Path],
    columns: str | None,
    group: str | None,
    known: Collection[str],
    encoding: str | None = None,
) -> LabelledTexts:
    """Read the texts. A label is spelt as among the `known` ones, or else in its commonest way."""
    rows: list[Labelled] = []
    for path in paths:
        if path.is_dir() and (columns or group):
            raise InputError(
                "text-folder-has-no-columns",
                "{path} is a folder, so it has no columns for --columns or --group.",
                path=path,
            )
        if path.is_dir():
            rows += _read_folder(path, encoding)
        else:
            rows += _read_table(path, columns, group, known, encoding)
    name = ", ".join(map(str, paths))
    counts = Counter(row.label for row in rows)
    _require_single_labels(name, counts, known)
    spelling = _choose_spellings(name, counts, known)
    rows = [row._replace(label=spelling[row.label]) for row in rows]
    return Stream(
        name,
        rows,
        len(rows),
        noun="text",
        group=lambda row: row.group or row.text,
        held_out_share=0.1,
    )


def check_labels(texts: LabelledTexts, known: Collection[str]) -> None:
    """Warn about labels that the run has not learned, and refuse data that has no others."""
    strange = Counter(row.label for row in texts if row.label not in known)
    if not strange:
        return
    count = counted(strange.total(), "text")
    names = shorten(", ".join(sorted(strange)))
    if strange.total() == texts.count:
        raise InputError(
            "all-labels-unknown",
            "{data}: training never saw the label of {texts} ({labels}). "
            "Check the labels, and --columns.",
            data=texts.name,
            texts=count,
            labels=names,
        )
    warn(
        "some-labels-unknown",
        "{data}: training never saw the label of {texts} ({labels}), "
        "so the answer to each is wrong.",
        data=texts.name,
        texts=count,
        labels=names,
    )


def _read_folder(folder: Path, encoding: str | None) -> list[Labelled]:
    def is_text(path: Path) -> bool:
        return suffix(path) in _TEXT_SUFFIXES or suffix(path)[1:].isdecimal()

    rows = []
    empty = []
    kind = Message("kind-text-files", "texts")
    for path, label in files_by_class(folder, is_text, kind, "1.txt"):
        text = "\n".join(read_lines(path, encoding, quiet=True)).strip()
        if text:
            rows.append(Labelled(text, label, place=path.relative_to(folder).as_posix()))
        else:
            empty.append(path)
    if not rows:
        raise InputError(
            "all-texts-empty", "{folder}: every file is empty. Each needs one text.", folder=folder
        )
    if empty:
        warn(
            "empty-texts-skipped",
            "{folder}: skipped {files}, such as {first}.",
            folder=folder,
            files=counted(len(empty), "empty file"),
            first=empty[0],
        )
    return rows


def _read_table(
    path: Path, columns: str | None, group: str | None, known: Collection[str], encoding: str | None
) -> list[Labelled]:
    table = Table(path, [_TEXT, _LABEL], columns, group=group, encoding=encoding)
    skips = Skips(str(path))
    rows = list(table.rows(skips, longest=MAX_ROW_BYTES))
    skips.report(len(rows), NEEDS_TEXT_AND_LABEL)
    keys = {*map(_normalise_label, known)}
    if (
        not columns
        and _likeness_to_labels(rows, 0, keys) > _likeness_to_labels(rows, 1, keys) + 0.3
    ):
        say(
            "label-before-text",
            "{path}: the label comes before the text; --columns picks others.",
            path=path,
        )
        rows = [Row(line, [cells[1], cells[0], *cells[2:]]) for line, cells in rows]
    if not table.header.row and _is_header(rows, keys):
        say(
            "header-by-lone-label",
            "{path}: line {line} is a header, since no other row has its label.",
            path=path,
            line=rows[0].line,
        )
        del rows[0]
    return [Labelled(*cells)._replace(place=f"{path.name}:{line}") for line, cells in rows]


def _likeness_to_labels(rows: list[Row], column: int, known: set[str]) -> float:
    """Return the share of a column's cells that are known labels, or that repeat another cell."""
    cells = [_normalise_label(row.cells[column][:200]) for row in rows[:: len(rows) // 5000 + 1]]
    return max(sum(cell in known for cell in cells), len(cells) - len(set(cells))) / len(cells)


def _is_header(rows: list[Row], known: set[str]) -> bool:
    """Return whether the first row is two short names, and the only one with a lone label."""
    counts = Counter(_normalise_label(row.cells[1]) for row in rows)
    alone = [label for label, count in counts.items() if count == 1 and label not in known]
    text, label = rows[0].cells[:2]
    is_short = text.count(" ") < 2 and len(text) <= (20 if text.isascii() else 4)
    return len(rows) >= _ROWS_TO_TELL_BY and alone == [_normalise_label(label)] and is_short


def _normalise_label(label: str) -> str:
    """pandas saves the label 1 as 1.0 if its column has an empty cell."""
    key = "".join(unicodedata.normalize("NFKC", label).split()).casefold()
    return whole[1] if (whole := _WHOLE_NUMBER.fullmatch(key)) else key


def _require_single_labels(name: str, labels: Collection[str], known: Collection[str]) -> None:
    """Refuse lists of labels. A comma alone shows nothing: "Food, drink" may name one class."""
    keys = {_normalise_label(label) for label in (*labels, *known)}
    first_orders: dict[frozenset[str], list[str]] = {}
    for label in (label for label in labels if label not in known):
        key = _normalise_label(label)
        parts = [part for part in _SEPARATOR.split(key) if part]
        is_reordered = first_orders.setdefault(frozenset(parts), parts) != parts
        joins_labels = len(parts) > 1 and keys >= {*parts} and not _DECIMAL_COMMA.fullmatch(key)
        if _LIST.fullmatch(key) or is_reordered or joins_labels:
            raise InputError(
                "several-labels",
                "{data}: {label} is a list of labels, but a text takes one label. "
                "Keep one for each text, or give each combination one name, such as a+b.",
                data=name,
                label=repr(shorten(label)),
            )


def _choose_spellings(name: str, counts: Counter[str], known: Collection[str]) -> dict[str, str]:
    chosen = {_normalise_label(label): label for label in known}
    spelling = {}
    others = defaultdict(list)
    for label, _ in counts.most_common():
        spelling[label] = (
            label if label in known else chosen.setdefault(_normalise_label(label), label)
        )
        if spelling[label] != label:
            others[spelling[label]].append(repr(shorten(label, 40)))
    if others:
        merged = [
            Message("labels-read-as", "{others} as {label}", others=listed(some), label=repr(label))
            for label, some in others.items()
        ]
        say(
            "labels-merged",
            "{data}: labels that differ only in case, spacing or a final .0 are one: {labels}.",
            data=name,
            labels=list_first(merged),
        )
    return spelling
