"""What the training pairs have shown about their two languages."""

from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True)
class Conventions:
    scripts: list[str]  # of the sources
    cjk_target: bool  # whether targets have Chinese or Japanese punctuation and spacing
    prose: bool = True  # False for sums, codes and the like, which go to the model as they are
    has_slots: bool = False
    has_stand_ins: bool = False  # the model was pretrained, and reads each slot as plain text
    unlearned_characters: str = ""  # such a model has gained their pieces, but cannot read them
    case: Literal["mixed", "lower", "upper"] = "mixed"
    capitalised: list[str] = field(default_factory=list)  # words, as they are usually written
    # Target words that have a capital only at the start of a sentence.
    openers: list[str] = field(default_factory=list)
    abbreviations: list[str] = field(default_factory=list)  # words whose full stop ends nothing
    full_stop: str = ""  # added where a sentence has no final mark, if the model expects one
    knows_phrases: bool = False  # training adds texts without a final mark, so they need none
    quotes: str = '""'  # the target's
    keeps_ascii_stops: bool = False  # the targets are Chinese or Japanese, yet end in "."
    thousands: str = ""  # the target's separator in a number
    swaps_separators: bool = False  # 1,000.5 is 1.000,5 in the target
    # Whether spans are copied, by `Span.traits`. What has no entry is copied.
    copied: dict[str, bool] = field(default_factory=dict)
    longest: int = 2**20  # characters that the model can be trusted with at once
    packed: int = 0  # characters up to which sentences go together, if training's did
    language_codes: list[str] = field(default_factory=list)  # such as >>fra<<, to open a source
