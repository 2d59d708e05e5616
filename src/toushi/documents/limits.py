"""How large a document may be, so that it opens in 2 GB. benchmarks/document_memory.py checks it.

A line or a tag costs about a kilobyte, however short it is, so size alone would be no limit.
"""

import re
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from toushi.errors import InputError


class Limit(NamedTuple):
    mebibytes: int
    marks: int
    mark_pattern: bytes
    mark_name: str


_XML = Limit(32, 1_000_000, rb"[<=&]", "XML tags and attributes")
_TAGGED_TEXT = Limit(16, 500_000, rb"\r\n?|[\n<{]|&lt", "lines and tags")
LIMITS = {
    "text": _TAGGED_TEXT,
    "html": _TAGGED_TEXT,
    "subtitles": _TAGGED_TEXT,
    "gettext": Limit(16, 500_000, rb"\r\n?|\n", "lines"),
    "markdown": Limit(16, 300_000, rb"\r\n?|[\n<{&|*_`\[\\~$]", "lines and Markdown marks"),
    "xliff": _XML,
    "word": _XML,
}
# "> - a" opens four blocks, and a table's short row is filled up with cells, with no more marks.
MAX_MARKDOWN_TOKENS = 1_200_000  # a block or a cell takes about four


def check_size(path: Path, size: int, format: str) -> None:
    if size > (mebibytes := LIMITS[format].mebibytes) * 2**20:
        raise InputError(f"{path} is over the limit of {mebibytes} MiB of text. Split it.")


def check_marks(path: Path, content: bytes, format: str) -> None:
    limit = LIMITS[format]
    if next(islice(re.finditer(limit.mark_pattern, content), limit.marks, None), None):
        raise InputError(
            f"{path} is over the limit of {limit.marks:,} {limit.mark_name}. Split it."
        )
