"""Cut a TSV, CSV or JSON Lines file into rows of cells."""

import csv
import json
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from toushi.data.text import read_row_lines, suffix
from toushi.errors import InputError

TABLE_SUFFIXES = (".tsv", ".csv", ".jsonl")
ROWS_TO_JUDGE_BY = 200


class Row(NamedTuple):
    line: int  # where it starts in the file; 0 for the keys of JSON objects
    cells: list[str]

    @property
    def filled(self) -> int:
        return sum(bool(cell) for cell in self.cells)


def read_rows(path: Path) -> Iterator[Row]:
    """The rows that are not blank, with the spaces around each cell removed."""
    if suffix(path) == ".jsonl":
        rows = _json_rows(path)
    elif suffix(path) == ".csv":
        rows = separated_rows(path, find_separator(path))
    elif _quotes_every_cell(path):
        rows = separated_rows(path, "\t")
    else:  # in a TSV a quote is text like any other
        rows = (
            Row(number, line.split("\t")) for number, line in enumerate(read_row_lines(path), 1)
        )
    for line, cells in rows:
        cells = [cell.strip() for cell in cells]
        if any(cells):
            yield Row(line, cells)


def find_separator(path: Path) -> str:
    """The separator that gives the most rows the same number of columns, two or more."""
    lines = list(islice(read_row_lines(path), ROWS_TO_JUDGE_BY))
    if lines and lines[0].lower().startswith("sep=") and len(lines[0]) == 5:  # Excel's hint
        return lines[0][-1]

    def agreeing_rows(separator: str) -> int:
        try:
            rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
            widths = Counter(len(row) for row in rows if len(row) > 1)
        except csv.Error:
            return 0
        return max(widths.values(), default=0)

    # On a tie the rarer mark wins: text and numbers are full of commas that separate nothing.
    best = max("\t;|,", key=agreeing_rows)
    return best if agreeing_rows(best) else ","


def separated_rows(path: Path, separator: str) -> Iterator[Row]:
    lines = read_row_lines(path, keep_ends=True)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    start = 1
    try:
        for cells in reader:
            if not (start == 1 and cells[:1] in (["sep="], ["SEP="])):
                yield Row(start, [cell.replace("\r\n", "\n") for cell in cells])
            start = reader.line_num + 1
    except csv.Error as error:
        if "field limit" in str(error):
            raise InputError(
                f"{path}, line {start}: a cell is longer than the limit of "
                f"{csv.field_size_limit():,} characters. Remove the row, or close its quote."
            ) from None
        raise InputError(
            f"{path}, line {start}: not valid CSV ({str(error).partition(' - ')[0]}). End lines "
            'with LF or CRLF, close every quoted cell, and write a quote inside one as "".'
        ) from None


def _quotes_every_cell(path: Path) -> bool:
    """R writes a TSV so, and spreadsheets can. Then the quotes are no part of the text."""
    lines = list(filter(None, islice(read_row_lines(path), ROWS_TO_JUDGE_BY)))
    cells = (cell for line in lines for cell in line.split("\t"))
    return len(lines) > 2 and all(re.fullmatch(r'"([^"]|"")*"', cell) for cell in cells)


def _json_rows(path: Path) -> Iterator[Row]:
    keys: list[str] = []
    for number, line in enumerate(read_row_lines(path), 1):
        if not line.strip():
            continue
        try:
            record = json.loads(line)
            json.dumps(record, ensure_ascii=False).encode()  # half a surrogate pair is not text
        except (ValueError, RecursionError) as error:
            raise InputError(
                f"{path}, line {number}: not valid JSON ({getattr(error, 'msg', 'bad text')}). "
                "Each line must hold one whole object or list."
            ) from None
        if isinstance(record, dict):
            # Translation corpora often nest the texts: {"translation": {"zh": ..., "en": ...}}.
            for inner in [value for value in record.values() if isinstance(value, dict)]:
                record = inner | record
            fields = {key.casefold(): v for key, v in record.items() if not isinstance(v, dict)}
            if not keys:
                keys = list(fields)
                yield Row(0, keys)
            record = [fields.get(key) for key in keys]
        values = record if isinstance(record, list) else [record]
        cells = ["" if value is None else str(value) for value in values]
        # An object with none of the keys is a faulty row to report, not a blank one.
        yield Row(number, cells if any(cells) else [line])
