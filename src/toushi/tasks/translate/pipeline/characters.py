"""Sort characters into those that a model can read, and those that must be copied."""

import unicodedata
from collections.abc import Sequence

from .normalise import script_of


class CharacterClasses(dict[int, str]):
    """A table for `str.translate` that gives each character's class, for patterns to match.

    n is a native letter, f a foreign one, and m an accent or a letter of no script. s is a symbol
    that training never saw, and ? one that it saw. Other characters stay as they are.

    A pretrained model cannot read a character that has no piece. Such a letter is u, unless it is
    foreign, and anything else of the kind is s.
    """

    def __init__(self, scripts: Sequence[str], pieces: set[str], reads_bytes: bool) -> None:
        self.scripts = scripts
        self.pieces = pieces
        self.reads_bytes = reads_bytes

    def can_read(self, character: str) -> bool:
        """A pretrained tokenizer folds some characters into others, as "，" into ","."""
        if self.reads_bytes or character in self.pieces or character in " \u200c\u200d":
            return True
        return self.pieces.issuperset(unicodedata.normalize("NFKC", character).strip())

    def __missing__(self, code: int) -> str:
        character = chr(code)
        category = unicodedata.category(character)
        script = script_of(character)
        if script:
            kind = "n" if script in self.scripts else "f"
        elif category[0] in "SC" or category == "No":
            seen = character in self.pieces or character in "\u200c\u200d"
            kind = "?" if seen else "s"
        else:
            kind = "m" if category[0] in "ML" else character
        if kind != "f" and not self.can_read(character):
            kind = "u" if category[0] in "LM" else "s"
        self[code] = kind
        return kind
