"""Cut an input into the units that training had: words, or the characters of Chinese text."""

from collections.abc import Iterable
from typing import Literal

import regex

from toushi.console import shorten
from toushi.messages import Message
from toushi.unicode_scripts import CJK, UNSPACED

# Which characters were tagged one by one: all, or all but those of Latin words and numbers.
CharacterLevel = Literal["all", "unspaced"]

_MAX_LONGER_SHARE = 0.01  # data by character has a few slips
_UNSPACED = regex.compile(f"[{UNSPACED}]")
_CHARACTER = regex.compile(r"(?=\S)\X")
_CHARACTER_OR_WORD = regex.compile(rf"(?=[{UNSPACED}{CJK}])\X|[^\s{UNSPACED}{CJK}]+")
_SEVERAL_WORDS = regex.compile(f"[{CJK}]{{6}}")


def find_character_level(words: Iterable[str]) -> CharacterLevel | None:
    """Return None if the data has whole words, or has no script without spaces."""
    distinct = set(words)
    unspaced = {word for word in distinct if _UNSPACED.search(word)}
    longer = {word for word in distinct if not _CHARACTER.fullmatch(word)}
    if not unspaced or len(longer & unspaced) > _MAX_LONGER_SHARE * len(unspaced):
        return None
    return "unspaced" if longer - unspaced else "all"


def split_input(text: str, level: CharacterLevel | None) -> list[str]:
    if level is None:
        return text.split()
    return (_CHARACTER if level == "all" else _CHARACTER_OR_WORD).findall(text)


def note_unsplit_text(words: list[str]) -> list[Message]:
    """Return a notice if the whole input is one long word of Chinese or Japanese."""
    if len(words) != 1 or not _SEVERAL_WORDS.search(words[0]):
        return []
    notice = Message(
        "tag-input-unsplit",
        "'{text}' is tagged as one word; put spaces between its words, as training had them",
        text=shorten(words[0], 20),
    )
    return [notice]
