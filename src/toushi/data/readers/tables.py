"""Find the needed columns of a table of text, with or without a header."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from toushi.data.languages import base_language
from toushi.data.readers.column_contents import (
    column_cells,
    holds_keys,
    holds_notes,
)
from toushi.data.readers.column_names import bare_name, column_language, is_same_language
from toushi.data.readers.doubts import find_doubt_about_pair
from toushi.data.readers.header import Header, most_common, parse_columns, unknown_column
from toushi.data.readers.roles import KEY, OTHER_NAMES, SOURCE, Role
from toushi.data.readers.rows import Row, read_rows
from toushi.data.readers.skips import Skips, is_usable
from toushi.data.readers.workbooks import is_workbook
from toushi.errors import InputError
from toushi.messages import Message, counted, say

MAX_CELL_LENGTH = 10_000  # characters
NEEDS_TEXT_AND_LABEL = Message(
    "needs-text-and-label", "Each row needs a text and its label; --columns picks them."
)


class Table:
    """One column for each of `roles`, from a file that is read anew on every pass.

    `columns` is the user's choice, such as "2,1" or "zh,en". Without one, `familiar` names (those
    of the training table) are looked for in the header, then the roles' own names.
    """

    takes_columns_flag = True  # so a message may suggest it

    def __init__(
        self,
        path: Path,
        roles: Sequence[Role],
        columns: str | None,
        familiar: Sequence[str] = (),
        group: str | None = None,  # a column that each row then has as one more, last cell
        *,
        encoding: str | None = None,
    ) -> None:
        self.encoding = encoding
        self.path = path
        self.roles = roles
        self.group = group
        self.chosen = parse_columns(columns, len(roles))
        each_row = Message("one-example-a-line", "one example on each line")
        self.header = Header(path, read_rows(path, encoding), each_row)
        self._find_header(familiar)
        body = self.header.body
        widths = (len(row.cells) for row in body if len(row.cells) > 1)
        self.width = len(self.header.names) or most_common(widths)
        self.grouping = [self._index_of(group, "--group")] if group else []
        self._require_enough_columns(body)
        self.indices = self._find_columns(body, familiar)
        self._announce_columns()

    def _announce_columns(self) -> None:
        using = ", ".join(self.names or [str(index + 1) for index in self.indices])
        header = self.header.row
        if header and header.line and header == self.header.top[0]:
            say(
                "header-found",
                "{path}: line {line} is a header; using {columns}.",
                path=self.path,
                line=header.line,
                columns=using,
            )
        elif header and header.line:
            say(
                "header-under-title",
                "{path}: line {line} is a header, under a title; using {columns}.",
                path=self.path,
                line=header.line,
                columns=using,
            )
        elif header or (self.width > len(self.roles) and not self.chosen):
            if self.takes_columns_flag:
                say(
                    "columns-by-default",
                    "{path}: using columns {columns}; --columns picks others.",
                    path=self.path,
                    columns=using,
                )
            else:
                say(
                    "columns-in-use",
                    "{path}: using columns {columns}.",
                    path=self.path,
                    columns=using,
                )

    @property
    def names(self) -> list[str]:
        """Return the header names of the columns in use, if there is a header."""
        return [self.header.names[index] for index in self.indices] if self.header.row else []

    def rows(self, skips: Skips, longest: int = MAX_CELL_LENGTH) -> Iterator[Row]:
        """Yield the needed cells of each complete row. The other rows are noted in `skips`."""
        needed = max(self.indices) + 1
        for whole in self.header.below(read_rows(self.path, self.encoding)):
            line, cells = whole
            if len(cells) < needed:
                skips.add(line, Message("skip-too-few-columns", "with too few columns"))
                continue
            if not self.chosen and any(cells[self.width :]):
                skips.add(
                    line,
                    Message(
                        "skip-too-many-columns",
                        "with too many columns (a separator inside the text?)",
                    ),
                )
                continue
            row = Row(line, [cells[index] for index in self.indices])
            if is_usable(row, skips, longest):
                row.cells.extend(map(whole.cell, self.grouping))
                yield row

    def _find_header(self, familiar: Sequence[str]) -> None:
        asked = {column.casefold() for column in self.chosen if not column.isdecimal()}
        by_group = {(self.group or "").casefold()} - {"", *map(str, range(1000))}
        known = OTHER_NAMES.union(familiar, *self.roles)

        def is_header(row: Row, above: list[Row]) -> object:
            names = {cell.casefold() for cell in row.cells}
            meanings = {_meaning_of(name, known) for name in names} - {""}
            titled = all(title.count_filled() != row.count_filled() for title in above)
            return row.line == 0 or (asked | by_group) & names or (len(meanings) >= 2 and titled)

        self.header.find(is_header)
        if asked and not self.header.row:
            raise InputError(
                "columns-without-header",
                "{path}: no header has the columns {columns}. The first row holds: {cells}. "
                "Correct --columns, or give numbers.",
                path=self.path,
                columns=", ".join(self.chosen),
                cells=", ".join(self.header.top[0].cells)[:200],
            )

    def _find_columns(self, body: list[Row], familiar: Sequence[str]) -> list[int]:
        """Return the index of each role's column."""
        count = len(self.roles)
        if self.chosen:
            return [self._index_of(column) for column in self.chosen]
        named = self._find_familiar_columns(familiar) or self._find_columns_by_name()
        if named:
            return named
        others = [index for index in range(self.width) if index not in self.grouping]
        if len(others) != count and self.width > count:
            self._require_no_doubt(body)
        return others[:count]

    def _require_enough_columns(self, body: list[Row]) -> None:
        if self.width >= len(self.roles):
            return
        first_row = (body or self.header.top)[0]
        if is_workbook(self.path):
            raise InputError(
                "too-few-sheet-columns",
                "{path}, row {line}: found {columns} where {needed} are needed. If the table is "
                "on another sheet, move that to the front.",
                path=self.path,
                line=first_row.line,
                columns=counted(self.width, "column"),
                needed=len(self.roles),
            )
        raise InputError(
            "too-few-table-columns",
            "{path}, line {line}: found {columns} where {needed} are needed. Separate them with "
            "tabs, or name the file .csv if it has commas or semicolons.",
            path=self.path,
            line=first_row.line,
            columns=counted(self.width, "column"),
            needed=len(self.roles),
        )

    def _find_familiar_columns(self, familiar: Sequence[str]) -> list[int]:
        """Return the columns with the training table's names or languages, or none."""
        names = self.header.names
        if familiar and set(familiar) <= set(names):
            return [names.index(name) for name in familiar]
        return _find_languages(names, familiar) if len(familiar) == len(self.roles) else []

    def _find_columns_by_name(self) -> list[int]:
        """Return the columns that the header names by role or by language, or none."""
        names = self.header.names
        languages = [index for index, name in enumerate(names) if column_language(name)]
        has_language_pair = self.roles[0] is SOURCE and len(languages) == len(self.roles)
        # Beside two languages, "source" and "reference" say where a row comes from.
        if has_language_pair and "reference" in names:
            return languages
        by_role = [self._find_role(role) for role in self.roles]
        if all(len(found) == 1 for found in by_role):
            return [found[0] for found in by_role]
        # If only one role has no name, and only one column is left, it is that role's.
        unnamed = [i for i in range(self.width) if not any(i in found for found in by_role)]
        if [len(found) for found in by_role if len(found) != 1] == [0] and len(unnamed) == 1:
            return [(found or unnamed)[0] for found in by_role]
        return languages if has_language_pair else []

    def _find_role(self, role: Role) -> list[int]:
        return [i for i, name in enumerate(self.header.names) if {name, bare_name(name)} & role]

    def _require_no_doubt(self, body: list[Row]) -> None:
        """Ask for --columns if the first columns of a wider table may be the wrong ones."""
        doubt = self._find_doubt(body)
        if not doubt:
            return
        count = len(self.roles)
        first = (self._find_role(self.roles[0]) or [1])[0]
        example = [(first + offset) % self.width for offset in range(count)]
        texts = self._text_columns(body) if self.roles[0] is SOURCE else []
        if len(texts) >= count:
            example = texts[:count]
        raise InputError(
            "unclear-table-columns",
            "{path} has {width} columns ({doubt}), and it is not clear which {count} to use. "
            "Choose them, as in --columns {example}.",
            path=self.path,
            width=self.width,
            doubt=doubt,
            count=count,
            example=",".join(str(index + 1) for index in example),
        )

    def _text_columns(self, body: list[Row]) -> list[int]:
        """Return the columns that hold neither keys nor notes."""
        keys = [i for i, name in enumerate(self.header.names) if name in KEY]
        return [
            index
            for index in range(self.width)
            if not (
                index in keys or holds_keys(body, index) or holds_notes(column_cells(body, index))
            )
        ]

    def _find_doubt(self, body: list[Row]) -> str | None:
        """Return why the first columns of a wider table may be the wrong ones, or None."""
        if self.header.names:
            return ", ".join(self.header.names)
        if all(row.cells[0].isdecimal() for row in body if len(row.cells) > len(self.roles)):
            return Message("doubt-numbers", "numbers in the first")
        if not self.roles[0] >= SOURCE:  # a path looks like a key, and so may a label
            return None
        return find_doubt_about_pair(body, self.width)

    def _index_of(self, column: str, flag: str = "--columns") -> int:
        if not column.isdecimal():
            if column.casefold() not in self.header.names:
                raise unknown_column(self.path, column, self.header.names)
            return self.header.names.index(column.casefold())
        if not 1 <= int(column) <= self.width:
            raise InputError(
                "no-such-table-column",
                "{path} has no column {column}. Give {flag} from 1 to {width}.",
                path=self.path,
                column=column,
                flag=flag,
                width=self.width,
            )
        return int(column) - 1


def _meaning_of(name: str, known: Role) -> str:
    """Return the language or the known name that a header's cell stands for, or ''."""
    spellings = (name, bare_name(name), base_language(bare_name(name)))
    return column_language(name) or next((x for x in spellings if x in known), "")


def _find_languages(names: Sequence[str], familiar: Sequence[str]) -> list[int]:
    """Return the one column in each language that `familiar` names, or none if there is doubt."""
    languages = [*map(column_language, names)]
    found: list[int] = []
    for wanted in filter(None, map(column_language, familiar)):
        exact = [i for i, code in enumerate(languages) if code == wanted]
        related = [i for i, code in enumerate(languages) if code and is_same_language(code, wanted)]
        if len(exact or related) == 1:
            found += exact or related
    return found if len(set(found)) == len(familiar) else []
