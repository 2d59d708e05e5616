"""Tagged sentences: CoNLL-U, or one word a line in columns with a blank line after a sentence."""

import re
from collections.abc import Collection, Iterable, Iterator
from itertools import groupby, islice, pairwise
from pathlib import Path
from typing import NamedTuple

import regex

from toushi.console import shorten
from toushi.data.readers.header import Header, commonest, parse_columns
from toushi.data.readers.rows import (
    ROWS_TO_JUDGE_BY,
    Row,
    find_separator,
    is_separated,
    quotes_all_text,
    separated_rows,
    unquoted,
)
from toushi.data.readers.text import read_row_lines, suffix
from toushi.errors import InputError, unknown
from toushi.messages import counted, say
from toushi.unicode_scripts import COMMON_HAN, KANA

CONLLU_NAMES = ["id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc"]
_WORD_NAMES = {"word", "words", "token", "tokens", "form", "text", "词", "单词"}
_TAG_NAMES = {"tag", "tags", "label", "labels", "pos", "upos", "ner", "标签", "词性"}
_SENTENCE_NAME = re.compile(
    r"sent(ence)?s?([\W_]*(id|idx|no|num|number|index))?\W*|句子?(编号|号|id)?"
)
_A_TEXT = regex.compile(f" |[{COMMON_HAN}]{{5}}|[{KANA}{COMMON_HAN}]{{8}}")
_RANGE_OR_EMPTY_NODE = re.compile(r"\d+[-.]\d+")


class Sentence(NamedTuple):
    words: list[str]
    tags: list[str]


def read_sentences(path: Path, columns: str | None, encoding: str | None = None) -> list[Sentence]:
    """A broken row is an error, not a skip: dropping a word would change its sentence."""
    header = Header(path, _rows(path, encoding), "a word and its tag on each line")
    width = commonest(len(row.cells) for row in header.top)
    chosen = [column.casefold() for column in parse_columns(columns, 2)]
    header.find(lambda row, _: len(row.cells) == width and _is_header(row, chosen), rows=3)
    if header.row:
        say(f"{path}: line {header.row.line} is a header.")
    body = header.body
    numbered = width > 2 and all(row.cells[0][:1].isdecimal() for row in body)
    conllu = width == 10 and (numbered or suffix(path) == ".conllu")
    names = header.names or (CONLLU_NAMES if conllu else [])
    dividers = [] if conllu else _sentence_columns(body, names, width)
    chosen_or_usual = chosen or (["2", "4"] if conllu else [])
    word_at, tag_at = _find_columns(path, chosen_or_usual, names, width, numbered, dividers)
    dividers = [index for index in dividers if index not in (word_at, tag_at)]

    sentences, numbers = [Sentence([], [])], dict.fromkeys(dividers, "")
    for line, cells in header.below(_rows(path, encoding)):
        if not cells or cells[0] == "-DOCSTART-":
            if not dividers:
                sentences.append(Sentence([], []))
        elif not (conllu and _RANGE_OR_EMPTY_NODE.fullmatch(cells[0])):
            loose = chosen or dividers
            complete = len(cells) > max(word_at, tag_at) if loose else len(cells) == width
            if not complete or not cells[word_at] or not cells[tag_at]:
                raise InputError(
                    f"{path}, line {line}: expected {counted(max(width, 2), 'column')} with a word "
                    f"and a tag, and found {sum(map(bool, cells))}. Mend or remove the line."
                )
            for index, number in numbers.items():  # filled on the first word, or on every one
                if index < len(cells) and cells[index] not in ("", number):
                    numbers[index] = cells[index]
                    sentences.append(Sentence([], []))
            sentences[-1].words.append(cells[word_at])
            sentences[-1].tags.append(cells[tag_at])
    sentences = [sentence for sentence in sentences if sentence.words]
    if all(tag == "_" for sentence in sentences for tag in sentence.tags):
        raise InputError(f"{path} has no tags in column {tag_at + 1}. Choose one with --columns.")
    _require_words(path, sentences)
    return sentences


def _rows(path: Path, encoding: str | None) -> Iterator[Row]:
    """Every line but the comments. A blank one has no cells."""
    if is_separated(path):
        for line, cells in separated_rows(path, find_separator(path, encoding), encoding):
            yield Row(line, [cell.strip() for cell in cells] if any(cells) else [])
        return
    top = [
        line for line in islice(read_row_lines(path, encoding), ROWS_TO_JUDGE_BY) if line.strip()
    ]
    width = commonest((len(_cells(line)) for line in top if line[0] != "#"), default=2)
    tabbed = any("\t" in line.strip() for line in top)
    quoting = quotes_all_text(cell for line in top if line[0] != "#" for cell in _cells(line))
    for number, text in enumerate(read_row_lines(path, encoding), 1):
        cells = [*map(unquoted, _cells(text))] if quoting else _cells(text)
        # "#" and "#rain" can be words, so a comment is known by not looking like the other rows.
        unlike = len(cells) != width or (tabbed and "\t" not in text) or " = " in text
        if not (text.startswith("#") and unlike):
            yield Row(number, cells)


def _cells(line: str) -> list[str]:
    line = line.rstrip(" \t")
    if "\t" in line:
        return [cell.strip(" ") for cell in line.split("\t")]
    return [cell for cell in line.split(" ") if cell] if line.strip() else []


def _is_header(row: Row, chosen: list[str]) -> object:
    names = {cell.casefold() for cell in row.cells}
    asked = any(column in names for column in chosen if not column.isdecimal())
    # Upper case alone is a tag: "word POS" could be a tagged word.
    return asked or (names & _WORD_NAMES and names & _TAG_NAMES and row.cells[1:] != ["POS"])


def _sentence_columns(body: list[Row], names: list[str], width: int) -> list[int]:
    """Those that number the sentences, unless blank lines already divide most of them."""
    rows = [row for row in body if len(row.cells) >= width - 1]
    gaps = sum(b.line - a.line > 1 for a, b in pairwise(rows))

    def numbers_them(index: int) -> bool:
        filled = [cell for row in rows for cell in row.cells[index : index + 1] if cell]
        runs = [value for value, _ in groupby(filled)]
        numeric = all(re.fullmatch(r"\D*\d+", value) for value in runs)
        distinct = len(set(runs)) == len(runs)
        if names and _SENTENCE_NAME.fullmatch(names[index]):
            return (numeric or distinct) and len(runs) >= 2 * gaps
        return numeric and distinct and max(2 * gaps, 2) <= len(runs) < len(rows)

    return [index for index in range(width) if width > 2 and numbers_them(index)]


def _require_words(path: Path, sentences: list[Sentence]) -> None:
    """Words may have spaces, as in Vietnamese. But then they still come in sentences."""
    rows = [row for sentence in sentences for row in zip(*sentence, strict=True)]
    texts = [cell for row in rows for cell in row if _A_TEXT.search(cell)]
    if len(sentences) in (1, len(rows)) and len(texts) > len(rows) / 2:
        raise InputError(
            f"{path} is a table of labelled texts, such as '{shorten(texts[0], 40)}'. A tagger "
            "needs one word and its tag on each line, and a blank line after each sentence."
        )


def _find_columns(
    path: Path, chosen: list[str], names: list[str], width: int, numbered: bool, dividers: list[int]
) -> list[int]:
    if width < 2:
        raise InputError(f"{path} has one column. Each line needs a word, then its tag.")
    if not chosen:
        known = [[i for i, n in enumerate(names) if n in k] for k in (_WORD_NAMES, _TAG_NAMES)]
        if all(known):
            return [known[0][0], known[1][-1]]
        if dividers == [0] and width == 3:
            return [1, 2]
        if dividers == [2] and width == 3:
            return [0, 1]
        if numbered or {0, width - 1} & set(dividers):
            raise InputError(
                f"{path} has {width} columns, one of which holds numbers. Say which hold the word "
                "and the tag, as in --columns 2,3."
            )
        return [0, width - 1]
    for column in chosen:
        if column not in names and not (column.isdecimal() and 1 <= int(column) <= width):
            raise InputError(
                f"{path}: {unknown('column', column, [*names, *map(str, range(1, width + 1))])}"
            )
    return [int(column) - 1 if column.isdecimal() else names.index(column) for column in chosen]


def column_with(path: Path, tags: Collection[str], encoding: str | None) -> int | None:
    """The number of the column that holds these tags, if one does."""
    rows = [row.cells for row in islice(_rows(path, encoding), 10 * ROWS_TO_JUDGE_BY)]
    for index in reversed(range(max(map(len, rows)))):
        column = [cells[index] for cells in rows if index < len(cells)]
        if set(column) != {"O"} and known_share(column, tags) > 0.5:
            return index + 1
    return None


def known_share(found: Iterable[str], tags: Collection[str]) -> float:
    """O is left out, since every scheme of spans has it. B-X counts as known if I-X is."""
    kinds = {re.sub("^[BI]-", "", tag) for tag in tags}
    known = [re.sub("^[BI]-", "", tag) in kinds for tag in found if tag != "O"]
    return sum(known) / len(known) if known else 1.0
