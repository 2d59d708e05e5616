"""One search for all the patterns. To try each at every place is slow, so it has shortcuts.

The tests check that the shortcuts change no result. A new pattern may need a change to them.
"""

import re
from collections.abc import Iterable, Mapping
from itertools import groupby

import regex

from .addresses import ADDRESSES, PATHS
from .amounts import AMOUNTS, HAN_STARTS
from .base import SpanPattern
from .keys import KEYS_IN_MARKUP, SHORTCUTS
from .markup import MARKS, OTHER_MARKUP, TAGS
from .names import CAPITALS, ISSUE_NUMBER, NAMES, OPTION
from .placeholders import PLACEHOLDERS

# The first that matches at a place wins.
PATTERNS = [
    *MARKS,
    *ADDRESSES,
    KEYS_IN_MARKUP,
    *TAGS,
    *PLACEHOLDERS,
    *SHORTCUTS,
    OPTION,
    *OTHER_MARKUP,
    ISSUE_NUMBER,
    *PATHS,
    *NAMES,
    *AMOUNTS,
    CAPITALS,
]


def join_patterns(patterns: Iterable[SpanPattern], starts: Mapping[str, str] | None = None) -> str:
    """Return one pattern for all of them. The `lastgroup` of a match is its kind."""
    groups = []
    for kind, of_kind in groupby(patterns, key=lambda one: one.kind):
        start = f"(?={starts[kind]})" if starts and kind in starts else ""
        groups.append(f"{start}(?P<{kind}>{'|'.join(one.pattern for one in of_kind)})")
    return "|".join(groups)


# The first shortcut: a plain text has only words, numbers and common punctuation, so its only
# spans are numbers.
_PLAIN_WORD = r"(?=\p{L})\p{Lu}?+[\p{Ll}\p{Lo}]*+(?:(?<!\p{Lo})['-]\p{Ll}++)*+"
_PLAIN_NUMBER = r"[0-9]++(?:[.,:][0-9]++)*+"
_PLAIN_GAP = (
    r"(?: ?[,.;:!?])?(?: |$)|[，。！？、；：] ?|(?<=\p{Han})(?=[0-9])|(?<=[0-9])(?=\p{Han})"
)
PLAIN_TEXT = regex.compile(f"(?:(?:{_PLAIN_WORD}|{_PLAIN_NUMBER})(?:{_PLAIN_GAP}))++")
SPAN_IN_PLAIN_TEXT = re.compile(  # where `re` can read a pattern, it is several times as fast
    f"(?=[0-9{HAN_STARTS}])(?:{join_patterns(AMOUNTS[:-1])}|(?P<number>{_PLAIN_NUMBER}))"
)

# The second: in any other text, the search passes over each stretch in which no span can start.
# That is spaces, some punctuation, Chinese other than numerals, an ordinary word between spaces,
# and the rest of a word in lower case.
_NO_START = (
    rf"(?:[[\p{{Han}}\s,;()'\"]--[{HAN_STARTS}]]++|"
    r"(?<!\S)[A-Z]?+[a-z]++[,.;:!?]?+(?!\S| \+)|(?<=[a-z])[a-z]++)++"
)
# The third: a kind with many patterns is tried only where one of them can start.
_STARTS = {
    "tag": "<",
    "placeholder": r"[%$#{<\[0U]",
    "shortcut": "[A-Za-zú]{2,9}+ ?[-+]|[<*⌃⌥⇧⌘]",
}
SPAN = regex.compile(f"{_NO_START}(*SKIP)(*FAIL)|{join_patterns(PATTERNS, _STARTS)}", regex.V1)
