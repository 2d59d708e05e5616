"""The interface of every format."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple


class Segment(NamedTuple):
    text: str  # with a tag such as <g1>, </g1> or <x2/> for each piece of inline markup
    place: str  # "line 12"


class Document(ABC):
    segments: list[Segment]
    finished = 0  # segments that had a translation already, and keep it

    @abstractmethod
    def translated(self, translations: Sequence[str], language: str = "") -> bytes:
        """The file, with one translation for each segment. `language` is theirs, if known."""
