"""Running text, kept as written, but with LF for every line end, and read a block at a time."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from toushi.data.readers.text import read_lines

_BLOCK_CHARACTERS = 10_000
_PART_OF_A_LINE = re.compile(r".{1,20000}(?= |\Z)|.{20000}", re.DOTALL)


@dataclass(frozen=True)
class Corpus:
    """Some stretches, counted in characters, of some files joined end to end."""

    paths: Sequence[Path]
    stretches: Sequence[range]
    encoding: str | None = None

    @classmethod
    def open(cls, paths: Sequence[Path], encoding: str | None = None) -> "Corpus":
        return cls(paths, [range(sum(map(len, _read_blocks(paths, encoding))))], encoding)

    @property
    def name(self) -> str:
        return ", ".join(map(str, self.paths))

    def __len__(self) -> int:
        return sum(map(len, self.stretches))

    def __iter__(self) -> Iterator[str]:
        place = 0
        for block in _read_blocks(self.paths, self.encoding):
            for stretch in self.stretches:
                part = block[max(stretch.start - place, 0) : max(stretch.stop - place, 0)]
                if part:
                    yield part
            place += len(block)
            if place >= self.stretches[-1].stop:
                return

    def take_out(self, start: int, size: int) -> tuple["Corpus", "Corpus"]:
        """Return the corpus without `size` characters of its first stretch, and those alone."""
        first, *others = self.stretches
        rest = [first[:start], first[start + size :], *others]
        return replace(self, stretches=rest), replace(self, stretches=[first[start : start + size]])


def _read_blocks(paths: Sequence[Path], encoding: str | None) -> Iterator[str]:
    """Yield blocks of whole lines, so that no token is split. A long line is cut at a space."""
    lines = []
    size = 0
    for path in paths:
        for line in read_lines(path, encoding, keep_ends=True):
            line = line.replace("\r\n", "\n").replace("\r", "\n")
            parts = [line] if len(line) < _BLOCK_CHARACTERS else _PART_OF_A_LINE.findall(line)
            for part in parts:
                lines.append(part)
                size += len(part)
                if size >= _BLOCK_CHARACTERS:
                    yield "".join(lines)
                    lines = []
                    size = 0
    yield "".join(lines)
