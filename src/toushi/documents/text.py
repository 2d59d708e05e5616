"""Plain text. Each line is a segment, unless a sentence is wrapped over several."""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import groupby
from pathlib import Path

import regex
from rich.cells import cell_len

from toushi.documents.base import Block
from toushi.documents.inline import Inline
from toushi.documents.splicing import LINE, Passage, TextDocument, read_text_document
from toushi.documents.wrapping import unwrap_lines, wrap_items

NARROWEST_WRAP = 50  # columns; a shorter line was ended on purpose
_WORDS_OF_A_LINE = regex.compile(r"\S(?:[^\r\n]*\S)?")
_ENDS_SOMETHING = regex.compile(r"(?r)[\p{Sentence_Terminal}:：]\p{P}{0,2}")


def read(path: Path, encoding: str | None = None) -> TextDocument:
    return read_text_document(path, _find_passages, encoding, _read_blocks)


def _read_blocks(text: str) -> Iterator[Block]:
    """The plain reader. A block is all between blank lines, since lines may be wrapped anew."""
    lines = enumerate(LINE.findall(text), 1)
    for has_text, group in groupby(lines, lambda line: bool(line[1].strip())):
        if has_text:
            numbers, texts = zip(*group, strict=True)
            yield Block(f"line {numbers[0]}", "".join(texts))


def _find_passages(source: str) -> Iterator[Passage]:
    paragraphs: list[list[regex.Match[str]]] = []
    widths = Counter(map(cell_len, _WORDS_OF_A_LINE.findall(source)))
    for line in _WORDS_OF_A_LINE.finditer(source):
        if paragraphs and _is_wrapped(paragraphs[-1][-1], line, widths):
            paragraphs[-1].append(line)
        else:
            paragraphs.append([line])
    for lines in paragraphs:
        text, breaks = unwrap_lines(lines)
        render = partial(wrap_items, breaks=breaks)
        yield Passage(lines[0].start(), lines[-1].end(), Inline([text]), render)


def _is_wrapped(line: regex.Match[str], following: regex.Match[str], widths: Counter[int]) -> bool:
    """Tell whether the sentence of `line` goes on in the following line.

    Long lines that merely lack a full stop, as in a list, each start with a capital.
    Chinese has no capitals, but its wrapped lines are all equally wide.
    """
    first = following[0][0]
    caseless = first.isalpha() and not first.isupper() and widths[cell_len(line[0])] > 1
    adjacent = line.string.count("\n", line.end(), following.start()) == 1
    open_ended = cell_len(line[0]) >= NARROWEST_WRAP and not _ENDS_SOMETHING.match(line[0])
    return adjacent and open_ended and "\t" not in line[0] and (first.islower() or caseless)
