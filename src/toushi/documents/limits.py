"""How large a document may be, so that it opens in 2 GB. benchmarks/document_memory.py checks it.

A line or a tag costs about a kilobyte, however short it is, so size alone would be no limit.
"""

import re
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from toushi.errors import InputError
from toushi.messages import Message


class Limit(NamedTuple):
    mebibytes: int
    marks: int
    mark_pattern: bytes
    mark_name: str


_XML = Limit(32, 1_000_000, rb"[<=&]", Message("marks-xml", "XML tags and attributes"))
_TAGGED_TEXT = Limit(16, 500_000, rb"\r\n?|[\n<{]|&lt", Message("marks-tags", "lines and tags"))
LIMITS = {
    "text": _TAGGED_TEXT,
    "html": _TAGGED_TEXT,
    "subtitles": _TAGGED_TEXT,
    "gettext": Limit(16, 500_000, rb"\r\n?|\n", Message("marks-lines", "lines")),
    "markdown": Limit(
        16,
        300_000,
        rb"\r\n?|[\n<{&|*_`\[\\~$]",
        Message("marks-markdown", "lines and Markdown marks"),
    ),
    "xliff": _XML,
    "word": _XML,
}
# "> - a" opens four blocks, and a table's short row is filled up with cells, with no more marks.
MAX_MARKDOWN_TOKENS = 1_200_000  # a block or a cell takes about four
MAX_MARKDOWN_DEPTH = 50  # of lists, which the parser reads by recursion


def check_size(path: Path, size: int, format: str) -> None:
    limit = LIMITS[format].mebibytes
    if size > limit * 2**20:
        raise InputError(
            "document-too-large",
            "{path} is over the limit of {limit} MiB of text. Split it.",
            path=path,
            limit=limit,
        )


def check_marks(path: Path, content: bytes, format: str) -> None:
    limit = LIMITS[format]
    if next(islice(re.finditer(limit.mark_pattern, content), limit.marks, None), None):
        raise InputError(
            "document-too-many-marks",
            "{path} is over the limit of {limit:,} {marks}. Split it.",
            path=path,
            limit=limit.marks,
            marks=limit.mark_name,
        )
