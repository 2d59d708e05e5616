"""Read the inputs of `predict` from one column of a table, and keep every row in its place."""

from collections.abc import Iterator
from pathlib import Path

from toushi.console import shorten
from toushi.data.commas import split_at_commas
from toushi.data.readers.column_contents import column_cells, has_words, holds_keys, holds_notes
from toushi.data.readers.column_names import bare_name, column_language, names_notes
from toushi.data.readers.doubts import looks_like_a_header
from toushi.data.readers.header import Header, most_common, unknown_column
from toushi.data.readers.json_records import JSON_SUFFIXES
from toushi.data.readers.roles import LABEL, SOURCE, TEXT, role
from toushi.data.readers.rows import Row, cut_rows, is_separator_hint, read_rows, separated_rows
from toushi.data.readers.sides import Column, Side, rate_column
from toushi.data.readers.text import suffix
from toushi.errors import InputError
from toushi.messages import Message, counted, say

_TEXT_NAMES = TEXT | role(
    "texts sentences reviews content comment comments message utterance tweet document feedback "
    "query question prompt instruction user 评论 内容 正文 评价 反馈 问题 提问 指令 输入"
)
_OTHER_NAMES = LABEL | role("id key index source answer output 序号 编号 译文 回答 答案")
_WORDS_TOO = ("hi", "it")  # and not only the codes of Hindi and Italian
_NO_SEPARATOR = "\x1f"  # a control character that no text has


class InputTable:
    """A table with one input in each row. The file is read anew on every pass.

    `column` is the user's choice, by name or number. `usual` is what picked the inputs in the
    run's training table, and `source` is what a translator knows about its sources.
    """

    def __init__(
        self,
        path: Path,
        column: str | None = None,
        *,
        usual: str = "",
        source: Side | None = None,
        encoding: str | None = None,
    ) -> None:
        self.path = path
        self._encoding = encoding
        self._usual = usual.casefold()
        self._source = source
        self._input_names = _TEXT_NAMES | SOURCE if source else _TEXT_NAMES
        each_row = Message("one-input-a-row", "one input in each row")
        self._header = Header(path, read_rows(path, encoding), each_row)
        asked = (column or "").strip().casefold()
        self._find_header(asked)
        self.width = self._count_columns(asked)
        self.index = self._find_asked_column(asked) if asked else self._find_column()
        # The header's cells are None if the table has no header.
        self.names = self._header.row.cells if self._header.row else None
        self._announce_column()

    def rows(self) -> Iterator[list[str]]:
        """Yield each row below the header, blank ones too, with `width` cells."""
        first_line = (self._header.row.line + 1) if self._header.row else 1
        empty_lines = 0
        for line, cells in self._cut_rows():
            if line < first_line:
                continue
            if not cells or (cells == [""] and suffix(self.path) not in (".csv", *JSON_SUFFIXES)):
                empty_lines += 1
                continue
            if self.width == 1:  # only there is an empty line a row with a blank cell
                yield from ([""] for _ in range(empty_lines))
            empty_lines = 0
            if any(cell.strip() for cell in cells[self.width :]):
                raise InputError(
                    "too-many-cells",
                    "{path}, line {line}: found {cells} cells in a table of {columns}. Put quotes "
                    "around a text that has the separator in it. If each line is one input, end "
                    "the file's name with .txt.",
                    path=self.path,
                    line=line,
                    cells=len(cells),
                    columns=counted(self.width, "column"),
                )
            yield cells[: self.width] + [""] * (self.width - len(cells))

    def input_of(self, row: list[str]) -> str:
        return row[self.index].strip()

    def _cut_rows(self) -> Iterator[Row]:
        if self.width == 1 and suffix(self.path) == ".csv":
            # A spreadsheet quotes only its own separator, and one column does not show which.
            rows = separated_rows(self.path, _NO_SEPARATOR, self._encoding)
            return (
                row for row in rows if row.line > 1 or not is_separator_hint("".join(row.cells))
            )
        return cut_rows(self.path, self._encoding, keep_blank_objects=True)

    def _find_header(self, asked: str) -> None:
        header = self._header
        if asked and not asked.isdecimal():
            header.find(lambda row, _: asked in map(str.casefold, row.cells))
            if header.row:
                return
        # Two known names go first, since a title above them may be one.
        header.find(lambda row, above: row.line == 0 or self._count_names(row, above) >= 2)
        if not header.row:
            header.find(
                lambda row, above: self._count_names(row, above) or self._is_above_numbers(row)
            )

    def _count_names(self, row: Row, above: list[Row]) -> int:
        """Count the well-known names in a row that has only titles above it."""
        is_under_titles = all(title.count_filled() < row.count_filled() for title in above)
        if not is_under_titles or any(map(_is_number, row.cells)):
            return 0
        known = self._input_names | _OTHER_NAMES | {self._usual} - {""}
        below = self._header.top[len(above) + 1 :]
        count = 0
        for index, cell in enumerate(row.cells):
            name = cell.casefold()
            is_known = bare_name(name) in known or name in known
            if self._source and name and name not in _WORDS_TOO:
                is_known = is_known or name == self._source.column or bool(column_language(name))
            # A label such as "question" comes again further down, and a name does not.
            count += is_known and cell not in column_cells(below, index)
        return count

    def _is_above_numbers(self, row: Row) -> bool:
        """Tell whether this is the first full row, with a word above a column of numbers."""
        top = self._header.top
        place = top.index(row)
        below = top[place + 1 :]
        is_under_titles = all(title.count_filled() <= 1 for title in top[:place])
        if row.count_filled() < 2 or not is_under_titles or not below:
            return False
        return not any(map(_is_number, row.cells)) and any(
            cell and all(map(_is_number, column_cells(below, index)))
            for index, cell in enumerate(row.cells)
        )

    def _count_columns(self, asked: str) -> int:
        if self._header.row:
            return len(self._header.names)
        widths = [len(row.cells) for row in self._header.top]
        # Of equally common widths the narrowest counts: a text may have a comma in it.
        return max(widths) if asked.isdecimal() and asked != "1" else most_common(sorted(widths))

    def _find_asked_column(self, asked: str) -> int:
        names = self._header.names
        if asked in names:
            return names.index(asked)
        if asked in (str(number) for number in range(1, self.width + 1)):
            return int(asked) - 1
        if len(split_at_commas(asked)) > 1:
            raise InputError(
                "several-input-columns",
                "--columns {columns}: give only the column of the inputs.",
                columns=shorten(asked),
            )
        if names and not asked.isdecimal():
            raise unknown_column(self.path, shorten(asked), names)
        raise InputError(
            "no-such-input-column",
            "{path} has no column {column}. Its first row holds: {cells}. Give --columns a name "
            "from it, or 1 to {width}.",
            path=self.path,
            column=shorten(asked),
            cells=self._quote_first_row(),
            width=self.width,
        )

    def _find_column(self) -> int:
        body = self._header.body
        if any(cell.startswith("[{") for row in body[:1] for cell in row.cells):
            raise InputError(
                "inputs-are-lists",
                "{path} holds lists of objects, such as whole conversations. Give one text "
                "in each row, or pick a column of texts with --columns.",
                path=self.path,
            )
        if self.width == 1:
            return 0
        ratings = {index: self._rate_column(index) for index in range(self.width)}
        highest = max((rating for rating in ratings.values() if rating is not None), default=-1)
        best = [index for index, rating in ratings.items() if rating == highest]
        if len(best) == 1 and (self._header.row or self._is_plain_data()):
            return best[0]
        if best[:1] == [0] and self._starts_with_texts():
            return 0
        index = best[0] if best else 0
        example = self._header.name_of(index) or index + 1
        raise InputError(
            "unclear-input-column",
            "{path} has {width} columns ({cells}), and it is not clear which has the inputs. "
            "Choose it by name or number, as in --columns {example}. If each line is one input, "
            "end the file's name with .txt.",
            path=self.path,
            width=self.width,
            cells=self._quote_first_row(),
            example=example,
        )

    def _rate_column(self, index: int) -> int | None:
        body = self._header.body
        name = self._header.name_of(index)
        language = column_language(name) if self._source else ""
        column = Column(name, language, column_cells(body, index))
        rating = rate_column(column, self._source or Side(self._usual), self._input_names)
        if rating != 0:
            return rating
        is_other = names_notes(name) or name in LABEL - {"target"} or holds_keys(body, index)
        if is_other or not has_words([*filter(None, column.cells)]):
            return None
        if self._usual == str(index + 1):
            return 1
        return None if holds_notes(column.cells) else 0

    def _is_plain_data(self) -> bool:
        """Rule out a header of unknown names, and lines of text that are cut at their commas."""
        top = self._header.top
        if any(len(row.cells) < self.width for row in top):
            return False
        return not looks_like_a_header([row for row in top if len(row.cells) == self.width])

    def _starts_with_texts(self) -> bool:
        """Tell whether `train` would take the first column: it has neither a name nor labels."""
        if self._header.row or not self._is_plain_data():
            return False
        cells = column_cells(self._header.body, 0)
        return any(" " in cell or len(cell) > (20 if cell.isascii() else 4) for cell in cells)

    def _quote_first_row(self) -> str:
        return shorten(", ".join((self._header.row or self._header.top[0]).cells), 200)

    def _announce_column(self) -> None:
        header = self._header.row
        if not header:
            say(
                "no-input-header",
                "{path}: found no header, so each row is an input; using column {column}. "
                "--columns NAME picks a column under a header.",
                path=self.path,
                column=self.index + 1,
            )
        elif header.line:
            say(
                "header-found",
                "{path}: line {line} is a header; using {columns}.",
                path=self.path,
                line=header.line,
                columns=header.cells[self.index],
            )
        else:
            say(
                "input-column-by-default",
                "{path}: using {column}; --columns picks another.",
                path=self.path,
                column=header.cells[self.index],
            )


def _is_number(cell: str) -> bool:
    """Tell whether a cell is a number, a date or a time."""
    return any(map(str.isdecimal, cell)) and not any(map(str.isalpha, cell))
