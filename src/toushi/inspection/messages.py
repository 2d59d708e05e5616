"""Notices and findings are written in English where they arise. A Chinese page looks them up."""

import re
import tomllib
from functools import cache
from importlib.resources import files

from toushi import messages


def in_language(message: str, lang: str) -> str:
    """A message that `assets/messages.zh.toml` lacks stays as it is."""
    if (translated := messages.in_language(message, lang)) != message:
        return translated
    for pattern, chinese in _catalogue() if lang == "zh" else ():
        if found := pattern.fullmatch(message):
            return chinese.format(*found.groups())
    return message


@cache
def _catalogue() -> list[tuple[re.Pattern[str], str]]:
    def pattern(english: str) -> re.Pattern[str]:
        literal = re.escape(english).replace(r"\(s\)", "s?")
        return re.compile(literal.replace(r"\{\}", "(.*?)") + r"\.?", re.DOTALL)

    entries = tomllib.loads((files(__package__) / "assets/messages.zh.toml").read_text("utf-8"))
    return [(pattern(english), chinese) for english, chinese in entries.items()]
