"""What the check of amounts knows of a language, and a guess at it for a run that has no code."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import TYPE_CHECKING

from text_to_num import alpha2digit

from toushi.data.readers.column_contents import HAN, KANA
from toushi.data.readers.column_names import written_language
from toushi.data.readers.sides import Side

if TYPE_CHECKING:
    from babel import Locale

READ_BY_TEXT2NUM = ("en", "de", "fr", "es", "pt", "it", "nl", "da")
_COMMON_IN_ENGLISH = {"the", "to", "of", "is", "and", "you", "not", "with", "have", "for", "it"}
_TWO_TO_TEN = {*map(str, range(2, 11))}
# The characters that amounts are written with, simplified and traditional.
_SIMPLIFIED = (
    "万亿两个号点钟岁时周礼镑欧币块钱吨亩码华摄负余余几数层楼张条页间们种类辆只双节课门级过"
)
_TRADITIONAL = (
    "萬億兩個號點鐘歲時週禮鎊歐幣塊錢噸畝碼華攝負馀餘幾數層樓張條頁間們種類輛隻雙節課門級過"
)
TO_SIMPLIFIED = str.maketrans(_TRADITIONAL, _SIMPLIFIED)
TO_TRADITIONAL = str.maketrans(_SIMPLIFIED, _TRADITIONAL)


@dataclass(frozen=True)
class Language:
    code: str  # such as "de"; empty if it is not known
    is_traditional: bool = False  # of Chinese

    @property
    def has_number_words(self) -> bool:
        """Whether a number that is written in words can be read."""
        return self.code == "zh" or self.code in READ_BY_TEXT2NUM

    @property
    def has_unit_words(self) -> bool:
        """Whether the names of units, and every word for a scale, can be read too."""
        return self.code in ("en", "zh")

    @cached_property
    def locale(self) -> "Locale | None":
        from babel import Locale, localedata  # 50 ms, which training and other tasks need not pay

        return Locale(self.code) if self.code and localedata.exists(self.code) else None

    @cached_property
    def has_decimal_comma(self) -> bool:
        from babel.numbers import get_decimal_symbol

        return self.locale is not None and get_decimal_symbol(self.locale) == ","


@cache
def find_language(side: Side) -> Language:
    code, _, script = written_language(side.language).partition("-")
    if not code and HAN in side.scripts:
        code = "ja" if KANA in side.scripts else "zh"
    return Language(code, is_traditional=script == "hant")


def add_language(side: Side, pieces: Sequence[str], counts: Sequence[int]) -> Side:
    """Return the side with a guess at its language, if the training data named none."""
    if side.language:
        return side
    code = guess_language(pieces, counts)
    # A fine-tuned run also counts its first data, which may have been in another script.
    return side._replace(language=code) if code.startswith("zh") == (HAN in side.scripts) else side


def guess_language(pieces: Sequence[str], counts: Sequence[int]) -> str:
    """Return the code of a language whose number words can be read, or else ''.

    `counts` says how often one side of the training pairs has each piece.
    """
    used = sorted(((n, piece) for piece, n in zip(pieces, counts, strict=True) if n), reverse=True)
    commonest = "".join(piece for _, piece in used[:50])
    if "的" in commonest and "の" not in commonest:
        uses = {x: sum(n for n, piece in used if x in piece) for x in "個个"}
        return "zh-hant" if uses["個"] > 3 * uses["个"] else "zh"
    words = [piece[1:].lower() for _, piece in used if piece[0] == "▁" and piece[1:].isalpha()]
    if len(_COMMON_IN_ENGLISH.intersection(words[:40])) >= 4:
        return "en"
    # A related language shares a few number words, but not most of them.
    listed = " , ".join(words)
    found = {
        code: len(_TWO_TO_TEN.intersection(alpha2digit(listed, code, 0).split()))
        for code in READ_BY_TEXT2NUM[1:]
    }
    best = max(found, key=found.__getitem__)
    return best if found[best] >= 6 else ""
