"""Placeholders that take their values by order, and so need a number once that order changes."""

from collections.abc import Sequence
from itertools import count

import regex

from .patterns.placeholders import BETWEEN_PERCENT_SIGNS, DATE_FORMAT, PRINTF

# %20 and %C3 are escapes in an address. %m, %%, %count% and %d/%m take no value by order.
_BY_ORDER = regex.compile(
    rf"{BETWEEN_PERCENT_SIGNS.pattern}|{DATE_FORMAT.pattern}|"
    r"%%|%m|(?<=//\S{0,500})%[0-9A-Fa-f]{2}|"
    rf"(?P<printf>(?!%(?:[0-9]+\$|\()){PRINTF.pattern})|"
    r"(?P<brace>(?<!\{)\{(?:[!:][^{}]*)?\})",
    regex.V1,
)
_OF_C = tuple("diouxXeEfFgGcspn@>}")


def find_ordered_placeholders(text: str) -> list[str]:
    """Return the placeholders in `text` that take the next value."""
    return [found[0] for found in _BY_ORDER.finditer(text) if found.lastgroup]


def number_placeholders(texts: Sequence[str]) -> list[str]:
    """['%d', '%.*s', '{}'] -> ['%1$d', '%3$.*2$s', '{0}']. A date's %Y-%m-%d needs none."""
    if not all(one.endswith(_OF_C) for text in texts for one in find_ordered_placeholders(text)):
        return list(texts)
    printf = count(1)
    brace = count(0)

    def add_position(found: regex.Match[str]) -> str:
        if found["printf"]:
            rest = regex.sub(r"\*", lambda _: f"*{next(printf)}$", found[0][1:])
            return f"%{next(printf)}${rest}"
        return f"{{{next(brace)}{found[0][1:]}" if found["brace"] else found[0]

    return [_BY_ORDER.sub(add_position, text) for text in texts]
