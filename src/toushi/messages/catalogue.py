"""The gettext catalogue. An entry's context is a message's code, and its id is the English."""

from functools import cache
from importlib.resources import files


def translate(code: str, english: str, lang: str) -> str:
    """Return the template in that language, or the English if the catalogue lacks it."""
    return (lang == "zh" and read_catalogue().get((code, english))) or english


@cache
def read_catalogue() -> dict[tuple[str, str], str]:
    """Read zh.po itself, so that no compiled copy can be out of date."""
    import polib

    source = (files(__package__) / "zh.po").read_text("utf-8")
    return {(entry.msgctxt, entry.msgid): entry.msgstr for entry in polib.pofile(source)}
