"""Join the lines of a wrapped sentence, and wrap its translation into as many."""

from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise

import regex
from rich.cells import cell_len

from toushi.documents.splicing import Items
from toushi.unicode_scripts import CJK

_BOTH_CJK = regex.compile(f"[{CJK}]{{2}}")
# At a space, or between characters, but not before a closing mark or after an opening one.
# Nor before a dash, which at the start of a line would show a new speaker.
_MAY_BREAK = regex.compile(
    rf"(?<=\S )(?=[^\s\p{{Pd}}])|(?<=[{CJK}])(?<!\p{{Ps}})(?=[{CJK}])(?!\p{{P}})"
)


def replace_line_break(before: str, after: str) -> str:
    """Return what replaces a line break: a space, or nothing in Chinese and Japanese."""
    return "" if _BOTH_CJK.fullmatch(before.rstrip()[-1:] + after.lstrip()[:1]) else " "


def unwrap_lines(lines: Sequence[regex.Match[str]]) -> tuple[str, list[str]]:
    """Join lines that were found in one text. Return the result and the breaks between them."""
    text = lines[0][0].strip()
    text += "".join(replace_line_break(a[0], b[0]) + b[0].strip() for a, b in pairwise(lines))
    return text, [a.string[a.end() : b.start()] for a, b in pairwise(lines)]


def wrap_items(items: Items, breaks: Sequence[str], escape: Callable[[str], str] = str) -> str:
    """Insert these line breaks at even distances, or fewer if there is no place for them."""
    pieces: list[tuple[str, int, bool]] = []  # with its width, and whether a line may start here
    for item in items:
        if isinstance(item, str):
            words = enumerate(_MAY_BREAK.split(item))
            pieces += [(escape(word), cell_len(word), place > 0) for place, word in words]
        else:
            pieces.append((item.value, 0, False))
    offsets = [*accumulate((width for _, width, _ in pieces), initial=0)]
    texts = [text for text, _, _ in pieces]
    last = 0
    for number, line_break in enumerate(breaks, 1):
        ideal = offsets[-1] * number / (len(breaks) + 1)
        for place in range(last + 1, len(pieces)):
            if pieces[place][2] and offsets[place] + pieces[place][1] / 2 >= ideal:
                texts[place - 1] = texts[place - 1].rstrip(" ") + line_break
                last = place
                break
        else:
            break  # the later breaks have no place either
    return "".join(texts)
