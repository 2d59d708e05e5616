"""Sentence pairs, from tables, from two aligned files, or from translators' own files."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from toushi.data.readers.column_names import column_language
from toushi.data.readers.review_sheets import ReviewSheet, is_review_sheet
from toushi.data.readers.roles import SOURCE, TARGET
from toushi.data.readers.rows import TABLE_SUFFIXES, Row
from toushi.data.readers.skips import Skips, is_usable
from toushi.data.readers.tables import MAX_CELL_LENGTH, Table
from toushi.data.readers.text import read_row_lines, suffix
from toushi.data.scratch import Spool
from toushi.data.tokenizers.bpe import MAX_PIECE_LENGTH
from toushi.errors import InputError
from toushi.messages import Message, counted, warn
from toushi.tasks.translate.reading.bitexts.collection import (
    Bitext,
    is_bitext,
    open_bitexts,
    report_left_out,
)
from toushi.tasks.translate.reading.other_languages import (
    find_named_languages,
    warn_of_other_languages,
)


class Pair(NamedTuple):
    source: str
    target: str
    line: int = 0
    group: str = ""
    context: str = ""  # PO's msgctxt


class AlignedFiles:
    """Line n of one file translates line n of the other."""

    def __init__(self, source: Path, target: Path, encoding: str | None) -> None:
        self.encoding = encoding
        self.paths = source, target
        self.path = f"{source}, {target}"
        self.names = _find_languages_in_names(source, target)
        # Blank lines at the end of a file shift nothing, so they may differ.
        total_a, text_a = _count_lines(source, encoding)
        total_b, text_b = _count_lines(target, encoding)
        if total_a != total_b and text_a != text_b:
            raise InputError(
                "aligned-files-differ",
                "{source} has {source_lines} but {target} has {target_lines:,}. Aligned files "
                "need one line each for every pair: look for a missing or a broken line.",
                source=source,
                source_lines=counted(total_a, "line"),
                target=target,
                target_lines=total_b,
            )

    def rows(self, skips: Skips, longest: int) -> Iterator[Row]:
        files = (read_row_lines(path, self.encoding) for path in self.paths)
        for line, sides in enumerate(zip(*files, strict=False), 1):
            row = Row(line, [side.strip() for side in sides])
            if row.count_filled() and is_usable(row, skips, longest):
                yield row


PairFile = Table | AlignedFiles | Bitext | ReviewSheet


class PairFiles:
    """Reads the files once, and keeps their pairs in a temporary file, so size is no limit."""

    def __init__(
        self,
        paths: Sequence[Path],
        columns: str | None = None,
        familiar: Sequence[str] = (),
        longest: int = MAX_CELL_LENGTH,
        group: str | None = None,
        encoding: str | None = None,
    ) -> None:
        self.longest = longest
        self.name = ", ".join(map(str, paths))
        self.grouped = bool(group)
        bitext_paths = [path for path in paths if is_bitext(path)]
        bitexts = []
        if bitext_paths:
            if group and group.casefold() != "file":
                raise InputError(
                    "group-in-bitext",
                    "{path} has no columns. --group file holds out whole files.",
                    path=bitext_paths[0],
                )
            bitexts = open_bitexts(bitext_paths, columns, familiar, encoding)
        self.languages = bitexts[0].names if bitexts else []
        self.files: list[PairFile] = [*bitexts]
        if are_aligned(paths, encoding):
            self.files = [AlignedFiles(paths[0], paths[1], encoding)]
            if group:
                raise InputError(
                    "group-in-aligned-files",
                    "--group names a column, and two aligned files have none.",
                )
            if columns is not None:
                warn(
                    "columns-in-aligned-files",
                    "--columns does not apply to two aligned files: the first is the source.",
                )
        else:
            familiar = familiar or self.languages
            self.files += [
                ReviewSheet(x, encoding)
                if is_review_sheet(x, encoding)
                else Table(x, [SOURCE, TARGET], columns, familiar, group, encoding=encoding)
                for x in paths
                if x not in bitext_paths
            ]
        tables = (file for file in self.files if not isinstance(file, ReviewSheet))
        self.column_names = next(tables, self.files[0]).names

        languages = find_named_languages(self.languages, self.column_names)
        for table in (file for file in self.files if isinstance(file, Table)):
            named = find_named_languages([], table.names)
            warn_of_other_languages(str(table.path), named, languages)
        left_out = Counter[str]()
        self._pairs = Spool(Pair)
        self.counts = [self._read_file(file, left_out) for file in self.files]
        self.count = sum(self.counts)
        if bitexts:
            name = ", ".join(map(str, bitext_paths))
            report_left_out(bitexts, name, sum(self.counts[: len(bitexts)]), left_out)
        if not self.count:  # any other kind of file has been refused by now
            raise InputError(
                "no-reviewed-rows", "{name} has no row that was edited or approved.", name=self.name
            )

    def __iter__(self) -> Iterator[Pair]:
        return iter(self._pairs)

    def list_places(self) -> Iterator[tuple[str, int]]:
        """Yield the file and the line of each pair."""
        pairs = iter(self)
        for file, count in zip(self.files, self.counts, strict=True):
            path = str(file.path)
            yield from ((path, pair.line) for pair in islice(pairs, count))

    def _read_file(self, file: PairFile, left_out: Counter[str]) -> int:
        """Keep the file's pairs and return their number. Report its faulty rows.

        The units that it rightly leaves out are added to `left_out`.
        """
        skips = Skips(str(file.path))
        if isinstance(file, Bitext):
            rows = file.rows(skips, self.longest, left_out)
        else:
            rows = file.rows(skips, self.longest)
        kept = self._pairs.extend(
            Pair(cells[0], cells[1], line, cells[2] if self.grouped else "", *cells[3:])
            for line, cells in rows
        )
        # One of a folder's files may be empty, and one of several sheets may have no corrections.
        if skips.counts or not isinstance(file, Bitext | ReviewSheet):
            skips.report(
                kept,
                Message(
                    "pair-row-needs", "Each row needs a source and a target; --columns picks them."
                ),
            )
        return kept


def max_characters(max_length: int) -> int:
    """Return the length above which a text is sure to have more than `max_length` tokens."""
    return max(MAX_PIECE_LENGTH * max_length, MAX_CELL_LENGTH)


def are_aligned(paths: Sequence[Path], encoding: str | None = None) -> bool:
    """Tell whether the paths are two files whose lines translate each other."""
    if len(paths) != 2 or any(map(is_bitext, paths)):
        return False
    return not all(_is_table(path, encoding) for path in paths)


def _is_table(path: Path, encoding: str | None) -> bool:
    """Tell a table by its suffix, or by a tab in every line, as in word lists saved as .txt."""
    if suffix(path) in TABLE_SUFFIXES:
        return True
    lines = [line for line in islice(read_row_lines(path, encoding), 50) if line.strip()]
    return bool(lines) and all("\t" in line.strip() for line in lines)


def _find_languages_in_names(source: Path, target: Path) -> list[str]:
    """Return de and en for train.de and train.en, or de.txt and en.txt. Other names give []."""
    parts = [path.name.split(".") for path in (source, target)]
    differences = [pair for pair in zip(*parts, strict=False) if pair[0] != pair[1]]
    languages = [*map(column_language, differences[0])] if len(differences) == 1 else []
    return languages if all(languages) and len({*languages}) == 2 else []


def _count_lines(path: Path, encoding: str | None) -> tuple[int, int]:
    """Return the number of lines, and the number of the last one with text."""
    total = last_with_text = 0
    for total, line in enumerate(read_row_lines(path, encoding), 1):
        if line.strip():
            last_with_text = total
    return total, last_with_text
