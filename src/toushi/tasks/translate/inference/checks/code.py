"""Placeholders, closing tags, addresses and names in code come through unchanged, and as often.

These patterns are written apart from the pipeline's, and are looser, to find what those miss.
"""

import re
from collections import Counter
from collections.abc import Iterator

from toushi.console import shorten
from toushi.messages import Message
from toushi.tasks.translate.inference.checks.faults import Expectations, Fault, Repair, note_lost

# A program fills or reads these, so one too many does as much harm as one too few.
_PLACEHOLDER = re.compile(
    r"%%|(?<![0-9])%(?:[0-9]+\$|\(\w+\))?[-+#0-9.*$]{0,9}(?:[hlqjzt]{0,2}[A-Za-z@]|(?<=[0-9]))|"
    r"\{ ?[^\s{}]{0,60} ?\}|"  # one word in braces
    r"\$[A-Za-z_]\w*|&#?\w{2,30};|</[A-Za-z][\w:.-]{0,60}>",
    re.ASCII,
)
_NAME = re.compile(
    r"(?<![\w.%\\-])(?:"
    r"[a-z]{2,20}://[\w.~:/?#@&+=%-]*[\w/]|[\w.+-]{1,64}@\w+(?:[.-]\w+)+|"  # addresses
    r"--[a-z]\w*(?:-\w+)*|(?<!\S)-[A-Za-z]\b|"  # options
    r"[A-Za-z0-9]+(?:_[A-Za-z0-9]+)+|[a-z]+(?:[A-Z][a-z]+)+)",  # snake_case and camelCase
    re.ASCII,
)
_MAY_HAVE_CODE = re.compile(r"[%{$&/@_-]|[a-z][A-Z]")
_POSITION = re.compile(r"(?<=[%*])[0-9]+\$|(?<=\{)[0-9]+(?=[}:!])")  # in %2$s and {1}


def check_code(source: str, output: str, expected: Expectations) -> Iterator[Fault]:
    if not _MAY_HAVE_CODE.search(source + output):
        return
    yield from check_placeholders(source, output)
    for name in _NAME.finditer(source):
        # A name that stands alone is a label, such as "file_name" in a synopsis.
        if name[0] not in output and name[0] != source:
            yield Fault(note_lost(name[0]), Repair(*name.span(), name[0], "name"))


def check_placeholders(source: str, output: str) -> Iterator[Fault]:
    wanted = Counter(_PLACEHOLDER.findall(source))
    written = Counter(_PLACEHOLDER.findall(output))
    if wanted == written:
        return
    # Placeholders that have changed their order get numbers.
    written = Counter(x if x in wanted else _POSITION.sub("", x) for x in written.elements())
    for found in _PLACEHOLDER.finditer(source):
        if written[found[0]] < wanted[found[0]]:
            yield Fault(note_lost(found[0]), Repair(*found.span(), found[0], "name"))
    for text in written - wanted:
        yield Fault(
            Message("code-invented", "the output has one {text} too many", text=shorten(text))
        )
