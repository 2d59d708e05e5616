"""Sentence pairs, from tables or from two aligned files."""

from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from toushi.console import counted, say
from toushi.data.readers.rows import TABLE_SUFFIXES, Row
from toushi.data.readers.skips import Skips
from toushi.data.readers.tables import MAX_CELL_LENGTH, SOURCE, TARGET, Table, is_usable
from toushi.data.readers.text import read_row_lines, suffix
from toushi.errors import InputError


class Pair(NamedTuple):
    source: str
    target: str
    line: int = 0


class AlignedFiles:
    """Line n of one file translates line n of the other."""

    def __init__(self, source: Path, target: Path) -> None:
        self.paths = source, target
        self.path = f"{source} and {target}"
        self.names: list[str] = []
        # Blank lines at the end of a file shift nothing, so they may differ.
        (total_a, text_a), (total_b, text_b) = _count_lines(source), _count_lines(target)
        if total_a != total_b and text_a != text_b:
            raise InputError(
                f"{source} has {counted(total_a, 'line')} but {target} has {total_b:,}. Aligned "
                "files need one line each for every pair: look for a missing or a broken line."
            )

    def rows(self, skips: Skips, longest: int) -> Iterator[Row]:
        for line, sides in enumerate(zip(*map(read_row_lines, self.paths), strict=False), 1):
            row = Row(line, [side.strip() for side in sides])
            if row.filled and is_usable(row, skips, longest):
                yield row


class PairFiles:
    """Checks the files once, then streams their pairs on every pass, so size is no limit."""

    def __init__(
        self,
        paths: Sequence[Path],
        columns: str | None = None,
        familiar: Sequence[str] = (),
        longest: int = MAX_CELL_LENGTH,
    ) -> None:
        self.longest = longest
        self.files: list[Table | AlignedFiles]
        if len(paths) == 2 and not all(map(_is_table, paths)):
            self.files = [AlignedFiles(*paths)]
            if columns is not None:
                say("--columns does not apply to two aligned files: the first is the source.")
        else:
            self.files = [Table(path, [SOURCE, TARGET], columns, familiar) for path in paths]
        self.name = ", ".join(str(file.path) for file in self.files)
        self.column_names = self.files[0].names
        self.count = 0
        for file in self.files:
            skips = Skips(str(file.path))
            kept = sum(1 for _ in file.rows(skips, longest))
            skips.report(kept, "Each row needs a source and a target; --columns picks them.")
            self.count += kept

    def __iter__(self) -> Iterator[Pair]:
        for file in self.files:
            for line, (source, target) in file.rows(Skips(self.name), self.longest):
                yield Pair(source, target, line)


def _is_table(path: Path) -> bool:
    """By its name, or because it has a tab in every line, as word lists saved as .txt do."""
    if suffix(path) in TABLE_SUFFIXES:
        return True
    lines = [line for line in islice(read_row_lines(path), 50) if line.strip()]
    return bool(lines) and all("\t" in line.strip() for line in lines)


def _count_lines(path: Path) -> tuple[int, int]:
    """The number of lines, and the number of the last one with text."""
    total = last_with_text = 0
    for total, line in enumerate(read_row_lines(path), 1):
        if line.strip():
            last_with_text = total
    return total, last_with_text
