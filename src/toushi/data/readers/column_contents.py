"""What the first cells of a column say about it: their script, or that they are not texts."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from itertools import groupby

from toushi.data.readers.rows import Row

LATIN, HAN, KANA = "LATIN", "CJK", "KANA"
# menu.open, BTN_SAVE, fileOpen, s12, 7: one word of ASCII that no one would say.
_KEY = re.compile(r"(?=[!-~]+$).*(\d|[A-Za-z][._:/#]+[A-Za-z]|[a-z][A-Z]|[a-z]-[a-z]|[A-Z]{4}).*")
_PART_OF_SPEECH = re.compile(
    r"(?:(?:proper )?noun|verb|adjective|adverb|pronoun|preposition|conjunction|phrase|"
    r"abbreviation|n|v[it]?|adj|adv|prep|pron|conj|abbr)\.?|(?:名|动|形容|副|代|介|连|量)词",
    re.IGNORECASE,
)
_PRONUNCIATION = re.compile("[ǎǐǒǔǚˈː]")  # only pinyin and the phonetic alphabet have these
_ORDINARY_WORD = re.compile(r"\b[^\W\d_][a-zß-ÿ]+\b")  # and not HTTP, iPhone or K8s
_JUDGED_CHARACTERS = 200  # of a cell


def column_cells(rows: Sequence[Row], index: int) -> list[str]:
    """Return the start of each row's cell in a column. A short row has a blank one."""
    return [row.cell(index)[:_JUDGED_CHARACTERS] for row in rows]


def holds_keys(rows: Sequence[Row], index: int) -> bool:
    """Look for numbers, identifiers, or the next column's words again, as `open` beside `Open`."""
    keys = 0
    rows = [row for row in rows if len(row.cells) > index]
    for row in rows:
        cell = row.cells[index]
        next_cell = row.cell(index + 1)
        repeats_next = cell != next_cell and cell.lower() == next_cell.lower()
        keys += bool(_KEY.fullmatch(cell[:100])) or repeats_next
    return keys > 0.6 * len(rows)


def holds_notes(cells: Sequence[str]) -> bool:
    """Look for parts of speech, pronunciations, or a few categories that come again and again."""
    filled = [cell for cell in cells if cell]
    if sum(bool(_PART_OF_SPEECH.fullmatch(cell)) for cell in filled) > 0.6 * len(cells):
        return True
    if sum(bool(_PRONUNCIATION.search(cell)) for cell in filled) > 0.1 * len(cells):
        return True
    # In a sorted corpus a source also repeats, once for each translation, but never comes back.
    distinct = len(set(filled))
    comes_back = distinct == 1 or len([*groupby(filled)]) > 1.5 * distinct
    return comes_back and 3 * distinct <= len(filled)


def has_words(cells: Sequence[str]) -> bool:
    """Tell whether at least half of the cells have a letter."""
    return 2 * sum(any(map(str.isalpha, cell)) for cell in cells) >= max(len(cells), 1)


def letter_script(character: str) -> str:
    """Return 'LATIN', 'CJK', 'KANA', 'CYRILLIC' and so on, or '' for what is not a letter."""
    if unicodedata.category(character) not in ("Lu", "Ll", "Lt", "Lo"):
        return ""
    name = unicodedata.name(unicodedata.normalize("NFKC", character)[0], HAN).split()[0]
    return KANA if name in ("HIRAGANA", "KATAKANA") else name


def cell_script(cell: str) -> str:
    """Return a text's script, or '' if it has only names and numbers that any language may use.

    Every language borrows Latin words, so a text is Latin only if it has no other letters.
    """
    counts = Counter(map(letter_script, cell))
    others = [script for script, _ in counts.most_common() if script not in ("", LATIN)]
    if others:
        return KANA if KANA in others else others[0]
    return LATIN if _ORDINARY_WORD.search(cell) else ""


def column_script(cells: Sequence[str]) -> str:
    """Return the most common script of the cells, or '' if none of them shows one."""
    counts = Counter(filter(None, map(cell_script, cells)))
    return max(counts, key=counts.__getitem__, default="")


def is_in_other_script(cells: Sequence[str], scripts: frozenset[str]) -> bool:
    """Tell whether the cells are plainly not in any of `scripts`. An empty set allows all."""
    found = [*filter(None, map(cell_script, cells))]
    if not (found and scripts):
        return False
    fitting = sum(script in scripts for script in found)
    foreign = sum(script not in scripts and script != LATIN for script in found)
    return foreign > len(found) / 2 or fitting <= len(found) / 20
