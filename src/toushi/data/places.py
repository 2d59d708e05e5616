"""Places in a file, as parts of a message."""

from collections.abc import Sequence

from toushi.messages import Message, join_clauses

MAX_LISTED = 5


def name_line(number: int | str) -> Message:
    return Message("place-line", "line {number}", number=number)


def name_line_of(name: object, line: int) -> Message:
    """Return 'pairs.tsv, line 3'."""
    return Message("line-of-text", "{name}, line {line}", name=name, line=line)


def list_first(items: Sequence[str]) -> Message:
    """Return the first few places or other items, and '...' if there are more."""
    more = ["..."] if len(items) > MAX_LISTED else []
    return join_clauses([*items[:MAX_LISTED], *more])
