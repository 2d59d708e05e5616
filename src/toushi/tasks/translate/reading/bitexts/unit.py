"""A unit is one text in several languages. Every format's reader yields them."""

from typing import NamedTuple

UNKNOWN = "und"  # BCP 47's code for a language that is not named
UNNAMED_PAIR = ("x-source", "x-target")  # in a TMX file of a run that does not know its languages


class TranslationUnit(NamedTuple):
    line: int
    texts: dict[str, str]  # by `language_code`, the source's first
    reviewed: bool = True
    context: str = ""  # tells apart units with the same source, as PO's msgctxt does


def language_code(name: str) -> str:
    """Return 'zh-cn' for zh_CN."""
    return name.strip().casefold().replace("_", "-") or UNKNOWN


def named_language(code: str) -> str:
    """Return the code that a file such as TMX gives, or '' if it names no language."""
    return "" if code in (UNKNOWN, *UNNAMED_PAIR) else code
