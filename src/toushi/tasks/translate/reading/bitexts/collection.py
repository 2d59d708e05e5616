"""Read several TMX, XLIFF, PO or MO files as one corpus, with one choice of languages."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from toushi.data.readers.folders import visible_files
from toushi.data.readers.header import parse_columns
from toushi.data.readers.rows import ROWS_TO_JUDGE_BY, Row
from toushi.data.readers.skips import Skips, is_usable
from toushi.data.readers.text import suffix
from toushi.errors import InputError
from toushi.messages import Message, counted, listed, say, warn
from toushi.tasks.translate.reading.bitexts import gettext, tmx, xliff
from toushi.tasks.translate.reading.bitexts.unit import UNKNOWN, TranslationUnit, language_code

READERS = {".tmx": tmx.read_units}
READERS |= dict.fromkeys((".xlf", ".xliff", ".sdlxliff", ".mqxliff"), xliff.read_units)
READERS |= dict.fromkeys((".po", ".pot", ".mo"), gettext.read_units)

_IN_OTHER_LANGUAGES = Message("units-in-other-languages", "in other languages")
_UNTRANSLATED = Message("units-untranslated", "untranslated")
_UNREVIEWED = Message("units-unreviewed", "unreviewed")


def is_bitext(path: Path) -> bool:
    return path.is_dir() or suffix(path) in READERS


class Bitext:
    """One file, once the two languages are chosen."""

    def __init__(self, path: Path, names: Sequence[str], encoding: str | None) -> None:
        self.encoding = encoding
        self.path = path
        self.names = [*names]

    def rows(
        self, skips: Skips, longest: int, left_out: Counter[str] | None = None
    ) -> Iterator[Row]:
        """Yield each source, target, file and context.

        Many units may rightly be left out, so they are counted apart from `skips`.
        """
        left_out = Counter() if left_out is None else left_out
        chosen: dict[tuple[str, ...], list[str]] = {}
        for line, texts, reviewed, context in _read_units(self.path, self.encoding):
            if (codes := tuple(texts)) not in chosen:
                chosen[codes] = match_codes(self.names, codes)
            cells = [texts[code].strip() for code in chosen[codes]]
            if len(cells) < 2:
                left_out[_IN_OTHER_LANGUAGES] += 1
            elif not all(cells):
                left_out[_UNTRANSLATED] += 1
            elif not reviewed:
                left_out[_UNREVIEWED] += 1
            elif is_usable(row := Row(line, [*cells, str(self.path)]), skips, longest):
                yield Row(line, [*row.cells, context])

    def read_tagged_pairs(self, longest: int) -> Iterator[tuple[str, str, str]]:
        """Yield further pairs for a memory, with their contexts.

        A segment that `rows` gives as "Delete %s" is "Delete <x1/>" in an XLIFF document.
        """
        if READERS[suffix(self.path)] is xliff.read_units:
            for _, texts, reviewed, context in xliff.read_tagged_units(self.path, self.encoding):
                cells = [texts[code].strip() for code in match_codes(self.names, [*texts])]
                if reviewed and len(cells) == 2 and max(map(len, cells)) <= longest:
                    yield cells[0], cells[1], context


def open_bitexts(
    paths: Sequence[Path], columns: str | None, familiar: Sequence[str], encoding: str | None = None
) -> list[Bitext]:
    """`familiar` are the languages of the training data, if they are known."""
    files = [file for path in paths for file in _list_files(path)]
    names = [language_code(name) for name in parse_columns(columns, 2)] or [*familiar]
    if len(names) != 2 or not columns or any(map(str.isdecimal, names)):
        names = _choose_languages(
            ", ".join(map(str, paths)), _find_languages(files, encoding), names, bool(columns)
        )
    return [Bitext(file, names, encoding) for file in files]


def report_left_out(files: Sequence[Bitext], name: str, kept: int, left_out: Counter[str]) -> None:
    """Say what the files gave, or refuse them if they gave no pair."""
    source, target = files[0].names
    causes = listed(
        Message("units-with-cause", "{count:,} {cause}", count=count, cause=cause)
        for cause, count in left_out.items()
    )
    if not kept:
        found = _find_languages([file.path for file in files], files[0].encoding)
        raise InputError(
            "bitext-without-pairs",
            "{name} has no reviewed translations from {source} to {target} ({causes}). "
            "Its languages: {found}.",
            name=name,
            source=source,
            target=target,
            causes=causes or Message("bitext-is-empty", "it is empty"),
            found=listed(found) or Message("no-languages", "none"),
        )
    pairs = counted(kept, "pair")
    if causes:
        warn(
            "bitext-units-left-out",
            "{name}: {pairs}, {source} to {target}; left out {causes}.",
            name=name,
            pairs=pairs,
            source=source,
            target=target,
            causes=causes,
        )
    else:
        say(
            "bitext-read",
            "{name}: {pairs}, {source} to {target}.",
            name=name,
            pairs=pairs,
            source=source,
            target=target,
        )


def sample_languages(path: Path) -> dict[str, list[str]]:
    """Return each language of a UTF-8 file or folder, with its first texts.

    Texts of one unit have the same place in their lists, if the file has two languages.
    """
    samples: dict[str, list[str]] = {}
    for unit in (unit for file in _list_files(path) for unit in _read_units(file, None)):
        texts = {code: text for code, text in unit.texts.items() if text}
        for code, text in texts.items():
            sample = samples.setdefault(code, [])
            if len(texts) > 1 and len(sample) < ROWS_TO_JUDGE_BY:
                sample.append(text[:200])
    return {code: samples[code] for code in samples if code != UNKNOWN or len(samples) < 3}


def _list_files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    found = [file for file in visible_files(path) if suffix(file) in READERS]
    if not found:
        raise InputError(
            "folder-without-bitexts",
            "{path} is a folder with no {suffixes} files. Name any tables one by one.",
            path=path,
            suffixes=listed(READERS),
        )
    sources = {file.with_suffix(".mo") for file in found if suffix(file) == ".po"}
    return [file for file in found if file not in sources]  # an MO file repeats its PO


def _read_units(path: Path, encoding: str | None) -> Iterator[TranslationUnit]:
    return READERS[suffix(path)](path, encoding)


def _find_languages(files: Sequence[Path], encoding: str | None) -> list[str]:
    """Return the languages that have some text, in the order of their first appearance."""
    found: dict[str, str] = {}
    for unit in (unit for file in files for unit in _read_units(file, encoding)):
        found |= {code: "" for code, text in unit.texts.items() if text}
    return [code for code in found if code != UNKNOWN or len(found) < 3]


def _choose_languages(name: str, languages: list[str], names: list[str], typed: bool) -> list[str]:
    if typed:
        numbered = {str(number): code for number, code in enumerate(languages, 1)}
        return [numbered.get(column, column) for column in names]
    if len(names) == 2 and len(match_codes(names, languages)) == 2:
        return names
    if len(languages) > 2:
        raise InputError(
            "bitext-has-many-languages",
            "{name} has {count} languages: {languages}. Choose the source and the target, as in "
            "--columns {first},{last}.",
            name=name,
            count=len(languages),
            languages=listed(languages),
            first=languages[0],
            last=languages[-1],
        )
    return [*languages, UNKNOWN, UNKNOWN][:2]


def match_codes(names: Sequence[str], codes: Sequence[str]) -> list[str]:
    """Return each name's code: en takes en-US, and en-US takes en, but zh-CN never zh-TW."""

    def nearest(name: str) -> str | None:
        related = (x for x in codes if f"{name}-".startswith(f"{x}-") or x.startswith(f"{name}-"))
        return name if name in codes else next((x for x in related if x not in names), None)

    found = [*map(nearest, names)]
    if found.count(None) == 1 and UNKNOWN in codes:  # a file that does not name its target
        found[found.index(None)] = UNKNOWN
    return [*dict.fromkeys(filter(None, found))]
