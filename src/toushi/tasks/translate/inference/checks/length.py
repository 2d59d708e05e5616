"""An output is about as long as a translation of its source would be."""

import re
from collections.abc import Iterator

from toushi.console import shorten
from toushi.messages import Message
from toushi.tasks.translate.inference.checks.faults import HIDDEN, Expectations, Fault
from toushi.unicode_scripts import COMMON_HAN

TOLERANCE = 2.0  # times as long or as short as expected
SLACK = 6  # letters that are added to both lengths, since those of short texts vary more
_LETTERS = re.compile(r"[^\s!-/:-@\[-`{-~\u2010-\u205e\u3001-\u301f\uff01-\uff20" + HIDDEN + "]+")
_SYLLABLES = re.compile(rf"[{COMMON_HAN}\uac00-\ud7a3]+")  # Chinese and Korean


def check_length(source: str, output: str, expected: Expectations) -> Iterator[Fault]:
    usual = measure_length(source) * expected.length_ratio
    ratio = (measure_length(output) + SLACK) / (usual + SLACK)
    if ratio < 1 / TOLERANCE:
        yield Fault(
            Message(
                "output-too-short",
                "the translation of '{source}' is far too short",
                source=shorten(source.replace(HIDDEN, "."), 40),
            )
        )
    elif ratio > TOLERANCE:
        yield Fault(
            Message(
                "output-too-long",
                "the translation of '{source}' is far too long",
                source=shorten(source.replace(HIDDEN, "."), 40),
            )
        )


def measure_length(text: str) -> float:
    """Count the letters and digits. A Chinese or Korean character says as much as several."""
    letters = sum(map(len, _LETTERS.findall(text)))
    return letters + 1.5 * sum(map(len, _SYLLABLES.findall(text)))
