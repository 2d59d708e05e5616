"""Read a glossary or a memory. Its columns follow the run's languages, since no flag picks them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from toushi.console import shorten
from toushi.data.accelerators import remove_accelerator, remove_from_translation
from toushi.data.contexts import Context
from toushi.data.readers.column_contents import (
    column_cells,
    has_words,
    holds_notes,
    is_in_other_script,
)
from toushi.data.readers.column_names import bare_name, column_language, names_notes
from toushi.data.readers.header import parse_columns
from toushi.data.readers.review_sheets import ReviewSheet, is_review_sheet
from toushi.data.readers.rows import ROWS_TO_JUDGE_BY, Row
from toushi.data.readers.sides import Column
from toushi.data.readers.skips import Skips
from toushi.data.readers.tables import MAX_CELL_LENGTH, Table
from toushi.errors import EncodingError, InputError
from toushi.messages import Message
from toushi.tasks.translate.fitting.copies import TextPair
from toushi.tasks.translate.reading.bitexts.collection import Bitext, is_bitext, sample_languages
from toushi.tasks.translate.reading.bitexts.unit import named_language
from toushi.tasks.translate.reading.direction import (
    SOURCE_NAMES,
    TARGET_NAMES,
    Direction,
    describe_columns,
    find_column_pairs,
    find_order,
    is_reversed,
)
from toushi.tasks.translate.reading.other_languages import (
    find_named_languages,
    warn_of_other_languages,
)
from toushi.tasks.translate.reading.pairs import PairFiles, are_aligned

_MIN_DRAFTS_TO_JUDGE_BY = 3  # one or two may be all code or names


def read_terms(path: Path, direction: Direction) -> list[TextPair]:
    """Return each term of a glossary with its translation."""
    remedy = Message("glossary-row-needs", "Each row needs a term and its translation.")
    pairs = DirectedTable(path, direction).read_pairs(MAX_CELL_LENGTH, remedy)
    return [(term, " ".join(translation.splitlines())) for term, translation in pairs]


def read_memory(
    paths: Sequence[Path],
    direction: Direction,
    columns: str | None,
    longest: int,
    likely_languages: Sequence[str] = ("", ""),  # the run's, with a guess for one that it lacks
) -> Iterator[TextPair | tuple[str, str, Context]]:
    """Yield the pairs of files that `train` takes. `columns` are those of the run's own data."""
    if are_aligned(paths):
        yield from _read_aligned_files(paths, direction, longest)
        return
    for path in paths:
        if is_bitext(path):
            files = PairFiles([path], choose_languages(path, direction, columns), longest=longest)
            named = find_named_languages(files.languages)
            warn_of_other_languages(files.name, named, likely_languages)
            yield from _read_menu_items(files)  # first, so that a source as it stands wins
            yield from ((pair.source, pair.target, Context(pair.context)) for pair in files)
            for file in (file for file in files.files if isinstance(file, Bitext)):
                for source, target, context in file.read_tagged_pairs(longest):
                    yield source, target, Context(context)
        elif is_review_sheet(path):
            yield from _read_review_sheet(path, direction)
        else:
            table = MemoryTable(path, direction, columns)
            remedy = Message("memory-row-needs", "Each row needs a source and a target.")
            yield from table.read_pairs(longest, remedy)


@contextmanager
def requiring_utf8(kind: Message) -> Iterator[None]:
    """Replace the usual advice on encodings, since --encoding does not apply to these files."""
    try:
        yield
    except EncodingError as error:
        raise InputError(
            "glossary-or-memory-not-utf8",
            "{place}: this is not UTF-8 text, as a {kind} must be. Save it as UTF-8, which in "
            'Excel is "CSV UTF-8", or as an Excel workbook (.xlsx).',
            place=error.place,
            kind=kind,
        ) from None


class DirectedTable(Table):
    """A table whose two columns are chosen by their names and scripts, or not at all."""

    takes_columns_flag = False

    def __init__(self, path: Path, direction: Direction, columns: str | None = None) -> None:
        self.direction = direction
        self.usual = [name.casefold() for name in parse_columns(columns, 2)]
        familiar = [side.column for side in direction if side.column]
        familiar += [name for name in self.usual if not name.isdecimal()]
        super().__init__(path, [SOURCE_NAMES, TARGET_NAMES], None, familiar)

    def read_pairs(self, longest: int, remedy: Message) -> Iterator[TextPair]:
        skips = Skips(str(self.path))
        count = 0
        for _, (source, target) in self.rows(skips, longest):
            count += 1
            yield source, target
        skips.report(count, remedy)

    def _find_columns(self, body: list[Row], familiar: Sequence[str]) -> list[int]:
        columns = {index: self._read_column(body, index) for index in range(self.width)}
        if self.width > 2:
            columns = _drop_other_columns(columns)
        usual = self._find_usual_columns()
        if len(columns) == 2 and not usual:
            indices = [*columns]
            first, second = columns.values()
            order = find_order(str(self.path), first, second, self.direction)
            return [indices[place] for place in order]
        if len(columns) >= 2:
            pairs = find_column_pairs(str(self.path), columns, self.direction, usual)
            chosen = pairs[0] if len(pairs) == 1 else self._break_tie(pairs, body)
            if chosen:
                return [*chosen]
        first_row = shorten(", ".join((self.header.row or body[0]).cells), 200)
        raise InputError(
            "glossary-or-memory-columns-unclear",
            "{path} has {width} columns ({first_row}), and it is not clear which two to use. "
            'Name those two "source" and "target" in the first row, or delete the others.',
            path=self.path,
            width=self.width,
            first_row=first_row,
        )

    def _break_tie(self, pairs: list[tuple[int, int]], body: list[Row]) -> tuple[int, int] | None:
        """A glossary often has a definition between its terms, so their places tell nothing."""
        return None

    def _read_column(self, body: list[Row], index: int) -> Column:
        name = "".join(self.header.names[index : index + 1])
        own_codes = {side.language for side in self.direction}  # toushi may not know their names
        language = name if name in own_codes else column_language(name)
        return Column(name, language, column_cells(body, index))

    def _find_usual_columns(self) -> list[int]:
        """Return the columns that --columns picked in the run's data, if this table has them."""
        places = {str(index + 1): index for index in range(self.width)}
        places |= {name: index for index, name in enumerate(self.header.names)}
        return [places[name] for name in self.usual] if {*self.usual} <= {*places} else []


class MemoryTable(DirectedTable):
    def _break_tie(self, pairs: list[tuple[int, int]], body: list[Row]) -> tuple[int, int] | None:
        """Take the first two columns wherever `train` would, as beside Tatoeba's credits."""
        return pairs[0] if max(pairs[0]) == 1 and not self._find_doubt(body) else None


def _drop_other_columns(columns: dict[int, Column]) -> dict[int, Column]:
    """Return the columns that may hold a source or a target."""
    languages = {index: column for index, column in columns.items() if column.language}
    names = {bare_name(column.name) for column in columns.values()}
    # Beside two languages, a "source" that has no "target" says where a row comes from.
    if len(languages) >= 2 and not (names & SOURCE_NAMES and names & TARGET_NAMES):
        return languages
    return {index: column for index, column in columns.items() if _may_be_a_side(column)}


def _may_be_a_side(column: Column) -> bool:
    if column.language or bare_name(column.name) in SOURCE_NAMES | TARGET_NAMES:
        return True
    return has_words(column.cells) and not (names_notes(column.name) or holds_notes(column.cells))


def _read_menu_items(files: PairFiles) -> Iterator[tuple[str, str, Context]]:
    """A document's segment has no accelerator, so "_Open" must match "Open" too."""
    for pair in files:
        if (words := remove_accelerator(pair.source)) != pair.source:
            yield words, remove_from_translation(pair.target, pair.source), Context(pair.context)


def _read_review_sheet(path: Path, direction: Direction) -> Iterator[tuple[str, str, Context]]:
    sheet = ReviewSheet(path)
    drafts = [row.output for row in sheet.all_rows if row.is_model_draft][:ROWS_TO_JUDGE_BY]
    if len(drafts) >= _MIN_DRAFTS_TO_JUDGE_BY and is_in_other_script(
        drafts, direction.target.scripts
    ):
        raise InputError(
            "review-in-other-language",
            "{path} reviews a translation into another language than this run writes.",
            path=path,
        )
    return ((row.source, row.output, row.context) for row in sheet.read_corrections())


def _read_aligned_files(
    paths: Sequence[Path], direction: Direction, longest: int
) -> Iterator[TextPair]:
    files = PairFiles(paths, longest=longest)
    swaps_sides = is_reversed(files.name, files, direction)
    for source, target, *_ in files:
        yield (target, source) if swaps_sides else (source, target)


def choose_languages(path: Path, direction: Direction, columns: str | None) -> str | None:
    """Return the languages to read from a file such as TMX, as --columns would name them."""
    samples = sample_languages(path)
    codes = [*samples]
    if len(codes) < 2:
        return None  # reading it will say that it has no translations
    # A catalogue from English into English has only failed to name its source language.
    is_named = not any(code.endswith("-x-target") for code in codes)
    found = [Column("", named_language(x) if is_named else "", samples[x]) for x in codes]
    if len(found) == 2:
        pairs = [find_order(str(path), found[0], found[1], direction)]
    else:
        asked = [name.casefold().replace("_", "-") for name in parse_columns(columns, 2)]
        usual = [*map(codes.index, asked)] if {*asked} <= {*codes} else []
        pairs = find_column_pairs(str(path), dict(enumerate(found)), direction, usual)
    if len(pairs) > 1:
        raise InputError(
            "memory-languages-unclear",
            "{path} has {languages}. It is not clear which two this run translates between. "
            "Give a file with only those two: export them from your translation tool.",
            path=path,
            languages=describe_columns(found),
        )
    chosen = zip((codes[index] for index in pairs[0]), direction, strict=True)
    # The run's plain "en" takes a folder's en-US and its en-GB.
    return ",".join(x.language if code.startswith(f"{x.language}-") else code for code, x in chosen)
