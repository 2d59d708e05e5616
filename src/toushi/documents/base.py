"""The interface of every format."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

from toushi.documents.inline import Inline


class Segment(NamedTuple):
    text: str  # with a tag such as <g1>, </g1> or <x2/> for each piece of inline markup
    place: str  # "line 12"


class Document(ABC):
    segments: list[Segment]
    finished = 0  # segments that had a translation already, and keep it
    language = ""  # that it wants its translations in, if it says
    refused: Sequence[str] = ()  # places whose translation would have broken them, once written

    @abstractmethod
    def translated(self, translations: Sequence[str], language: str = "") -> bytes:
        """The file, with one translation for each segment. `language` is theirs, if known."""

    def refuse_broken(self, inlines: Sequence[Inline], translations: Sequence[str]) -> None:
        each = zip(self.segments, inlines, translations, strict=True)
        self.refused = [segment.place for segment, inline, text in each if not inline.accepts(text)]
