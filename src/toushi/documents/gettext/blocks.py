"""The plain reader: each message as its program shows it."""

from collections.abc import Iterable, Iterator

import regex

from toushi.data.readers.po_syntax import Entry
from toushi.documents.base import Block, Left
from toushi.messages import Message

HALF_FILLED = Message("left-half-filled", "an empty plural form beside one that is translated")

_UNSEEN = regex.compile(r"\x1b\[[\d;?]*+[A-Za-z]|<x\d+/>|\([_&]\w\)")  # the last is in 打开(_O)


def read_blocks(entries: Iterable[Entry]) -> Iterator[Block]:
    for entry in entries:
        if not entry.source:
            continue
        is_target = any(entry.targets)
        texts = entry.targets if is_target else (entry.source, entry.plural or "")
        shown = _UNSEEN.sub("", "\n".join(dict.fromkeys(texts)))
        is_half_filled = is_target and not all(entry.targets)
        left = [Left(entry.plural or entry.source, HALF_FILLED)] if is_half_filled else []
        flags = sorted(flag for flag in entry.flags if flag != "fuzzy")
        place = f"line {entry.line}"
        yield Block(
            place, shown, (entry.context, entry.source, entry.plural, *flags), left, is_target
        )
