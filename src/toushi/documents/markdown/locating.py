"""Find each block's content in the file. The parser tells only its lines."""

from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

import regex
from markdown_it.token import Token

from toushi.documents.html.tree import unify_line_ends
from toushi.documents.splicing import LINE

BlockKind = Literal["paragraph", "heading", "cell", "title", "html", "definition"]

_NOT_A_LINE_END = regex.compile(r"[^\n]")


class Located(NamedTuple):
    kind: BlockKind
    lines: list[slice]  # without marks such as "> " and "- "

    @property
    def start(self) -> int:
        return self.lines[0].start

    @property
    def end(self) -> int:
        return self.lines[-1].stop


def locate_blocks(source: str, tokens: Iterable[Token]) -> Iterator[Located]:
    starts = [line.start() for line in LINE.finditer(source)] + [len(source)]
    done = 0
    kind: BlockKind = "paragraph"
    for token in tokens:
        if token.type == "definition" and token.map:
            yield Located("definition", [slice(starts[token.map[0]], starts[token.map[1]])])
        elif token.type in ("inline", "html_block") and token.map and token.content.strip():
            kind = "html" if token.type == "html_block" else "title" if token.info else kind
            line_starts = starts[token.map[0] : token.map[1] + 1]
            line_starts[0] = max(done, line_starts[0])  # cells share a line
            if lines := _locate_lines(source, token.content, line_starts, kind == "cell"):
                done = lines[-1].stop
                yield Located(kind, lines)
        is_heading = token.type == "heading_open" and token.markup.startswith("#")
        kind = "cell" if token.tag in ("td", "th") else "heading" if is_heading else "paragraph"


def _locate_lines(source: str, content: str, starts: list[int], in_cell: bool) -> list[slice]:
    lines = []
    for line, start, end in zip(content.split("\n"), starts, starts[1:], strict=False):
        written = line.lstrip(" \t")
        if in_cell:
            written = written.replace("|", "\\|")
            first = source.find(written, start, end)
        else:  # from the right, since a list's "1." may be followed by another
            first = source.rfind(written, start, end)
        if first < 0:
            return []
        if written:
            lines.append(slice(first, first + len(written)))
    return lines


def keep_only(source: str, blocks: Iterable[Located]) -> str:
    """Return a text of the same length, which has spaces wherever these blocks are not."""
    text = unify_line_ends(source)
    parts = []
    done = 0
    for line in (line for block in blocks for line in block.lines):
        parts += [_NOT_A_LINE_END.sub(" ", text[done : line.start]), text[line]]
        done = line.stop
    return "".join([*parts, " " * (len(text) - done)])
