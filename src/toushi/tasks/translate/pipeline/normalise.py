"""Remove the differences that change no meaning, but would change the model's tokens."""

import re
import unicodedata
from collections.abc import Iterable
from functools import cache

import regex

from toushi.unicode_scripts import CJK, UNSPACED

IS_CJK = regex.compile(f"[{CJK}]")
LETTER = regex.compile(r"\p{L}")
IN_A_WORD = rf"[[\w\p{{M}}]--[{UNSPACED}]]"  # of a script with spaces; for `regex.V1`

# A joiner is part of an emoji, or of the spelling in Arabic and Indic scripts.
_JOINS = (
    r"\p{Arabic}\p{Syriac}\p{Mongolian}\u064b-\u0652\u0900-\u0dff\u1000-\u109f\u1780-\u17ff"
    r"\p{Extended_Pictographic}\p{Emoji_Modifier}\ufe0f"
)
_INVISIBLE = regex.compile(
    rf"[\xad\u034f\u061c\u200b\u200e\u200f\u202a-\u202e\u2060-\u2069\ufeff]|"
    rf"[\u200c\u200d](?<![{_JOINS}].)"
)
# Not all that NFKC folds: ，, ² and ™ mean something else than "," "2" and "TM".
_VARIANTS = regex.compile(
    r"[０-９Ａ-Ｚａ-ｚ％＠＿\u2e80-\u2fdf\ufb00-\ufdcf\ufe70-\ufefc\uff66-\uff9f"
    r"\U0001d400-\U0001d7ff]+|(?<=[０-９])[．：／－](?=[０-９])|(?<=[０-９])，(?=[０-９]{3}(?!\d))"
)
# Only for speed: these ranges have a character of every text that the two patterns above change.
_UNUSUAL = re.compile(
    r"[\xad\u034f\u061c\u200b-\u200f\u202a-\u202e\u2060-\u2069\u2e80-\u2fdf\ufb00-\ufeff"
    r"０-９Ａ-Ｚａ-ｚ％＠＿\uff66-\uff9f\U0001d400-\U0001d7ff]"
)
_ODD_SPACE = re.compile(r"[\xa0\u1680\u2000-\u200a\u202f\u205f\u3000]")
_APOSTROPHE = regex.compile(r"(?<=\p{Latin})’(?=\p{Latin})")
_TO_CJK = str.maketrans(",;:،؛", "，；：，；")
_FROM_CJK = str.maketrans("，；：、。！？（）", ",;:,.!?()")
_TO_FULL_WIDTH = str.maketrans(",;:!?", "，；：！？")
_SLOT = r"\ufdd0-\ufdef"
_FOLDED_BRACKETS = regex.compile(rf" ?\(([^(){CJK}]*+[{CJK}][^()]*+)\) ?")
_FOLDED = regex.compile(
    rf"(?<![0-9](?=.[0-9])) ?[,;:!?](?:(?<=[{CJK}{_SLOT}] ?.)|(?![A-Za-z0-9/]| [A-Za-z])) ?"
)
_ELLIPSIS = regex.compile(rf"(?<=[{CJK}])\.{{6}}")
_LINE_BREAK = regex.compile(rf"(?<=[{CJK}])()\s*\n\s*(?=[{CJK}])|(?<!\s)\s*\n\s*")
_WORD = regex.compile(r"\p{L}[\p{L}\p{M}]*")
_STARTS_SENTENCE = regex.compile(r"(?<=(?:^|[.!?]\W{0,2}\s)[\s\p{P}]{0,4})")


def normalise(text: str) -> str:
    if text.isascii():
        return text
    if _UNUSUAL.search(text):
        text = _INVISIBLE.sub("", text)
        text = _VARIANTS.sub(lambda found: unicodedata.normalize("NFKC", found[0]), text)
    return unicodedata.normalize("NFC", text)


def flatten(text: str) -> str:
    """Make spaces and apostrophes plain. This is for sources: a target keeps its typography."""
    if text.isascii():
        return text
    text = _ODD_SPACE.sub(" ", text)
    return _APOSTROPHE.sub("'", text) if "’" in text else text


def fold_case(text: str) -> str:
    """Return the text in lower case and of the same length: `lower` makes İ two characters."""
    return text.replace("İ", "i").lower().replace("ς", "σ")


def unwrap(text: str) -> str:
    """Put the text on one line. A break between Chinese characters stood for no space."""
    if "\n" not in text:
        return text
    return _LINE_BREAK.sub(lambda found: "" if found[1] is not None else " ", text)


def from_cjk(punctuation: str) -> str:
    """Make full-width marks ASCII, and add the space that was built into them."""
    return regex.sub("([，；：、]) ?", r"\1 ", punctuation).translate(_FROM_CJK)


def to_cjk(punctuation: str) -> str:
    return punctuation.translate(_TO_CJK)


def unfold_punctuation(text: str) -> str:
    """Give Chinese and Japanese the full-width marks that a pretrained tokenizer makes ASCII.

    The marks in 1,000 and 9:30 stay, and so do those between Latin words.
    """
    if text.isascii() or not IS_CJK.search(text):
        return text
    text = _FOLDED_BRACKETS.sub(r"（\1）", text)
    text = _FOLDED.sub(lambda found: found[0].strip().translate(_TO_FULL_WIDTH), text)
    return _ELLIPSIS.sub("……", text)


@cache
def script_of(character: str) -> str:
    """Return 'LATIN', 'CJK', 'ARABIC' and so on, or '' for what is not a letter of one script."""
    if unicodedata.category(character) not in ("Lu", "Ll", "Lt", "Lo") or character in "ªºµ":
        return ""
    return unicodedata.name(character, "CJK").split()[0]


class Casing:
    """Writes text in capitals as the training sources would have it."""

    def __init__(self, capitalised: Iterable[str], pieces: Iterable[str]) -> None:
        self.usual = {word.lower(): word for word in capitalised}
        self.common = {piece[1:].lower() for piece in pieces if piece.startswith("▁")}

    def is_common(self, word: str) -> bool:
        """Tell an ordinary word from an acronym."""
        lower = word.lower()
        return not self.usual[lower].isupper() if lower in self.usual else lower in self.common

    def is_shouted(self, text: str) -> bool:
        """Tell text that is all in capitals from an acronym or two."""
        words = [word for word in _WORD.findall(text) if word.isupper() and len(word) > 1]
        ordinary = (
            self.is_common(x) or (len(x) > 4 and x.lower() not in self.usual) for x in words
        )
        return text.isupper() and (len(words) > 2 or any(ordinary))

    def to_ordinary_case(self, text: str, start: int, end: int) -> str:
        """Return `text[start:end]` in ordinary case."""

        def recase_word(found: regex.Match[str]) -> str:
            place = start + found.start()
            word = found[0].lower()
            if text[place - 1 : place] == "'" and text[place - 2 : place - 1].isalpha():
                return word
            word = self.usual.get(word, word)
            return word[0].upper() + word[1:] if _STARTS_SENTENCE.match(text, place) else word

        return _WORD.sub(recase_word, text[start:end])
