"""Cut a TSV, CSV, JSON or workbook file into rows of cells."""

import csv
import json
import math
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from itertools import chain, count, islice
from pathlib import Path
from typing import Any, NamedTuple

from toushi.data.readers.json_records import JSON_SUFFIXES, describe_invalid_json, read_json_records
from toushi.data.readers.text import read_row_lines, suffix
from toushi.data.readers.workbooks import WORKBOOK_SUFFIXES, is_workbook, workbook_rows
from toushi.errors import InputError

TABLE_SUFFIXES = (".tsv", ".csv", *JSON_SUFFIXES, *WORKBOOK_SUFFIXES)
ROWS_TO_JUDGE_BY = 200
_LINES_IN_A_ROW = 100  # at most, where a TSV's quoted cells have line breaks
_QUOTED = re.compile(r'"(?:[^"\t]|"")*+"')
_LEFT_OPEN = re.compile(r'(?:^|\t)"(?:[^"\t]|"")*+\Z')


class Row(NamedTuple):
    line: int  # where it starts in the file; 0 for the keys of JSON objects
    cells: list[str]

    def count_filled(self) -> int:
        return sum(bool(cell) for cell in self.cells)

    def cell(self, index: int) -> str:
        """Return a cell, or '' if the row is too short to have it."""
        return self.cells[index] if index < len(self.cells) else ""


def is_separated(path: Path) -> bool:
    """Tell whether this is a CSV file or a workbook, which `separated_rows` reads."""
    return suffix(path) == ".csv" or is_workbook(path)


def read_rows(path: Path, encoding: str | None = None) -> Iterator[Row]:
    """Yield the rows that are not blank, with the spaces around each cell removed."""
    for line, cells in cut_rows(path, encoding):
        cells = [cell.strip() for cell in cells]
        if any(cells):
            yield Row(line, cells)


def cut_rows(
    path: Path, encoding: str | None = None, *, keep_blank_objects: bool = False
) -> Iterator[Row]:
    """Yield every row as the file has it. A JSON object with no values is its text, or blank."""
    if suffix(path) in JSON_SUFFIXES:
        return _read_json_rows(path, encoding, keep_blank_objects)
    if is_separated(path):
        return separated_rows(path, find_separator(path, encoding), encoding)
    return _read_tsv_rows(path, encoding)


def is_separator_hint(line: str) -> bool:
    """Tell whether this is the line, such as "sep=;", by which Excel names its separator."""
    return len(line) == 5 and line.lower().startswith("sep=")


def find_separator(path: Path, encoding: str | None = None) -> str:
    """Return the separator that gives the most rows the same number of columns, two or more."""
    if is_workbook(path):
        return ","
    lines = list(islice(read_row_lines(path, encoding), ROWS_TO_JUDGE_BY))
    if lines and is_separator_hint(lines[0]):
        return lines[0][-1]

    def count_agreeing_rows(separator: str) -> int:
        try:
            rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
            widths = Counter(len(row) for row in rows if len(row) > 1)
        except csv.Error:
            return 0
        return max(widths.values(), default=0)

    # On a tie the rarer mark wins: text and numbers are full of commas that separate nothing.
    best = max("\t;|,", key=count_agreeing_rows)
    return best if count_agreeing_rows(best) else ","


def separated_rows(path: Path, separator: str, encoding: str | None = None) -> Iterator[Row]:
    if is_workbook(path):
        yield from map(Row, count(1), workbook_rows(path))
        return
    lines = read_row_lines(path, encoding, keep_ends=True)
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
                "cell-too-long",
                "{path}, line {line}: a cell is longer than the limit of {limit:,} characters. "
                "Remove the row, or close its quote.",
                path=path,
                line=start,
                limit=csv.field_size_limit(),
            ) from None
        raise InputError(
            "invalid-csv",
            "{path}, line {line}: not valid CSV ({cause}). End lines with LF or CRLF, close "
            'every quoted cell, and write a quote inside one as "".',
            path=path,
            line=start,
            cause=str(error).partition(" - ")[0],
        ) from None


def quotes_all_text(cells: Iterable[str]) -> bool:
    """Tell whether every text is quoted, as R writes it. Then the quotes are not part of it."""
    texts = [cell for cell in cells if not re.fullmatch(r"[-+.\d]*", cell)]
    return bool(texts) and all(map(_QUOTED.fullmatch, texts))


def unquote(cell: str) -> str:
    return cell[1:-1].replace('""', '"') if _QUOTED.fullmatch(cell) else cell


def _read_tsv_rows(path: Path, encoding: str | None) -> Iterator[Row]:
    """Yield the rows of a TSV file. A quote is text, unless a spreadsheet plainly put it there."""
    top = [line for line in islice(read_row_lines(path, encoding), ROWS_TO_JUDGE_BY) if line]
    tabs = Counter(line.count("\t") for line in top if "\t" in line and line.count('"') % 2 == 0)
    usual_tabs = max(tabs, key=tabs.__getitem__, default=1)
    first = [text for _, text in _join_quoted_lines(top, usual_tabs)]
    quoting = any("\n" in text for text in first) or (
        len(first) > 2 and quotes_all_text(cell for text in first for cell in text.split("\t"))
    )
    for number, text in _join_quoted_lines(read_row_lines(path, encoding), usual_tabs):
        quoting = quoting or "\n" in text
        cells = text.split("\t")
        yield Row(number, [*map(unquote, cells)] if quoting else cells)


def _join_quoted_lines(lines: Iterable[str], usual_tabs: int) -> Iterator[tuple[int, str]]:
    """Join the lines that a quoted cell runs over, unless each is a whole row by itself."""
    numbered = enumerate(lines, 1)
    ahead: deque[tuple[int, str]] = deque()  # lines that were read to find the closing quote
    while True:
        entry = ahead.popleft() if ahead else next(numbered, None)
        if entry is None:
            return
        number, text = entry
        if '"' in text and _LEFT_OPEN.search(text):
            ahead.extend(islice(numbered, _LINES_IN_A_ROW - len(ahead)))
            parts = [text]
            for _, line in ahead:
                parts.append(line)
                if not _LEFT_OPEN.search("\n".join(parts)):
                    break
            joined = "\n".join(parts)
            broken = [cell for cell in joined.split("\t") if "\n" in cell]
            rows_already = all(part.count("\t") == usual_tabs for part in parts)
            if broken and all(map(_QUOTED.fullmatch, broken)) and not rows_already:
                text = joined
                for _ in parts[1:]:
                    ahead.popleft()
        yield number, text


def _read_json_rows(path: Path, encoding: str | None, keep_blank_objects: bool) -> Iterator[Row]:
    """Yield the keys that most of the first objects have, and then the values under those keys."""
    records = read_json_records(path, encoding)
    top = [*islice(records, ROWS_TO_JUDGE_BY)]
    layouts = Counter(tuple(_flatten_object(x)) for _, x in top if isinstance(x, dict) and x)
    keys = [*max(layouts, key=layouts.__getitem__, default=())]
    if keys:
        yield Row(0, keys)
    for number, record in chain(top, records):
        try:
            written = json.dumps(record, ensure_ascii=False)
            written.encode()  # half a surrogate pair is not text
        except (ValueError, RecursionError) as error:
            raise describe_invalid_json(path, number, error) from None
        values = [*map(_flatten_object(record).get, keys)] if isinstance(record, dict) else record
        cells = [*map(_format_value, values if isinstance(values, list) else [values])]
        # An object with none of the keys is a faulty row to report, not a blank one.
        yield Row(number, cells if any(cells) or keep_blank_objects else [written])


def _flatten_object(record: dict[str, Any]) -> dict[str, Any]:
    """Translation corpora often nest the texts: {"translation": {"zh": ..., "en": ...}}."""
    for inner in [value for value in record.values() if isinstance(value, dict)]:
        record = inner | record
    return {key.casefold(): value for key, value in record.items() if not isinstance(value, dict)}


def _format_value(value: Any) -> str:
    """pandas and Python write a missing value as NaN."""
    return "" if value is None or (isinstance(value, float) and math.isnan(value)) else str(value)
