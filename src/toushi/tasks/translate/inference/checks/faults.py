"""What a check is given, and what it returns."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from toushi.console import shorten
from toushi.data.readers.sides import Side
from toushi.messages import Message
from toushi.tasks.translate.pipeline.spans import Terms

HIDDEN = "\ufffc"  # stands in both texts where a term of the user's was


@dataclass(frozen=True)
class Expectations:
    """All that a check knows besides the two texts."""

    # Each side's scripts, and its language. Most runs from a plain table do not know the language.
    source: Side = field(default_factory=Side)
    target: Side = field(default_factory=Side)
    terms: Terms | None = None  # finds the glossary's terms, and what `--keep` matches, in order
    length_ratio: float = 1.0  # of a usual translation to its source
    thousands: str = ""  # the target's separator in a number
    swaps_separators: bool = False  # 1,000.5 is 1.000,5 in the target
    skipped: Collection[str] = ()  # the checks that the run's own references fail too often


class Repair(NamedTuple):
    """The translation should have `text` for `source[start:end]`."""

    start: int
    end: int
    text: str
    # The model is told this, and writes the words around it. It also reads the words of a term.
    kind: Literal["term", "amount", "name", "mark"] = "term"


class Fault(NamedTuple):
    message: Message  # names the thing, as a notice does: in lower case, with no full stop
    repair: Repair | None = None  # the search tries again with this copied


# It gets a normalised source, usually one sentence, and then its finished translation.
# Every translation is checked, so a check must be quick when there is nothing to find.
Check = Callable[[str, str, Expectations], Iterable[Fault]]


def note_lost(text: str) -> Message:
    return Message(
        "spans-lost", "the output has lost what it should copy: {spans}", spans=shorten(text)
    )
