"""What a task gives a page to show besides its scores."""

from dataclasses import dataclass, field

from toushi.messages import Message
from toushi.tasks.explanation import Timeline


@dataclass(frozen=True)
class Example:
    """An input for a newcomer to try."""

    text: str = ""  # the input, or the question about the file
    file_name: str = ""
    content: bytes = b""


@dataclass
class Listing:
    """A table. Its title and its header are keys of the report's words, or else shown as given."""

    title: str
    header: list[str]
    rows: list[list[str | int | float]]


@dataclass
class ReportSections:
    """The tables and charts that a task adds to its report."""

    listings: list[Listing] = field(default_factory=list)
    timelines: list[Timeline] = field(default_factory=list)


def describe_sample(output: str, wanted: str) -> Message:
    """Return a line of a preview: the model's output beside the right answer."""
    return Message(
        "sample-and-answer", "{output}  (wanted: {wanted})", output=output, wanted=wanted
    )
