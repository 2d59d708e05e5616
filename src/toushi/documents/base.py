"""The interface of every format.

A format reads a file in two ways. Its segmenter finds what to translate. Its plain reader,
`read_blocks`, tells what a person would see. The two share no code that decides what is text,
so that accounting.py can check one with the other.
"""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Container, Iterable, Sequence
from typing import NamedTuple

from toushi.documents.inline import Inline
from toushi.messages import Message

# Reasons to leave text that several formats have. A format may make its own, in the same style.
CODE = Message("left-code", "code")
MARKED = Message("left-marked", "marked as not to be translated")


class Segment(NamedTuple):
    text: str  # with a tag such as <g1>, </g1> or <x2/> for each piece of inline markup
    place: str  # "line 12": unique in the document, and the same each time that it is opened
    context: str = ""  # tells apart segments with the same text, as PO's msgctxt does


class Reviewed(str):
    """A translation that a person has written or approved, so a format need not mark it a draft."""


class Rendering(NamedTuple):
    content: bytes  # of the translated file
    refused: list[str]  # places that keep their source, since the translation would break them
    notices: Sequence[tuple[str, Message]] = ()  # a segment's place, and a fault such as its width


class Left(NamedTuple):
    """Text that a reader sees, and that the format leaves in the source language on purpose."""

    text: str
    reason: Message


class Block(NamedTuple):
    """What a reader sees as one unit: a paragraph, a cell, a cue, a message.

    It may hold no segment, or several. Whatever a translation can move within it, such as inline
    code or a picture's description, belongs to it and is not a block of its own.
    """

    place: str  # for a person to find it; it need not be unique, or be a segment's place
    text: str  # all the text that should be translated, without markup
    # All that a translation must not change, compared with ==: the kind of block, its depth, its
    # inline markup. Sort what a translation may reorder. Leave out what `render` changes on
    # purpose, such as a language or a state.
    structure: object = ()
    left: Sequence[Left] = ()  # the rest of its text
    # In a bilingual file, `text` is the target, with this flag. With no target, it is the source.
    is_target: bool = False


class Document(ABC):
    segments: list[Segment]
    original: bytes  # the untranslated file, in a form that `read_blocks` takes
    already_translated = 0  # segments that had a translation, and keep it
    language = ""  # that the file asks to be translated into, if it names one

    @abstractmethod
    def render(
        self, translations: Sequence[str], language: str = "", from_memory: Container[int] = ()
    ) -> Rendering:
        """Return the file with one translation for each segment.

        `language` is theirs, if known. `from_memory` has the indexes of those that are a memory's
        match. This does not change the document, so it can be called again with other translations.
        """

    @abstractmethod
    def read_blocks(self, content: bytes) -> Iterable[Block]:
        """Read `original`, or a rendering's content, as a person sees it: every block, in order.

        Do not use the segments. Keep private-use characters: the accounting finds each segment's
        block by rendering the segments with such characters around their words.
        """

    def find_refused(self, inlines: Sequence[Inline], translations: Sequence[str]) -> list[str]:
        """Return the places of the translations that have lost or misplaced a tag."""
        return [
            segment.place
            for segment, inline, text in zip(self.segments, inlines, translations, strict=True)
            if not inline.accepts(text)
        ]


def number_repeated_places(segments: Iterable[Segment]) -> list[Segment]:
    """Make the places unique: the second segment of line 12 is at "line 12 (2)"."""
    counts = Counter[str]()
    numbered = []
    for segment in segments:
        counts[segment.place] += 1
        count = counts[segment.place]
        place = segment.place if count == 1 else f"{segment.place} ({count})"
        numbered.append(segment._replace(place=place))
    return numbered
