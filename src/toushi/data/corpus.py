"""Running text, kept exactly as written and read a piece at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from toushi.data.text import read_lines

_PIECE_CHARACTERS = 10_000


@dataclass(frozen=True)
class Corpus:
    """The characters from `start` to `stop` of some files joined end to end."""

    paths: Sequence[Path]
    start: int
    stop: int

    @classmethod
    def open(cls, paths: Sequence[Path]) -> "Corpus":
        return cls(paths, 0, sum(map(len, _pieces(paths))))

    @property
    def name(self) -> str:
        return ", ".join(map(str, self.paths))

    def __len__(self) -> int:
        return self.stop - self.start

    def __iter__(self) -> Iterator[str]:
        place = 0
        for piece in _pieces(self.paths):
            if wanted := piece[max(self.start - place, 0) : self.stop - place]:
                yield wanted
            place += len(piece)
            if place >= self.stop:
                return

    def cut(self, characters: int) -> tuple["Corpus", "Corpus"]:
        middle = min(self.start + characters, self.stop)
        return replace(self, stop=middle), replace(self, start=middle)


def _pieces(paths: Sequence[Path]) -> Iterator[str]:
    """Whole lines, so that no token is cut in two."""
    lines, size = [], 0
    for path in paths:
        for line in read_lines(path, keep_ends=True):
            lines.append(line)
            size += len(line)
            if size >= _PIECE_CHARACTERS:
                yield "".join(lines)
                lines, size = [], 0
    yield "".join(lines)
