"""An output has no broken character, which a model makes if it writes only some of its bytes."""

from collections.abc import Iterator

from toushi.messages import Message
from toushi.tasks.translate.inference.checks.faults import Expectations, Fault

BROKEN = "\ufffd"


def check_characters(source: str, output: str, expected: Expectations) -> Iterator[Fault]:
    if output.count(BROKEN) > source.count(BROKEN):
        yield Fault(Message("broken-character", "the model could not write a character"))
