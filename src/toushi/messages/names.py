"""Texts that are declared as data, and not where they are said: names of scores, and help."""

from toushi.messages.message import Message, without_values


def named(key: str) -> Message:
    """Return the name of a metric, a baseline or a column. In English it is the key of --json."""
    return without_values("name", key)


def help_text(text: str) -> Message:
    return without_values("help", text)
