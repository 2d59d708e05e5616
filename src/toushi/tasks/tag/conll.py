"""Tagged sentences: CoNLL-U, or one word a line in columns with a blank line after a sentence."""

import re
from collections.abc import Collection, Iterable, Iterator
from itertools import groupby, islice, pairwise
from pathlib import Path
from typing import NamedTuple

import regex

from toushi.console import shorten
from toushi.data.readers.header import Header, most_common, parse_columns, unknown_column
from toushi.data.readers.rows import (
    ROWS_TO_JUDGE_BY,
    Row,
    find_separator,
    is_separated,
    quotes_all_text,
    separated_rows,
    unquote,
)
from toushi.data.readers.text import read_row_lines, suffix
from toushi.errors import InputError
from toushi.messages import Message, counted, say, warn
from toushi.unicode_scripts import COMMON_HAN, KANA

CONLLU_NAMES = ["id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc"]
_WORD_NAMES = {"word", "words", "token", "tokens", "form", "text", "词", "单词", "字"}
_TAG_NAMES = {"tag", "tags", "label", "labels", "pos", "upos", "ner", "标签", "词性"}
_SENTENCE_NAME = re.compile(
    r"sent(ence)?s?([\W_]*(id|idx|no|num|number|index))?\W*|句子?(编号|号|id)?"
)
_A_TEXT = regex.compile(f" |[{COMMON_HAN}]{{5}}|[{KANA}{COMMON_HAN}]{{8}}")
_RANGE_OR_EMPTY_NODE = re.compile(r"\d+[-.]\d+")


class Sentence(NamedTuple):
    words: list[str]
    tags: list[str]


class _Layout(NamedTuple):
    """Which of a file's columns hold what."""

    width: int
    word_at: int
    tag_at: int
    dividers: list[int]  # the columns that number the sentences
    is_conllu: bool
    min_cells: int | None  # None if every row must have `width` cells

    def fits(self, cells: list[str]) -> bool:
        """Return whether a row has its word and its tag."""
        if self.min_cells is None:
            is_whole = len(cells) == self.width
        else:
            is_whole = len(cells) >= self.min_cells
        return is_whole and bool(cells[self.word_at] and cells[self.tag_at])


def read_sentences(path: Path, columns: str | None, encoding: str | None = None) -> list[Sentence]:
    """Read one file. A broken row is an error: to skip a word would change its sentence."""
    header = Header(
        path, _read_rows(path, encoding), Message("conll-layout", "a word and its tag on each line")
    )
    layout = _find_layout(path, header, columns)
    sentences = _group_into_sentences(path, header.below(_read_rows(path, encoding)), layout)
    if all(tag == "_" for sentence in sentences for tag in sentence.tags):
        raise InputError(
            "conll-no-tags",
            "{path} has no tags in column {column}. Choose one with --columns.",
            path=path,
            column=layout.tag_at + 1,
        )
    _require_words(path, sentences)
    return sentences


def _find_layout(path: Path, header: Header, columns: str | None) -> _Layout:
    width = most_common(len(row.cells) for row in header.top)
    chosen = [column.casefold() for column in parse_columns(columns, 2)]
    header.find(lambda row, _: len(row.cells) == width and _is_header(row, chosen), rows=3)
    if header.row:
        say("conll-header", "{path}: line {line} is a header.", path=path, line=header.row.line)
    body = header.body
    numbered = width > 2 and all(row.cells[0][:1].isdecimal() for row in body)
    conllu = width == 10 and (numbered or suffix(path) == ".conllu")
    names = header.names or (CONLLU_NAMES if conllu else [])
    dividers = [] if conllu else _find_sentence_columns(body, names, width)
    chosen_or_usual = chosen or (["2", "4"] if conllu else [])
    word_at, tag_at = _find_columns(path, chosen_or_usual, names, width, numbered, dividers)
    dividers = [index for index in dividers if index not in (word_at, tag_at)]
    min_cells = max(word_at, tag_at) + 1 if chosen or dividers else None
    return _Layout(width, word_at, tag_at, dividers, conllu, min_cells)


def _group_into_sentences(path: Path, rows: Iterable[Row], layout: _Layout) -> list[Sentence]:
    sentences = [Sentence([], [])]
    numbers = dict.fromkeys(layout.dividers, "")  # the sentence's number, in each of those columns
    for line, cells in rows:
        if not cells or cells[0] == "-DOCSTART-":
            if not layout.dividers:
                sentences.append(Sentence([], []))
            continue
        if layout.is_conllu and _RANGE_OR_EMPTY_NODE.fullmatch(cells[0]):
            continue
        if not layout.fits(cells):
            raise InputError(
                "conll-broken-line",
                "{path}, line {line}: expected {columns} with a word and a tag, "
                "and found {found}. Fix or remove the line.",
                path=path,
                line=line,
                columns=counted(max(layout.width, 2), "column"),
                found=sum(map(bool, cells)),
            )
        for index, number in numbers.items():  # filled on the first word, or on every one
            if index < len(cells) and cells[index] not in ("", number):
                numbers[index] = cells[index]
                sentences.append(Sentence([], []))
        sentences[-1].words.append(cells[layout.word_at])
        sentences[-1].tags.append(cells[layout.tag_at])
    return [sentence for sentence in sentences if sentence.words]


def _read_rows(path: Path, encoding: str | None) -> Iterator[Row]:
    """Yield every line but the comments. A blank one has no cells."""
    if is_separated(path):
        for line, cells in separated_rows(path, find_separator(path, encoding), encoding):
            yield Row(line, [cell.strip() for cell in cells] if any(cells) else [])
        return
    top = [
        line for line in islice(read_row_lines(path, encoding), ROWS_TO_JUDGE_BY) if line.strip()
    ]
    width = most_common((len(_split_cells(line)) for line in top if line[0] != "#"), default=2)
    tabbed = any("\t" in line.strip() for line in top)
    quoting = quotes_all_text(cell for line in top if line[0] != "#" for cell in _split_cells(line))
    for number, text in enumerate(read_row_lines(path, encoding), 1):
        cells = [*map(unquote, _split_cells(text))] if quoting else _split_cells(text)
        # "#" and "#rain" can be words, so a comment is known by not looking like the other rows.
        unlike = len(cells) != width or (tabbed and "\t" not in text) or " = " in text
        if not (text.startswith("#") and unlike):
            yield Row(number, cells)


def _split_cells(line: str) -> list[str]:
    line = line.rstrip(" \t")
    if "\t" in line:
        return [cell.strip(" ") for cell in line.split("\t")]
    return [cell for cell in line.split(" ") if cell] if line.strip() else []


def _is_header(row: Row, chosen: list[str]) -> object:
    names = {cell.casefold() for cell in row.cells}
    asked = any(column in names for column in chosen if not column.isdecimal())
    # Upper case alone is a tag: "word POS" could be a tagged word.
    return asked or (names & _WORD_NAMES and names & _TAG_NAMES and row.cells[1:] != ["POS"])


def _find_sentence_columns(body: list[Row], names: list[str], width: int) -> list[int]:
    """Return the columns that number the sentences, unless blank lines divide most of them."""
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
    """Refuse a table of texts. Words may have spaces, as in Vietnamese, but come in sentences."""
    rows = [row for sentence in sentences for row in zip(*sentence, strict=True)]
    texts = [cell for row in rows for cell in row if _A_TEXT.search(cell)]
    if len(sentences) in (1, len(rows)) and len(texts) > len(rows) / 2:
        raise InputError(
            "conll-holds-texts",
            "{path} is a table of labelled texts, such as '{text}'. A tagger "
            "needs one word and its tag on each line, and a blank line after each sentence.",
            path=path,
            text=shorten(texts[0], 40),
        )


def _find_columns(
    path: Path, chosen: list[str], names: list[str], width: int, numbered: bool, dividers: list[int]
) -> list[int]:
    """Return the index of the word's column, and that of the tag's."""
    if width < 2:
        raise InputError(
            "conll-one-column",
            "{path} has one column. Each line needs a word, then its tag.",
            path=path,
        )
    if not chosen:
        word_columns = [index for index, name in enumerate(names) if name in _WORD_NAMES]
        tag_columns = [index for index, name in enumerate(names) if name in _TAG_NAMES]
        if word_columns and tag_columns:
            return [word_columns[0], tag_columns[-1]]
        if dividers == [0] and width == 3:
            return [1, 2]
        if dividers == [2] and width == 3:
            return [0, 1]
        if numbered or {0, width - 1} & set(dividers):
            raise InputError(
                "conll-unclear-columns",
                "{path} has {width} columns, one of which holds numbers. Say which hold the word "
                "and the tag, as in --columns 2,3.",
                path=path,
                width=width,
            )
        return [0, width - 1]
    for column in chosen:
        if column not in names and not (column.isdecimal() and 1 <= int(column) <= width):
            raise unknown_column(path, column, [*names, *map(str, range(1, width + 1))])
    return [int(column) - 1 if column.isdecimal() else names.index(column) for column in chosen]


def check_tags(
    path: Path, sentences: Iterable[Sentence], known: Collection[str], encoding: str | None
) -> None:
    """Refuse, or warn about, data whose tags are mostly not those that the run has learned."""
    found = [tag for sentence in sentences for tag in sentence.tags]
    share = _known_share(found, known)
    if share >= 0.5:
        return
    strange = shorten(" ".join(dict.fromkeys(tag for tag in found if tag not in known)), 40)
    column = _find_column_with(path, known, encoding)
    if column:
        raise InputError(
            "tags-in-another-column",
            "{path}: its tags ({tags}) are unknown to the run. "
            "The known ones are in column {column}: see --columns.",
            path=path,
            tags=strange,
            column=column,
        )
    if share == 0:
        raise InputError(
            "all-tags-unknown",
            "{path}: its tags ({tags}) are unknown to the run, which has {known}.",
            path=path,
            tags=strange,
            known=shorten(" ".join(sorted(known)), 40),
        )
    warn(
        "most-tags-unknown",
        "{path}: its tags ({tags}) are unknown to the run, and count as wrong.",
        path=path,
        tags=strange,
    )


def _find_column_with(path: Path, tags: Collection[str], encoding: str | None) -> int | None:
    """Return the number of the column that holds these tags, if one does."""
    rows = [row.cells for row in islice(_read_rows(path, encoding), 10 * ROWS_TO_JUDGE_BY)]
    for index in reversed(range(max(map(len, rows)))):
        column = [cells[index] for cells in rows if index < len(cells)]
        if set(column) != {"O"} and _known_share(column, tags) > 0.5:
            return index + 1
    return None


def _known_share(found: Iterable[str], tags: Collection[str]) -> float:
    """Return the share of `found` that is among `tags`.

    O is left out, since every scheme of spans has it. B-X counts as known if I-X is.
    """
    kinds = {re.sub("^[BI]-", "", tag) for tag in tags}
    known = [re.sub("^[BI]-", "", tag) in kinds for tag in found if tag != "O"]
    return sum(known) / len(known) if known else 1.0
