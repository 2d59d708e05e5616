"""Tagged sentences: CoNLL-U, or one word a line in columns with a blank line after a sentence."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from toushi.console import counted, say
from toushi.data.rows import ROWS_TO_JUDGE_BY, Row, find_separator, separated_rows
from toushi.data.tables import parse_columns
from toushi.data.text import read_row_lines, suffix
from toushi.errors import InputError, unknown

CONLLU_NAMES = ["id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc"]
_WORD_NAMES = {"word", "words", "token", "tokens", "form", "词", "单词"}
_TAG_NAMES = {"tag", "tags", "label", "labels", "pos", "upos", "ner", "标签", "词性"}
_RANGE_OR_EMPTY_NODE = re.compile(r"\d+[-.]\d+")


class Sentence(NamedTuple):
    words: list[str]
    tags: list[str]


def read_sentences(path: Path, columns: str | None) -> list[Sentence]:
    """A broken row is an error, not a skip: dropping a word would change its sentence."""
    top = [row for row in islice(_rows(path), ROWS_TO_JUDGE_BY) if row.cells]
    if not top:
        raise InputError(f"{path} is empty. It needs a word and its tag on each line.")
    widths = Counter(len(row.cells) for row in top)
    width = max(widths, key=widths.__getitem__)
    chosen = [column.casefold() for column in parse_columns(columns, 2)]
    header = _find_header(top, width, chosen)
    body = [row for row in top if not header or row.line > header.line]
    numbered = width > 2 and all(row.cells[0][:1].isdecimal() for row in body)
    conllu = width == 10 and (numbered or suffix(path) == ".conllu")
    names = [cell.casefold() for cell in header.cells] if header else CONLLU_NAMES * conllu
    if header:
        say(f"{path}: line {header.line} is a header.")
    word_at, tag_at = _find_columns(path, chosen or ["2", "4"] * conllu, names, width, numbered)

    sentences = [Sentence([], [])]
    for line, cells in _rows(path):
        if header and (line <= header.line or cells == header.cells):
            continue
        if not cells or cells[0] == "-DOCSTART-":
            sentences.append(Sentence([], []))
        elif not (conllu and _RANGE_OR_EMPTY_NODE.fullmatch(cells[0])):
            complete = len(cells) > max(word_at, tag_at) if chosen else len(cells) == width
            if not complete or not cells[word_at] or not cells[tag_at]:
                raise InputError(
                    f"{path}, line {line}: expected {counted(max(width, 2), 'column')} with a word "
                    f"and a tag, and found {sum(map(bool, cells))}. Mend or remove the line."
                )
            sentences[-1].words.append(cells[word_at])
            sentences[-1].tags.append(cells[tag_at])
    sentences = [sentence for sentence in sentences if sentence.words]
    if all(tag == "_" for sentence in sentences for tag in sentence.tags):
        raise InputError(f"{path} has no tags in column {tag_at + 1}. Choose one with --columns.")
    return sentences


def _rows(path: Path) -> Iterator[Row]:
    """Every line but the comments. A blank one has no cells."""
    if suffix(path) == ".csv":
        for line, cells in separated_rows(path, find_separator(path)):
            yield Row(line, [cell.strip() for cell in cells] if any(cells) else [])
        return
    top = [line for line in islice(read_row_lines(path), ROWS_TO_JUDGE_BY) if line.strip()]
    widths = Counter(len(_cells(line)) for line in top if not line.startswith("#"))
    width = max(widths, key=widths.__getitem__, default=2)
    tabbed = any("\t" in line.strip() for line in top)
    for number, text in enumerate(read_row_lines(path), 1):
        cells = _cells(text)
        # "#" and "#rain" can be words, so a comment is known by not looking like the other rows.
        unlike = len(cells) != width or (tabbed and "\t" not in text) or " = " in text
        if not (text.startswith("#") and unlike):
            yield Row(number, cells)


def _cells(line: str) -> list[str]:
    line = line.rstrip(" \t")
    if "\t" in line:
        return [cell.strip(" ") for cell in line.split("\t")]
    return [cell for cell in line.split(" ") if cell] if line.strip() else []


def _find_header(top: list[Row], width: int, chosen: list[str]) -> Row | None:
    for position, row in enumerate(top[:5]):
        names = {cell.casefold() for cell in row.cells}
        asked = any(column in names for column in chosen if not column.isdecimal())
        # Upper case alone is a tag: "word POS" could be a tagged word.
        known = names & _WORD_NAMES and names & _TAG_NAMES and "POS" not in row.cells[1:2]
        if len(row.cells) == width and (asked or known) and position <= 2:
            return row
    return None


def _find_columns(
    path: Path, chosen: list[str], names: list[str], width: int, numbered: bool
) -> list[int]:
    if width < 2:
        raise InputError(f"{path} has one column. Each line needs a word, then its tag.")
    if not chosen:
        known = [
            [i for i, n in enumerate(names) if n in kind] for kind in (_WORD_NAMES, _TAG_NAMES)
        ]
        if all(known):
            return [known[0][0], known[1][-1]]
        if numbered:
            raise InputError(
                f"{path} has {width} columns, with numbers in the first. Say which hold the word "
                "and the tag, as in --columns 2,3."
            )
        return [0, width - 1]
    for column in chosen:
        if column not in names and not (column.isdecimal() and 1 <= int(column) <= width):
            raise InputError(
                f"{path}: {unknown('column', column, [*names, *map(str, range(1, width + 1))])}"
            )
    return [int(column) - 1 if column.isdecimal() else names.index(column) for column in chosen]
