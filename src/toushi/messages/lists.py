"""Lists of messages. `str.join` would make plain text of them, which cannot be translated."""

from collections.abc import Iterable

from toushi.messages.message import Message


def listed(items: Iterable[object]) -> Message:
    """Return 'a, b, c'."""
    return _join(items, Message("between-items", ", "))


def join_clauses(clauses: Iterable[object]) -> Message:
    """Return 'a; b; c'."""
    return _join(clauses, Message("between-clauses", "; "))


def join_sentences(sentences: Iterable[object]) -> Message:
    """Return whole sentences in a row. Empty ones are left out."""
    first, *others = [*filter(None, sentences)] or [""]
    spaced = [Message("next-sentence", " {sentence}", sentence=other) for other in others]
    return _join([first, *spaced], "")


def join_lines(lines: Iterable[object]) -> Message:
    """Return a line for each. Empty ones are left out."""
    return _join(filter(None, lines), "\n")


def _join(parts: Iterable[object], separator: str) -> Message:
    values = {f"part{number}": part for number, part in enumerate(parts)}
    template = "{separator}".join(f"{{{name}}}" for name in values)
    return Message("joined", template, separator=separator, **values)
