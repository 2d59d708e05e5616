"""Which languages a run translates between, and which two columns of a file have them."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import reduce
from itertools import islice, product
from typing import NamedTuple

from toushi.data.languages import base_language
from toushi.data.readers.column_contents import (
    HAN,
    KANA,
    LATIN,
    column_cells,
    column_script,
    letter_script,
)
from toushi.data.readers.column_names import bare_name, written_language
from toushi.data.readers.roles import SOURCE, TARGET, role
from toushi.data.readers.rows import ROWS_TO_JUDGE_BY, Row
from toushi.data.readers.sides import Column, Side, rate_column
from toushi.errors import InputError
from toushi.messages import Message, listed, warn
from toushi.tasks.translate.preprocessor import Preprocessor
from toushi.tasks.translate.reading.other_languages import find_named_languages
from toushi.tasks.translate.reading.pairs import Pair

SOURCE_NAMES = SOURCE | role("term terms 术语 词条")
TARGET_NAMES = TARGET - {"reference"}  # in a glossary, that says where a term comes from
_BOTH_NAMES = SOURCE_NAMES | TARGET_NAMES
# These two ratings are on the scale of `rate_column`.
_NAMED_AS_A_SIDE = 2
_AS_IN_TRAINING = 3
_MIN_SCRIPT_SHARE = 0.05
_MAX_COLUMNS_LISTED = 20
_SCRIPT_NAMES = {
    HAN: Message("script-chinese", "Chinese"),
    KANA: Message("script-japanese", "Japanese"),
    LATIN: Message("script-latin", "Latin"),
    "ARABIC": Message("script-arabic", "Arabic"),
    "CYRILLIC": Message("script-cyrillic", "Cyrillic"),
    "DEVANAGARI": Message("script-devanagari", "Devanagari"),
    "GREEK": Message("script-greek", "Greek"),
    "HANGUL": Message("script-hangul", "Hangul"),
    "HEBREW": Message("script-hebrew", "Hebrew"),
    "MONGOLIAN": Message("script-mongolian", "Mongolian"),
    "THAI": Message("script-thai", "Thai"),
    "TIBETAN": Message("script-tibetan", "Tibetan"),
}


class Direction(NamedTuple):
    source: Side
    target: Side

    @property
    def languages(self) -> list[str]:
        return [self.source.language, self.target.language]


def find_direction(preprocessor: Preprocessor, *, is_fine_tuned: bool) -> Direction:
    """Return what a run knows about the languages of its two sides."""
    column_names = preprocessor.column_names
    conventions = preprocessor.conventions
    pieces = preprocessor.tokenizer.pieces
    # A fine-tuned run also counts its first data, which may have been in other languages.
    statistics = None if is_fine_tuned else preprocessor.statistics
    names = [*column_names] if len(column_names) == 2 else ["", ""]
    codes = find_named_languages(preprocessor.languages, names)
    if statistics:
        source_scripts = _count_scripts(pieces, statistics.source_counts)
        target_scripts = _count_scripts(pieces, statistics.target_counts)
    else:
        source_scripts = frozenset(conventions.scripts)
        source_scripts |= {KANA} if HAN in source_scripts else set()
        target_scripts = frozenset({HAN, KANA} if conventions.cjk_target else ())
    chinese = ""
    if statistics and target_scripts == {HAN}:
        chinese = _find_kind_of_chinese(pieces, statistics.target_counts)
    return Direction(
        Side(names[0], codes[0], source_scripts), Side(names[1], codes[1], target_scripts, chinese)
    )


def find_column_pairs(
    place: str, columns: dict[int, Column], direction: Direction, usual: Sequence[int] = ()
) -> list[tuple[int, int]]:
    """Return the likeliest source and target columns: one pair, or several that are as likely.

    `usual` is the pair that the training data had. A file with no fitting pair is refused.
    """
    usual_source, usual_target = usual or (-1, -1)
    sources = _rate_columns(columns, direction.source, SOURCE_NAMES, usual_source)
    targets = _rate_columns(columns, direction.target, TARGET_NAMES, usual_target)
    ratings = {(a, b): sources[a] + targets[b] for a, b in product(sources, targets) if a != b}
    if not ratings:
        raise InputError(
            "another-language-pair",
            "{place} is for another language pair. It has {found}. This run translates "
            "{source} into {target}. Give a file in the run's two languages.",
            place=place,
            found=describe_columns(columns.values()),
            source=_describe_side(direction.source),
            target=_describe_side(direction.target),
        )
    best = max(ratings.values())
    distinct: dict[frozenset[str | int], tuple[int, int]] = {}
    for pair in sorted(pair for pair, rating in ratings.items() if rating == best):
        # Either of en-US and en-GB will do, and a pair that fits both ways keeps the file's order.
        identity = frozenset(written_language(columns[i].language) or i for i in pair)
        distinct.setdefault(identity, pair)
    return [*distinct.values()]


def find_order(place: str, first: Column, second: Column, direction: Direction) -> tuple[int, int]:
    """Return (0, 1), or (1, 0) if the second of a file's two languages is the run's source."""
    # A name that is kept as it is, such as Windows, says nothing about a language.
    rows = zip(first.cells, second.cells, strict=False)
    rows_that_differ = [(a, b) for a, b in rows if not _is_name_kept(a, b)]
    columns = {
        index: column._replace(cells=[row[index] for row in rows_that_differ])
        for index, column in enumerate((first, second))
    }
    order = find_column_pairs(place, columns, direction)[0]
    if order == (1, 0):
        warn(
            "read-in-reverse",
            "{place}: the side that was taken for the target is in this run's source language, "
            "so it is read the other way round.",
            place=place,
        )
    return order


def is_reversed(
    place: str, pairs: Iterable[Pair], direction: Direction, languages: Sequence[str] = ("", "")
) -> bool:
    """Tell whether the pairs go from the run's target language into its source language."""
    top = [Row(pair.line, [pair.source, pair.target]) for pair in islice(pairs, ROWS_TO_JUDGE_BY)]
    first, second = (Column("", x, column_cells(top, index)) for index, x in enumerate(languages))
    return find_order(place, first, second, direction) == (1, 0)


def describe_columns(columns: Iterable[Column]) -> str:
    """List the columns for a message, each by its language or else by its script."""
    names = (x.language or _describe_scripts([column_script(x.cells)]) for x in columns)
    return listed(islice(names, _MAX_COLUMNS_LISTED))


def describe_direction(direction: Direction, lang: str) -> Message:
    """Name each side's language in `lang`, or its script if the language is not known."""
    from babel import Locale  # 50 ms, which training need not pay

    names = Locale(lang).languages
    source, target = (
        names.get(base_language(side.language)) or _describe_side(side) for side in direction
    )
    return Message(
        "direction-of-data",
        "Its training data seems to go from {source} into {target}.",
        source=source,
        target=target,
    )


def _rate_columns(
    columns: dict[int, Column], side: Side, names: frozenset[str], usual: int
) -> dict[int, int]:
    ratings = {}
    for index, column in columns.items():
        if (rating := rate_column(column, side, names)) is None:
            continue
        if bare_name(column.name) in _BOTH_NAMES:  # the file may be for the other direction
            rating = max(rating, _NAMED_AS_A_SIDE)
        ratings[index] = max(rating, _AS_IN_TRAINING) if index == usual else rating
    # Three are enough to find the best pair, and to see whether another is as good.
    best = sorted(ratings, key=ratings.__getitem__, reverse=True)[:3]
    return {index: ratings[index] for index in best}


def _is_name_kept(first: str, second: str) -> bool:
    shorter, longer = sorted((first.casefold(), second.casefold()), key=len)
    return bool(shorter) and shorter in longer and longer.isascii()


def _count_scripts(pieces: Sequence[str], counts: Sequence[int]) -> frozenset[str]:
    """Return the scripts of a side's text, without Latin if that is only borrowed."""
    sizes = Counter[str]()  # in bytes, so that a Chinese character counts as three letters
    for piece, count in zip(pieces, counts, strict=True):
        if count and not piece.startswith("<"):  # <0xE4> and </s> are not words
            for character in piece:
                sizes[letter_script(character)] += count * len(character.encode())
    del sizes[""]
    scripts = {name for name, size in sizes.items() if size >= _MIN_SCRIPT_SHARE * sizes.total()}
    return frozenset(scripts - {LATIN} if sizes[LATIN] < sizes.total() / 2 else scripts)


def _find_kind_of_chinese(pieces: Sequence[str], counts: Sequence[int]) -> str:
    """Return 'zh-hans', 'zh-hant', or '' for a mix. Only GB 2312 has 们, and only Big5 has 們."""
    sizes = Counter[tuple[bool, ...]]()
    for piece, count in zip(pieces, counts, strict=True):
        for character in piece:
            if count and letter_script(character) == HAN:
                is_in = tuple(bool(character.encode(x, "ignore")) for x in ("gb2312", "big5"))
                sizes[is_in] += count
    simplified, traditional = sizes[True, False], sizes[False, True]
    if simplified > 20 * traditional:
        return "zh-hans"
    return "zh-hant" if traditional > 20 * simplified else ""


def _describe_side(side: Side) -> str:
    return side.language or _describe_scripts(side.scripts)


def _describe_scripts(scripts: Iterable[str]) -> str:
    names = sorted(_SCRIPT_NAMES.get(script, script.title()) for script in scripts if script)
    if not names:
        return Message("text-of-any-script", "text")
    either = reduce(lambda a, b: Message("either-script", "{a} or {b}", a=a, b=b), names)
    return Message("text-in-script", "text in {scripts} script", scripts=either)
