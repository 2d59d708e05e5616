"""The interface of every format."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

from toushi.documents.inline import Inline


class Segment(NamedTuple):
    text: str  # with a tag such as <g1>, </g1> or <x2/> for each piece of inline markup
    place: str  # "line 12"


class Rendering(NamedTuple):
    content: bytes  # of the translated file
    refused: list[str]  # places that keep their source, since the translation would break them


class Document(ABC):
    segments: list[Segment]
    already_translated = 0  # segments that had a translation, and keep it
    language = ""  # that the file asks to be translated into, if it names one

    @abstractmethod
    def render(self, translations: Sequence[str], language: str = "") -> Rendering:
        """Return the file with one translation for each segment. `language` is theirs, if known."""

    def find_refused(self, inlines: Sequence[Inline], translations: Sequence[str]) -> list[str]:
        """Return the places of the translations that have lost or misplaced a tag."""
        return [
            segment.place
            for segment, inline, text in zip(self.segments, inlines, translations, strict=True)
            if not inline.accepts(text)
        ]
