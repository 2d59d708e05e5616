"""The parts that a text is split into, and that its translation is joined from."""

from dataclasses import dataclass, field

from .spans import Span


class Gap:
    """Between two sentences: a space, unless the target's script does without."""


@dataclass
class Segment:
    source: str  # as the model gets it
    ending: str | None = None  # takes the place of the output's full stop
    continues: bool = False  # it starts in mid-sentence
    forced: bool = False  # it ends where no clause does
    text: str = ""  # with its spans in place of their slots
    masked: str = ""  # with a hint in place of each span
    spans: list[Span] = field(default_factory=list)
    tail: list["Part"] = field(default_factory=list)  # goes before the output's final mark


Part = str | Span | Gap | Segment


@dataclass
class Parts:
    items: list[Part]
    spans: list[Span] = field(default_factory=list)  # all of them, in the source's order
    foreign: bool = False  # most of the text is in a script that the training sources lack

    @property
    def segments(self) -> list[Segment]:
        return [item for item in self.items if isinstance(item, Segment)]
