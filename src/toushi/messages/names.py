"""Texts that are declared as data, and not where they are said: names of scores, and help."""

from toushi.messages.message import Message


def named(key: str) -> Message:
    """Return the name of a metric, a baseline or a column. In English it is the key of --json."""
    return _without_values("name", key)


def help_text(text: str) -> Message:
    return _without_values("help", text)


def _without_values(code: str, text: str) -> Message:
    return Message(code, text.replace("{", "{{").replace("}", "}}"))
