"""Places in a file, for messages. A review sheet and `--json` have them in English."""

from collections.abc import Sequence

from toushi.messages import Message, join_clauses

MAX_LISTED = 5


def name_line(number: int) -> Message:
    return Message("place-line", "line {number}", number=number)


def name_line_of(name: object, line: int) -> Message:
    """Return 'pairs.tsv, line 3'."""
    return Message("line-of-text", "{name}, line {line}", name=name, line=line)


def name_part_of(outer: str, inner: str) -> str:
    """Return 'paragraph 3, text box'. `outer` may be empty."""
    if not outer:
        return inner
    return Message("place-within", "{outer}, {inner}", outer=outer, inner=inner)


def list_first(items: Sequence[str]) -> Message:
    """Return the first few places or other items, and '...' if there are more."""
    more = ["..."] if len(items) > MAX_LISTED else []
    return join_clauses([*items[:MAX_LISTED], *more])
