"""The gettext catalogue. An entry's context is a message's code, and its id is the English."""

import json
import re
from functools import cache
from importlib.resources import files

_STRING = r'"(.*)"'
_ENTRY = re.compile(rf"^msgctxt {_STRING}\nmsgid {_STRING}\nmsgstr {_STRING}$", re.MULTILINE)


def translate(code: str, english: str, lang: str) -> str:
    """Return the template in that language, or the English if the catalogue lacks it."""
    return (lang == "zh" and read_catalogue().get((code, english))) or english


@cache
def read_catalogue() -> dict[tuple[str, str], str]:
    """Read zh.po itself, so that no compiled copy can be out of date.

    polib is over ten times slower, and help would wait for it. A test compares the two.
    """
    source = (files(__package__) / "zh.po").read_text("utf-8")
    entries = _ENTRY.findall(source.replace('"\n"', ""))  # a string may go on in the next line
    return {(code, _unescape(english)): _unescape(chinese) for code, english, chinese in entries}


def _unescape(text: str) -> str:
    return json.loads(f'"{text}"') if "\\" in text else text
